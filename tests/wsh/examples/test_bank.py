from datetime import datetime

import pytest

from wsh.examples.install import install_example

FIRST, SECOND = datetime(2026, 3, 1), datetime(2026, 3, 2)


@pytest.fixture
async def bank(warehouse, monkeypatch):
    monkeypatch.setenv("DWH_URL", warehouse.load().connector("dwh").url)
    (warehouse.root / "wsh.yaml").unlink()
    install_example("bank", warehouse.root)
    await warehouse.sql(*(warehouse.root / "schema.sql").read_text().split(";")[:-1])
    return warehouse


async def load(bank, workflow, day):
    await bank.run(f"bank/{workflow}", parameters={"DAY": str(day)})


async def report(bank, name):
    await bank.run(f"bank/{name}")
    return bank.lines(f"data/out/{name}.csv")[1:]


async def test_customers_can_be_loaded_again_with_their_changes(bank):
    await bank.run("bank/load_customers")
    first = await bank.rows("SELECT cust_id, last_name FROM customers ORDER BY 1")
    assert len(first) == 3
    await bank.run("bank/load_customers")
    assert await bank.rows("SELECT cust_id, last_name FROM customers ORDER BY 1") == first

    bank.write("data/in/customers.csv", "cust_id,first_name,last_name,balance\n1,A,Renamed,0\n4,B,New,0\n")
    await bank.run("bank/load_customers")
    changed = await bank.rows("SELECT cust_id, last_name FROM customers ORDER BY 1")
    assert changed == [(1, "Renamed"), *first[1:], (4, "New")]


async def test_the_reports_on_payments(bank):
    fees = ["1,0.00", "2,27.00", "3,0.00", "4,24.00"]
    statements = ["1,Sample,120.00", "2,Sample,1800.00", "3,Demo,45.50", "4,Example,1200.00"]
    await load(bank, "load_payments", 1)
    assert await report(bank, "large_payments") == ["2,1800.00", "4,1200.00"]
    assert await report(bank, "exchange_fees") == fees
    assert await report(bank, "statements") == statements
    assert await report(bank, "top_payers") == ["1,1,2,1920.00", "2,3,1,1200.00"]
    assert await report(bank, "new_payments") == ["1,120.00", "2,1800.00", "3,45.50", "4,1200.00"]

    await load(bank, "load_payments", 2)
    assert await report(bank, "large_payments") == ["2,1800.00", "4,1200.00", "5,3000.00"]
    assert await report(bank, "exchange_fees") == [*fees, "5,0.00", "6,0.14", "7,1.92"]
    assert await report(bank, "statements") == [*statements, "5,Demo,3000.00", "6,,9.00", "7,Demo,96.00"]
    assert await report(bank, "top_payers") == ["1,2,3,3141.50", "2,1,2,1920.00"]
    assert await report(bank, "new_payments") == ["5,3000.00", "6,9.00", "7,96.00"]
    assert await report(bank, "new_payments") == []


async def test_contacts_are_inserted_updated_deleted_and_masked(bank):
    await load(bank, "sync_contacts", 1)
    assert await report(bank, "masked_contacts") == ["1,******01", "2,******02", "3,******03"]
    await load(bank, "sync_contacts", 2)
    assert await report(bank, "masked_contacts") == ["1,******01", "2,******99", "4,******04"]


@pytest.mark.parametrize(
    ("workflow", "query"),
    [
        (
            "customer_history",
            "SELECT cust_key, cust_id, city, valid_from, valid_to FROM dim_customer ORDER BY 1",
        ),
        ("city_history", "SELECT * FROM city_history ORDER BY 1"),
    ],
)
async def test_both_ways_keep_the_same_type_2_history(bank, workflow, query):
    await load(bank, workflow, 1)
    assert await bank.rows(query) == [
        (1, 1, "Sampleton", FIRST, None),
        (2, 2, "Mockford", FIRST, None),
        (3, 3, "Sampleton", FIRST, None),
    ]
    for _ in range(2):
        await load(bank, workflow, 2)
        assert await bank.rows(query) == [
            (1, 1, "Sampleton", FIRST, SECOND),
            (2, 2, "Mockford", FIRST, None),
            (3, 3, "Sampleton", FIRST, SECOND),
            (4, 1, "Testville", SECOND, None),
            (5, 4, "Testville", SECOND, None),
        ]


async def test_facts_refer_to_the_versions_of_their_time(bank):
    for day in (1, 2):
        await load(bank, "customer_history", day)
    assert await bank.rows(
        "SELECT cust_id, event, version_nr, is_current, phone FROM customer_events"
        " JOIN dim_customer USING (cust_key) ORDER BY cust_id, changed_at"
    ) == [
        (1, "new", 1, "N", "555-0101"),
        (1, "changed", 2, "Y", "555-0101"),
        (2, "new", 1, "Y", "555-0199"),
        (2, "updated", 1, "Y", "555-0199"),
        (3, "new", 1, "N", "555-0103"),
        (3, "retired", 1, "N", "555-0103"),
        (4, "new", 1, "Y", "555-0104"),
    ]


async def test_a_former_name_is_kept(bank):
    query = "SELECT last_name, former_name, renamed_at FROM dim_name WHERE cust_id < 3 ORDER BY cust_id"
    await load(bank, "name_changes", 1)
    assert await bank.rows(query) == [("Saver", None, None), ("Depositor", None, None)]
    await load(bank, "name_changes", 2)
    assert await bank.rows(query) == [("Saver", None, None), ("Investor", "Depositor", SECOND)]

"""Checks of the catalog, of statements and of the class of each error."""

from contextlib import aclosing
from decimal import Decimal

from connectors.sql.suite.bench import Bench, Check, expect, expect_failure
from runtime.contracts.changes import Action, Edits, RowStatement
from runtime.contracts.database import PARAM, TableInfo, bind, encoded
from runtime.contracts.rows import Row
from runtime.errors import DuplicateKeyError, RefusedError, WshError


async def describes_tables(bench: Bench) -> None:
    database, parent = bench.database, await bench.parent()
    child = await bench.child(parent)
    expect("columns", [each.name.lower() for each in parent.columns], ["id", "name"])
    expect("the id is a number", parent.columns[0].type.is_number, True)
    expect("the name's type", str(parent.columns[1].type), "string(8)")
    expect("primary key", [each.lower() for each in child.primary_key], ["b", "a"])
    expect("referenced tables", child.references, {parent.name})
    written = bench.claim("parent")
    for spelling in (parent.name, written.upper(), f'"{written}"'):
        expect(f"the table named {spelling}", (await database.describe(spelling)).name, parent.name)
    expect("has the table", await database.has_table(written.title()), True)
    expect("has it in another schema", await database.has_table(f"elsewhere.{written}"), False)
    message = await expect_failure("a misspelled table", database.describe(written[:-1]), WshError)
    expect("the message suggests the table", f"did you mean '{written}'" in message.lower(), True)


async def odd_names_stay_names(bench: Bench) -> None:
    database = bench.database
    # Oracle has no way to spell a double quote in a name.
    column = database.quote("say ]`:1" + ("" if database.dialect == "oracle" else '"'))
    table = await bench.create("a? %s", f"{column} {bench.spellings.text}")
    await bench.load(table, ("x",))
    found = await database.fetch(f"SELECT {column}, '?%s:1' FROM {table.name} WHERE {column} = {PARAM}", "x")
    expect("the row", found, [("x", "?%s:1")])


async def counts_changed_rows(bench: Bench) -> None:
    execute, name = bench.database.execute, (await bench.parent((1, "a"), (2, "b"))).name
    expect("an update, also of a row that stays the same", await execute(f"UPDATE {name} SET name = 'a'"), 2)
    expect("a query", await execute(f"SELECT * FROM {name}"), 0)
    expect("a delete of nothing", await execute(bind(f"DELETE FROM {name} WHERE id = ?"), 3), 0)


async def fractions_miss_whole_numbers(bench: Bench) -> None:
    table = await bench.parent((1, "a"), (2, "b"))
    for value in (Decimal("1.5"), 1.5):
        found = await bench.database.fetch(bind(f"SELECT id FROM {table.name} WHERE id = ?"), value)
        expect(f"rows whose id is {value!r}", found, [])


async def refused_inserts_leave_nothing(bench: Bench) -> None:
    database, parent = bench.database, await bench.parent((1, "a"))
    child = await bench.child(parent)
    cases: list[tuple[str, TableInfo, list[Row], type[WshError]]] = [
        ("a key that is taken", parent, [(2, "b"), (1, "again")], DuplicateKeyError),
        ("NULL in a NOT NULL column", parent, [(2, "b"), (3, None)], RefusedError),
        ("text that is not Unicode", parent, [(2, "b"), (3, "\ud800")], RefusedError),
        ("a number too large", parent, [(2, "b"), (10**19, "c")], RefusedError),
        ("a child with no parent", child, [(1, 1), (9, 1)], RefusedError),
    ]
    for what, table, rows, error in cases:
        await expect_failure(what, bench.load(table, *rows), error)
    await database.begin()
    for what, table, rows, error in cases:
        await database.savepoint()
        await expect_failure(f"in a transaction, {what}", bench.load(table, *rows), error)
        await database.rollback_savepoint()
    await bench.load(parent, (5, "e"))
    await database.commit()
    expect("parents", await bench.ids(parent), [1, 5])
    expect("children", await database.fetch(f"SELECT * FROM {child.name}"), [])


async def unfit_parameters_are_refused(bench: Bench) -> None:
    insert = bind(f"INSERT INTO {(await bench.parent()).name} VALUES (?, ?)")
    for row in ((10**19, "a"), (1, "\ud800")):
        message = await expect_failure(ascii(row), bench.database.execute(insert, *row), RefusedError)
        expect("the message can be stored", "\ud800" in message, False)


async def bad_sql_is_no_outage_or_row_error(bench: Bench) -> None:
    fetch = bench.database.fetch
    message = await expect_failure("a missing table", fetch(f"SELECT * FROM {bench.prefix}absent"), WshError)
    expect("the message gives the remedy", "create" in message, True)
    await expect_failure("a syntax error", fetch("SELECT FROM FROM"), WshError)


async def changes_apply_in_order(bench: Bench) -> None:
    table = await bench.parent((1, "a"), (2, "b"))
    edits = Edits(
        tuple(each.name for each in table.columns),
        (0,),
        (RowStatement(bind(f"UPDATE {table.name} SET name = ? WHERE id = ?"), (1, 0)),),
        RowStatement(bind(f"DELETE FROM {table.name} WHERE id = ?"), (0,)),
        overridden=False,
    )
    changes = [
        (Action.UPDATE, (1, "c")),
        (Action.UPDATE, (1, "d")),
        (Action.DELETE, (2, "b")),
        (Action.UPDATE, (2, "gone")),
        (Action.INSERT, (2, "e")),
        (Action.UPSERT, (3, "f")),
        (Action.UPSERT, (3, "g")),
        (Action.UPSERT, (3, "g")),
        (Action.INSERT, (4, "h")),
        (Action.DELETE, (4, "h")),
        (Action.DELETE, (None, "h")),
    ]
    await bench.database.begin()
    count = await bench.database.change(
        table, edits, [(act, encoded(table.columns, row)) for act, row in changes]
    )
    await bench.database.commit()
    found = await bench.database.fetch(f"SELECT * FROM {table.name} ORDER BY id")
    expect("rows", found, [(1, "d"), (2, "e"), (3, "g")])
    expect("rows affected", count, 9)


async def streams_results(bench: Bench) -> None:
    database, table = bench.database, await bench.parent(*((key, "a") for key in range(5)))
    query = f"SELECT id FROM {table.name}"
    async with aclosing(database.stream(query, size=2)) as abandoned:
        await anext(abandoned)
    expect("batch sizes", [len(rows) async for rows in database.stream(query, size=2)], [2, 2, 1])
    await database.begin()
    await bench.load(table, (5, "a"))
    own = [rows async for rows in database.stream(bind(f"{query} WHERE id > ?"), 4, size=1)]
    expect("the transaction's own row", own, [[(5,)]])
    await database.rollback()
    expect("rows after a rollback", await bench.ids(table), [0, 1, 2, 3, 4])


CHECKS: list[Check] = [
    describes_tables,
    odd_names_stay_names,
    counts_changed_rows,
    fractions_miss_whole_numbers,
    refused_inserts_leave_nothing,
    unfit_parameters_are_refused,
    bad_sql_is_no_outage_or_row_error,
    changes_apply_in_order,
    streams_results,
]

"""The contract's service, as a client that has only its address meets it."""

import time
from decimal import Decimal
from types import SimpleNamespace

import pytest
import requests
import zeep
from lxml import etree

from benchmarks.soak import REQUEST
from scripts.services import free_port
from tests.acceptance.feeds import create_sqlite

CUSTOMERS = "INSERT INTO customers VALUES (7, 'Zoë', 'O''Hara & <Co>', 1250.10), (8, 'Li', 'Wei', 0);"
BAD_REQUESTS = {
    "malformed": (REQUEST[:-20] % 7, "XML"),
    "wrong type": (REQUEST % "seven", "cust_id"),
    "doctype": ('<!DOCTYPE e [<!ENTITY n "7">]>' + REQUEST % "&n;", "DOCTYPE"),
    "too large": (REQUEST % ("7" + " " * 64 * 2**20), "limit"),
}


@pytest.fixture
def hub(wsh, bank):
    create_sqlite(bank, CUSTOMERS)
    port = free_port()
    process = wsh.start("serve", "--port", port, cwd=bank)
    while process.poll() is None:
        try:
            requests.get(f"http://127.0.0.1:{port}/readyz", timeout=10).raise_for_status()
        except requests.RequestException:
            time.sleep(0.05)
        else:
            url = f"http://127.0.0.1:{port}/wsh/services/RealTime/customer_info"
            return SimpleNamespace(process=process, url=url)
    pytest.fail(f"wsh serve ended with status {process.returncode}")


def ask(hub, *cust_ids):
    with zeep.Client(f"{hub.url}?WSDL") as client:
        rows = client.service.customer_infoOperation([{"cust_id": cust_id} for cust_id in cust_ids])
    return [(row.cust_id, row.full_name, row.balance) for row in rows]


def test_zeep_calls_it_from_the_wsdl_alone(hub):
    assert ask(hub, 8, 7) == [(8, "Li Wei", 0), (7, "Zoë O'Hara & <Co>", Decimal("1250.10"))]
    ((cust_id, _, balance),) = ask(hub, 9)
    assert (cust_id, balance) == (9, None)


@pytest.mark.parametrize("kind", BAD_REQUESTS)
def test_a_bad_request_gets_a_clear_fault_and_the_next_one_works(hub, kind):
    body, cause = BAD_REQUESTS[kind]
    reply = requests.post(hub.url, data=body, headers={"Content-Type": "text/xml"}, timeout=30)
    fault = etree.fromstring(reply.content).find(".//{*}Fault")
    assert fault.findtext("faultcode").endswith("Client")
    assert cause in fault.findtext("faultstring")
    assert ask(hub, 8) == [(8, "Li Wei", 0)]


def test_sigterm_ends_the_hub_cleanly(hub):
    assert ask(hub, 8)
    hub.process.terminate()
    assert hub.process.wait(timeout=30) == 0

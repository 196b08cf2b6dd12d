"""What `wsh demo` does with the bank."""

import asyncio
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import zeep

from runtime.model.project import Project
from runtime.workflow.ledgers import stored_rejects
from runtime.workflow.runner import WorkflowRun
from runtime.workflow.sessions import RunOptions
from wsh.databases import connected
from wsh.examples.scratch import scratch_bank
from wsh.hub.server import Hub


class Scene(NamedTuple):
    name: str
    caption: str
    rows: list[dict[str, str]]


async def tour() -> list[Scene]:
    with scratch_bank() as project:
        return [*await _load(project), await _call(project)]


async def _load(project: Project) -> list[Scene]:
    feed = project.workflow("bank/card_feed")
    for workflow in (project.workflow("bank/load_customers"), feed, feed):
        await WorkflowRun(project, workflow, RunOptions(idle=0.1)).run()
    async with connected(project, "dwh") as database:
        loaded = await database.fetch(
            "SELECT trxn_id, acct_key, acct_nr, amount, fee FROM transactions JOIN accounts USING (acct_key)"
            " ORDER BY trxn_id"
        )
    rejects = await stored_rejects(project, [feed], limit=10)
    return [
        Scene(
            "transactions",
            "The card feed ran twice, and each cleared transaction is in the database once:",
            _rows(
                ("trxn_id", "acct_key", "acct_nr", "amount", "fee"),
                ((*row[:3], f"{row[3]:.2f}", f"{row[4]:.2f}") for row in loaded),
            ),
        ),
        Scene(
            "rejects",
            "A bad message was set aside with its position, and the stream went on:",
            _rows(("position", "error"), ((each.position, each.error) for each in rejects)),
        ),
    ]


async def _call(project: Project) -> Scene:
    columns = ("cust_id", "full_name", "balance")

    def ask(url: str) -> list[dict[str, str]]:
        transport = zeep.Transport()  # type: ignore[no-untyped-call]
        transport.session.trust_env = False  # A proxy could not reach this loopback address.
        client = zeep.Client(url, transport=transport)  # type: ignore[no-untyped-call]
        reply = client.service.customer_infoOperation([{"cust_id": 1}, {"cust_id": 3}])
        return _rows(columns, ([row[name] for name in columns] for row in reply))

    hub = Hub(project)
    address = await hub.start("127.0.0.1", 0)
    try:
        rows = await asyncio.to_thread(ask, f"{address}/wsh/services/RealTime/customer_info?WSDL")
    finally:
        await hub.stop()
    return Scene("customer_info", "zeep called the SOAP service customer_info, knowing only its WSDL:", rows)


def _rows(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> list[dict[str, str]]:
    return [dict(zip(columns, map(str, row), strict=True)) for row in rows]

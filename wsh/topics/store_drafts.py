"""A draft: what one run has written for a topic, which nobody sees yet."""

import json
import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from runtime.contracts.database import Database, bind
from runtime.engine.ledger import Ledger
from runtime.engine.state_format import decode
from runtime.engine.variables import VARIABLES
from runtime.errors import WshError
from runtime.model.names import Names
from runtime.model.types import DataType, parse_type
from runtime.repository.runs import History
from runtime.repository.topics import Catalog
from wsh.topics.store import Store
from wsh.topics.store_events import EventStatus
from wsh.topics.store_tables import stored_table, writing


@dataclass(frozen=True)
class Draft:
    id: int
    """Also the batch of its rows."""
    topic: str
    publication: str
    place: str
    run: int
    scope: str
    """The task that began it, with its workflow."""
    event: int
    state: Literal["open", "published", "abandoned"]
    started: datetime

    @property
    def flagged(self) -> int:
        """The batch of its rows after delta detection."""
        return self.id + 1


@dataclass(frozen=True)
class Load:
    """What one `publish` step has committed."""

    table: str
    columns: Names[DataType]
    variables: str
    """Empty, or the session's home, its id and its saved variables from before it ran."""


def new_draft_id() -> int:
    """Random, since a publication repository may outlive the catalog or serve several."""
    return secrets.randbits(61) * 2


async def drafts(catalog: Catalog, condition: str, *values: Any) -> list[Draft]:
    columns = "id, topic, publication, place, run, scope, event, state, started"
    rows = await catalog.fetch(
        f"SELECT {columns} FROM wsh_topic_drafts WHERE project = ? AND {condition} ORDER BY started", *values
    )
    return [_draft(*row) for row in rows]


def _draft(*row: Any) -> Draft:
    number, topic, publication, place, run, scope, event, state, started = row
    return Draft(number, topic, publication, place, run, scope, event, state, datetime.fromisoformat(started))


async def open_draft(catalog: Catalog, number: int) -> Draft:
    """Raises WshError."""
    if found := await drafts(catalog, "id = ? AND state = 'open'", number):
        return found[0]
    raise WshError(
        "this run's draft is gone, since a later run has replaced it or it grew too old; start a new run"
    )


async def loads(database: Database, draft: Draft) -> list[Load]:
    sql = "SELECT table_name, shape, variables FROM wsh_topic_loads WHERE draft = ? ORDER BY number"
    return [
        Load(table, Names((name, parse_type(text)) for name, text in json.loads(shape).items()), variables)
        for table, shape, variables in await database.fetch(bind(sql), draft.id)
    ]


async def abandon(store: Store, candidates: list[Draft], asking: int | None = None) -> None:
    """Those of the `asking` run, or of none that goes on. No recovery can publish them afterwards."""
    if not candidates:
        return
    await store.events.settle()
    async with History(store.project) as history:
        active = {run.id for run in await history.active()} - {asking}
    for draft in candidates:
        if draft.run in active:
            continue
        async with store.catalog.transaction():
            changed = await store.catalog.update(
                "wsh_topic_drafts", {"state": "abandoned"}, "id = ? AND state = 'open'", draft.id
            )
            event = await store.events.find(draft.event)
            if changed and event and event.status is EventStatus.PROCESSING:
                await store.events.set_status(event.id, EventStatus.ERROR, message="its run never ended it")


async def sweep(store: Store, topic: str) -> None:
    """Deletes what ended drafts have left. The caller holds the topic."""
    for draft in await drafts(store.catalog, "topic = ? AND state <> 'open'", topic):
        database = await store.database(draft.place)
        written = await loads(database, draft)
        published = await store.where(topic, "draft = ?", draft.id)
        kept = {(each.name.casefold(), each.batch) for instance in published for each in instance.tables}
        if draft.state == "abandoned":
            for load in reversed(written):
                await _put_variables_back(store, load)
        async with writing(database):
            for table in {load.table.casefold() for load in written}:
                stored = await stored_table(store.catalog, topic, table)
                for batch in (draft.id, draft.flagged):
                    if (table, batch) not in kept:
                        await database.execute(bind(f"DELETE FROM {stored.name} WHERE wsh_batch = ?"), batch)
            await database.execute(bind("DELETE FROM wsh_topic_loads WHERE draft = ?"), draft.id)
            if not published:
                await database.execute(bind("DELETE FROM wsh_topic_chunks WHERE draft = ?"), draft.id)
        await store.catalog.execute("DELETE FROM wsh_topic_drafts WHERE project = ? AND id = ?", draft.id)


async def _put_variables_back(store: Store, load: Load) -> None:
    """Or a high-water mark would pass over rows that nobody ever saw."""
    if not load.variables:
        return
    home, session, values = decode(load.variables)
    database = await store.connect(home)
    try:
        ledger = Ledger(database, store.project.name, session)
        async with writing(database):
            await ledger.forget_state(VARIABLES)
            await ledger.save_state(VARIABLES, dict(values))
    finally:
        await database.close()

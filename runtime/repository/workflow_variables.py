"""A workflow's persistent variables, from outside its runs."""

from typing import Any

from runtime.contracts.database import Database, bind
from runtime.engine.state_format import decode, encode
from runtime.errors import WshError
from runtime.repository.runs import History

_WHERE = "WHERE project = ? AND workflow = ? AND instance = ?"
_SELECT = f"SELECT saved FROM wsh_workflow_variables {_WHERE}"


async def saved_variables(history: History, workflow: str, instance: str) -> dict[str, Any]:
    rows = await history.connection.fetch(_SELECT, str(history.project.name), workflow, instance.casefold())
    return dict(decode(rows[0][0])) if rows else {}


async def change_variable(history: History, workflow: str, instance: str, key: str, value: Any) -> None:
    """Refused during a run, which would save its own values over it."""
    owner = str(history.project.name), workflow, instance.casefold()
    await history.active()  # Ends a run whose process has died.
    async with history.connection.transaction(alone=True) as database:
        running = f"SELECT id FROM wsh_workflow_runs {_WHERE} AND ended IS NULL"
        if runs := await database.fetch(bind(running), *owner):
            raise WshError(f"run {runs[0][0]} of {workflow} would overwrite the value; set it once that ends")
        await merge_variables(database, owner, {key: value})


async def merge_variables(database: Database, owner: tuple[str, str, str], changed: dict[str, Any]) -> None:
    """Within a transaction that is alone. `owner` is the project, the workflow and the instance."""
    rows = await database.fetch(bind(_SELECT), *owner)
    values = (dict(decode(rows[0][0])) if rows else {}) | changed
    await database.execute(bind(f"DELETE FROM wsh_workflow_variables {_WHERE}"), *owner)
    await database.execute(
        bind("INSERT INTO wsh_workflow_variables VALUES (?, ?, ?, ?)"), *owner, encode(tuple(values.items()))
    )

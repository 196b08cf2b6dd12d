"""Temporary tables in PostgreSQL, which last until the session's commit."""

from runtime.contracts.database import Database, bind

# With stale statistics, the planner may otherwise loop over the whole of one table for each row of another.
_HASHING = {"enable_nestloop": "off", "jit": "off"}
_SET = bind("SELECT current_setting(?), set_config(?, ?, true)")


async def create_temporary(database: Database, table: str, query: str, *, workers: bool = True) -> None:
    """After a failure, rolling back restores the settings."""
    settings = _HASHING if workers else {**_HASHING, "max_parallel_workers_per_gather": "0"}
    former = {name: (await database.fetch(_SET, name, name, value))[0][0] for name, value in settings.items()}
    await database.execute(f"CREATE TEMPORARY TABLE {table} ON COMMIT DROP AS {query}")
    for name, value in former.items():
        await database.fetch(_SET, name, name, value)

"""A snapshot of customers in a staging table into a type 2 dimension, both in PostgreSQL."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from types import ModuleType
from urllib.parse import urlsplit

import asyncpg

from benchmarks.workloads import Measure, Measurement
from benchmarks.workspace import project_copy, seconds_of
from scripts.services import Postgres, checkout, scratch

UNIT = "rows/s"
CUSTOMERS = 1_000_000

TABLES = Path(__file__).with_name("tables.sql")
# SQL numbers new versions in whatever order its join gives, so only the range of the surrogate keys counts.
DIGEST = """
    SELECT count(*), max(cust_key), count(valid_to), sum(hashtextextended(concat_ws(
        ' ', cust_id, name, city, segment, credit_limit, is_current, version_nr,
        valid_from = latest, valid_to = latest), 0))
    FROM dim_customer, (SELECT max(valid_from) AS latest FROM dim_customer) load
"""


@asynccontextmanager
async def prepare(scale: float, *, from_file: bool = False) -> AsyncIterator[Measure]:
    """With `from_file`, the snapshot is in data/customers.csv and there is no staging table."""
    customers = round(CUSTOMERS * scale)
    with (
        checkout.private(Postgres) as postgres,
        scratch.database(postgres.url) as template,
        project_copy() as project,
    ):
        scratch.execute(template, TABLES.read_text().replace(":customers", str(customers)))
        if from_file:
            await _move_to_file(template, project / "data/customers.csv")
        scratch.execute(template, "VACUUM (FREEZE, ANALYZE)")
        copy = f"CREATE DATABASE run TEMPLATE {urlsplit(template).path[1:]} STRATEGY FILE_COPY"

        async def measure(contender: ModuleType) -> Measurement:
            scratch.execute(postgres.url, copy)  # It ends with a checkpoint: no run pays for the one before.
            try:
                return await _load(
                    contender, project, urlsplit(template)._replace(path="/run").geturl(), customers
                )
            finally:
                scratch.execute(postgres.url, "DROP DATABASE run WITH (FORCE)")

        yield measure


async def _move_to_file(dwh: str, path: Path) -> None:
    database = await asyncpg.connect(dwh)
    try:
        await database.copy_from_table("stg_customer", output=path, format="csv", header=True)
        await database.execute("DROP TABLE stg_customer")
    finally:
        await database.close()


async def _load(contender: ModuleType, project: Path, dwh: str, customers: int) -> Measurement:
    seconds = seconds_of(contender.command(project), project, {"DWH_URL": dwh})
    database = await asyncpg.connect(dwh)
    try:
        return Measurement(customers / seconds, tuple(await database.fetchrow(DIGEST)))
    finally:
        await database.close()

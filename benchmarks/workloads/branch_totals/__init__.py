"""Filters the sales in a CSV file, and totals them by branch."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmarks.file_jobs import file_job
from benchmarks.workloads import Measure

UNIT = "rows/s"
ROWS = 10_000_000


def inputs(rows: int) -> dict[str, str]:
    """One sale in twenty is a refund, which the filter drops."""
    sales = f"""
        SELECT 'Branch ' || hash(i, 'branch') % 500 AS branch,
               DATE '2020-01-01' + (hash(i, 'day') % 2500)::INTEGER AS sold_on,
               (((hash(i, 'amount') % 200000)::INTEGER - 10000) * 0.01)::DECIMAL(12,2) AS amount
        FROM range({rows}) t(i)
    """
    return {"sales.csv": sales}


@asynccontextmanager
async def prepare(scale: float) -> AsyncIterator[Measure]:
    rows = round(ROWS * scale)
    with file_job(inputs(rows), "totals.csv", rows) as measure:
        yield measure

"""Joins orders to customers, looks up their products, and sorts them, from CSV files to a CSV file."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from benchmarks.file_jobs import file_job
from benchmarks.workloads import Measure

UNIT = "rows/s"
ORDERS = 3_000_000
CUSTOMERS = 100_000
PRODUCTS = 5_000


def inputs(orders: int) -> dict[str, str]:
    """One order in fifty has no customer, so the join drops it."""
    return {
        "customers.csv": f"""
            SELECT i AS customer_id, 'Customer ' || i AS customer, 'Region ' || hash(i) % 40 AS region
            FROM range({CUSTOMERS}) t(i) ORDER BY hash(i, 'place')
        """,
        "products.csv": f"""
            SELECT 'P' || i AS sku, 'Product ' || i AS product,
                   ((hash(i, 'price') % 50000 + 1)::INTEGER * 0.01)::DECIMAL(8,2) AS price
            FROM range({PRODUCTS}) t(i)
        """,
        "orders.csv": f"""
            SELECT i AS order_id, hash(i, 'customer') % {CUSTOMERS * 50 // 49} AS customer_id,
                   'P' || hash(i, 'sku') % {PRODUCTS} AS sku, hash(i, 'quantity') % 20 + 1 AS quantity
            FROM range({orders}) t(i)
        """,
    }


@asynccontextmanager
async def prepare(scale: float) -> AsyncIterator[Measure]:
    orders = round(ORDERS * scale)
    with file_job(inputs(orders), "listing.csv", orders) as measure:
        yield measure

"""The least that pyarrow can do: no checks, no record of the run, and the whole file in memory."""

import csv
import sys
from pathlib import Path


def command() -> list[str]:
    return [sys.executable, __file__]


def main() -> None:
    import pyarrow as pa
    import pyarrow.compute as pc
    from pyarrow.csv import ConvertOptions, read_csv

    types = {"branch": pa.string(), "sold_on": pa.date32(), "amount": pa.decimal128(12, 2)}
    sales = read_csv("data/in/sales.csv", convert_options=ConvertOptions(column_types=types))
    groups = sales.filter(pc.field("amount") >= pa.scalar(0, types["amount"])).group_by("branch")
    totals = groups.aggregate([([], "count_all"), ("amount", "sum"), ("sold_on", "max")]).sort_by("branch")
    with Path("data/out/totals.csv").open("w") as file:
        rows = [["branch", "sales", "total", "latest"], *(row.values() for row in totals.to_pylist())]
        csv.writer(file, lineterminator="\n").writerows(rows)


if __name__ == "__main__":
    main()

from pathlib import Path

from benchmarks.workloads.dimension import with_wsh


def command(project: Path) -> list[str]:
    words, mapping = with_wsh.command(project), project / "bank/customers.yaml"
    table = "connection: dwh\n        table: stg_customer"
    mapping.write_text(mapping.read_text().replace(table, "file: data/customers.csv"))
    return words

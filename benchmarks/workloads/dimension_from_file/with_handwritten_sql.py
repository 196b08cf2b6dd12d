from pathlib import Path

from benchmarks.workloads.dimension.with_handwritten_sql import LOAD, psql


def command(_: Path) -> list[str]:
    return psql(Path(__file__).with_name("stage.sql"), LOAD)

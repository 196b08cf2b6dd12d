"""Jobs from files to a file, each timed as a whole process."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from types import ModuleType

import duckdb

from benchmarks.workloads import Measure, Measurement
from benchmarks.workspace import project_copy, seconds_of


@contextmanager
def file_job(inputs: Mapping[str, str], output: str, rows: int) -> Iterator[Measure]:
    """`inputs` has a query for each file of data/in. The result is a digest of the output's bytes."""
    with project_copy() as project:
        for folder in ("in", "out"):
            (project / "data" / folder).mkdir()
        with duckdb.connect() as database:
            for name, query in inputs.items():
                database.sql(query).write_csv(str(project / "data/in" / name))
        written = project / "data/out" / output

        async def measure(contender: ModuleType) -> Measurement:
            written.unlink(missing_ok=True)
            seconds = seconds_of(contender.command(), project, {})
            with written.open("rb") as file:
                return Measurement(rows / seconds, hashlib.file_digest(file, "sha256").hexdigest())

        yield measure

"""How long the quick commands take, beside an interpreter that does nothing."""

import subprocess
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from types import ModuleType

from benchmarks.workloads import Measure, Measurement, Skipped
from benchmarks.workspace import WSH

UNIT = "ms"
LOWER_IS_BETTER = True
EXPORTS = Path(__file__).resolve().parents[4] / "shared/exports/payroll"


@asynccontextmanager
async def prepare(scale: float) -> AsyncIterator[Measure]:
    """The exports have one size, so `scale` changes nothing."""
    if not EXPORTS.is_dir():
        raise Skipped(f"{EXPORTS} is missing")
    with tempfile.TemporaryDirectory(prefix="wsh-bench-") as project:
        seconds([WSH, "import", *map(str, sorted(EXPORTS.iterdir())), "--into", "."], project)

        async def measure(contender: ModuleType) -> Measurement:
            seconds(contender.command(), project)  # warm-up: bytecode is written once
            return Measurement(1000 * seconds(contender.command(), project), None)

        yield measure


def seconds(command: list[str], project: str) -> float:
    started = time.perf_counter()
    subprocess.run(command, cwd=project, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started

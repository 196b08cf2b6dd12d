"""Runs each job at one size and at ten times that, and checks how CPU time and peak memory grow.

python -m benchmarks.growth [JOB ...] [--scale 1] [--runs 3]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

from benchmarks.growth_jobs import JOBS, Job
from benchmarks.workspace import WSH

MB = 1_000_000
FACTOR = 10
MOST_GROWTH = 14
"""Tenfold, with room for noise and for the processor's caches, which a small job fits."""
FLAT = 1.25
"""How much peak memory may grow in a job that keeps nothing."""


class Cost(NamedTuple):
    seconds: float
    peak: int


def cost(job: Job, size: int) -> Cost:
    with tempfile.TemporaryDirectory(prefix="wsh-bench-") as scratch:
        project = Path(scratch)
        expected = job.write(project, size)
        command = [WSH, "run", "bench/work", "--json", *job.flags]
        quiet = {**os.environ, "WSH_LOG_LEVEL": "error"}
        with subprocess.Popen(command, cwd=project, env=quiet, stdout=subprocess.PIPE) as process:
            assert process.stdout
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"wsh run failed: {output.decode()[:2000]}")
    written = sum(each["written"].get("result", 0) for each in json.loads(output)["sessions"])
    if written != expected:
        raise SystemExit(f"{written:,} rows were written, not {expected:,}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024))


def grows_well(name: str, scale: float, runs: int) -> bool:
    job = JOBS[name]
    size = max(2, round(job.size * scale))
    rounds = [[cost(job, each) for each in (1, size, FACTOR * size)] for _ in range(runs)]
    idle, small, large = map(median_low, zip(*rounds, strict=True))
    # Start-up is taken off, since it would hide a job that grows too fast.
    time = (large.seconds - idle.seconds) / max(small.seconds - idle.seconds, 0.01)
    if job.keeps:
        memory_is_fine = large.peak - idle.peak <= MOST_GROWTH * max(small.peak - idle.peak, 2 * MB)
    else:
        memory_is_fine = large.peak <= FLAT * small.peak
    passed = time <= MOST_GROWTH and memory_is_fine
    print(
        f"{name}: {size:,} to {FACTOR * size:,}; CPU {small.seconds:.2f} to {large.seconds:.2f} s,"
        f" {time:.1f} times without start-up; peak {small.peak // MB} to {large.peak // MB} MB,"
        f" keeping {job.keeps or 'nothing'}{'' if passed else '; FAILED'}",
        flush=True,
    )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)} (default: all)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of each job")
    parser.add_argument("--runs", type=int, default=3, help="of each size; the median counts (default: 3)")
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"no job {', '.join(sorted(unknown))}; choose from {', '.join(JOBS)}")
    if options.scale <= 0 or options.runs < 1:
        parser.error("--scale and --runs must be above zero")
    results = [grows_well(name, options.scale, options.runs) for name in options.jobs or JOBS]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

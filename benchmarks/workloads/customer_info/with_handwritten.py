import sys

from benchmarks.workloads.customer_info import handwritten


def command(port: int) -> list[str]:
    return [sys.executable, handwritten.__file__, str(port), "cached"]

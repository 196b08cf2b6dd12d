import sys

from benchmarks.service_load import Setup
from benchmarks.workloads.customer_info import handwritten

SETUP = Setup(live=True)


def command(port: int) -> list[str]:
    return [sys.executable, handwritten.__file__, str(port), "live"]

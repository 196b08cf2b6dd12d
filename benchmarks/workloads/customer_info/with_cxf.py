from pathlib import Path

from benchmarks.peers import java_command
from benchmarks.service_load import Setup

SETUP = Setup(warm_up_seconds=35)  # for the JIT compiler


def command(port: int) -> list[str]:
    return [*java_command(Path(__file__).with_name("CustomerInfo.java"), "-XX:+UseParallelGC"), str(port)]

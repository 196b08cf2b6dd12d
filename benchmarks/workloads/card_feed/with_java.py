from pathlib import Path

from benchmarks.peers import java_command


def command() -> list[str]:
    return java_command(Path(__file__).with_name("CardFeed.java"))

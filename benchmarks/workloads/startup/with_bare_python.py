import sys


def command() -> list[str]:
    return [sys.executable, "-c", "pass"]

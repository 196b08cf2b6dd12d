from benchmarks.workspace import WSH


def command() -> list[str]:
    return [WSH, "check"]

from benchmarks.workspace import WSH


def command() -> list[str]:
    return [WSH, "run", "bank/commit_latency"]

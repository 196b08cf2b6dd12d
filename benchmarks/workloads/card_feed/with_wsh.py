from benchmarks.workspace import WSH


def command() -> list[str]:
    return [WSH, "run", "bank/card_feed"]

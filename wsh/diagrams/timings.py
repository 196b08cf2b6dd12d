"""Where a session's time went."""

from dataclasses import dataclass

from runtime.engine.meter import read_account
from runtime.engine.session import Summary

_VERBS = {"read": "reading", "prepare": "preparing", "compute": "computing", "write": "writing"}


@dataclass(frozen=True)
class Timing:
    label: str
    """What was being done, or the number of a fused group."""
    steps: list[str]
    seconds: float
    share: float

    def __str__(self) -> str:
        return f"{self.label} {duration(self.seconds)}"


def timings(summary: Summary | None) -> list[Timing]:
    """Slowest first."""
    spent = summary.stage_nanoseconds if summary else {}
    total, groups, found = sum(spent.values()) or 1, 0, []
    for account, nanoseconds in sorted(spent.items()):
        work, steps = read_account(account)
        groups += len(steps) > 1
        label = f"fused group {groups}:" if len(steps) > 1 else _VERBS[work]
        found.append(Timing(label, steps, nanoseconds / 1e9, nanoseconds / total))
    return sorted(found, key=lambda each: -each.seconds)


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{max(seconds, 0) * 1000:.{1 if seconds < 0.01 else 0}f} ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 24:
        return f"{hours // 24} d {hours % 24} h"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {rest} s"

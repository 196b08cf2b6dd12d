"""Which half of the work a `wsh serve` process does."""

from enum import StrEnum


class ServerRole(StrEnum):
    HUB = "hub"
    WORKER = "worker"
    BOTH = "both"

    @property
    def serves(self) -> bool:
        """Services, batch services and the console."""
        return self is not ServerRole.WORKER

    @property
    def executes(self) -> bool:
        """Runs, schedules and continuous workflows."""
        return self is not ServerRole.HUB

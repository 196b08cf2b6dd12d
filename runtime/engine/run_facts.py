"""What a step may know of the run that it is planned for."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class RunFacts:
    """A step's `plan` finds them in `build.run`.

    A session is also planned for checks, with no token or shared values. So a step that needs one should
    complain when its reader or writer opens, not while it is planned.
    """

    id: int = 0
    token: str = ""
    """Unique to the run, and the same when it is recovered. Empty if the run is not recorded."""
    workflows: tuple[str, ...] = ()
    """As `folder/name`: the run's own, then those of the `workflow` tasks around the session."""
    shared: dict[str, Any] = field(default_factory=dict)
    """What earlier actions have shared, in the workflows and worklets around the session."""

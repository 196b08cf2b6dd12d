"""What a process of WSH's own does to start and end quickly.

`python -m wsh.startup MODULE [WORD ...]` does it before importing the module, and then calls its `main`.
"""

import atexit
import gc
import sys
from importlib import import_module

_STARTING = 500_000
"""New objects between collections. Imports and plans make many, and next to no garbage."""
_WORKING = 50_000
"""At Python's own 700, a third of a session's time goes on searching rows for cycles that they never have."""


def starting() -> None:
    gc.set_threshold(_STARTING)
    atexit.register(gc.freeze)  # The system takes the memory back faster than a last collection.


def started() -> None:
    """What is loaded by now stays for good, so no collection need go through it."""
    if gc.get_threshold()[0] == _STARTING:
        gc.freeze()
        gc.set_threshold(_WORKING)


def import_structlog() -> None:
    """Left alone it imports much of rich, for tracebacks that WSH never prints: they show local variables."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        try:
            import structlog  # noqa: F401
        finally:
            del sys.modules["rich"]


if __name__ == "__main__":
    starting()
    import_structlog()
    sys.exit(import_module(sys.argv[1]).main(*sys.argv[2:]))

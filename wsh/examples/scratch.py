"""A copy of the bank that lasts as long as a demo."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runtime.model.loader import load_project
from runtime.model.project import Project
from wsh.catalog import REGISTRY
from wsh.examples.install import install_example


@contextmanager
def scratch_bank() -> Iterator[Project]:
    # The demo must never reach a server that the user's environment names.
    for variable in ("DWH_URL", "EVENTS_URL", "STATEMENT_URL", "STATEMENT_USER", "STATEMENT_PASSWORD"):
        os.environ.pop(variable, None)
    os.environ.pop("WSH_ENV", None)
    with tempfile.TemporaryDirectory(prefix="wsh-demo-") as directory:
        install_example("bank", Path(directory))
        yield load_project(Path(directory), REGISTRY)

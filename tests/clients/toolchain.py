"""Builds other languages' clients once, in the user's cache, and runs them."""

import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from scripts.services.server import cache_directory


def cached(kind, inputs, make):
    """The directory that `make` fills, once for these inputs."""
    directory = cache_directory(kind, *inputs)
    if not directory.exists():
        directory.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
            made = Path(scratch, "made")
            made.mkdir()
            make(made, Path(scratch))
            with suppress(OSError):  # another process made it first
                made.rename(directory)
    return directory


def output_of(*command):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout

"""Where a contender runs: a scratch copy of the bank project."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

PROJECT = Path(__file__).with_name("project")
SCHEMA = (PROJECT / "schema.sql").read_text()
WSH = str(Path(sys.executable).with_name("wsh"))


@contextmanager
def project_copy() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="wsh-bench-") as scratch:
        project = shutil.copytree(PROJECT, Path(scratch, "project"))
        (project / "data").mkdir()
        yield project


@contextmanager
def running(
    command: Sequence[str], project: Path, env: Mapping[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    """The process is stopped afterwards, and its output is shown if the block fails."""
    log = project / "output.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(
            command, cwd=project, env={**os.environ, **env}, stdout=output, stderr=output
        ) as process,
    ):
        try:
            yield process
        except Exception as error:
            error.add_note(log.read_text()[-4000:])
            raise
        finally:
            process.terminate()


def seconds_of(command: Sequence[str], project: Path, env: Mapping[str, str]) -> float:
    """From the start of the process to its end."""
    started = time.perf_counter()
    with running(command, project, env) as process:
        if status := process.wait():
            raise RuntimeError(f"{shlex.join(command)} ended with status {status}")
    return time.perf_counter() - started

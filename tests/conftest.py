import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from scripts.services import Kafka, Postgres, RabbitMQ
from scripts.services.scratch import database
from tests.projects import scratch as scratch
from tests.projects import warehouse as warehouse
from tests.servers import shared_url
from wsh.cli import context
from wsh.startup import started, starting

settings.register_profile(
    "repeatable", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


def pytest_collection(session):
    starting()


def pytest_collection_finish(session):
    """As in a process of WSH's own, or each collection of cycles would go through every collected test."""
    started()


@pytest.fixture(scope="session")
def postgres_server_url():
    """The maintenance database, as a user who may create others."""
    with shared_url(Postgres) as url:
        yield url


@pytest.fixture
def postgres_url(postgres_server_url):
    """An empty database, dropped after the test."""
    with database(postgres_server_url) as url:
        yield url


@pytest.fixture(scope="session")
def kafka_url():
    with shared_url(Kafka) as url:
        yield url


@pytest.fixture(scope="session")
def amqp_url():
    with shared_url(RabbitMQ) as url:
        yield url


@pytest.fixture(scope="session")
def shared():
    """Reference material that lies beside the checkout and is not ours to distribute."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip(f"{directory} is absent")
    return directory


@pytest.fixture
def contract(shared, tmp_path):
    """A writable copy of the contract project."""
    project = shutil.copytree(shared / "contract", tmp_path / "contract", copy_function=shutil.copyfile)
    for directory, _, _ in os.walk(project):
        Path(directory).chmod(0o755)
    return project


class Command:
    """The installed `wsh`. `env` adds to the test's own environment."""

    path = Path(sys.executable).with_name("wsh")

    def __init__(self):
        self.started = []

    def __call__(self, *args, cwd=None, env=None, input=None, check=False, timeout=120):
        """Run to the end and return the CompletedProcess, with its output as text."""
        done = subprocess.run(
            [self.path, *map(str, args)],
            cwd=cwd,
            env=os.environ | (env or {}),
            input=input or "",
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
        assert not (check and done.returncode), f"exit status {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def start(self, *args, cwd=None, env=None, **options):
        """Start in the background and return the Popen, which is killed after the test."""
        command = [self.path, *map(str, args)]
        self.started.append(subprocess.Popen(command, cwd=cwd, env=os.environ | (env or {}), **options))
        return self.started[-1]


@pytest.fixture
def wsh():
    command = Command()
    yield command
    for process in command.started:
        with process:
            process.kill()


@pytest.fixture(autouse=True)
def _no_options_of_other_commands():
    """A process remembers `--json` and `--project`, and many tests run commands in this one."""
    context.shared.__init__()
    yield
    context.shared.__init__()

import logging
import os
import signal

import pytest

from runtime.partitioning import shares
from runtime.partitioning.staging import Tape


@pytest.fixture(scope="session")
def dask_client():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(dask_client, monkeypatch):
    """Points a scratch project at the two workers. Small sources make several shares."""
    monkeypatch.setattr(shares, "SHARE_ROWS", 500)

    def point(scratch):
        with (scratch.root / "wsh.yaml").open("a") as file:
            file.write(f"cluster: {dask_client.scheduler.address}\nstaging: staged\n")
        return scratch

    return point


@pytest.fixture
def kill_a_worker(dask_client, tmp_path):
    """The first worker to have staged part of a task's output gets SIGKILL. Gives the file that says so."""
    marker = tmp_path / "killed"

    def arm():
        add = Tape.add

        def add_and_die(self, item):
            add(self, item)
            Tape.add = add
            try:
                marker.touch(exist_ok=False)
            except FileExistsError:
                return
            os.kill(os.getpid(), signal.SIGKILL)

        Tape.add = add_and_die

    def armed():
        dask_client.wait_for_workers(2)
        dask_client.run(arm)
        return marker

    return armed

import pytest
import structlog

from runtime.model.loader import load_project
from wsh.catalog import REGISTRY
from wsh.plans.sql.definitions import ActionDesign
from wsh.plans.sql.work import Work


@pytest.fixture
def work_in():
    def work(scratch, *, full=True, actions=None, **rest):
        blocks = {
            name: [ActionDesign.read(block) for block in each] for name, each in (actions or {}).items()
        }
        project = load_project(scratch.root, REGISTRY)
        return Work(project=project, log=structlog.get_logger(), full=full, actions=blocks, **rest)

    return work

"""Small projects written by a test and run in its own process."""

import json
import textwrap
from contextlib import asynccontextmanager

import pytest

from runtime.model.loader import load_project
from runtime.workflow.check import check_project
from runtime.workflow.ledgers import stored_rejects
from runtime.workflow.runner import WorkflowRun
from runtime.workflow.service import Service
from runtime.workflow.sessions import RunOptions
from wsh.catalog import REGISTRY


def indented(text, spaces):
    return textwrap.indent(textwrap.dedent(text).strip("\n"), " " * spaces) + "\n"


class Scratch:
    """A project with the connections `dwh` and `events`, and one workflow, `f/w`."""

    def __init__(self, root, dwh="sqlite:dwh.db"):
        self.root = root
        self.write("wsh.yaml", f"name: test\nconnections:\n  dwh: {dwh}\n  events: file:events\n")

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))

    def lines(self, name):
        return (self.root / name).read_text().splitlines()

    def define(self, steps, *, mapping="", session="", workflow=""):
        """The first step is on line 4 of f/m.yaml."""
        text = "mappings:\n  m:\n    steps:\n" + indented(steps, 6) + indented(mapping, 4)
        text += "workflows:\n  w:\n" + indented(workflow, 4) + "    tasks:\n      - session: m\n"
        self.write("f/m.yaml", text + indented(session, 8))

    def publish(self, *messages, file="1.jsonl"):
        """Adds messages to the topic `t`."""
        path = self.root / "events/t" / file
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as feed:
            feed.writelines((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in messages)

    def problems(self):
        return [str(each) for each in check_project(load_project(self.root, REGISTRY)).problems]

    def load(self):
        project = load_project(self.root, REGISTRY)
        check_project(project).problems.raise_any()
        return project

    def prepare(self, workflow="f/w", idle=0, **options):
        project = self.load()
        return WorkflowRun(project, project.workflow(workflow), RunOptions(idle=idle, **options))

    async def run(self, workflow="f/w", **options):
        """Gives the last session's summary."""
        running = self.prepare(workflow, **options)
        await running.run()
        return list(running.summaries.values())[-1]

    @asynccontextmanager
    async def service(self):
        project = self.load()
        service = Service(project, project.workflow("f/w"))
        try:
            yield service
        finally:
            await service.close()

    @asynccontextmanager
    async def database(self):
        project = load_project(self.root, REGISTRY)
        database = await project.connector("dwh").connect(self.root, project.time_zone)
        try:
            yield database
        finally:
            await database.close()

    async def sql(self, *statements):
        async with self.database() as database:
            for statement in statements:
                await database.execute(statement)

    async def rows(self, query):
        async with self.database() as database:
            return [tuple(row) for row in await database.fetch(query)]

    async def rejects(self):
        project = self.load()
        return await stored_rejects(project, project.workflows(), 10_000)


@pytest.fixture
def scratch(tmp_path):
    return Scratch(tmp_path)


@pytest.fixture(params=["sqlite", "postgres"])
def warehouse(request, tmp_path):
    """A scratch project, once on each database."""
    return (
        Scratch(tmp_path, request.getfixturevalue("postgres_url"))
        if request.param == "postgres"
        else Scratch(tmp_path)
    )

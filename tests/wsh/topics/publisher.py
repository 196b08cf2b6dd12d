"""A project that publishes `in.csv` to the topic `f/t`, with its runs on record."""

import textwrap

import pytest

from runtime.model.loader import load_project
from runtime.repository.runs import History
from runtime.repository.runs_recorder import RecordedRun
from runtime.repository.runs_records import Origin
from runtime.workflow.runner import WorkflowRun
from runtime.workflow.sessions import RunOptions
from tests.projects import Scratch
from wsh.backup.tables import own_tables
from wsh.catalog import REGISTRY
from wsh.topics.store import REPOSITORY, open_store


class Publishing(Scratch):
    def shape(self, columns="id: integer, name: string", *, topic="", publication="", steps="", extra=""):
        """The workflow's second task fails after `break_run`."""
        self.write(
            "f/m.yaml",
            f"topics:\n  t: {{{topic}}}\n"
            f"publications:\n  p: {{topic: t, workflow: w, {publication}}}\n"
            "workflows:\n  w:\n    tasks:\n      - session: m\n"
            "      - session: guard\n"
            "mappings:\n"
            "  guard:\n    steps:\n      - {source: s, file: guard.csv, columns: {n: integer}}\n"
            "      - {target: o, file: guarded.csv, columns: [n]}\n"
            f"  m:\n    steps:\n      - {{source: s, file: in.csv, columns: {{{columns}}}}}\n"
            f"{textwrap.indent(steps or '- publish: items', '      ')}\n{extra}",
        )
        self.break_run(False)

    def break_run(self, broken=True):
        self.write("guard.csv", "n\nx\n" if broken else "n\n1\n")

    async def start(self, csv=None, *, recover=False, workflow="f/p"):
        if csv is not None:
            self.write("in.csv", csv)
        project = self.load()
        workflow, options = project.workflow(workflow), RunOptions()
        async with History(project) as history:
            if recover:
                run = await history.readmit(
                    await history.find(workflow.path, None if recover is True else recover)
                )
            else:
                run = await history.admit(workflow, options.request, Origin.COMMAND)
            await RecordedRun(history, run).execute(
                lambda each: WorkflowRun(project, workflow, options, each)
            )

    def store(self):
        return open_store(load_project(self.root, REGISTRY))

    async def ids(self):
        async with self.store() as store:
            return [each.id for each in await store.instances("f/t")]

    async def read(self, number, *columns, table="items"):
        async with self.store() as store:
            instance = await store.instance("f/t", number)
            return [row async for rows in store.read_table(instance, table, columns) for row in rows]

    async def events(self):
        async with self.store() as store:
            return list(reversed(await store.events.latest(kind="publication")))

    async def stored_rows(self, place=REPOSITORY):
        """In the publication repository, visible or not."""
        async with self.store() as store:
            database = await store.database(place)
            names = [
                each
                for each in await own_tables(database)
                if each.startswith(("wsh_topic_items", "wsh_topic_chunks"))
            ]
            return sum([(await database.fetch(f"SELECT COUNT(*) FROM {name}"))[0][0] for name in names])


@pytest.fixture
def publishing(tmp_path):
    return Publishing(tmp_path)


@pytest.fixture(params=["sqlite", "postgres"])
def anywhere(request, tmp_path):
    """Once with each kind of repository."""
    project = Publishing(tmp_path)
    if request.param == "postgres":
        with (tmp_path / "wsh.yaml").open("a") as file:
            file.write(f"repository: {request.getfixturevalue('postgres_url')}\n")
    return project

import asyncio
from contextlib import nullcontext
from typing import Any

import pytest

from runtime.engine.builder import Builder
from runtime.engine.run_facts import RunFacts
from runtime.errors import WshError
from runtime.model.document import Text
from runtime.model.loader import load_project
from runtime.model.options import Name, Options
from runtime.model.problems import DefinitionError
from runtime.model.sections import Section
from runtime.model.tasks import Action
from runtime.model.workflows import Workflow, WorkflowTask
from runtime.registry import Registry
from runtime.workflow.check import check_project
from runtime.workflow.records import RunEndedError
from runtime.workflow.runner import WorkflowRun
from runtime.workflow.sessions import RunOptions
from tests.runtime.workflow.test_tasks import Memory
from wsh.catalog import REGISTRY
from wsh.deployment.pack import pack
from wsh.hub.batch.metadata import _tasks
from wsh.reference.pages import pages
from wsh.schema.files import folder_schema

LOADS = """
mappings:
  m:
    parameters: {$$WHO: {default: nobody}, $$FILED: {default: unset}}
    variables: {$$HIGH: integer}
    steps:
      - {source: s, connection: logical, table: src, columns: {id: integer}}
      - {lookup: l, connection: logical, table: src, match: {id: id}, returns: {name: string}}
      - expression: e
        ports:
          high: SETMAXVARIABLE($$HIGH, $$HIGH + id)
          about: $$WHO || ' ' || $$FILED || ' ' || $PMWorkflowName || ' ' || name
      - {target: t, connection: logical, table: t, columns: [about, high]}
workflows:
  load: {parameter_file: load.prm, tasks: [{session: m}]}
"""
TWICE = """
workflows:
  w:
    variables: {$$V: {initial: west}}
    tasks:
      - {workflow: loads/load, name: a, parameters: {$$WHO: east}, connections: {logical: dwh}}
      - {command: gate, run: "test ! -e closed"}
      - {workflow: middle, name: b, parameters: {$$WHO: $$V}, connections: {other: dwh}}
  middle:
    tasks:
      - {workflow: loads/load, connections: {logical: other}}
"""
FIRST = [("east filed load x", 5), ("west filed load x", 5)]


@pytest.fixture
async def project(scratch):
    await scratch.sql(
        "CREATE TABLE src (id INTEGER, name TEXT)",
        "INSERT INTO src VALUES (5, 'x')",
        "CREATE TABLE t (about TEXT, high INTEGER)",
    )
    scratch.write("loads/m.yaml", LOADS)
    scratch.write("load.prm", "[loads.WF:load.ST:m]\n$$FILED=filed\n$$WHO=the file\n")
    scratch.write("f/w.yaml", TWICE)
    return scratch


async def test_each_use_has_its_own_parameters_connections_and_saved_variables(project):
    await project.run()
    await project.run()
    assert await project.rows("SELECT * FROM t") == [*FIRST, *((about, 10) for about, _ in FIRST)]


async def test_recovery_keeps_what_an_inner_workflow_loaded(project):
    project.write("closed", "")
    running = project.prepare()
    with pytest.raises(RunEndedError, match="gate"):
        await running.run()
    (project.root / "closed").unlink()
    await running.run()
    assert await project.rows("SELECT * FROM t") == FIRST


async def test_an_overlay_reaches_the_inner_workflow_by_its_own_name(project, monkeypatch):
    project.write(
        "wsh.prod.yaml", "repository: sqlite:prod.db\nparameters:\n  loads/load: {$$FILED: overlaid}\n"
    )
    monkeypatch.setenv("WSH_ENV", "prod")
    await project.run()
    assert await project.rows("SELECT about FROM t") == [("east overlaid load x",), ("west overlaid load x",)]


def test_a_logical_connection_is_unknown_where_nothing_maps_it(project):
    with pytest.raises(WshError, match="unknown connection 'logical'"):
        project.prepare("loads/load")
    project.write("loads/m.yaml", LOADS.replace("load: {", "load: {schedule: {every: 1h}, "))
    assert "unknown connection 'logical'" in project.problems()[0]


@pytest.mark.parametrize(
    ("task", "problem"),
    [
        ("workflow: v", "f/w.yaml:3:26: workflows run each other: f/w -> f/v -> f/w"),
        ("workflow: load", "choose from loads/load"),
        ("workflow: loads/load, connections: {logical: dwh}, parameters: {$$A: $$B}", "variable '$$B'"),
        ("workflow: loads/load, connections: {logical: dhw}", "f/w.yaml:2:61: unknown connection 'dhw'"),
    ],
)
def test_mistakes_have_their_place(project, task, problem):
    project.write("f/w.yaml", "workflows:\n  w: {tasks: [{" + task + "}]}\n  v: {tasks: [{workflow: w}]}\n")
    assert problem in "\n".join(project.problems())


def test_a_pack_has_the_inner_workflows_and_their_connections(project):
    bundle = pack(project.load(), ["f/w"])
    assert set(bundle.texts) == {"f/w.yaml", "loads/m.yaml"}
    assert list(bundle.manifest.connections) == ["dwh"]


class Do(Action):
    work: Any

    async def perform(self, context):
        await self.work(context)


class Job(Options):
    """Runs a workflow after an action."""

    runs: Name


def with_jobs(compile_job):
    steps = [step for classes in REGISTRY.steps.values() for step in classes]
    return Registry(steps, REGISTRY.connectors.values(), [Section("jobs", Job, workflow=compile_job)])


def test_entries_compile_by_need_and_fail_alone(project):
    def compile_job(loaded, folder, name, job):
        if loaded.find_workflow(job.runs).name == "middle":
            raise DefinitionError(name.place, "not that one")
        return Workflow(tasks=[WorkflowTask(workflow=job.runs)])

    jobs = (
        "first: {runs: second}",
        "second: {runs: w}",
        "bad: {runs: middle}",
        "self: {runs: self}",
        "w: {runs: w}",
    )
    project.write("f/x.yaml", "jobs:\n" + "".join(f"  {each}\n" for each in jobs) + "job: {}\n")
    loaded = load_project(project.root, registry := with_jobs(compile_job))
    assert [str(each).partition(";")[0] for each in check_project(loaded).problems] == [
        "f/x.yaml:4:3: not that one",
        "f/x.yaml:5:16: workflows run each other: f/self -> f/self",
        "f/x.yaml:6:3: 'w' is already defined at f/w.yaml:2:3",
        "f/x.yaml:7:1: unknown key 'job'",
    ]
    assert loaded.workflow("f/first").definition.sessions[0].task_name == "second.w.a.m"
    assert folder_schema(registry)["properties"]["jobs"]["additionalProperties"]["$ref"].endswith("Job")
    assert "`runs`" in pages(registry)["sections/jobs.md"]


def job_run(project, make, recorder=None):
    project.write("f/x.yaml", "jobs: {j: {runs: w}}\n")
    loaded = load_project(project.root, with_jobs(lambda _, folder, name, job: make(job)))
    check_project(loaded).problems.raise_any()
    return WorkflowRun(loaded, loaded.workflow("f/j"), RunOptions(), recorder)


async def test_an_action_resumes_with_its_notes_and_steps_see_what_it_shared(project, monkeypatch):
    tries, facts, recorder = [], [], Memory()

    async def share(context):
        context.share("instance", 7)
        context.set("$$N", 3)

    async def flaky(context):
        tries.append((context.failed_before, dict(context.notes), context.value("$$N")))
        await context.note("half", "done")
        if len(tries) == 1:
            raise WshError("not yet")

    def make(job):
        tasks = [Do(name="share", work=share), Do(name="flaky", work=flaky), WorkflowTask(workflow=job.runs)]
        return Workflow(variables={"$$N": "integer"}, tasks=tasks)

    add_steps = Builder.add_steps
    monkeypatch.setattr(Builder, "add_steps", lambda build, m: facts.append(build.run) or add_steps(build, m))
    with pytest.raises(RunEndedError, match="flaky: not yet"):
        await job_run(project, make, recorder).run()
    await (running := job_run(project, make, recorder)).run()
    assert tries == [(False, {}, 3), (True, {"half": "done"}, 3)]
    assert facts[-1] == RunFacts(0, "one", ("f/j", "f/w", "f/middle", "loads/load"), {"instance": 7})
    kinds = [each.type for each in _tasks(running.workflow.definition, 1)]
    assert kinds == ["CommandTask", "CommandTask", "WorkletTask"]


@pytest.mark.parametrize("stop_at", [None, 4])
async def test_max_parallel_holds_tasks_back_and_a_stop_starts_no_more(project, stop_at):
    working, seen = set(), []

    async def work(context):
        working.add(context.task.path)
        seen.append(len(working))
        if len(seen) == stop_at:
            running.stop()
        for _ in range(20):
            await asyncio.sleep(0)
        working.remove(context.task.path)

    tasks = [Do(name=Text(f"t{n}"), work=work, after=["start"]) for n in range(30)]
    running = job_run(project, lambda _: Workflow(max_parallel=3, tasks=tasks))
    with pytest.raises(RunEndedError) if stop_at else nullcontext():
        await running.run()
    assert max(seen) == 3
    assert len(seen) <= 6 if stop_at else len(seen) == 30

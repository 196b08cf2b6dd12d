"""What runs on the record carry over to each other."""

import asyncio

import pytest

from runtime.repository.runs import History
from runtime.repository.runs_recorder import RecordedRun
from runtime.repository.runs_records import Origin
from runtime.repository.workflow_variables import saved_variables
from runtime.workflow.records import RunEndedError, RunRequest
from runtime.workflow.runner import WorkflowRun
from runtime.workflow.sessions import RunOptions

OVERLAPPING = """
workflows:
  w:
    concurrent: always
    variables:
      $$A: {type: integer, persistent: true, initial: 10}
      $$B: {type: integer, persistent: true}
    tasks:
      - {assignment: a, set: {$$A: $$A + 1}}
      - {assignment: b, set: {$$B: $$B + 1}}
"""
WORKLET = """
mappings:
  m:
    steps:
      - {source: s, file: in.csv, columns: {id: integer}}
      - {target: t, connection: dwh, table: t, columns: [id]}
worklets:
  part:
    tasks:
      - {command: first, run: echo first >> trace}
      - {session: m}
      - {command: gate, run: test -e go}
workflows:
  w:
    tasks:
      - {command: part_before, run: echo before >> trace}
      - {worklet: part, recovery: %s}
"""


async def execute(history, run, recorder=RecordedRun):
    project, options = history.project, RunOptions(request=run.request)
    await recorder(history, run).execute(
        lambda each: WorkflowRun(project, project.workflow("f/w"), options, each)
    )


async def test_overlapping_runs_save_only_what_each_changed(scratch):
    scratch.write("f/w.yaml", OVERLAPPING)
    both = asyncio.Barrier(2)

    class Overlapping(RecordedRun):
        async def save_persistent_values(self, values):
            await both.wait()
            await super().save_persistent_values(values)

    async with History(scratch.load()) as history:
        workflow = history.project.workflow("f/w")
        for times in (1, 2):
            runs = [
                await history.admit(workflow, RunRequest(only_task=task), Origin.COMMAND) for task in "ab"
            ]
            await asyncio.gather(*(execute(history, run, Overlapping) for run in runs))
            assert await saved_variables(history, "f/w", "") == {":$$a": 10 + times, ":$$b": times}


@pytest.mark.parametrize(("recovery", "times"), [("resume", 1), ("restart", 2)])
async def test_a_worklet_that_restarts_runs_its_succeeded_tasks_again(scratch, recovery, times):
    scratch.write("f/w.yaml", WORKLET % recovery)
    scratch.write("in.csv", "id\n1\n")
    await scratch.sql("CREATE TABLE t (id INTEGER)")
    async with History(scratch.load()) as history:
        run = await history.admit(history.project.workflow("f/w"), RunRequest(), Origin.COMMAND)
        with pytest.raises(RunEndedError):
            await execute(history, run)
        scratch.write("go", "")
        await execute(history, await history.readmit(await history.find("f/w")))
    assert scratch.lines("trace") == ["before", *["first"] * times]
    assert await scratch.rows("SELECT id FROM t") == [(1,)] * times

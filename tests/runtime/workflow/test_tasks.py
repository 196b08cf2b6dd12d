import asyncio
import copy

import pytest

from runtime.workflow.records import Recorder, RunEndedError, RunRequest, Status
from runtime.workflow.runner import WorkflowRun
from runtime.workflow.sessions import RunOptions, SessionRun
from tests.projects import indented

PARTS = """
mappings:
  load:
    variables: {$$HIGH: integer, $$ADD: integer}
    steps:
      - {source: s, file: in.csv, columns: {id: integer}}
      - {expression: e, ports: {id: "SETMAXVARIABLE($$HIGH, id + $$ADD)"}}
      - {target: t, connection: dwh, table: t, columns: [id]}
configs:
  lenient: {max_errors: 5}
tasks:
  - {session: load, name: shared_load, config: lenient}
worklets:
  inner:
    variables: {$$N: integer, $$CALLS: {type: integer, persistent: true}}
    tasks:
      - {assignment: double, set: {$$CALLS: $$CALLS + 1, $$N: $$N * 2 + $$CALLS}}
  outer:
    tasks:
      - {worklet: inner}
  boss:
    tasks:
      - {control: act, action: %s}
      - {decision: later}
"""


class Memory(Recorder):
    token = "one"

    def __init__(self):
        self.kept, self.values, self.dies_at = {}, {}, None

    async def earlier_tasks(self):
        return copy.deepcopy(list(self.kept.values()))

    async def task_changed(self, task):
        if self.dies_at and self.dies_at(task):
            self.dies_at = None
            raise ZeroDivisionError
        self.kept[task.path] = copy.deepcopy(task)

    async def persistent_values(self):
        return dict(self.values)

    async def save_persistent_values(self, values):
        self.values |= values


@pytest.fixture
async def define(scratch):
    await scratch.sql("CREATE TABLE t (id INTEGER)")
    scratch.write("in.csv", "id\n1\n2\n")

    def write(tasks, keys="", action="fail_me"):
        scratch.write("f/parts.yaml", PARTS % action)
        scratch.write("f/w.yaml", f"workflows:\n  w:\n{indented(keys, 4)}    tasks:\n{indented(tasks, 6)}")

    return write


def prepare(project, recorder=None, **request):
    loaded = project.load()
    return WorkflowRun(loaded, loaded.workflow("f/w"), RunOptions(request=RunRequest(**request)), recorder)


async def outcome(running):
    """The run's status, and each task's."""
    status = Status.SUCCEEDED
    try:
        await running.run()
    except RunEndedError as error:
        status = error.status
    return status, {path: each.status for path, each in running.tasks.items()}


async def test_links_conditions_and_joins(scratch, define):
    define("""
        - {session: mine, use: shared_load}
        - {decision: many, condition: $mine.TgtSuccessRows = 2 AND $mine.SrcFailedRows = 1}
        - {decision: yes, after: {many: $many.Condition}}
        - {decision: no, after: {many: NOT $many.Condition}}
        - {decision: both, after: [yes, no]}
        - {decision: either, after: [yes, no], join: any}
        - {control: bad, action: fail_me, after: start, fail_parent: false}
        - {decision: plain}
        - {decision: off, after: {bad: $bad.Status = failed}, disabled: true}
        - {decision: last, after: {off: $off.PrevTaskStatus = FAILED}}
    """)
    scratch.write("in.csv", "id\n1\nx\n2\n")
    good = dict.fromkeys(["mine", "many", "yes", "either", "last"], "succeeded")
    assert await outcome(prepare(scratch)) == ("succeeded", good | {"bad": "failed", "off": "disabled"})


@pytest.mark.parametrize(
    ("action", "run", "worklet", "later"),
    [
        ("fail_me", "succeeded", "failed", None),
        ("fail_parent", "succeeded", "failed", "succeeded"),
        ("stop_parent", "succeeded", "stopped", None),
        ("abort_parent", "succeeded", "aborted", None),
        ("fail_workflow", "failed", "succeeded", "succeeded"),
        ("stop_workflow", "stopped", "stopped", None),
        ("abort_workflow", "aborted", "aborted", None),
    ],
)
async def test_the_seven_controls(scratch, define, action, run, worklet, later):
    define("- {worklet: boss, fail_parent: false}", action=action)
    status, tasks = await outcome(prepare(scratch))
    assert (status, tasks["boss"], tasks.get("boss.later")) == (run, worklet, later)


async def test_values_pass_through_worklets_and_sessions_and_persist(scratch, define):
    define(
        """
        - {worklet: inner, assign_before: {$$N: $$TOTAL}, assign_after: {$$TOTAL: $$N}}
        - {session: load, assign_before: {$$ADD: $$TOTAL}, assign_after: {$$TOTAL: $$HIGH}}
        """,
        "variables: {$$TOTAL: {type: integer, initial: 5, persistent: true}}",
    )
    recorder = Memory()
    for expected in (13, 30):
        recorder.kept.clear()
        await prepare(scratch, recorder).run()
        assert recorder.values[":$$total"] == expected


async def test_events_timers_and_stopping(scratch, define):
    define("""
        - {event_wait: wait, event: ready}
        - {event_wait: file, file: go, delete: true}
        - {timer: long, wait: 1h}
        - {timer: short, wait: 10ms, after: start}
        - {raise_event: tell, event: ready}
    """)
    scratch.write("go", "")
    running = prepare(scratch)
    ending = asyncio.create_task(outcome(running))
    while "long" not in running.tasks:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    running.stop()
    status, tasks = await ending
    assert (status, tasks["file"], tasks["long"]) == ("stopped", "succeeded", "stopped")
    assert not (scratch.root / "go").exists()


async def test_a_wait_for_an_event_that_cannot_come_fails(scratch, define):
    define("- {event_wait: wait, event: e}\n- {raise_event: tell, event: e, after: {start: FALSE}}")
    assert await outcome(prepare(scratch)) == ("failed", {"wait": "failed"})


async def test_a_run_that_died_just_after_a_commit_repeats_no_row(scratch, define):
    define(
        "- {assignment: count, set: {$$N: $$N + 1}}\n- {session: load, assign_after: {$$H: $$HIGH}}\n"
        "- {decision: right, after: {load: $$N = 1 AND $$H = 2 AND $load.TgtSuccessRows = 2}}",
        "variables: {$$N: integer, $$H: integer}",
    )
    recorder = Memory()
    recorder.dies_at = lambda task: "loaded" in task.notes
    with pytest.raises(ZeroDivisionError):
        await prepare(scratch, recorder).run()
    assert (await outcome(prepare(scratch, recorder)))[1]["right"] == "succeeded"
    assert await scratch.rows("SELECT id FROM t") == [(1,), (2,)]


@pytest.mark.parametrize(("recovery", "status"), [("", "failed"), (", recovery: restart", "succeeded")])
async def test_an_interrupted_command_runs_again_only_if_it_may(scratch, define, recovery, status):
    define(f"- {{command: c, run: 'true'{recovery}}}")
    recorder = Memory()
    recorder.dies_at = lambda task: task.ended
    with pytest.raises(ZeroDivisionError):
        await prepare(scratch, recorder).run()
    assert (await outcome(prepare(scratch, recorder)))[0] == status


async def test_a_suspended_run_goes_on_from_the_task_that_failed(scratch, define):
    define(
        "- {session: load}\n- {session: load, name: second, overrides: {s: {file: late.csv}}}\n"
        "- {decision: end, after: {second: TRUE}}",
        "suspend_on_error: true",
    )
    recorder = Memory()
    assert await outcome(prepare(scratch, recorder)) == (
        "suspended",
        {"load": "succeeded", "second": "failed"},
    )
    scratch.write("late.csv", "id\n3\n")
    assert (await outcome(prepare(scratch, recorder)))[0] == "succeeded"
    assert await scratch.rows("SELECT id FROM t") == [(1,), (2,), (3,)]


@pytest.mark.parametrize(
    ("request_", "ran"),
    [({"from_task": "INNER.double"}, {"inner", "inner.double", "c"}), ({"only_task": "a"}, {"a"})],
)
async def test_part_of_a_workflow(scratch, define, request_, ran):
    define("- {decision: a}\n- {worklet: inner}\n- {decision: c}\n- {decision: other, after: start}")
    assert set((await outcome(prepare(scratch, **request_)))[1]) == ran


@pytest.mark.parametrize(
    ("tasks", "words"),
    [
        ("- {decision: a}\n- {decision: b, after: aa}", "did you mean 'a'"),
        ("- {decision: a}\n- {decision: b, condition: $a.Statos}", "did you mean 'Status'"),
        ("- {assignment: a, set: {$$X: 1}}", "unknown variable"),
        ("- {event_wait: a, event: never}", "unknown event"),
        ("- {timer: a, until: noon}", "not a time"),
        ("- {command: a, run: 'echo $(($$N + 1))'}", "$$N"),
        ("- {decision: Start}", "another name"),
        ("- {sesion: load}", "did you mean 'session'"),
    ],
)
def test_problems(scratch, define, tasks, words):
    define(tasks)
    [problem] = scratch.problems()
    assert words in problem


async def test_a_wait_that_holds_up_its_own_event_fails(scratch, define):
    define("""
        - {event_wait: stuck, event: e}
        - {raise_event: behind, event: e}
        - {event_wait: patient, event: f, after: start}
        - {timer: slow, wait: 700ms, after: start}
        - {raise_event: late, event: f}
    """)
    good = dict.fromkeys(["patient", "slow", "late"], "succeeded")
    assert await outcome(prepare(scratch)) == ("failed", good | {"stuck": "failed"})


async def test_recovery_leaves_the_branch_that_a_failure_took(scratch, define):
    define("""
        - {command: work, run: test -e ready}
        - {command: tell, run: echo x >> told, after: {work: $work.Status = FAILED}}
        - {control: give_up, action: fail_workflow}
    """)
    recorder = Memory()
    assert (await outcome(prepare(scratch, recorder)))[0] == "failed"
    scratch.write("ready", "")
    assert (await outcome(prepare(scratch, recorder)))[0] == "succeeded"
    assert (scratch.root / "told").read_text() == "x\n"


async def test_recovery_runs_a_failed_task_whose_condition_has_since_changed(scratch, define):
    define(
        """
        - {command: work, run: test -e ready, after: {start: $$N = 0}}
        - {assignment: count, set: {$$N: 1}, after: {work: TRUE}}
        """,
        "variables: {$$N: integer}",
    )
    recorder = Memory()
    assert (await outcome(prepare(scratch, recorder)))[0] == "failed"
    assert (await outcome(prepare(scratch, recorder)))[0] == "failed"
    scratch.write("ready", "")
    assert (await outcome(prepare(scratch, recorder)))[1]["work"] == "succeeded"


async def test_a_condition_that_fails_in_a_recovery_repeats_no_row(scratch, define):
    define(
        """
        - {session: load, after: {start: TO_DATE($$DAY) < SYSDATE}}
        - {assignment: spoil, set: {$$DAY: "'never'"}}
        - {control: end, action: fail_me}
        """,
        "variables: {$$DAY: {initial: '01/01/2020 00:00:00'}}",
    )
    recorder = Memory()
    for _ in range(2):
        assert (await outcome(prepare(scratch, recorder)))[1]["load"] == "succeeded"
    assert await scratch.rows("SELECT id FROM t") == [(1,), (2,)]


async def test_recovery_saves_the_variables_of_nested_worklets(scratch, define):
    define("- {worklet: outer}\n- {command: work, run: test -e ready}")
    recorder = Memory()
    await outcome(prepare(scratch, recorder))
    scratch.write("ready", "")
    await prepare(scratch, recorder).run()
    assert recorder.values == {"outer.inner:$$calls": 1}


async def test_a_stopped_stream_is_taken_up_again(scratch, define, monkeypatch):
    define("- {session: load}\n- {decision: end}")
    running = prepare(scratch)

    async def stopped_after_a_commit(*_):
        running.stop()

    with monkeypatch.context() as patch:
        patch.setattr(SessionRun, "run", stopped_after_a_commit)
        assert (await outcome(running))[0] == "stopped"
    assert (await outcome(running))[0] == "succeeded"
    assert await scratch.rows("SELECT id FROM t") == [(1,), (2,)]


async def test_stopping_ends_the_commands_after_a_failure(scratch, define):
    define("- {session: load, before: 'false', on_failure: touch begun; sleep 600}")
    running = prepare(scratch)
    ending = asyncio.create_task(outcome(running))
    while not (scratch.root / "begun").exists():  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    running.stop()
    assert (await ending)[0] == "stopped"

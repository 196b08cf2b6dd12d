"""Follows the history, to count runs and their rows whichever process executed them."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

from runtime.observing.tallies import SessionName, Tally, add_growth
from runtime.repository.runs import History
from runtime.repository.runs_records import Origin, read_task, stamp
from runtime.workflow.records import Status

OUTCOMES = [each for each in Status if each.ended and each is not Status.DISABLED]

# Another machine's clock stamps a run's end, and its transaction commits later still.
_OVERLAP = timedelta(minutes=5)
_LATELY = "project = ? AND (ended IS NULL OR ended >= ?)"
_FAILURES = (Status.FAILED, Status.TERMINATED, Status.SUSPENDED)


class RunTotals:
    """Counts start from nothing, and rise only. The history's own would fall whenever it is pruned."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.ended: Counter[tuple[str, str]] = Counter()
        """By workflow and outcome."""
        self.active: Counter[tuple[str, bool]] = Counter()
        """By workflow, and whether they wait."""
        self.sessions: dict[SessionName, Tally] = defaultdict(Counter)
        self.last_success: dict[str, str] = {}
        self._last_end: dict[str, tuple[str, str]] = {}
        self._began = stamp()
        self._looked: datetime | None = None
        self._counted: set[tuple[int, int]] = set()
        self._tasks: dict[tuple[int, str], Tally] = {}

    def last_failed(self, workflow: str) -> bool:
        return self._last_end.get(workflow, ("", ""))[1] in _FAILURES

    async def look(self) -> None:
        fetch, project = self.history.connection.fetch, str(self.history.project.name)
        now, first = datetime.now(UTC), self._looked is None
        since = stamp((self._looked or datetime.fromisoformat(self._began)) - _OVERLAP)
        if first:
            for workflow, status, ended in await fetch(
                "SELECT workflow, status, MAX(ended) FROM wsh_workflow_runs"
                " WHERE project = ? AND ended IS NOT NULL GROUP BY workflow, status",
                project,
            ):
                self._note_end(workflow, status, ended)
        runs = await fetch(
            f"SELECT id, attempt, workflow, status, ended FROM wsh_workflow_runs WHERE {_LATELY}",
            project,
            since,
        )
        # A continuous workflow's process counts its rows itself.
        tasks = await fetch(
            "SELECT run, workflow, record, summary FROM wsh_task_runs JOIN wsh_workflow_runs ON run = id"
            f" WHERE {_LATELY} AND origin <> ? AND summary IS NOT NULL",
            *(project, since, Origin.CONTINUOUS.value),
        )
        self._looked = now

        self.active = Counter((each, status == Status.WAITING) for _, _, each, status, end in runs if not end)
        counted, self._counted = self._counted, set()
        for run, attempt, workflow, status, ended in runs:
            if ended:
                self._note_end(workflow, status, ended)
                self._counted.add((run, attempt))
                if (run, attempt) not in counted and not (first and ended < self._began):
                    self.ended[workflow, status] += 1

        known, self._tasks = self._tasks, {}
        for run, workflow, record, summary in tasks:
            task = read_task(record, summary)
            assert task.summary
            tally = self._tasks[run, task.path] = task.summary.tally()
            # As when an old run is recovered, and still lists the tasks that it had finished.
            old = task.ended is not None and stamp(task.ended) < max(since, self._began if first else "")
            under_way = first and stamp(task.started) < self._began
            before = tally if old or under_way else known.get((run, task.path), Counter())
            add_growth(self.sessions[workflow, task.path], tally, before)

    def _note_end(self, workflow: str, status: str, ended: str) -> None:
        if status == Status.SUCCEEDED:
            self.last_success[workflow] = max(self.last_success.get(workflow, ""), ended)
        # A stop says nothing of whether the workflow works.
        if status == Status.SUCCEEDED or status in _FAILURES:
            self._last_end[workflow] = max(self._last_end.get(workflow, ("", "")), (ended, status))

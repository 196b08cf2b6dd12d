"""What the names in a workflow's expressions mean: its variables, and how its tasks ended."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from runtime.engine.parameters import Parameters, Values
from runtime.engine.session import Summary
from runtime.expressions.casts import cast, converter
from runtime.expressions.checker import check, check_condition
from runtime.expressions.rowcode import evaluate
from runtime.expressions.scope import Mistake, Scope
from runtime.expressions.settings import Settings
from runtime.expressions.syntax import ExpressionError
from runtime.expressions.terms import Const, Term
from runtime.model.definitions import Mapplet, Variable
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.problems import InvalidProjectError, Problem, Problems, unknown
from runtime.model.project import Project
from runtime.model.types import ANY, BIGINT, DATETIME, INTEGER, STRING, DataType
from runtime.model.workflows import Worklet
from runtime.workflow.records import Status, TaskRun

STATUS_CODES = Names(
    (name, code)
    for code, name in enumerate(
        ("NOTSTARTED", "SUCCEEDED", "DISABLED", "FAILED", "STOPPED", "ABORTED", "STARTED")
    )
)
TASK_FAILED = 36331
"""PowerCenter's code for a task that failed."""


def _status(status: Status | None) -> int:
    if status is None or not status.ended:
        return STATUS_CODES["STARTED" if status else "NOTSTARTED"]
    return STATUS_CODES.get(status, STATUS_CODES["FAILED"])


def _counts(run: TaskRun) -> Summary:
    return run.summary or Summary()


_Fact = tuple[DataType, Callable[[TaskRun], Any]]
_FACTS: Names[_Fact] = Names(
    [
        ("Status", (INTEGER, lambda run: _status(run.status))),
        (
            "PrevTaskStatus",
            (INTEGER, lambda run: _status(Status(run.notes.get("previous", Status.SUCCEEDED)))),
        ),
        ("StartTime", (DATETIME, lambda run: run.started)),
        ("EndTime", (DATETIME, lambda run: run.ended)),
        ("ErrorCode", (INTEGER, lambda run: TASK_FAILED if run.error else 0)),
        ("ErrorMsg", (STRING, lambda run: run.error)),
        ("Condition", (INTEGER, lambda run: run.notes.get("condition"))),
        ("SrcSuccessRows", (BIGINT, lambda run: _counts(run).read.total() - _counts(run).unreadable)),
        ("SrcFailedRows", (BIGINT, lambda run: _counts(run).unreadable)),
        ("TgtSuccessRows", (BIGINT, lambda run: _counts(run).written.total())),
        ("TgtFailedRows", (BIGINT, lambda run: _counts(run).refused.total())),
        ("TotalTransErrors", (BIGINT, lambda run: _counts(run).rejected)),
        ("FirstErrorCode", (INTEGER, lambda run: TASK_FAILED if run.first_error else 0)),
        ("FirstErrorMsg", (STRING, lambda run: run.first_error)),
    ]
)


class WorkflowScope(Scope):
    """Names stand for their values of the moment, so an expression is checked each time that it is evaluated."""

    def __init__(
        self,
        project: Project,
        body: Worklet,
        given: Names[str] | None,
        saved: dict[str, Any],
        built_in: Names[Const],
        runs: Callable[[str], TaskRun | None],
    ) -> None:
        """`given` is None while a project is being checked. Raises InvalidProjectError or UsageError."""
        powercenter = project.file.semantics == "powercenter"
        nulls = project.file.null_in_comparison
        super().__init__(Settings(powercenter, not powercenter, project.time_zone, null_in_comparison=nulls))
        self._given = given
        self._built_in = built_in
        self._runs = runs
        self._tasks = Names((each.own_name, each.task_name) for each in body.tasks)
        declared = {
            name: Variable.model_construct(type=each.type, initial=each.initial)
            for name, each in body.variables.items()
        }
        problems = Problems()
        parameters = Parameters(
            Values(given, saved), self.settings, problems, project.file.directories_at(project.root)
        )
        with parameters.declaring(Mapplet.model_construct(parameters={}, variables=declared)):
            problems.raise_any()
            self.variables = Names((str(name), parameters.value(name)) for name in declared)

    def name(self, name: str) -> Term:
        if name in self.variables:
            return self.variables[name]
        if name in self._built_in:
            return self._built_in[name]
        if name in STATUS_CODES:
            return Const(STATUS_CODES[name], INTEGER)
        task, dot, fact = name[1:].rpartition(".")
        if dot and name.startswith("$"):
            return self._fact(task, fact)
        if name.startswith("$") and not name.startswith("$$"):
            if self._given is None or name in self._given:
                return Const(self._given and str(self._given[name]), STRING)
            raise Mistake(f"{name} has no value; set it in a parameter file")
        raise Mistake(unknown("variable", name, self.variables if name.startswith("$") else STATUS_CODES))

    def _fact(self, task: str, fact: str) -> Const:
        if task not in self._tasks:
            raise Mistake(unknown("task", task, self._tasks))
        if fact not in _FACTS:
            raise Mistake(unknown("task variable", fact, _FACTS))
        (type_, read), run = _FACTS[fact], self._runs(self._tasks[task])
        value = read(run) if run else STATUS_CODES["NOTSTARTED"] if fact.casefold() == "status" else None
        if isinstance(value, datetime):
            value = value.astimezone(self.settings.time_zone).replace(tzinfo=None)
        return Const(value, type_)

    def term(self, text: Text, *, condition: bool = False, into: str | None = None) -> Term:
        """Raises InvalidProjectError."""
        try:
            term = (check_condition if condition else check)(str(text), self)
            return term if into is None else cast(term, self.variables[into].type, self.settings)
        except ExpressionError as error:
            raise InvalidProjectError(
                Problem(text.place_at(at), message) for at, message in error.findings
            ) from None
        except Mistake as mistake:
            raise InvalidProjectError([Problem(text.place, str(mistake))]) from None

    def holds(self, condition: Text) -> bool:
        return bool(evaluate(self.term(condition, condition=True)))

    def set(self, name: str, value: Any) -> None:
        type_ = self.variables[name].type
        self.variables[name] = Const(converter(ANY, type_, self.settings)(value), type_)

    def text(self, term: Term) -> str | None:
        value: str | None = evaluate(cast(term, STRING, self.settings))
        return value

    def text_of(self, name: str) -> str | None:
        try:
            term = self.name(name)
        except Mistake:
            return self._given.get(name) if self._given else None
        if name.casefold().endswith("status") and "." in name and isinstance(term, Const):
            return list(STATUS_CODES)[term.value or 0]
        return self.text(term) or ""

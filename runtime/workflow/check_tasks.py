"""Checks a workflow's links, conditions and assignments."""

import re

from runtime.expressions.terms import Const
from runtime.model import tasks
from runtime.model.definitions import SessionTask
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.problems import Problems, unknown
from runtime.model.project import Project
from runtime.model.types import Kind
from runtime.model.workflows import Enclosing, WorkflowTask, Worklet
from runtime.workflow.commands import check_commands
from runtime.workflow.emails import check_email
from runtime.workflow.values import WorkflowScope


def check_tasks(project: Project, body: Worklet, built_in: Names[Const], problems: Problems) -> None:
    with problems.collect():
        scope = WorkflowScope(project, body, None, {}, built_in, lambda _: None)
        above: Names[None] = Names()
        for task in body.tasks:
            name = task.own_name
            if name in above or "." in name:
                problems.add(name.place, f"'{name}' is taken or has a dot; give the task another name")
            for earlier in task.after or ():
                if earlier not in above and earlier.casefold() != tasks.START:
                    problems.add(
                        earlier.place, unknown("task above this one", earlier, [*above, tasks.START])
                    )
            above[name] = None
            conditions = [*(task.after or {}).values(), getattr(task, "condition", None)]
            for condition in filter(None, conditions):
                with problems.collect():
                    scope.term(condition, condition=True)
            _check_task(project, body, task, scope, problems)
            if isinstance(task, Enclosing):
                check_tasks(project, task.body, built_in, problems)


def check_names(written: list[Text], known: list[str], problems: Problems) -> None:
    names = Names((each, None) for each in known)
    for name in written:
        if name not in names:
            problems.add(name.place, unknown("variable", name, known))


def _check_task(
    project: Project, body: Worklet, task: tasks.Task, scope: WorkflowScope, problems: Problems
) -> None:
    if isinstance(task, tasks.Assignment):
        check_names(list(task.set), list(scope.variables), problems)
        for name, text in task.set.items():
            with problems.collect():
                scope.term(text, into=name if name in scope.variables else None)
    if isinstance(task, tasks.Nested) and (task.assign_before or task.assign_after):
        check_names(list(task.assign_after), list(scope.variables), problems)
        for text in task.assign_before.values():
            with problems.collect():
                scope.term(text)
    if isinstance(task, Enclosing):
        check_names([*task.assign_before, *task.assign_after.values()], list(task.body.variables), problems)
    if isinstance(task, WorkflowTask):
        named = [each for each in task.parameters.values() if re.fullmatch(r"\$\$\w+", each)]
        check_names(named, list(scope.variables), problems)
        for name in task.parameters:
            if "$" not in name:
                problems.add(name.place, f"a parameter's name begins with $$; write $${name}")
    if isinstance(task, tasks.Timer) and task.until and task.until.startswith("$"):
        with problems.collect():
            if scope.term(task.until).type.kind is not Kind.DATETIME:
                problems.add(task.until.place, f"{task.until} is no datetime; name a variable of that type")
    if isinstance(task, tasks.EventWait) and task.event:
        raised = Names((each.event, None) for each in body.tasks if isinstance(each, tasks.EventRaise))
        if task.event not in raised:
            problems.add(task.event.place, unknown("event that a task here raises", task.event, raised))
    emails = (task.success_email, task.failure_email) if isinstance(task, SessionTask) else ()
    for email in (task,) if isinstance(task, tasks.EmailTask) else filter(None, emails):
        check_email(email, project, problems)
    around = (task.before, task.on_success, task.on_failure) if isinstance(task, SessionTask) else ()
    for commands in (task,) if isinstance(task, tasks.CommandTask) else filter(None, around):
        check_commands(commands, problems)

"""Loads each workflow when it is first needed, and puts a copy of it into each task that runs it."""

from collections.abc import Callable
from typing import Any, TypeVar

from runtime.model.deferring import defer
from runtime.model.definitions import SessionTask
from runtime.model.document import NOWHERE, Text
from runtime.model.names import Names
from runtime.model.problems import DefinitionError, InvalidProjectError, Problems
from runtime.model.project import Folder, Project, reserve
from runtime.model.tasks import EmailTask, Task, Use
from runtime.model.workflows import Enclosing, Workflow, WorkflowTask, Worklet

W = TypeVar("W", bound=Worklet)

MAX_CHAIN = 16
MAX_TASKS_IN_ALL = 100_000


class Linker:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._pending: Names[tuple[Folder, Text, Callable[[], Workflow]]] = Names()
        self._chain: list[str] = []
        self._deferred: set[str] = set()

    def add(
        self, folder: Folder, name: Text, make: Callable[[], Workflow], *, deferred: bool = False
    ) -> None:
        if not reserve(name, folder.workflows, self._project.problems):
            return
        self._pending[f"{folder.name}/{name}"] = folder, name, make
        if deferred:
            self._deferred.add(f"{folder.name}/{name}")

    def load_all(self) -> None:
        """Those that are deferred wait, unless another runs them."""
        self._load_each([path for path in self._pending if path not in self._deferred])
        if self._pending:
            defer(self._project, self._finish)
        else:
            self._finish()

    def _finish(self) -> None:
        self._load_each(list(self._pending))
        for workflow in self._project.workflows():
            self._note_stand_ins(workflow.definition)

    def _load_each(self, paths: list[str]) -> None:
        self._project.load_workflow = self.load
        for path in paths:
            self.load(Text(path))
        self._project.load_workflow = None

    def load(self, path: Text) -> None:
        """Raises DefinitionError, at the place of `path`, if it closes a circle."""
        if path not in self._pending:
            return
        folder, name, make = self._pending[path]
        own = f"{folder.name}/{name}"
        if own in self._chain:
            circle = " -> ".join([*self._chain[self._chain.index(own) :], own])
            raise DefinitionError(path.place, f"workflows run each other: {circle}; break the circle")
        if len(self._chain) == MAX_CHAIN:
            raise DefinitionError(path.place, f"workflows nest over {MAX_CHAIN} deep; flatten them")
        self._chain.append(own)
        with self._project.problems.collect():
            made = make()
            folder.workflows[name] = self._linked(
                made.written_at(name.place) if made.place == NOWHERE else made
            )
        self._chain.pop()
        del self._pending[path]

    def _linked(self, workflow: Workflow) -> Workflow:
        problems, count = Problems(), 0
        whole = True
        for task in list(workflow.all_tasks()):
            count += 1
            if isinstance(task, WorkflowTask):
                try:
                    count += self._link(task)
                except InvalidProjectError as error:
                    problems.extend(error.problems)
                    whole = False
            if count > MAX_TASKS_IN_ALL:
                raise DefinitionError(
                    workflow.place,
                    f"with the workflows that it runs it has over {MAX_TASKS_IN_ALL:,} tasks; split it",
                )
        if not whole:
            raise InvalidProjectError(problems)
        return _placed(workflow, "", (), Names())

    def _link(self, task: WorkflowTask) -> int:
        used = self._project.find_workflow(task.workflow)
        if used.definition.service:
            raise DefinitionError(task.workflow.place, f"{used.path} is a service, which no task can run")
        task.link(used.path, with_connections(used.definition, Names(task.connections.items())))
        return sum(1 for _ in used.definition.all_tasks())

    def _note_stand_ins(self, workflow: Workflow) -> None:
        known = self._project.connections
        for task in workflow.all_tasks():
            for use in task.uses:
                for logical, physical in task.mapped_connections.items():
                    if logical not in known and physical in known:
                        self._project.stand_ins.setdefault(use.workflow, Names()).setdefault(
                            logical, physical
                        )


def with_connections(workflow: Workflow, connections: Names[Text]) -> Workflow:
    """A copy whose sessions use the connections given for their logical names."""
    return _placed(workflow, "", (), connections) if connections else workflow


def _placed(body: W, within: str, uses: tuple[Use, ...], connections: Names[Text]) -> W:
    return body.model_copy(update={"tasks": [_copy(each, within, uses, connections) for each in body.tasks]})


def _copy(task: Task, within: str, uses: tuple[Use, ...], connections: Names[Text]) -> Task:
    changes: dict[str, Any] = {}
    if isinstance(task, SessionTask):
        for key in ("error_log", "success_email", "failure_email"):
            if (part := getattr(task, key)) and part.connection and part.connection in connections:
                changes[key] = part.model_copy(update={"connection": connections[part.connection]})
        if uses and task.stream_id:  # Each use has a position and saved variables of its own.
            changes["stream_id"] = None
    elif isinstance(task, EmailTask) and task.connection and task.connection in connections:
        changes["connection"] = connections[task.connection]
    copy = task.model_copy(update=changes).placed_in(within, uses).connected(connections)
    if copy.place == NOWHERE:
        copy.written_at(copy.own_name.place)
    if isinstance(copy, Enclosing):
        if isinstance(copy, WorkflowTask):
            uses = (*uses, Use(str(copy.task_name), copy.workflow_path))
        copy.enclose(_placed(copy.body, f"{copy.task_name}.", uses, connections))
    return copy

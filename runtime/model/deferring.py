"""Puts off the costly end of a project's load until something reads what it could change."""

import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from runtime.model.names import Names
from runtime.model.problems import Problem, Problems
from runtime.model.project import Project

V = TypeVar("V")


def defer(project: Project, work: Callable[[], None]) -> None:
    """`work` may fill in the workflows that are None, and add stand-ins and problems."""
    rest = _Once(work)
    for folder in project.folders.values():
        folder.workflows = _UnfinishedNames(folder.workflows, rest)
    project.stand_ins = _UnfinishedNames(project.stand_ins, rest, growing=True)
    project.problems = _UnfinishedProblems(project.problems, rest)


class _Once:
    """Other threads wait for the work, which itself reads what it has not yet finished."""

    _lock = threading.RLock()  # The class's, since a project is pickled.

    def __init__(self, work: Callable[[], None]) -> None:
        self._work: Callable[[], None] | None = work

    def __call__(self) -> None:
        with self._lock:
            if work := self._work:
                self._work = None
                try:
                    work()
                except BaseException:
                    self._work = work
                    raise


class _UnfinishedNames(Names[V]):
    def __init__(self, known: Names[V], finish: _Once, *, growing: bool = False) -> None:
        super().__init__(known.items())
        self._finish, self._growing = finish, growing

    def __getitem__(self, name: str) -> V:
        if self._growing or super().__getitem__(name) is None:
            self._finish()
        return super().__getitem__(name)


class _UnfinishedProblems(Problems):
    def __init__(self, known: Problems, finish: _Once) -> None:
        super().__init__()
        self.extend(known)
        self._finish = finish

    def __iter__(self) -> Iterator[Problem]:
        self._finish()
        return super().__iter__()

    def __len__(self) -> int:
        self._finish()
        return super().__len__()

    def raise_any(self) -> None:
        self._finish()
        super().raise_any()

"""What is wrong with a project, and where."""

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from runtime.errors import WshError


@dataclass(frozen=True, slots=True, order=True)
class Place:
    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def __deepcopy__(self, memo: object) -> "Place":
        """Pydantic copies a default for each instance, and this cannot change."""
        return self


@dataclass(frozen=True, slots=True, order=True)
class Problem:
    place: Place
    message: str

    def __str__(self) -> str:
        return f"{self.place}: {self.message}"


class InvalidProjectError(WshError):
    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(problems)
        super().__init__("\n".join(map(str, self.problems)))


class DefinitionError(InvalidProjectError):
    """One problem, which ends the work on its definition."""

    def __init__(self, place: Place, message: str) -> None:
        super().__init__([Problem(place, message)])


class Problems:
    """Collects problems, so that one run reports them all."""

    def __init__(self) -> None:
        self._found: set[Problem] = set()

    def add(self, place: Place, message: str) -> None:
        self._found.add(Problem(place, message))

    def extend(self, problems: Iterable[Problem]) -> None:
        self._found.update(problems)

    def collect(self) -> "Problems":
        """For `with`: records what the block raises, and goes on after it."""
        return self

    def __enter__(self) -> None: ...

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if isinstance(error, InvalidProjectError):
            self.extend(error.problems)
        return isinstance(error, InvalidProjectError)

    def __iter__(self) -> Iterator[Problem]:
        return iter(sorted(self._found))

    def __len__(self) -> int:
        return len(self._found)

    def raise_any(self) -> None:
        if self._found:
            raise InvalidProjectError(self._found)


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Says that `name` does not exist, and offers the nearest valid name or else the choices."""
    spelled = {each.casefold(): each for each in known}
    if nearest := difflib.get_close_matches(name.casefold(), spelled, n=1):
        return f"unknown {what} '{name}'; did you mean '{spelled[nearest[0]]}'?"
    if not spelled:
        return f"unknown {what} '{name}'; none is defined"
    choices = sorted(spelled.values())
    return f"unknown {what} '{name}'; choose from {', '.join(choices[:12])}{', …' if choices[12:] else ''}"

"""Finds the sets of tables that the repository keeps, and brings them to their newest versions."""

import pkgutil
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

from runtime import repository
from runtime.engine import ledger
from runtime.model.project import Project
from runtime.repository.migrations import migrate, stored_versions
from runtime.repository.store import MAIN, SESSIONS, main_file, open_apart, part_file

LEDGER = ledger.COMPONENT
_MADE = re.compile(r"(?:CREATE TABLE(?: IF NOT EXISTS)?|RENAME TO) (\w+)")


@dataclass(frozen=True)
class Component:
    name: str
    part: str
    """Its file on SQLite, as `open_apart` names it."""
    steps: Sequence[Sequence[str]]

    @property
    def tables(self) -> list[str]:
        """Each comes after those that it refers to."""
        return [name for step in self.steps for statement in step for name in _MADE.findall(statement)]


def components() -> list[Component]:
    """A module of this package that has MIGRATIONS also declares their COMPONENT and PART."""
    found = [Component(LEDGER, MAIN, ledger.MIGRATIONS)]
    for each in pkgutil.iter_modules(repository.__path__):
        declared = vars(import_module(f"{repository.__name__}.{each.name}"))
        if steps := declared.get("MIGRATIONS"):
            found.append(Component(declared["COMPONENT"], declared["PART"], steps))
    return found


def repository_parts(project: Project) -> list[str]:
    """Those that exist. A server has them all in one."""
    if (main := main_file(project)) is None:
        return [MAIN]
    parts = {each.part for each in components() if part_file(main, each.part).is_file()}
    return sorted(parts | {SESSIONS + each.name for each in part_file(main, SESSIONS).glob("*.db")})


async def migrate_all(project: Project) -> dict[str, tuple[int, int]]:
    """Each component's version before and after."""
    versions: dict[str, tuple[int, int]] = {}
    sessions = [part for part in repository_parts(project) if part.startswith(SESSIONS)]
    for component in components():
        before = []
        for part in (component.part, *(sessions if component.name == LEDGER else ())):
            database = await open_apart(project, part)
            try:
                before.append((await stored_versions(database)).get(component.name, 0))
                await migrate(database, component.name, component.steps)
            finally:
                await database.close()
        versions[component.name] = min(filter(None, before), default=0), len(component.steps)
    return versions

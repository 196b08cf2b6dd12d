"""Names the table, file or topic that a step reads or writes, alike in every mapping."""

import os
from dataclasses import dataclass, field

from runtime.engine.step import Step
from runtime.model.project import Project


@dataclass(frozen=True)
class Place:
    """A port of a mapping's step, or a column of a table, file or topic."""

    kind: str = field(compare=False)
    within: str = field(compare=False)
    """The mapping, the connection, or the topic of a published table."""
    owner: str = field(compare=False)
    name: str = field(compare=False)
    identity: tuple[str, ...]

    @classmethod
    def port(cls, mapping: str, step: str, name: str) -> "Place":
        return cls("port", mapping, step, name, ("port", mapping, step, name.casefold()))

    @classmethod
    def published(cls, topic: str, table: str, column: str) -> "Place":
        return cls("topic", topic, table, column, ("published", topic, table.casefold(), column.casefold()))

    def __str__(self) -> str:
        if self.kind == "port":
            return f"{self.within} {self.owner}.{self.name}"
        return f"{self.kind} {self.within}{':' if self.within else ''}{self.owner}.{self.name}"


def stored_column(project: Project, step: Step, column: str) -> Place | None:
    """None for a query, a command or a service."""
    written = getattr(step, "connection", None) or ""
    connection = str(project.connections.spelling(written) if written in project.connections else written)
    url = project.connections.get(connection, connection)
    server = str(url.get("url") if isinstance(url, dict) else url)
    if getattr(step, "sql", None):
        return None
    if tables := _first(step, "table", "changes", "poll"):
        names = [tables] if isinstance(tables, str) else tables
        owner, _, column = column.rpartition(".")
        ending = f".{owner}".casefold()
        kind, name = "table", next((n for n in names if f".{n}".casefold().endswith(ending)), ",".join(names))
    elif path := _first(step, "file", "watch", "directory"):
        kind, name = "file", str(path)
        if not connection:
            whole = project.root / project.file.directories_at(project.root).expanded(name)
            name = os.path.relpath(whole, project.root)
    elif topic := _first(step, "topic", "queue"):
        kind, name = "topic", topic if isinstance(topic, str) else ",".join(topic)
    else:
        return None
    same = name.replace('"', "").casefold() if kind == "table" else name
    return Place(kind, connection, str(name), str(column), (kind, server, same, column.casefold()))


def _first(step: Step, *keys: str) -> str | list[str] | None:
    return next(filter(None, (getattr(step, key, None) for key in keys)), None)

"""What the store tells of a topic."""

import json
import re
from dataclasses import asdict, dataclass, field
from datetime import datetime

from runtime.model.names import Names
from runtime.model.types import DataType, parse_type


def safe_name(name: str) -> str:
    """As a topic spells a table or a column, so that an expression can name it."""
    return re.sub(r"\W|^(?=\d)", "_", name)


@dataclass(frozen=True)
class PublishedTable:
    name: str
    types: dict[str, str]
    """As published, without the flag."""
    rows: int
    """With those flagged D."""
    batch: int
    """What its rows are stored under."""
    flag: str = ""
    """The flag's column, where delta detection was applied."""
    flags: dict[str, int] = field(default_factory=dict)
    """Rows by flag."""
    baseline: int = 0
    """The instance that it was compared with, if any."""

    @property
    def columns(self) -> Names[DataType]:
        return Names((name, parse_type(text)) for name, text in self.types.items())


@dataclass(frozen=True)
class PublishedFile:
    name: str
    """Without its directory."""
    size: int
    sha256: str
    number: int


@dataclass(frozen=True)
class Instance:
    """One publication of a topic. It never changes."""

    topic: str
    id: int
    """Counts from 1 in each topic, in commit order."""
    publication: str
    run_id: int
    published: datetime
    """With a zone."""
    place: str
    """The connection that holds it."""
    draft: int
    tables: tuple[PublishedTable, ...] = ()
    files: tuple[PublishedFile, ...] = ()

    @property
    def rows(self) -> int:
        """Or files."""
        return sum(each.rows for each in self.tables) + len(self.files)

    @property
    def flagged_tables(self) -> dict[str, PublishedTable]:
        """Under keys that are the same in each instance of its publication."""
        series = f"{self.topic} {self.publication}"
        return {f"{series} {each.name}".casefold(): each for each in self.tables if each.flag}

    def table(self, name: str) -> PublishedTable | None:
        return Names((each.name, each) for each in self.tables).get(safe_name(name))

    def contents(self) -> str:
        return json.dumps([[asdict(each) for each in part] for part in (self.tables, self.files)])


def read_contents(text: str) -> tuple[tuple[PublishedTable, ...], tuple[PublishedFile, ...]]:
    tables, files = json.loads(text)
    return tuple(PublishedTable(**each) for each in tables), tuple(PublishedFile(**each) for each in files)

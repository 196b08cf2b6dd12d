"""A container's tables, indexes and actions, as written."""

from collections.abc import Iterable
from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from runtime.model.options import Duration, Name, OneOrMore, Options, PortType
from runtime.model.tables import check_columns

DatabaseName = Literal["sqlite", "postgres", "mysql", "mariadb", "oracle", "sqlserver"]


class ActionDesign(Options):
    """One block of an action. A container has `actions: dict[Name, OneOrMore[ActionDesign]]`."""

    shorthand: ClassVar[str | None] = "sql"

    name: str = ""
    """For the log."""
    sql: Name | None = None
    """Statements, which run in one transaction."""
    procedure: Name | None = None
    """A call such as `refresh(@DAC_REGION)`, or a block that opens with BEGIN or DECLARE."""
    on: Literal["source", "target", "both", "table"] | None = None
    """The connection. Default: the table's own, or the task's target where there is no table."""
    tables: (
        Literal["all_source", "all_target", "source_lookup", "source_primary", "source_auxiliary"] | None
    ) = None
    """In a task action: runs the block once for each such table of the task."""
    retries: int = Field(default=0, ge=0, le=100)
    """How many more times to try after a failure."""
    retry_delay: Duration = 1.0
    """The wait before each retry."""
    continue_on_fail: bool = False
    """Logs the last failure and goes on with the next block."""
    databases: OneOrMore[DatabaseName] = Field(default_factory=list)
    """Skips the block on any other database. Default: runs on all."""

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if (self.sql is None) == (self.procedure is None):
            raise ValueError("a block has either `sql` or `procedure`; write one of them")
        return self


class ActionUse(Options):
    shorthand: ClassVar[str | None] = "action"

    action: Name
    """One of the container's actions."""
    load: Literal["full", "incremental", "both"] = "both"
    """The loads in which it runs."""


def chosen(uses: Iterable[ActionUse], *, full: bool) -> list[ActionUse]:
    return [each for each in uses if each.load in ("both", "full" if full else "incremental")]


class IndexActions(Options):
    create: OneOrMore[ActionUse] = Field(default_factory=list)
    """Runs in place of CREATE INDEX."""
    drop: OneOrMore[ActionUse] = Field(default_factory=list)
    """Runs in place of DROP INDEX, whatever the index's `drop` says."""


class TableActions(Options):
    truncate: OneOrMore[ActionUse] = Field(default_factory=list)
    """Runs in place of the usual truncation."""
    analyze: OneOrMore[ActionUse] = Field(default_factory=list)
    """Runs in place of the usual gathering of statistics."""


class TaskActions(Options):
    preceding: OneOrMore[ActionUse] = Field(default_factory=list)
    """Runs before the task's workflow."""
    success: OneOrMore[ActionUse] = Field(default_factory=list)
    """Runs after the workflow has succeeded."""
    failure: OneOrMore[ActionUse] = Field(default_factory=list)
    """Runs after the workflow has failed."""
    restart: OneOrMore[ActionUse] = Field(default_factory=list)
    """Runs before a task that failed is tried again."""


class IndexDesign(Options):
    shorthand: ClassVar[str | None] = "columns"

    columns: OneOrMore[Name] = Field(min_length=1)
    unique: bool = False
    drop: Literal["never", "full", "always"] | None = None
    """The loads before which it is dropped, to be rebuilt after. Default: `full`, but `never` if it is unique."""
    include: OneOrMore[Name] = Field(default_factory=list)
    """Columns stored beside the key, on PostgreSQL and SQL Server."""
    kind: Literal["bitmap", "hash", "clustered"] | None = None
    """`bitmap` on Oracle, `hash` on PostgreSQL, `clustered` on SQL Server. Elsewhere the index is an ordinary one."""
    reverse_scans: bool = False
    """For getRvrsScanString()."""
    tablespace: Name | None = None
    """On PostgreSQL and Oracle; a filegroup on SQL Server."""
    databases: OneOrMore[DatabaseName] = Field(default_factory=list)
    """The only databases that have this index. Default: all."""
    actions: IndexActions = Field(default_factory=IndexActions)

    def is_dropped(self, *, full: bool) -> bool:
        return self.is_dropped_unaided(full=full) or bool(chosen(self.actions.drop, full=full))

    def is_dropped_unaided(self, *, full: bool) -> bool:
        """Going by `drop` alone."""
        when = self.drop or ("never" if self.unique else "full")
        return when == "always" or (when == "full" and full)


class ForeignKeyDesign(Options):
    shorthand: ClassVar[str | None] = "table"

    table: Name
    """The parent."""
    columns: OneOrMore[Name] = Field(default_factory=list)
    """For a key of several columns. Default: the column that this entry is named after."""
    references: OneOrMore[Name] = Field(default_factory=list)
    """The parent's columns. Default: its key."""


class TableDesign(Options):
    description: str = ""
    type: Literal["fact", "dimension", "aggregate", "staging", "source", "other"] = "other"
    """A table of type `source` is never created, emptied or indexed."""
    connection: Name | None = None
    """The logical connection. Default: the one on which tasks use the table."""
    columns: dict[Name, PortType] = Field(default_factory=dict)
    key: OneOrMore[Name] = Field(default_factory=list)
    """The primary key."""
    required: OneOrMore[Name] = Field(default_factory=list)
    """Columns besides the key that are NOT NULL."""
    foreign_keys: dict[Name, ForeignKeyDesign] = Field(default_factory=dict)
    """By column. A subject area that has this table has its parents too."""
    related: OneOrMore[Name] = Field(default_factory=list)
    """Other tables, such as aggregates, that a subject area loads with this one."""
    indexes: dict[Name, IndexDesign] = Field(default_factory=dict)
    tablespace: Name | None = None
    """On PostgreSQL and Oracle; a filegroup on SQL Server."""
    image_suffix: str = Field(default="", pattern=r"^\w*$")
    """For getImageSuffix()."""
    actions: TableActions = Field(default_factory=TableActions)

    @property
    def parents(self) -> list[Name]:
        """The tables that its foreign keys lead to."""
        return [each.table for each in self.foreign_keys.values()]

    @model_validator(mode="after")
    def _names_its_columns(self) -> Self:
        for name in self.indexes:
            if len(name.encode()) > 63:  # PostgreSQL would cut it short, and it would never be found again.
                raise ValueError(f"the name of index '{name}' is over 63 bytes; shorten it")
        named = [*self.key, *self.required]
        named += (name for own, each in self.foreign_keys.items() for name in each.columns or [own])
        named += (name for each in self.indexes.values() for name in (*each.columns, *each.include))
        check_columns(self.columns, named)
        return self

"""Files of any format as a lookup."""

from abc import abstractmethod
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import ClassVar

from pydantic import Field

from connectors.files.command import Command
from connectors.files.formats import Opener, Reading
from connectors.files.location import FileLocation
from connectors.files.series import FileSeries
from runtime.contracts.lookups import LookupColumn, LookupSource
from runtime.contracts.resource import Session
from runtime.contracts.rows import Row
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.errors import WshError
from runtime.expressions.casts import UNTYPED
from runtime.expressions.scope import Mistake
from runtime.expressions.terms import Apply, Operation, Term
from runtime.model.names import Names
from runtime.model.options import Name, PortType
from runtime.model.problems import unknown
from runtime.model.types import DECIMAL, STRING, DataType, Kind
from runtime.transformations.lookup.sourced import SourcedLookup

_FOLD = Operation("casefold", str.casefold)


class FileLookup(FileLocation, SourcedLookup):
    selectors: ClassVar[tuple[str, ...]] = ("file", "command")
    can_be_live: ClassVar[bool] = False
    columns: dict[Name, PortType] = Field(default_factory=dict)
    """The file's columns. Needed only if it has no header; otherwise `match` and `returns` give the types."""
    case_sensitive: bool = True
    """Whether the conditions tell capitals from small letters."""

    @abstractmethod
    def opener(self, build: Builder, types: dict[str, DataType]) -> Opener: ...

    def declared(self, build: Builder) -> dict[str, DataType]:
        return dict(self.columns.items())

    @property
    def finds_by_name(self) -> bool:
        """Whether the file names its columns, so that they need not be declared."""
        return True

    @property
    def ignores_case(self) -> bool:
        return not self.case_sensitive

    def inputs_of(self, build: Builder, flow: Flow) -> list[Term]:
        return [
            Apply(_FOLD, (each,), STRING) if self.ignores_case and each.type.kind is Kind.STRING else each
            for each in super().inputs_of(build, flow)
        ]

    def source(self, build: Builder, columns: list[LookupColumn]) -> LookupSource:
        if self.cache == "dynamic" and build.mode != "batch":
            raise Mistake(f"a {build.mode} would lose a file's dynamic cache when it restarts; use a table")
        types: Names[DataType] = Names(self.declared(build).items())
        if not self.finds_by_name and not types:
            raise Mistake("the file has no header; list all its columns, in order, under `columns`")
        # A column that is both compared and returned is read as the type that it is returned in.
        for name, type_ in reversed(columns):
            if name not in types:
                if not self.finds_by_name:
                    build.problems.add(name.place, unknown("column", name, types))
                types[name] = STRING if type_.kind in (*UNTYPED, Kind.ANY) else type_
                if type_.kind is Kind.INTEGER:
                    types[name] = DECIMAL  # Unrounded, so that 7.5 never matches 8.
        places = [list(types).index(types.spelling(name)) for name, _ in columns]
        read = dict(types.items())
        series = FileSeries(self.origin(build), self.opener(build, read), self.compression)
        read_as = [
            getattr(self, key) for key in type(self).model_fields if key not in SourcedLookup.model_fields
        ]
        shown = str(build.path(self.file) if self.file and not self.connection else self.file or self.name)
        return _FileRows(
            shown,
            series,
            places,
            (repr(read_as), *self._command_values(build), *(f"{at} {each}" for at, each in read.items())),
        )

    def _command_values(self, build: Builder) -> list[str]:
        return (
            list(Command.planned(build, "command", self.command).variables.values()) if self.command else []
        )


class LaidOutLookup(FileLookup):
    """For a format whose records have a layout that names every column."""

    @abstractmethod
    def reading(self, build: Builder) -> Reading: ...

    @property
    def finds_by_name(self) -> bool:
        return False

    def declared(self, build: Builder) -> dict[str, DataType]:
        return dict(self.reading(build).declared)

    def opener(self, build: Builder, types: dict[str, DataType]) -> Opener:
        return self.reading(build).opener


class _FileRows(LookupSource):
    def __init__(self, name: str, reader: FileSeries, places: list[int], read_as: Row) -> None:
        self.name = name
        self._reader = reader
        self._places = places
        self._definition = (name, *read_as, *places)

    async def open(self, session: Session) -> None:
        await self._reader.open(session)

    async def close(self) -> None:
        await self._reader.close()

    @property
    def definition(self) -> Row:
        return self._definition

    async def all_rows(self, *, aside: bool = False) -> AsyncGenerator[list[Row], None]:
        async with aclosing(self._reader.read(0)) as batches:
            async for batch, unreadable in batches:
                for line, cause in unreadable:
                    raise WshError(f"{self._reader.locate(line)}: {cause}; fix the lookup's file")
                yield [tuple([row[at] for at in self._places]) for row in batch.rows]

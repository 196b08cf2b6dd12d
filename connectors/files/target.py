"""Files of any format as a target."""

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from connectors.files.command import Command
from connectors.files.formats import Rendering, WholeFile
from connectors.files.naming import FileNumbers
from connectors.files.remote import remote_writer
from connectors.files.series import Compression
from connectors.files.special_writers import AppendingWriter, CommandWriter
from connectors.files.writer import FileWriter
from runtime.contracts.targets import Writer
from runtime.engine.flow import Flow
from runtime.engine.step import Downstream
from runtime.expressions.scope import Mistake
from runtime.expressions.terms import Column
from runtime.model.options import Name, PortType
from runtime.model.types import STRING, DataType

if TYPE_CHECKING:
    from runtime.engine.builder import Builder

_EXCLUSIVE = [
    ("header_text", "header_command"),
    ("footer_text", "footer_command"),
    ("command", "connection"),
    *(
        ("append", each)
        for each in ("command", "connection", "per_transaction", "footer_text", "footer_command")
    ),
]


class FileTarget(Downstream):
    kind = "target"
    rehearsal = "adapts"
    selectors = ("file", "directory", "command")
    file: Name | None = None
    """The path, from the project's directory. Missing directories are created."""
    directory: Name | None = None
    """In place of `file`: where the files named by `file_name` go."""
    file_name: Name | None = None
    """The port that names each row's file in `directory`. It is not written unless `columns` lists it."""
    per_transaction: bool | None = None
    """Each commit makes files of its own. `out.csv` becomes `out-0000000001.csv` and so on, and a name from
    `file_name` gets such a number if it is taken. Default: only in a stream or a service."""
    columns: list[Name] | dict[Name, PortType] | None = Field(default=None, min_length=1)
    """The ports to write, in order: a list, or a map with the type to write each in. Default: all."""
    command: Name | None = None
    """In place of `file`: a shell command that reads the content, just before the commit. If it fails, nothing
    commits; if the commit then fails, a later run gives it the rows again."""
    append: bool = False
    """Adds the rows to the end of the file. The header is written only if the file is new or empty."""
    header_text: str = ""
    """Lines to write first."""
    header_command: Name | None = None
    """A shell command whose output is written first."""
    footer_text: str = ""
    """Lines to write last."""
    footer_command: Name | None = None
    """A shell command whose output is written last."""
    connection: Name | None = None
    """A file server on which the files are."""
    compression: Compression | None = None
    """Default: gzip for a name that ends in `.gz`."""

    @model_validator(mode="after")
    def _one_destination(self) -> Self:
        given = [each for each in (self.file, self.directory, self.command) if each is not None]
        if len(given) != 1 or (self.directory is None) != (self.file_name is None):
            raise ValueError("give either `file`, or `directory` with `file_name`, or `command`")
        for one, other in _EXCLUSIVE:
            if getattr(self, one) and getattr(self, other):
                raise ValueError(f"`{one}` and `{other}` do not go together; remove one")
        return self

    @abstractmethod
    def rendering(self, build: "Builder", columns: dict[str, DataType]) -> Rendering | WholeFile:
        """For rows that hold `columns`, in order."""

    def plan(self, build: "Builder") -> Flow:
        flow = build.input()
        own = (self.file_name or "").casefold()
        others = [name for name in flow.ports if name.casefold() != own]
        names: list[str] = list(self.columns) if self.columns else others
        if not names and not flow.broken:
            raise Mistake("there is no port to write; add one, or list the file name's under `columns`")
        columns = build.columns(flow, names) if self.columns else [flow.ports[name] for name in names]
        if isinstance(self.columns, dict):
            columns = [
                flow.compute(name, build.convert(column, declared, name))
                for column, (name, declared) in zip(columns, self.columns.items(), strict=False)
            ]
        types = {str(name): column.type for name, column in zip(names, columns, strict=False)}
        if isinstance(self.columns, dict):
            types = {str(name): build.settings.carried(each) for name, each in self.columns.items()}
        return self.write(build, flow, columns, self.rendering(build, types))

    def write(
        self, build: "Builder", flow: Flow, columns: list[Column], rendering: Rendering | WholeFile
    ) -> Flow:
        destination, endless = self.file or self.directory or self.command, build.mode != "batch"
        if not destination:
            raise Mistake("the path is empty; write one")
        if endless and self.per_transaction is False:
            raise Mistake(f"a {build.mode} has no end at which to finish one file; remove `per_transaction`")
        header = self._lines(build, "header_command", self.header_command) or self.header_text
        footer = self._lines(build, "footer_command", self.footer_command) or self.footer_text
        if isinstance(rendering, WholeFile) and (header or footer):
            raise Mistake("this format has no place for a header or footer of your own; remove it")
        if self.append and (isinstance(rendering, WholeFile) or rendering.footer()):
            raise Mistake("a file of this format cannot be added to; remove `append`")
        if self.append and endless:
            raise Mistake(f"a {build.mode} writes a file for each commit; remove `append`")
        if self.file_name:
            name = build.convert(build.column(flow, self.file_name), STRING, self.file_name)
            columns = [*columns, flow.compute(self.file_name, name)]

        rehearsal = build.plan.rehearsal

        def local(path: Path) -> Writer:
            kind = CommandWriter if self.command else AppendingWriter if self.append else FileWriter
            writer = (FileWriter if rehearsal else kind)(
                path,
                rendering,
                compression=self.compression,
                header=header,
                footer=footer,
                step=str(self.name),
                named_by_port=bool(self.file_name),
                numbers=build.use(FileNumbers(self.name)) if endless or self.per_transaction else None,
                replaces=not endless,
            )
            if isinstance(writer, CommandWriter):
                writer.command = Command.planned(build, "command", destination)
            return writer

        if rehearsal:
            if self.command:
                rehearsal.skip(f"{self.name}: command")
            own = "output" if self.command else ""
            if self.file:
                own = (Path(self.file) if self.connection else build.path(self.file)).name
            writer = local(rehearsal.redirect(self.name, own))
        elif self.connection:
            writer = remote_writer(build, self.connection, self, local)
        else:
            writer = local(Path() if self.command else build.path(destination))
        return build.target(writer, flow, columns)

    def _lines(self, build: "Builder", option: str, command: Name | None) -> Command | None:
        if command and build.plan.rehearsal:
            build.plan.rehearsal.skip(f"{self.name}: {option}")
            return None
        return Command.planned(build, option, command) if command else None

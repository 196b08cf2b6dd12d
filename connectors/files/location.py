"""The options that say where a source's or a lookup's files are."""

from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from connectors.files.command import Command
from connectors.files.local_origins import CommandOutput, Glob, Listed
from connectors.files.origins import OneFile, Origin, shown_path
from connectors.files.remote import remote_origin
from connectors.files.series import Compression
from connectors.remote.paths import wildcards
from runtime.expressions.scope import Mistake
from runtime.model.document import Text
from runtime.model.options import Name, Options

if TYPE_CHECKING:
    from runtime.engine.builder import Builder


class FileLocation(Options):
    file: Name = Text("")
    """The path, from the project's directory. With `*` or `?`, every file that matches, in name order."""
    command: Name | None = None
    """In place of `file`: a shell command whose output is read."""
    indirect: bool = False
    """The file, or the command's output, lists the files to read, one a line."""
    listed_in: Name | None = None
    """Where the listed paths start, and must stay. Default: the list's directory, or for a command the
    project's."""
    connection: Name | None = None
    """A file server on which `file` is."""
    compression: Compression | None = None
    """Default: gzip for a name that ends in `.gz`."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if bool(self.file) == bool(self.command):
            raise ValueError("give either `file` or `command`")
        if self.listed_in and not self.indirect:
            raise ValueError("`listed_in` is for a list of files; set `indirect`, or remove it")
        if self.connection and (self.command or self.listed_in):
            raise ValueError("`command` and `listed_in` work on this machine only; remove `connection`")
        return self

    def origin(self, build: "Builder") -> Origin:
        if self.connection:
            return remote_origin(build, self.connection, self)
        root = build.project.root
        origin: Origin
        if self.command and build.plan.rehearsal:
            raise Mistake("a rehearsal runs no command; save its output, and read that with `file`")
        if self.command:
            origin, directory = CommandOutput(Command.planned(build, "command", self.command)), root
        else:
            path = build.path(self.file)
            origin, directory = self._at(path, root), path.parent
        if not self.indirect:
            return origin
        return Listed(origin, build.path(self.listed_in) if self.listed_in else directory, root)

    def _at(self, path: Path, root: Path) -> Origin:
        if not (written := wildcards(self.file)):
            return OneFile(path, root)
        if wildcards(shown_path(path, root)) > written:
            raise Mistake(f"a parameter in '{self.file}' holds * or ?; write wildcards in `file` itself")
        return Glob(path, root)

"""Shell commands that give or take a file's content."""

import asyncio
import tempfile
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING

from runtime.errors import WshError
from runtime.expressions.casts import converter
from runtime.expressions.scope import Mistake
from runtime.model.directories import REFERENCE
from runtime.model.document import Text
from runtime.model.types import STRING
from runtime.shell import Script
from runtime.shell_quoting import UnsafePlaceError

if TYPE_CHECKING:
    from runtime.engine.builder import Builder

MAX_TEXT = 16 << 20
"""In bytes, of a header, a footer or a list of files."""


@dataclass(frozen=True)
class Command:
    option: str
    """Names it in messages, since its text may hold a secret."""
    script: Script
    directory: Path

    @classmethod
    def planned(cls, build: "Builder", option: str, written: Text) -> "Command":
        def resolve(text: str) -> tuple[str, int] | None:
            if not (found := REFERENCE.match(text)):
                return None
            given = build.parameters.value(found[0])
            return converter(given.type, STRING, build.settings)(given.value) or "", found.end()

        with build.at(written):
            try:
                return cls(option, Script.written(written, resolve), build.project.root)
            except UnsafePlaceError as error:
                raise Mistake(str(error)) from None

    @property
    def variables(self) -> dict[str, str]:
        return self.script.variables

    async def run(self, *, stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None) -> None:
        tail: deque[int] = deque(maxlen=300)
        try:
            status = await self.script.run(
                self.directory, tail.extend, stdin=stdin, stdout=stdout or asyncio.subprocess.DEVNULL
            )
        except (OSError, ValueError) as error:
            raise WshError(f"cannot start `{self.option}`: {error}; check it and its parameters") from None
        if status:
            said = " ".join(bytes(tail).decode(errors="replace").split())
            cause = f"`{self.option}` ended with status {status}" + (f" ({said})" if said else "")
            raise WshError(f"{cause}; mend the command and run again")

    async def text(self) -> str:
        with tempfile.TemporaryFile() as output:
            await self.run(stdout=output)
            output.seek(0)
            return await asyncio.to_thread(short_text, output, f"the output of `{self.option}`")


def short_text(file: IO[bytes], name: str) -> str:
    if len(data := file.read(MAX_TEXT + 1)) > MAX_TEXT:
        raise WshError(f"{name} has over {MAX_TEXT >> 20} MB; shorten it")
    try:
        return data.decode("utf-8-sig")
    except UnicodeError:
        raise WshError(f"{name} is not UTF-8 text; convert it") from None

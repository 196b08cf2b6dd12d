"""Files on a server, for a file step that has `connection`."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from connectors.files.origins import Origin
from connectors.remote.origin import RemoteOrigin
from connectors.remote.paths import inside, wildcards
from connectors.remote.server import FileServer
from connectors.remote.writer import RemoteWriter
from runtime.contracts.targets import Writer
from runtime.errors import WshError
from runtime.expressions.scope import Mistake
from runtime.model.options import Name

if TYPE_CHECKING:
    from connectors.files.location import FileLocation
    from connectors.files.target import FileTarget
    from runtime.engine.builder import Builder


def _path(build: "Builder", written: Name | None) -> PurePosixPath:
    if not written:
        raise Mistake("a step with `connection` needs a path on that server; write one")
    with build.at(written):
        path = build.parameters.remote_path(written)
    try:
        return inside(path)
    except WshError as error:
        raise Mistake(str(error)) from None


def remote_origin(build: "Builder", connection: Name, step: "FileLocation") -> Origin:
    """The files that `step.file` names on the server: one, a glob, or a list if `step.indirect`."""
    server, path = build.connection(connection, FileServer), _path(build, step.file)
    if wildcards(str(path)) > wildcards(step.file):
        raise Mistake(f"a parameter in '{step.file}' holds * or ?; write wildcards in `file` itself")
    return RemoteOrigin(server, path, indirect=step.indirect)


def remote_writer(
    build: "Builder", connection: Name, step: "FileTarget", local: Callable[[Path], Writer]
) -> Writer:
    """`local` makes the writer for a path here, which stands for `step.file` or `step.directory`."""
    server, path = build.connection(connection, FileServer), _path(build, step.file or step.directory)
    if step.file and not path.name:
        raise Mistake("`file` names no file; write its name")
    directory, name = (path.parent, path.name) if step.file else (path, "")
    return RemoteWriter(server, directory, name, str(step.name), local)

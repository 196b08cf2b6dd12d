"""Changes a project's files all together or not at all."""

from contextlib import ExitStack, suppress
from pathlib import Path

from runtime.errors import UsageError, WshError
from runtime.model.loader import PROJECT_FILE, load_environment
from runtime.model.problems import Problem


def write_checked(root: Path, files: dict[str, bytes]) -> None:
    """Puts everything back if a write fails or `wsh check` finds a problem that it did not before."""
    for name in files:
        if not (root / name).resolve().is_relative_to(root):
            raise UsageError(f"{name} leads out of {root} through a link; remove the link")
    known = {(each.place.file, each.message) for each in _problems(root)}
    try:
        with ExitStack() as undo:
            for name, content in files.items():
                _write(root / name, content, undo)
            if new := [each for each in _problems(root) if (each.place.file, each.message) not in known]:
                heading = "nothing was installed, since the project would have these problems:"
                raise UsageError("\n".join([heading, *map(str, new)]))
            undo.pop_all()
    except OSError as error:
        raise WshError(f"cannot write {error.filename}: {error.strerror}; nothing was installed") from None


def _problems(root: Path) -> list[Problem]:
    from runtime.workflow.check import check_project
    from wsh.catalog import REGISTRY

    return (
        list(check_project(load_environment(root, REGISTRY, "")).problems)
        if (root / PROJECT_FILE).is_file()
        else []
    )


def _write(path: Path, content: bytes, undo: ExitStack) -> None:
    for directory in reversed(path.parents):
        if not directory.exists():
            directory.mkdir()
            undo.callback(directory.rmdir)
    if path.exists():
        undo.callback(replace_file, path, path.read_bytes())
    else:
        undo.callback(path.unlink, missing_ok=True)
    replace_file(path, content)


def replace_file(path: Path, content: bytes) -> None:
    staged = path.with_name(f".{path.name}.new")
    try:
        staged.touch()
        with suppress(FileNotFoundError):
            staged.chmod(path.stat().st_mode)
        staged.write_bytes(content)
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)

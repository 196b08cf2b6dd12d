"""Copies a bundled example into a new project."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from runtime.errors import UsageError
from runtime.model.problems import unknown

_EXAMPLES = Path(__file__).parent
_IGNORED = ".wsh/\ndata/out/\n*.db\n*.db-*\n"


def install_example(name: str, directory: Path) -> list[str]:
    """Gives the files made. `schema.sql` makes `data/dwh.db`, and `data/X.sql` makes `data/X.db`."""
    names = [path.parent.name for path in _EXAMPLES.glob("*/wsh.yaml")]
    if name not in names:
        raise UsageError(unknown("example", name, names))
    source = _EXAMPLES / name
    files = sorted(path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file())
    scripts = {f"data/{script.stem}.db": script for script in sorted(source.glob("data/*.sql"))}
    if "schema.sql" in files:
        scripts["data/dwh.db"] = source / "schema.sql"
    made = [*files, *scripts]
    if taken := [file for file in made if (directory / file).exists()]:
        raise UsageError(f"{directory / taken[0]} exists already; choose an empty directory")
    try:
        for file in files:
            (directory / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source / file, directory / file)
        if not (directory / ".gitignore").exists():
            (directory / ".gitignore").write_text(_IGNORED, encoding="utf-8")
    except OSError as error:
        raise UsageError(
            f"cannot write {error.filename}: {error.strerror}; choose another directory"
        ) from None
    for file, script in scripts.items():
        with closing(sqlite3.connect(directory / file)) as database:
            database.executescript(script.read_text(encoding="utf-8"))
    return made

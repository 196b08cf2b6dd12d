"""Brings an archive's tables to this version of WSH."""

from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec

from connectors.sql.sqlite_database import SqliteDatabase
from runtime.errors import WshError
from runtime.model.project import Project
from runtime.repository.components import components
from runtime.repository.migrations import migrate
from wsh.backup.archive import Archive
from wsh.backup.tables import dump, load, parents_first


def refuse_newer(archive: Archive, path: Path) -> None:
    known = {each.name: len(each.steps) for each in components()}
    for versions in archive.manifest.versions.values():
        for name, version in versions.items():
            if version > known.get(name, 0):
                raise WshError(
                    f"{path} has the {name} tables of a newer WSH (version {version}, from WSH"
                    f" {archive.manifest.wsh}); upgrade WSH, then restore it"
                )


async def upgraded(project: Project, archive: Archive, scratch: Path) -> Archive:
    """Each part goes through a database in the new directory `scratch`, where the usual migrations run."""
    known, parts = {each.name: each for each in components()}, archive.manifest.versions
    if all(
        at >= len(known[name].steps) for own in parts.values() for name, at in own.items() if name in known
    ):
        return archive
    scratch.mkdir()  # noqa: ASYNC240 - a command, with nothing else to do
    manifest = msgspec.structs.replace(archive.manifest, versions={}, tables=[])
    with ZipFile(scratch / "upgraded.zip", "w", ZIP_DEFLATED) as file:
        for number, (part, versions) in enumerate(parts.items()):
            held = [known[name] for name in versions if name in known]
            tables = [each for each in archive.manifest.tables if each.part == part]
            database = await SqliteDatabase.open(scratch / f"{number}.db", project.time_zone)
            try:
                await database.fetch("PRAGMA synchronous = OFF")
                for each in held:
                    await migrate(database, each.name, each.steps[: versions[each.name]])
                for table in parents_first(tables, [name for each in held for name in each.tables]):
                    await load(database, table, archive.chunks(table))
                for each in held:
                    await migrate(database, each.name, each.steps)
                await dump(database, part, Archive(file, manifest))
            finally:
                await database.close()
    return Archive(ZipFile(scratch / "upgraded.zip"), manifest)

"""Restores a backup, and decides which rows come from it and which stay as the repository has them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from runtime.contracts.rows import Row
from runtime.engine.session import session_id
from runtime.errors import UsageError, WshError
from runtime.model.project import Project
from runtime.repository.components import LEDGER, components
from runtime.repository.migrations import migrate_within
from runtime.repository.store import MAIN, PART_CONNECTION, home_part, main_file
from runtime.workflow.planning import Occasion, plan_session
from wsh.backup.archive import Archive, Manifest, Table, open_archive
from wsh.backup.destinations import Destination, destination
from wsh.backup.settling import pass_over_times, skip_run_ids, stop_runs
from wsh.backup.tables import load, parents_first
from wsh.backup.upgrading import refuse_newer, upgraded

_PROGRESS = {
    "wsh_sequences",
    "wsh_workflow_variables",
    "wsh_schedules",
    "wsh_lineage",
    "wsh_topic_counters",
    "wsh_subscribers",
    "wsh_subscriber_tasks",
}
"""With the ledger's, the tables that say how far the work has got."""
_NEVER_RESTORED = {"wsh_logins", "wsh_run_orders", "wsh_workers", "wsh_leases", "wsh_lineage"}
_NOT_CONTENT = {"wsh_audit", "wsh_lineage", "wsh_leases", "wsh_nonces", "wsh_workers"}
_NAMES_SHOWN = 10

Wanted = Callable[[Table, Row], bool]


@dataclass(frozen=True)
class Restored:
    manifest: Manifest
    kept_progress: bool
    stopped_runs: list[int]


async def restore(project: Project, path: Path, *, replace: bool = False, resume: bool = False) -> Restored:
    """`resume` lets sequences, streams and variables go on from where the backup has them."""
    try:
        with open_archive(path) as archive, TemporaryDirectory() as scratch:
            refuse_newer(archive, path)
            _refuse_other_project(project, archive, path)
            backup = await upgraded(project, archive, Path(scratch, "backup"))
            async with destination(project) as place:
                with Path(scratch, "present.zip").open("wb") as copy:  # noqa: ASYNC230 - nothing else runs
                    await place.begin(copy)
                with open_archive(Path(copy.name)) as found:
                    if not replace:
                        _refuse_content(found)
                    present = await upgraded(project, found, Path(scratch, "present"))
                    restored = await _Restore(project, place, backup, present).run(resume=resume)
                await place.commit()
                return restored
    except OSError as error:
        raise WshError(
            f"{error.filename or path}: {error.strerror}; make room or allow writing there"
        ) from None


class _Restore:
    def __init__(self, project: Project, place: Destination, backup: Archive, present: Archive) -> None:
        self._project = project
        self._place = place
        self._backup = backup
        self._present = present
        self._components = {each.name: each for each in components()}
        self._homes = {name: each.part for each in self._components.values() for name in each.tables}
        self._ledger = self._components[LEDGER].tables
        self._sessions = _session_parts(project) if main_file(project) else {}
        self._made = {MAIN}

    async def run(self, *, resume: bool) -> Restored:
        keeps = not resume and _has_gone_on(self._present, self._backup)
        streams = {
            (row["project"], row["stream"])
            for name in self._ledger
            for row in self._backup.records(name)
            if "stream" in row
        }
        if not (keeps or resume):
            _refuse_progress(self._backup)
        for each in self._components.values():
            async with self._place.part(each.part) as database:
                await migrate_within(database, each.name, each.steps)

        kept = {*_PROGRESS, *self._ledger} if keeps else {"wsh_leases"}
        await self._copy(self._backup, set(self._homes) - kept - _NEVER_RESTORED, unknown=True)
        await self._copy(self._present, kept)
        # The repository may be a target database too, with the positions of streams that the backup never saw.
        await self._copy(
            self._present, set(self._ledger) - kept, lambda table, row: _stream(table, row) not in streams
        )
        await self._keep_audit_trail()

        now, taken = datetime.now(UTC), self._backup.manifest.taken
        async with self._place.part(self._homes["wsh_workflow_runs"]) as database:
            stopped = await stop_runs(database, now)
            await skip_run_ids(database, taken, now)
        async with self._place.part(self._homes["wsh_schedules"]) as database:
            await pass_over_times(database, self._project, now)
        return Restored(self._backup.manifest, keeps, stopped)

    async def _keep_audit_trail(self) -> None:
        """A restore must not be a way to erase it."""
        ids = {row["id"] for row in self._backup.records("wsh_audit")}
        await self._copy(self._present, {"wsh_audit"}, lambda _, row: row[0] not in ids)

    async def _copy(
        self, archive: Archive, names: set[str], wanted: Wanted | None = None, *, unknown: bool = False
    ) -> None:
        """`unknown` adds the tables that no migration makes."""
        for table in parents_first(archive.manifest.tables, self._homes):
            if not (table.name in names or (unknown and table.name not in self._homes)):
                continue
            chunks: Iterator[list[Row]] = (
                [row for row in chunk if not wanted or wanted(table, row)] for chunk in archive.chunks(table)
            )
            if table.name not in self._ledger:
                async with self._place.part(self._homes.get(table.name, table.part)) as database:
                    await load(database, table, chunks)
            elif "stream" in table.columns or table.part == MAIN:  # A lease is made anew where it is missing.
                for chunk in chunks:
                    await self._into_ledgers(table, chunk)

    async def _into_ledgers(self, table: Table, rows: list[Row]) -> None:
        """On SQLite each batch session has a file of its own."""
        parts = defaultdict(list)
        for row in rows:
            parts[table.part or self._sessions.get(_stream(table, row), MAIN)].append(row)
        for part, own in parts.items():
            async with self._place.part(part) as database:
                if part not in self._made:
                    await migrate_within(database, LEDGER, self._components[LEDGER].steps)
                    self._made.add(part)
                await load(database, table, [own])


def _stream(table: Table, row: Row) -> tuple[str, str]:
    named = dict(zip(table.columns, row, strict=True))
    return named.get("project", ""), named.get("stream", "")


def _session_parts(project: Project) -> dict[tuple[str, str], str]:
    parts = {}
    for workflow in project.workflows():
        for task in workflow.definition.sessions:
            name, plan = session_id(workflow.path, task), plan_session(project, workflow, task, Occasion())
            home = next(iter(plan.target_connections), "")
            parts[str(project.name), name] = (
                home.removeprefix(PART_CONNECTION)
                if home.startswith(PART_CONNECTION)
                else home_part(name, batch=plan.mode == "batch")
            )
    return parts


def _refuse_other_project(project: Project, archive: Archive, path: Path) -> None:
    name = str(project.name)
    if archive.manifest.project != name:
        raise UsageError(
            f"{path} is a backup of project '{archive.manifest.project}', and this is '{name}';"
            " restore it from that project's directory"
        )


def _refuse_content(present: Archive) -> None:
    if used := [each.name for each in present.manifest.tables if each.rows and each.name not in _NOT_CONTENT]:
        raise WshError(f"the repository is not empty ({used[0]} has rows); add --replace to replace it")


def _progress(archive: Archive) -> set[str]:
    """Names what would repeat its work if it went back."""
    variables = archive.records("wsh_workflow_variables")
    return (
        {f"sequence {row['name']}" for row in archive.records("wsh_sequences")}
        | {
            f"session {row['stream']}"
            for name in ("wsh_positions", "wsh_state")
            for row in archive.records(name)
        }
        | {f"subscriber {row['name']}" for row in archive.records("wsh_subscribers")}
        | {f"the variables of {row['workflow']}" for row in variables if row["saved"] != "[]"}
    )


def _has_gone_on(present: Archive, backup: Archive) -> bool:
    """Whether the repository is the backup's own, later, and has lost none of its progress."""
    return _progress(backup) <= _progress(present) and any(
        now["name"] == then["name"] and now["backups"] >= then["backups"]
        for now in present.records("wsh_lineage")
        for then in backup.records("wsh_lineage")
    )


def _refuse_progress(backup: Archive) -> None:
    if names := sorted(_progress(backup)):
        more = f" and {len(names) - _NAMES_SHOWN:,} more" * (len(names) > _NAMES_SHOWN)
        raise WshError(
            f"the backup has these as they stood at {backup.manifest.taken:%Y-%m-%d %H:%M:%S} UTC:"
            f" {', '.join(names[:_NAMES_SHOWN])}{more}. If they have run since, they will repeat keys, rows or"
            " messages. Add --resume-from-backup if they have not, or if you will move them on with"
            " `wsh state set` and clear their later output before anything runs"
        )

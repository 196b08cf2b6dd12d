from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from wsh.cli.context import JsonOption, ProjectOption, loaded_project, print_json, run_async

if TYPE_CHECKING:
    from runtime.model.project import Project

commands = typer.Typer()

_TIME = "A date, a date and time in the project's zone, or how long ago, as in 2h."


@commands.command()
def audit(
    user: Annotated[str, typer.Option(metavar="NAME")] = "",
    action: Annotated[str, typer.Option(metavar="NAME", help="Or its first word.")] = "",
    since: Annotated[str, typer.Option(metavar="TIME", help=_TIME)] = "",
    until: Annotated[str, typer.Option(metavar="TIME", help="As --since. A date counts to its end.")] = "",
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="Only the newest so many.")] = 100,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List who did what, newest first."""
    from runtime.repository.audit_search import search_trail

    loaded = loaded_project(project)
    found = run_async(search_trail(loaded, user=user, action=action, since=since, until=until, limit=limit))
    if as_json:
        entries = [{"time": each.time.isoformat(), **vars(each.entry), "times": each.times} for each in found]
        print_json({"entries": entries})
        return
    for each in found:
        entry, time = each.entry, f"{each.time.astimezone(loaded.time_zone):%Y-%m-%d %H:%M:%S}"
        outcome = entry.outcome + f" {each.times:,} times" * (each.times > 1)
        typer.echo(
            "  ".join(filter(None, (time, entry.user, entry.action, entry.subject, outcome, entry.origin)))
        )
    if not found:
        typer.echo("the audit trail has no such entry")


@contextmanager
def audited(project: "Project", action: str, subject: str) -> Iterator[None]:
    """Records a command's work, however it ends."""
    from runtime.errors import UsageError
    from runtime.repository import audit as trail
    from wsh.logs import configure_logs

    configure_logs()
    outcome = "failed"
    try:
        yield
        outcome = "ok"
    except UsageError:
        outcome = "refused"
        raise
    finally:
        run_async(trail.audit(project, trail.Entry(trail.local_user(), action, subject, outcome)))

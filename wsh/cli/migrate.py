import typer

from wsh.cli.context import JsonOption, ProjectOption, loaded_project, print_json, run_async

commands = typer.Typer()


@commands.command()
def migrate(project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """Create the repository's tables, or bring them to this version of WSH. Safe to repeat."""
    from runtime.repository.audit import Entry, audit, local_user
    from runtime.repository.components import migrate_all
    from wsh.logs import configure_logs

    configure_logs()
    loaded = loaded_project(project)
    versions = sorted(run_async(migrate_all(loaded)).items())
    changed = [f"{name} {before} to {after}" for name, (before, after) in versions if before != after]
    if changed:
        run_async(audit(loaded, Entry(local_user(), "migrate", ", ".join(changed))))
    if as_json:
        print_json({"tables": [{"name": name, "from": old, "to": new} for name, (old, new) in versions]})
    else:
        typer.echo(f"migrated {', '.join(changed)}" if changed else "the repository is up to date")

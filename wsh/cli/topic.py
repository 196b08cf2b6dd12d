"""`wsh topic`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from runtime.errors import UsageError
from wsh.cli.context import (
    JsonOption,
    ParamOption,
    ProjectOption,
    counted,
    parameters_of,
    print_json,
    printable,
    run_async,
    valid_project,
)
from wsh.cli.progress import progress_bars
from wsh.cli.run import session_object, task_text

if TYPE_CHECKING:
    from runtime.model.project import Project
    from wsh.topics.store_events import Event

app = typer.Typer(help="Publish to topics, consume them, and see how far each has got.", no_args_is_help=True)
commands = typer.Typer()
commands.add_typer(app, name="topic")

Name = Annotated[str, typer.Argument(metavar="NAME", help="FOLDER/NAME, or NAME alone if one folder has it.")]


@app.command("list")
def list_topics(project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """List the topics, with each subscriber's position and backlog."""
    from wsh.topics.definitions import topics

    loaded = valid_project(project)
    found = run_async(_described(loaded, [each.path for each in topics(loaded)]))
    if as_json:
        print_json({"topics": found})
    else:
        _say([line for each in found for line in _topic_lines(each)], "The project has no `topics`.")


@app.command()
def show(name: Name, project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """Show a topic's subscribers and its instances."""
    from wsh.topics.definitions import topic_named

    loaded = valid_project(project)
    [found] = run_async(_described(loaded, [topic_named(loaded, name).path]))
    if as_json:
        print_json(found)
    else:
        _say([*_topic_lines(found), *(line for each in found["instances"] for line in _instance_lines(each))])


@app.command()
def publish(
    name: Name,
    param: ParamOption = None,
    recover: Annotated[
        bool, typer.Option("--recover", help="Go on with the latest run, from where it ended.")
    ] = False,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a publication in the foreground."""
    from wsh.topics.definitions import publication_named

    loaded = valid_project(project)
    _run(loaded, publication_named(loaded, name).path, as_json, parameters_of(param), recover=recover)


@app.command()
def consume(name: Name, project: ProjectOption = None, as_json: JsonOption = False) -> None:
    """Run a subscription in the foreground, until it has consumed all that is pending."""
    from wsh.topics.subscription_definitions import subscription_named

    loaded = valid_project(project)
    _run(loaded, subscription_named(loaded, name).path, as_json, {}, recover=False)


@app.command()
def events(
    topic: Annotated[str | None, typer.Argument(metavar="[TOPIC]")] = None,
    publication: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    subscription: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    status: Annotated[
        str | None, typer.Option("--status", metavar="STATUS", help="As in complete or error.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, help="Only the newest so many.")] = 50,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """List publications and consumptions, newest first."""
    from runtime.model.problems import unknown
    from wsh.topics.definitions import publication_named, topic_named
    from wsh.topics.store_events import EventStatus
    from wsh.topics.subscription_definitions import subscription_named

    loaded = valid_project(project)
    if publication and subscription:
        raise UsageError("--publication and --subscription contradict each other; pass one")
    if status and status.lower() not in list(EventStatus):
        raise UsageError(unknown("status", status, [each.value for each in EventStatus]))
    name = publication_named(loaded, publication).path if publication else None
    name = subscription_named(loaded, subscription).path if subscription else name
    path = topic and topic_named(loaded, topic).path
    found = run_async(_events(loaded, topic=path, name=name, status=status and status.lower(), limit=limit))
    if as_json:
        print_json({"events": found})
    else:
        _say([_event_line(each) for each in found], "There is no such event.")


def _run(project: "Project", path: str, as_json: bool, parameters: dict[str, str], *, recover: bool) -> None:
    from runtime.workflow.sessions import RunOptions
    from wsh.runs.foreground import run_here

    with progress_bars(wanted=not as_json):
        run, running = run_async(
            run_here(project, project.workflow(path), RunOptions(parameters), recover=recover)
        )
    latest = run_async(_events(project, name=path, limit=100_000))
    own = [each for each in reversed(latest) if each["run_id"] == run.id]
    tasks = [each for each in running.tasks.values() if each.path]
    if as_json:
        sessions = [session_object(each.path, each.summary) for each in tasks if each.summary]
        print_json(
            {"run": run.id, "workflow": path, "status": "succeeded", "sessions": sessions, "events": own}
        )
    else:
        _say([*map(task_text, tasks), *([_event_line(each) for each in own] or ["Nothing was ready."])])


async def _events(project: "Project", **wanted: Any) -> list[dict[str, Any]]:
    from wsh.topics.store import open_store

    async with open_store(project) as store:
        return [_event_object(project, each) for each in await store.events.latest(**wanted)]


async def _described(project: "Project", paths: list[str]) -> list[dict[str, Any]]:
    from wsh.topics.store import open_store
    from wsh.topics.subscriptions import standings

    if not paths:
        return []
    found = []
    async with open_store(project) as store:
        for path in paths:
            instances = [
                {
                    "id": each.id,
                    "publication": each.publication,
                    "run": each.run_id,
                    "published": each.published.astimezone(project.time_zone).isoformat(" ", "seconds"),
                    "tables": [
                        {"name": table.name, "rows": table.rows, "columns": table.types, "flags": table.flags}
                        for table in each.tables
                    ],
                    "files": [{"name": file.name, "size": file.size} for file in each.files],
                }
                for each in await store.instances(path)
            ]
            subscribers = [
                {"subscription": each.subscription, "position": each.position, "backlog": each.backlog}
                | {"event": each.event and _event_object(project, each.event)}
                for each in await standings(store, path)
            ]
            found.append({"topic": path, "instances": instances, "subscriptions": subscribers})
    return found


def _event_object(project: "Project", event: "Event") -> dict[str, Any]:
    times = {"started": event.started, "changed": event.changed}
    return asdict(event) | {
        name: each.astimezone(project.time_zone).isoformat(" ", "seconds") for name, each in times.items()
    }


def _topic_lines(topic: dict[str, Any]) -> list[str]:
    instances = topic["instances"]
    latest = f", the latest {instances[-1]['id']} at {instances[-1]['published'][:19]}" if instances else ""
    lines = [f"{topic['topic']}  {counted(len(instances), 'instance')}{latest}"]
    for each in topic["subscriptions"]:
        failure = (
            f"  error: {event['message']}" if (event := each["event"]) and event["status"] == "error" else ""
        )
        lines.append(
            f"  {each['subscription']}  position {each['position']}  backlog {each['backlog']}{failure}"
        )
    return lines


def _instance_lines(instance: dict[str, Any]) -> list[str]:
    lines = [
        f"instance {instance['id']}  {instance['published'][:19]}  {instance['publication']}  run {instance['run']}"
    ]
    for table in instance["tables"]:
        flags = "".join(f"  {flag} {count:,}" for flag, count in table["flags"].items())
        lines.append(f"  {table['name']}  {counted(table['rows'], 'row')}{flags}")
    return lines + [f"  {file['name']}  {counted(file['size'], 'byte')}" for file in instance["files"]]


def _event_line(event: dict[str, Any]) -> str:
    instance = f" instance {event['instance']}" if event["instance"] else ""
    parts = (
        event["changed"][:19],
        f"{event['kind']} {event['name']}",
        event["topic"] + instance,
        event["status"],
    )
    return "  ".join(filter(None, (*parts, event["message"])))


def _say(lines: list[str], otherwise: str = "") -> None:
    typer.echo(printable("\n".join(lines)) or otherwise)

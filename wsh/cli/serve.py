"""`wsh serve`."""

import os
from contextlib import suppress
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from wsh.cli.context import JsonOption, ProjectOption, print_json, run_async, valid_project
from wsh.hub.limits import MAX_BODY_MB, MAX_CONNECTIONS, MAX_PROCESSES
from wsh.hub.server_role import ServerRole

commands = typer.Typer()


@commands.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 7333,
    max_body_mb: Annotated[int, typer.Option(min=1, help="The largest request accepted.")] = MAX_BODY_MB,
    public_url: Annotated[
        str | None, typer.Option(help="Where callers reach the hub through a proxy. WSDLs give this address.")
    ] = None,
    tls_cert: Annotated[
        Path | None, typer.Option(help="Serve HTTPS with this PEM certificate chain.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its private key, if that is in another file.")] = None,
    tls_client_ca: Annotated[
        Path | None, typer.Option(help="Every caller must show a certificate that this authority signed.")
    ] = None,
    role: Annotated[
        ServerRole,
        typer.Option(
            help="A hub answers callers. A worker executes runs, schedules and continuous workflows."
        ),
    ] = ServerRole.BOTH,
    workers: Annotated[
        str, typer.Option(metavar="N", help="Processes that answer callers. `auto` is one for each core.")
    ] = "1",
    drain: Annotated[
        str,
        typer.Option(
            metavar="TIME", help="After SIGTERM, go on serving for this long while /readyz says 503."
        ),
    ] = "0s",
    trusted_proxy: Annotated[
        list[str] | None,
        typer.Option(metavar="CIDR", help="Believe X-Forwarded-For from these addresses. Repeatable."),
    ] = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Publish the project's services and run its continuous workflows, until SIGTERM or Ctrl-C.

    The console is at /wsh. SIGHUP reloads the project.
    """
    if not host.strip():  # An unset shell variable would otherwise open the hub to every network.
        raise typer.BadParameter(
            "it is empty; write 0.0.0.0 to listen on every interface", param_hint="--host"
        )
    public_url = None if public_url is None else _base_url(public_url)
    count, proxies = _process_count(workers, role), [_network(each) for each in trusted_proxy or ()]
    drain_seconds = _drain_seconds(drain)
    checked = valid_project(project)

    from wsh.hub.listening import listen
    from wsh.hub.parent import Parent
    from wsh.hub.serving import Serving, Settings
    from wsh.hub.tls import server_context

    def announce(url: str) -> None:
        if as_json:
            print_json({"url": url})

    tls_files = tls_cert, tls_key, tls_client_ca
    server_context(*tls_files)  # A bad file is reported once, before anything starts.
    settings = Settings(role, max_body_mb << 20, public_url, proxies, drain_seconds, tls_files)
    _allow_enough_files()
    if count == 1:
        run_async(Serving(checked, settings).run(listen(host, port), announce))
    else:
        run_async(Parent(checked.root, settings, listen(host, port), count).run(announce))


def _process_count(text: str, role: ServerRole) -> int:
    if text.lower() == "auto":
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min(cores, MAX_PROCESSES) if role.serves else 1
    if text not in map(str, range(1, MAX_PROCESSES + 1)):
        raise typer.BadParameter(f"write auto, or a number from 1 to {MAX_PROCESSES}", param_hint="--workers")
    if text != "1" and not role.serves:
        remedy = (
            "a worker answers no callers, and gives each run a process; raise max_runs in wsh.yaml instead"
        )
        raise typer.BadParameter(remedy, param_hint="--workers")
    return int(text)


def _drain_seconds(text: str) -> float:
    from runtime.model.options import parse_duration

    try:
        return parse_duration(text)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--drain") from None


def _network(text: str) -> str:
    try:
        return str(ip_network(text))
    except ValueError as error:
        remedy = f"{error}; write an address, or a network such as 10.0.0.0/8"
        raise typer.BadParameter(remedy, param_hint="--trusted-proxy") from None


def _base_url(text: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(text)
        if (
            parts.scheme in ("http", "https")
            and parts.hostname
            and parts.port != 0
            and not set(text) & set("?#@ ")
        ):
            return parts.geturl().rstrip("/")
    remedy = "write it as https://hub.example.com or https://example.com/hub, with no user or query"
    raise typer.BadParameter(remedy, param_hint="--public-url")


def _allow_enough_files() -> None:
    """Each connection is an open file, and a shell's usual limit is 1,024."""
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 2 * MAX_CONNECTIONS if hard < 0 else min(2 * MAX_CONNECTIONS, hard)
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):  # The hub then takes fewer connections.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))

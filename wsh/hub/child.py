"""One of the processes of `wsh serve --workers`."""

import asyncio
import pickle
import signal
import socket
import sys
from contextlib import suppress

import structlog

from runtime.errors import WshError
from runtime.model.project import Project
from wsh.cli.context import run_async, valid_project
from wsh.hub.parent import Assignment
from wsh.hub.serving import Serving
from wsh.hub.siblings import Siblings


def main() -> int:
    assignment: Assignment = pickle.load(sys.stdin.buffer)
    try:
        run_async(_serve(valid_project(assignment.root), assignment))
    except WshError as error:
        structlog.get_logger().error("cannot serve", process=assignment.number, error=str(error))
        return 1
    return 0


async def _serve(project: Project, assignment: Assignment) -> None:
    siblings = Siblings(_inherited(assignment.private), assignment.sibling_urls, assignment.secret)
    serving = Serving(project, assignment.settings, siblings, audits=assignment.number == 0)
    orders, line = await asyncio.open_connection(sock=_inherited(assignment.line))

    async def obey() -> None:
        with suppress(ConnectionError):
            while order := await orders.read(1):
                serving.signal(order[0])
        serving.signal(signal.SIGINT)

    obeying = asyncio.create_task(obey())
    try:
        await serving.run([_inherited(each) for each in assignment.listening], lambda _: line.write(b"."))
    finally:
        obeying.cancel()
        line.close()


def _inherited(descriptor: int) -> socket.socket:
    inherited = socket.socket(fileno=descriptor)
    inherited.set_inheritable(False)  # A run's process must not keep the port open.
    return inherited

"""Opens the sockets that a hub listens on, before any process serves them."""

import os
import socket
from collections.abc import Sequence

from yarl import URL

from runtime.errors import WshError
from wsh.hub.limits import BACKLOG, IDLE_SECONDS


def listen(host: str, port: int) -> list[socket.socket]:
    """One for each address of `host`. Port 0 takes any free port."""
    sockets: list[socket.socket] = []
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
        for family, _, _, _, address in dict.fromkeys(found):
            try:
                socket.socket(family).close()
            except OSError:  # `localhost` names ::1 even where IPv6 is off.
                if len(found) > 1:
                    continue
            sockets.append(socket.create_server(address, family=family, backlog=BACKLOG))
    except OSError as error:
        for each in sockets:
            each.close()
        cause = error.strerror if isinstance(error, socket.gaierror) else os.strerror(error.errno or 0)
        raise WshError(f"cannot listen on {host}:{port}: {cause}; choose another --host or --port") from None
    if option := getattr(socket, "TCP_USER_TIMEOUT", None):  # Drops a caller that stops reading its reply.
        for each in sockets:
            each.setsockopt(socket.IPPROTO_TCP, option, int(IDLE_SECONDS * 1000))
    return sockets


def url_of(sockets: Sequence[socket.socket], *, secure: bool) -> str:
    host, port, *_ = sockets[0].getsockname()
    return str(URL.build(scheme="https" if secure else "http", host=host, port=port))

"""Real `wsh serve` processes, a balancer in front of them, and a browser's way in."""

import asyncio
import json
import subprocess
from contextlib import asynccontextmanager, suppress
from itertools import count

import aiohttp
from yarl import URL

from runtime.repository.roles import Role
from runtime.repository.users import Grant, User, Users
from wsh.cli.context import valid_project
from wsh.console.site import GUEST_COOKIE, LOGIN_COOKIE, form_token
from wsh.hub.passwords import hash_password
from wsh.hub.sealing import seal

PASSWORD = "correct horse"


async def until(condition):
    """Gives the first true value."""
    async with asyncio.timeout(120):
        while not (value := await condition()):  # noqa: ASYNC110 - other processes bring it about
            await asyncio.sleep(0.05)
    return value


async def add_admin(root, digest=False):
    users, hashed = await Users.open(valid_project(root)), hash_password(PASSWORD)
    await users.add(User("ada", (Grant(Role.ADMIN),), hashed, seal(PASSWORD, hashed) if digest else None))
    await users.close()


class Replica:
    def __init__(self, wsh, root, *options):
        self._wsh, self._root, self._options = wsh, root, options
        self.login = ""

    async def start(self):
        command = "serve", "--port", "0", "--json", *self._options
        self.process = self._wsh.start(*command, cwd=self._root, stdout=subprocess.PIPE)
        lines = [await asyncio.to_thread(self.process.stdout.readline) for _ in range(3)]
        self.url = URL(json.loads(b"".join(lines))["url"])
        return self

    async def end(self, number):
        self.process.send_signal(number)
        return await asyncio.to_thread(self.process.wait, 90)

    async def request(self, method, path, headers=None, **options):
        """On a connection of its own. Gives the reply, which has been read."""
        headers = {"Cookie": f"{LOGIN_COOKIE}={self.login}; {GUEST_COOKIE}=guest"} | (headers or {})
        async with aiohttp.ClientSession(self.url, headers=headers) as session:
            reply = await session.request(method, path, allow_redirects=False, **options)
            await reply.read()
            return reply

    async def text(self, path):
        return await (await self.request("GET", path)).text()

    async def status(self, path):
        with suppress(aiohttp.ClientError):
            return (await self.request("GET", path)).status

    async def log_in(self):
        form = {"name": "ada", "password": PASSWORD, "csrf": form_token("guest")}
        self.login = (await self.request("POST", "/wsh/login", data=form)).cookies[LOGIN_COOKIE].value

    async def submit(self, path):
        return await self.request("POST", path, data={"csrf": form_token(self.login)})


@asynccontextmanager
async def balancer(replicas):
    """Gives its URL. It passes each connection to a ready replica, and never sends a byte twice."""
    ready, turns, passing = [], count(), set()

    async def check():
        while True:
            ready[:] = [each.url for each in replicas if await each.status("/readyz") == 200]
            await asyncio.sleep(0.2)

    async def copy(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                writer.write(data)
        writer.close()

    async def pass_on(from_caller, to_caller):
        while True:
            with suppress(ConnectionError):
                if ready:
                    url = ready[next(turns) % len(ready)]
                    from_hub, to_hub = await asyncio.open_connection(url.host, url.port)
                    break
            await asyncio.sleep(0.01)
        await asyncio.gather(copy(from_caller, to_hub), copy(from_hub, to_caller))

    checking = asyncio.create_task(check())
    listener = await asyncio.start_server(
        lambda *streams: passing.add(asyncio.create_task(pass_on(*streams))), "127.0.0.1", 0
    )
    try:
        yield f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}"
    finally:
        listener.close()
        for task in (checking, *passing):
            task.cancel()
        await asyncio.gather(checking, *passing, return_exceptions=True)

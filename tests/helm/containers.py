"""Runs a container's command as a process of this machine, on loopback."""

import asyncio
import re
import ssl
import time
from contextlib import contextmanager

import aiohttp

from scripts.services import free_port


class Container:
    """`paths` maps each mount point to the directory that stands for it."""

    def __init__(self, wsh, args, env, paths):
        self._wsh, self._paths = wsh, paths
        self.port = free_port()
        local = {"--host=0.0.0.0": "--host=127.0.0.1", "--port=7333": f"--port={self.port}"}
        self._args = [local.get(each) or self._mapped(each) for each in args]
        assert args[0] != "serve" or set(local) <= set(args)
        # As in the image, the home directory is not writable.
        homes = {"HOME": str(paths["/project"]), "XDG_CONFIG_HOME": "", "TMPDIR": str(paths["/tmp"])}
        self._options = {"cwd": paths["/project"], "env": homes | env}

    def _mapped(self, argument):
        return re.sub(r"(?<==)/\w+", lambda mount: str(self._paths[mount[0]]), argument)

    def run(self, *args, **options):
        """The container's own command to its end or, as `kubectl exec` would, another."""
        return self._wsh(*(args or self._args), check=True, **self._options, **options)

    def start(self):
        self.process = self._wsh.start(*self._args, **self._options)

    async def request(self, path, scheme="http", json=None):
        """The status and the text; the status is None while nothing listens."""
        trust = (
            ssl.create_default_context(cafile=self._paths["/tls"] / "tls.crt") if scheme == "https" else True
        )
        url = f"{scheme}://127.0.0.1:{self.port}{path}"
        try:
            async with (
                aiohttp.ClientSession() as client,
                client.request("POST" if json else "GET", url, json=json, ssl=trust) as reply,
            ):
                return reply.status, await reply.text()
        except aiohttp.ClientConnectionError as error:
            return None, str(error)

    async def until(self, status, path, scheme="http"):
        deadline = time.monotonic() + 120
        while (reply := await self.request(path, scheme))[0] != status:
            assert self.process.poll() is None, reply
            assert time.monotonic() < deadline, reply
            await asyncio.sleep(0.05)


@contextmanager
def read_only(directory):
    """Root ignores permissions, so the times of change are compared too. They show a file made and removed."""
    paths = [directory, *directory.rglob("*")]
    for path in paths:
        path.chmod(path.stat().st_mode & 0o555)
    before = {path: path.stat().st_mtime_ns for path in paths}
    try:
        yield
        assert {path: path.stat().st_mtime_ns for path in [directory, *directory.rglob("*")]} == before
    finally:
        for path in paths:
            path.chmod(path.stat().st_mode | 0o200)

"""`site(kind)` is a copy of ./project with an empty repository, and `released(kind)` one with the first release's."""

import asyncio
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import asyncpg
import pytest
from structlog.testing import capture_logs
from typer.testing import CliRunner

from runtime.repository.store import open_apart
from tests.projects import Scratch
from wsh.cli.main import app

HERE = Path(__file__).parent


class Site(Scratch):
    def __init__(self, root, url):
        self.root, self.url = shutil.copytree(HERE / "project", root), url
        self.write("wsh.yaml", f"name: test\nconnections:\n  events: file:events\nrepository: {url or ''}\n")
        self.publish({"id": 1}, {"id": "x"})

    def __call__(self, *arguments):
        line = [*map(str, arguments), "--json", "--project", str(self.root)]
        with capture_logs():
            return json.loads(CliRunner().invoke(app, line, catch_exceptions=False).stdout)

    def query(self, part, sql):
        async def fetch():
            database = await open_apart(self.load(), part)
            try:
                return await database.fetch(sql)
            finally:
                await database.close()

        return asyncio.run(fetch())

    def state(self):
        return {each["name"]: each["value"] for each in self("state", "show")}

    def users(self):
        return [name for (name,) in self.query("", "SELECT name FROM wsh_users ORDER BY name")]

    def assert_goes_on(self):
        """From where the first release left off."""
        assert self.query("", "SELECT name_key, role FROM wsh_grants") == [("ada", "admin")]
        assert [each["message"] for each in self("rejects", "list")["rejects"]] == ['{"id": "x"}']
        assert '"on":false' in self.query("schedules", "SELECT state FROM wsh_schedules")[0][0]
        assert "message rejected" in json.dumps(self("logs", "f/feed"))
        self.publish({"id": 3})
        self("run", "f/feed", "--idle", "0s")
        assert [each.name for each in (self.root / "fed").glob("*.csv")] == ["out-0000000002.csv"]
        assert self.lines("fed/out-0000000002.csv") == ["id", "3"]
        self("run", "f/load")
        assert self.lines("out.csv") == ["a,b", "3,1001", "4,1002"]
        assert self.state()["$$Runs"] == 2


@pytest.fixture
def site(request, tmp_path):
    def made(kind):
        url = request.getfixturevalue("postgres_url") if kind == "postgres" else None
        return Site(tmp_path / f"{kind}{len(list(tmp_path.iterdir()))}", url)

    return made


async def run_script(url, script):
    connection = await asyncpg.connect(url)
    await connection.execute(script)
    await connection.close()


@pytest.fixture
def released(site):
    def made(kind):
        old, script = site(kind), (HERE / f"released-{kind}.sql").read_text()
        if old.url:
            asyncio.run(run_script(old.url, script))
        for name, statements in re.findall(r"(?s)-- file (\S+)\n(.*?COMMIT;)", script):
            (old.root / name).parent.mkdir(parents=True, exist_ok=True)
            with closing(sqlite3.connect(old.root / name)) as database:
                database.executescript(statements)
        return old

    return made

"""What a hub's two ways in leave in the audit trail, and the pages that show it and the workers."""

import re

from aiohttp import ClientSession, CookieJar

from runtime.repository.audit import read_trail
from runtime.repository.roles import Role
from runtime.repository.users import Grant, User, Users
from wsh.hub.passwords import hash_password
from wsh.hub.server import Hub

PASSWORD = "a long enough password"
ENVELOPE = (
    '<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/" xmlns:w="http://www.informatica.com/wsh">'
    "<e:Header><w:Context><SessionId>{}</SessionId></w:Context></e:Header><e:Body><w:{operation}>"
    "<FolderName>f</FolderName><WorkflowName>w</WorkflowName></w:{operation}></e:Body></e:Envelope>"
)
WORKFLOW = "workflows:\n  w:\n    schedule: {once: '2090-01-01 00:00'}\n    tasks: [{decision: d}]\n"


async def test_every_form_and_changing_call_is_recorded(scratch):
    scratch.write("f/w.yaml", WORKFLOW)
    project, hashed = scratch.load(), hash_password(PASSWORD)
    users = await Users.open(project)
    await users.add(User("ada", (Grant(Role.ADMIN),), hashed))
    await users.add(User("vi", (Grant(Role.VIEWER),), hashed))
    await users.close()
    hub = Hub(project)
    url = await hub.start("127.0.0.1", 0)
    client = ClientSession(url, cookie_jar=CookieJar(unsafe=True))

    async def get(path):
        return await (await client.get(f"/wsh{path}")).text()

    async def post(page, path, **form):
        token = re.search(r'name="csrf" value="(\w+)"', await get(page))[1]
        await (await client.post(f"/wsh{path}", data={"csrf": token} | form)).read()

    async def call(operation):
        login = next((each.value for each in client.cookie_jar if each.key == "wsh_login"), "none")
        body = ENVELOPE.format(login, operation=operation)
        await (await client.post("/wsh/services/BatchServices/DataIntegration", data=body)).read()

    try:
        await call("StartWorkflow")
        await post("/login", "/login", name="vi", password=PASSWORD)
        await post("/monitor", "/monitor/workflows/f/w/start", parameters="$$Key=hush")
        await call("UnscheduleWorkflow")
        assert (await client.get("/wsh/audit")).status == 403
        await post("/login", "/login", name="ada", password=PASSWORD)
        await post("/monitor", "/monitor/workflows/f/w/unschedule")
        await post("/monitor", "/monitor/workflows/f/%3Cb%3E/start", csrf="stale")
        await call("GetWorkflowDetails")
        await call("StartWorkflow")
        page = await get("/audit?user=ADA&action=start")
        assert "f/&lt;b&gt;" in page
        assert "unschedule" not in page
        await hub.supervisor.wait((await hub.supervisor.runs(project.workflow("f/w"), 1))[0])
        [worker] = await hub.supervisor.workers()
        for path in ("/monitor", "/monitor/runs/1", "/monitor/workers"):
            assert worker.name in await get(path)
    finally:
        await client.close()
        await hub.stop()
    entries = [each.entry for each in reversed(await read_trail(project)) if each.entry.action != "login"]
    assert [(each.user, each.action, each.subject, each.outcome, each.origin) for each in entries] == [
        ("", "start", "f/w", "refused", "batch services from 127.0.0.1"),
        ("vi", "start", "f/w", "refused", "console from 127.0.0.1"),
        ("vi", "unschedule", "f/w", "refused", "batch services from 127.0.0.1"),
        ("ada", "unschedule", "f/w", "ok", "console from 127.0.0.1"),
        ("ada", "start", "f/<b>", "refused", "console from 127.0.0.1"),
        ("ada", "start", "f/w run 1", "ok", "batch services from 127.0.0.1"),
    ]

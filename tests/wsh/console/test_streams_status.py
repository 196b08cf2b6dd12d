from runtime.errors import OutageError
from runtime.workflow import sessions
from tests.acceptance.replicas import until
from wsh.cli.context import valid_project
from wsh.console.streams_status import StreamStatuses
from wsh.runs.supervisor import Supervisor

FEED = """
mappings:
  m_feed:
    steps:
      - {source: messages, connection: feed, topic: numbers, format: json, columns: {id: bigint}}
      - {target: out, file: out.csv}
workflows:
  feed: {schedule: continuous, tasks: [{session: m_feed}]}
"""


async def test_an_outage_elsewhere_shows_until_it_is_over(scratch, monkeypatch):
    async def unreachable(session):
        raise OutageError("the target is away")

    async def shows(**expected):
        async def matches():
            status = (await statuses.read(project.workflows()))["bank/feed"]
            return expected.items() <= vars(status).items()

        return await until(matches)

    scratch.write("wsh.yaml", "name: test\nconnections:\n  feed: file:feed\n")
    scratch.write("bank/feed.yaml", FEED)
    scratch.write("feed/numbers/1.jsonl", '{"id": 1}\n')
    project = valid_project(scratch.root)
    worker, statuses = Supervisor(project), StreamStatuses(project, own={})
    try:
        with monkeypatch.context() as patch:
            patch.setattr(sessions.Committer, "open", unreachable)
            await worker.open()
            assert await shows(error="the target is away")
        assert await shows(error=None, running=True, messages=1)
    finally:
        await worker.close()
        await statuses.close()

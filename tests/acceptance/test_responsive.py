"""The hub answers service calls while it runs a large batch workflow."""

import time
from statistics import median

import requests
from lxml import etree

from benchmarks.soak import REQUEST
from tests.acceptance.feeds import create_sqlite
from tests.wsh.hub.conftest import serve as serve

ROWS = 400_000
WORKFLOW = """
mappings:
  m_large:
    steps:
      - {source: sales, file: sales.csv, columns: {id: bigint, branch: string(20)}}
      - {expression: exp_code, ports: {code: MD5(branch || TO_CHAR(id))}}
      - {sorter: srt_code, by: [code]}
      - {target: coded, file: coded.csv, columns: [id, code]}
workflows:
  large:
    tasks: [{session: m_large}]
"""
ENVELOPE = (
    '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" xmlns:w="http://www.informatica.com/wsh">'
    "<s:Header><w:Context><SessionId>{0}</SessionId></w:Context></s:Header>"
    "<s:Body><w:{1}>{2}</w:{1}></s:Body></s:Envelope>"
)
LOGIN = "<RepositoryName>bank</RepositoryName><UserName>ann</UserName><Password>secret</Password>"
LARGE = "<FolderName>bank</FolderName><WorkflowName>large</WorkflowName>"


def test_calls_are_answered_during_a_large_run(bank, wsh, serve):
    create_sqlite(bank, "INSERT INTO customers VALUES (8, 'Li', 'Wei', 0);")
    (bank / "bank/large.yaml").write_text(WORKFLOW)
    (bank / "sales.csv").write_text("id,branch\n" + "".join(f"{n},b{n % 97}\n" for n in range(ROWS)))
    wsh("user", "add", "ann", "--role", "operator", "--password-stdin", cwd=bank, input="secret", check=True)
    hub = serve(bank)

    def batch(session, element, content):
        address = f"{hub.url}/wsh/services/BatchServices/DataIntegration"
        reply = requests.post(address, data=ENVELOPE.format(session, element, content), timeout=60)
        assert reply.ok, reply.text
        return etree.fromstring(reply.content)

    def call():
        began = time.perf_counter()
        assert "Li Wei" in hub.post(REQUEST % 8).text
        return time.perf_counter() - began

    call()
    idle = [call() for _ in range(20)]
    session = batch("", "Login", LOGIN).findtext(".//{*}LoginReturn")
    batch(session, "StartWorkflow", LARGE)
    busy = []
    while True:
        calls = [call() for _ in range(5)]
        status = batch(session, "GetWorkflowDetails", LARGE).findtext(".//WorkflowRunStatus")
        if status not in ("WAITING", "RUNNING"):
            break
        busy += calls  # The run outlasted them.

    assert status == "SUCCEEDED"
    assert (bank / "coded.csv").read_bytes().count(b"\n") == ROWS + 1
    assert len(busy) >= 20
    print(
        f"median {median(idle):.4f}s idle; during the run, {len(busy)} calls, "
        f"median {median(busy):.4f}s, longest {max(busy):.4f}s"
    )

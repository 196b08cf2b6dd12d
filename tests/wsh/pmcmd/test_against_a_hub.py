import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.conftest import Command
from wsh.pmcmd import passwords

pytestmark = pytest.mark.xdist_group("pmcmd")

PASSWORD = "correct-horse-<&>-battery"
SALES = """
mappings:
  m_copy:
    parameters:
      $$Region: {type: string(10), default: none}
    steps:
      - {source: orders, file: orders.csv, columns: {id: integer}}
      - {expression: tag, ports: {region: $$Region}}
      - {target: copy, file: out/copy.csv}
workflows:
  wf_copy:
    tasks: [{session: m_copy}]
  wf_fails:
    tasks:
      - {command: first, run: echo ran >> first.txt}
      - {command: second, run: test -e mended, recovery: restart}
  wf_again:
    tasks: [{command: only, run: test -e patched, recovery: restart}]
  wf_steps:
    tasks:
      - {command: one, run: touch one.txt}
      - {command: two, run: touch two.txt}
  wf_slow:
    concurrent: by_instance
    tasks: [{event_wait: hold, file: never}]
  wf_gate:
    tasks: [{event_wait: gate, file: go}]
  wf_yearly:
    schedule: {once: 2999-01-01 00:00, enabled: false}
    tasks: [{decision: nothing}]
  wf_twin:
    tasks: [{decision: nothing}]
"""
SCRIPT = r"""
PW=$(pmpasswd "$CLEAR" | sed 's/Encrypted string -->\(.*\)<--/\1/'); export PW
LOGIN="-sv IS -d Domain -u etl -pv PW"
pmcmd pingservice -sv IS -d Domain | grep -q 'Integration Service is alive' && echo alive
pmcmd startworkflow $LOGIN -f sales -wait wf_copy > /dev/null; echo "start $?"
pmcmd getworkflowdetails $LOGIN -f sales wf_copy | grep 'Workflow run status:' | cut -d'[' -f2 | cut -d']' -f1
pmcmd getsessionstatistics $LOGIN -f sales -w wf_copy m_copy | grep 'Target success rows' | tr -dc '0-9\n'
pmcmd startworkflow $LOGIN -f sales -wait wf_absent > /dev/null
case $? in 2) echo absent ;; *) echo unexpected ;; esac
"""


class Hub:
    def __init__(self, root):
        self.root, self.wsh, self.port = root, Command(), 0

    def start(self):
        with (self.root / "hub.log").open("a") as log:
            self.process = self.wsh.start(
                "serve", "--port", self.port, "--json", cwd=self.root, stdout=subprocess.PIPE, stderr=log
            )
        printed = b""
        while not printed.rstrip().endswith(b"}"):
            printed += self.process.stdout.readline() or pytest.fail((self.root / "hub.log").read_text())
        self.url = json.loads(printed)["url"]
        self.port = self.url.rpartition(":")[2]

    def kill(self, how=signal.SIGKILL):
        with self.process:
            self.process.send_signal(how)


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    twin = "workflows: {wf_twin: {tasks: [{decision: nothing}]}}"
    files = {
        "wsh.yaml": "name: shop",
        "sales/all.yaml": SALES,
        "hr/all.yaml": twin,
        "orders.csv": "id\n1\n2\n3\n",
    }
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    hub = Hub(root)
    for name, role in (("etl", "operator"), ("guest", "viewer")):
        hub.wsh("user", "add", name, "--role", role, "--password-stdin", cwd=root, input=PASSWORD, check=True)
    hub.start()
    yield hub
    hub.kill()


@pytest.fixture(autouse=True)
def logged_in(hub, own_environment, monkeypatch):
    monkeypatch.setenv("WSH_URL", hub.url)
    monkeypatch.setenv("INFA_CLIENT_RESILIENCE_TIMEOUT", "60")
    monkeypatch.setenv("INFA_DEFAULT_DOMAIN_USER", "etl")
    monkeypatch.setenv("INFA_DEFAULT_DOMAIN_PASSWORD", passwords.encrypt(PASSWORD))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def ok(pmcmd):
    def run(line="", script=""):
        done = pmcmd(line, script)
        assert (done.status, "ERROR" in done.output) == (0, False), done.output
        return done.output

    return run


def run_id(output):
    return re.search(r"run id \[(\d+)]", output)[1]


def test_a_shell_script_greps_and_branches():
    done = subprocess.run(
        ["sh", "-c", SCRIPT], env=os.environ | {"CLEAR": PASSWORD}, capture_output=True, check=True
    )
    assert (done.stdout, done.stderr) == (b"alive\nstart 0\nSucceeded\n3\nabsent\n", b"")


def test_a_run_prints_the_frame_and_statistics_in_blocks_of_eleven_lines(ok):
    output = ok("startworkflow -sv IS -wait -rin north wf_copy")
    assert [line for line in output.splitlines() if line][2:-1] == [
        "Connected to Integration Service: [IS].",
        "Starting workflow [wf_copy]",
        "Waiting for workflow [wf_copy] to complete",
        "INFO: Workflow [wf_copy]: Execution succeeded.",
        f"Workflow wf_copy with run instance name [north] and run id [{run_id(output)}] started successfully.",
        "Disconnecting from Integration Service",
    ]
    body = ok("getsessionstatistics -w wf_copy m_copy").split("-\n")[1].split("Disconnecting")[0].splitlines()
    assert [line for line in body if line.startswith("Applied")] == body[3::11] == ["Applied rows: [3]"] * 2
    details = ok("gettaskdetails -w wf_copy m_copy")
    assert "Task type: [Session]" in details
    assert "Source success rows: [3]" in details


def test_parameter_files_on_either_machine(ok, hub, tmp_path, monkeypatch):
    (hub.root / "there.par").write_text("[Global]\n$$Region=south\n")
    ok("starttask -wait -paramfile there.par -w wf_copy m_copy")
    assert "1,south" in (hub.root / "out/copy.csv").read_text()
    (tmp_path / "here.par").write_bytes("[Global]\r\n$$Region=Köln\r\n".encode("cp1252"))
    monkeypatch.setenv("INFA_CODEPAGENAME", "MS1252")
    for line in ("startworkflow wf_copy", "starttask -w wf_copy m_copy"):
        (hub.root / "out/copy.csv").unlink()
        ok(f"{line} -wait -lpf {tmp_path}/here.par")
        assert "1,Köln" in (hub.root / "out/copy.csv").read_text()


def test_startfrom_skips_earlier_tasks_and_an_os_profile_is_warned_of(ok, hub):
    assert "WARNING: -osprofile" in ok("startworkflow -o batch -startfrom two -wait wf_steps")
    assert [(hub.root / name).exists() for name in ("one.txt", "two.txt")] == [False, True]


def test_a_failed_run_is_recovered_where_it_failed(ok, pmcmd, hub):
    assert pmcmd("startworkflow -wait wf_fails").status == 3
    assert pmcmd("waittask -w wf_fails second").status == 3
    (hub.root / "mended").touch()
    ok("startworkflow -recovery -wait wf_fails")
    assert (hub.root / "first.txt").read_text() == "ran\n"
    assert pmcmd("recoverworkflow wf_fails").status == 12


def test_a_wait_for_a_recovered_task_is_not_answered_with_its_earlier_failure(pmcmd, hub):
    assert pmcmd("starttask -wait -w wf_again only").status == 3
    (hub.root / "patched").touch()
    assert pmcmd("starttask -recovery -wait -w wf_again only").status == 0


def test_runs_are_chosen_by_instance_or_id(ok, pmcmd):
    first, _, _ = (run_id(ok(f"startworkflow -rin {name} wf_slow")) for name in "abc")
    assert pmcmd("startworkflow -rin a wf_slow").status == 3
    assert pmcmd("stopworkflow wf_slow").status == 22
    assert "Number of active workflows: [3]" in ok("getservicedetails -running")
    assert "Execution stopped" in ok(f"stopworkflow -wait -wfrunid {first} wf_slow")
    assert "Execution aborted" in ok("abortworkflow -wait -rin b wf_slow")
    while "Start time: []" in ok("gettaskdetails -rin c -w wf_slow hold"):
        time.sleep(0.2)
    assert "Workflow run status: [Running]" in ok("getworkflowdetails -rin c wf_slow")
    assert "Execution stopped" in ok("stoptask -wait -rin c -w wf_slow hold")
    assert pmcmd("waitworkflow -rin a wf_slow").status == 3


def test_schedules_and_the_service(ok):
    ok("scheduleworkflow wf_yearly")
    assert "Workflow: [wf_yearly]" in ok("getservicedetails -scheduled")
    ok("unscheduleworkflow wf_yearly")
    assert "Number of scheduled workflows: [0]" in ok("getservicedetails")
    assert "Repository name: [shop]" in ok("getserviceproperties")
    assert "Number of active sessions: [0]" in ok("getrunningsessionsdetails")


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("startworkflow -f nowhere wf_copy", 2, "nowhere"),
        ("starttask -w wf_copy s_absent", 2, "s_absent"),
        ("stopworkflow wf_copy", 3, "wf_copy"),
        ("startworkflow wf_twin", 4, "Give -folder"),
        ("startworkflow -pv OLD wf_copy", 7, "make it again"),
        ("startworkflow -u guest wf_copy", 8, "guest"),
        ("startworkflow -lpf absent.par wf_copy", 17, "absent.par"),
        ("startworkflow -paramfile absent.par wf_copy", 17, "absent.par"),
        ("waitworkflow wf_yearly", 23, "no run"),
        ("getworkflowdetails -wfrunid 9999 wf_copy", 23, "9999"),
    ],
)
def test_refusals(pmcmd, monkeypatch, line, status, cause):
    monkeypatch.setenv("OLD", "bX34dqq9x0lL==")
    done = pmcmd(line)
    assert (done.status, cause in done.output) == (status, True), done.output


def test_a_script_keeps_its_settings_and_reports_its_first_failure(pmcmd):
    script = "connect -sv IS\n# note\nsetfolder hr\nSETWAIT\nstartworkflow wf_absent\nstartworkflow wf_twin\nquit\nx"
    done = pmcmd(script=script)
    assert (done.status, done.output.count("ERROR"), done.output.count("Connected")) == (2, 1, 1)
    assert "Workflow [wf_twin]: Execution succeeded" in done.output


def read_until(process, text):
    seen = b""
    while not seen.endswith(text):
        seen += process.stdout.read(1) or pytest.fail(seen.decode())
    return seen


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_wait_through_pipes_outlasts_a_restart_of_the_hub(hub, ending):
    (hub.root / "go").unlink(missing_ok=True)
    with subprocess.Popen(["pmcmd"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            read_until(process, b"pmcmd> ")
            process.stdin.write(b"startworkflow -wait wf_gate\n")
            read_until(process, b"to complete")
            hub.kill(ending)
            hub.start()
            (hub.root / "go").touch()
            assert b"Execution succeeded" in read_until(process, b"pmcmd> ")
            process.stdin.close()
            assert process.wait() == 0
        finally:
            process.kill()

import pytest

from runtime.workflow.given import RunParameters
from runtime.workflow.records import Argument, RunRequest

OWN = "repository: sqlite:.wsh/prod.db\n"


@pytest.fixture
def site(scratch, monkeypatch):
    monkeypatch.setenv("WSH_ENV", "prod")
    scratch.write("in.csv", "id\n1\n")
    scratch.write("workflow.par", "$$N=workflow's file")
    scratch.write("east.par", "$$N=instance's file")
    scratch.define(
        """
        - source: s
          file: in.csv
          columns: {id: integer}
        - expression: e
          ports: {n: $$N, last: "SETMAXVARIABLE($$LAST, $$LAST + 1)"}
        - target: t
          file: out.csv
        """,
        mapping="parameters: {$$N: string}\nvariables: {$$LAST: integer}",
        workflow="parameter_file: workflow.par\ninstances: {east: east.par}",
    )
    return scratch


def test_the_overlay_ranks_between_the_instances_file_and_the_workflows(site):
    def value(lines, **request):
        site.write("wsh.prod.yaml", f"{OWN}parameters: {{{', '.join(lines)}}}")
        project = site.load()
        workflow = project.workflow("f/w")
        [task] = workflow.definition.sessions
        return RunParameters(project, workflow, RunRequest(**request)).given("m", task)["$$N"]

    lines = ["$$N: project", "F: {$$n: folder}", "f/w: {$$N: workflow}", "f/w/m: {$$N: session}"]
    narrowing = ["workflow's file", "project", "folder", "workflow", "session"]
    assert [value(lines[:count]) for count in range(5)] == narrowing
    assert value(lines, instance="east") == "instance's file"
    assert value(lines, instance="east", arguments=(Argument("N", "call"),)) == "call"


async def test_a_variable_starts_from_the_overlay_only_in_a_new_repository(site, monkeypatch):
    monkeypatch.setenv("PROD_N", "x")
    site.write("wsh.prod.yaml", OWN + "parameters: {$$N: '${PROD_N}', $$LAST: 10}")
    for last in (11, 12):
        await site.run()
        assert site.lines("out.csv")[-1] == f"1,x,{last}"
    assert (site.root / ".wsh").stat().st_mode & 0o777 == 0o700
    monkeypatch.delenv("WSH_ENV")
    await site.run()
    assert site.lines("out.csv")[-1] == "1,workflow's file,1"

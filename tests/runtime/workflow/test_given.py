import pytest
from structlog.testing import capture_logs

from runtime.engine.parameters import Parameters, Values
from runtime.errors import UsageError, WshError
from runtime.expressions.settings import Settings
from runtime.model.problems import Problems
from runtime.workflow.given import RunParameters, confined_path
from runtime.workflow.parameter_files import MissingParameterFileError
from runtime.workflow.records import Argument, RunRequest

COPY = """
    - source: s
      file: $PMSourceFileDir/a.csv
      columns: {id: integer}
    - expression: e
      ports: {v: $$V}
    - target: t
      file: $PMTargetFileDir/o.csv
"""


def define(scratch, declaration="string", steps=COPY, mapping="", **keys):
    scratch.write("data/in/a.csv", "id\n1\n")
    scratch.define(steps, mapping=f"parameters: {{$$V: {declaration}}}\n{mapping}", **keys)


def configure(scratch, text):
    with (scratch.root / "wsh.yaml").open("a") as file:
        file.write(text + "\n")


def given(scratch, path="m", **request):
    project = scratch.load()
    workflow = project.workflow("f/w")
    task = next((each for each in workflow.definition.sessions if each.task_name == path), None)
    return RunParameters(project, workflow, RunRequest(**request)).given(path, task)


async def run(scratch, **request):
    await scratch.run(request=RunRequest(**request))


def test_the_narrowest_heading_wins(scratch):
    define(scratch)
    scratch.write(
        "f/m.yaml",
        (scratch.root / "f/m.yaml").read_text().replace("- session: m", "- worklet: a")
        + "worklets:\n  a: {tasks: [{worklet: b}]}\n  b: {tasks: [{session: m}]}\n",
    )
    headings = ["GLOBAL", "Service:is", "Service:is.ND:n", "f.WF:w", "f.WF:w.WT:a", "f.WF:w.WT:a.WT:b", "m"]
    headings += ["f.m", "f.WF:w.ST:m", "F.wf:W.WT:a.WT:b.ST:m"]
    text = "[f.WF:other]\n$$V=no\n"
    for heading in headings:
        text += f"[{heading}]\n$$v={heading}\n$$V=repeated\n[{heading}]\n$$W=repeated\n"
        values = given(scratch, "a.b.m", parameter_text=text)
        assert (values["$$V"], values.get("$$W")) == (heading, None)
    assert [given(scratch, path, parameter_text=text)["$$V"] for path in ("", "a", "a.b")] == headings[3:6]


def test_files_rank_before_headings(scratch):
    define(scratch, session="parameter_file: s.prm", workflow="parameter_file: w.prm\ninstances: {i: i.prm}")
    for name, text in {"s": "[m]\n$$V=s\n$$S=s", "w": "[f.WF:w]\n$$V=w", "i": "$$V=i", "c": "$$V=c"}.items():
        scratch.write(f"{name}.prm", text)
    assert (given(scratch)["$$V"], given(scratch)["$$S"].origin) == ("w", "s.prm:3")
    assert given(scratch, instance="i")["$$V"] == "i"
    assert given(scratch, instance="i", parameter_file="c.prm")["$$V"] == "c"
    assert given(scratch, instance="i", arguments=(Argument("v", "a"),))["$$V"] == "a"


def test_lines_are_read_as_they_were_saved(scratch):
    define(scratch)
    text = "[Global]\r\n#$$A=1\r\n$$V= 'é=1' \r\n$$B =2\r\n$$N=<null>\r\n"
    (scratch.root / "p").write_bytes(text.encode("utf-8-sig"))
    values = given(scratch, parameter_file="p")
    assert {name: values[name] for name in values if "$PM" not in name} == {"$$V": " 'é=1' ", "$$N": ""}
    assert values["$$N"].null
    (scratch.root / "p").write_bytes(text.encode("cp1252"))
    with pytest.raises(UsageError, match="parameter_file_encoding"):
        given(scratch, parameter_file="p")
    configure(scratch, "parameter_file_encoding: cp1252")
    assert given(scratch, parameter_file="p")["$$V"] == " 'é=1' "


def test_bad_calls_are_refused(scratch):
    define(scratch)
    with pytest.raises(UsageError, match=r"did you mean '\$\$V'"):
        given(scratch, arguments=(Argument("VV", "1"),))
    with pytest.raises(UsageError, match="only one"):
        given(scratch, arguments=(Argument("V", "1"),), parameter_text="")
    with pytest.raises(MissingParameterFileError):
        given(scratch, parameter_file="none.prm")
    with pytest.raises(UsageError, match="allowed_directories"):
        given(scratch, parameter_file="../p.prm")


@pytest.mark.parametrize(
    ("declared", "line", "written"),
    [
        ("datetime", "$$V=3/4/26", "2026-03-04T00:00:00"),
        ("datetime", "$$V=03/04/1999 7:08:09", "1999-03-04T07:08:09"),
        ("{type: integer, default: 4}", "$$V=", ""),
        ("integer", "", "0"),
    ],
)
async def test_values_take_their_types(scratch, declared, line, written):
    define(scratch, declared, mapping="" if line else "semantics: powercenter")
    await run(scratch, parameter_text=line)
    assert scratch.lines("data/out/o.csv")[-1] == f"1,{written}"


async def test_who_may_set_a_fragment(scratch):
    define(scratch, "{fragment: expression}")
    for request in ({"parameter_text": "$$V=id + 1"}, {"arguments": (Argument("V", "id + 1"),)}):
        with pytest.raises(UsageError, match="may not set"):
            await run(scratch, trusted=False, **request)
    scratch.write("p.prm", "$$V=id + 1")
    await run(scratch, trusted=False, parameter_file="p.prm")
    assert scratch.lines("data/out/o.csv")[-1] == "1,2"


async def test_session_parameters_and_their_log(scratch):
    steps = """
        - source: s
          connection: $DBConnectionX
          sql: SELECT $ParamA AS a, '<$ParamPassword>' AS b UNION ALL SELECT NULL, NULL
          columns: {a: string, b: string}
        - target: t
          connection: $DBConnectionX
          table: t_$ParamT
          columns: [a, b]
    """
    scratch.define(steps, session="max_errors: 1\nreject_files: $PMBadFileDir/$BadFile1")
    await scratch.sql("CREATE TABLE t_x (a TEXT NOT NULL, b TEXT)")
    text = "$DBConnectionX=dwh\n$ParamA=it's\n$ParamPassword=tiger\n$ParamT=x\n$BadFile1=r"
    with capture_logs() as log:
        await run(scratch, parameter_text=text)
    assert await scratch.rows("SELECT * FROM t_x") == [("it's", "<tiger>")]
    assert len(scratch.lines("data/bad/r/t.bad")) == 1
    assert "tiger" not in str(log)
    assert {each.get("name"): each.get("origin") for each in log}["$ParamA"] == "sent by the caller:2"
    for line, message in [("$ParamT=x y", "letters"), ("$DBConnectionX=dw", "'dwh'"), ("$ParamT=", "NULL")]:
        with pytest.raises(WshError, match=message):
            await run(scratch, parameter_text=f"{line}\n{text}")


def test_a_mapplets_parameter_is_its_own(scratch):
    define(scratch)
    project = scratch.load()
    values = Values(given(scratch, parameter_text="$$V=outer\nmplt.$$V=inner"))
    parameters = Parameters(values, Settings(), Problems(), project.file.directories_at(project.root))
    owner = project.folders["f"].mappings["m"]
    with parameters.declaring(owner):
        with parameters.declaring(owner, ["mplt"]):
            assert parameters.value("$$V").value == "inner"
        assert parameters.value("$$V").value == "outer"


@pytest.mark.parametrize(
    ("written", "value"),
    [
        *(
            ("$ParamX", each)
            for each in ("../x", "link/x", ".wsh/r.db", "wsh.yaml", "g/new.yaml", "f", "a\0")
        ),
        ("data/in/$ParamX", "../out/x"),
        ("$PMSourceFileDir/$ParamX", "../x"),
        ("$ParamX/*", "f"),
    ],
)
def test_a_value_cannot_point_everywhere(scratch, tmp_path_factory, written, value):
    define(scratch)
    (scratch.root / "link").symlink_to(tmp_path_factory.mktemp("outside"))
    with pytest.raises(UsageError, match="lead to"):
        confined_path(scratch.load(), written, {"$ParamX": value}.get)


def test_directories_outside_the_project(scratch, tmp_path_factory):
    inbox, allowed = tmp_path_factory.mktemp("inbox"), tmp_path_factory.mktemp("allowed")
    define(scratch)
    configure(scratch, f"directories: {{$PMSourceFileDir: {inbox}}}\nallowed_directories: [{allowed}]")
    project, values = scratch.load(), given(scratch, parameter_text=f"$PMRootDir={allowed}\n$InputFile1=a")
    assert confined_path(project, "$PMSourceFileDir/$InputFile1", values.get) == inbox / "a"
    assert confined_path(project, "$PMTargetFileDir/b", values.get) == allowed / "data/out/b"
    with pytest.raises(UsageError, match="allowed_directories"):
        confined_path(project, "$PMTargetFileDir/b", given(scratch, parameter_text="$PMRootDir=..").get)

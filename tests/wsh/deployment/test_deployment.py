import zipfile

import pytest

from runtime.errors import UsageError
from tests.projects import Scratch
from wsh.deployment.bundle import is_bundle
from wsh.deployment.install import install_bundle
from wsh.deployment.pack import pack

SHARED = """
    functions:
      fee: {arguments: {n: integer}, expr: ":UDF.twice(n) + 0.10"}
      twice: {arguments: {n: integer}, expr: n * FACTOR}
      unused: {expr: "1"}
    reusable:
      - {sequence: keys, nextval: id, current: FIRST}
    mapplets:
      tidy:
        steps:
          - {input: raw, columns: {n: integer}}
          - {python: py, file: code/tag.py, function: tag, ports: {tag: string}}
          - {output: done, columns: [tag]}
    configs:
      strict: {max_errors: 0}
    tasks:
      - {session: f/m, name: s_m, config: strict}
    worklets:
      load:
        tasks:
          - {session: first, use: s_m}
"""
OWN = """
    mappings:
      # kept
      m:
        steps:
          - {source: src, file: "${IN_FILE:-in.csv}", columns: {n: integer}}
          - {sequence: seq, use: shared/keys}
          - {mapplet: names, use: shared/tidy}
          - {expression: e, ports: {fee: ":UDF.shared.fee(n)", none: "'null'"}}
          - {target: out, file: out.csv, columns: [id, fee, tag, none]}
      other:
        steps:
          - {source: src, connection: dwh, table: t, columns: {n: integer}}
          - {target: out, file: out.csv}
    workflows:
      w: {tasks: [{worklet: shared/load}]}
      tables: {tasks: [{session: other}]}
"""


def project(root, factor=2, first=1, tag="a"):
    scratch = Scratch(root, "postgresql://etl:hunter2@127.0.0.1/dwh")
    scratch.write("shared/parts.yaml", SHARED.replace("FACTOR", str(factor)).replace("FIRST", str(first)))
    scratch.write("f/m.yaml", OWN)
    scratch.write("code/tag.py", f"def tag(row):\n    return {{'tag': '{tag}'}}\n")
    scratch.write("in.csv", "n\n5\n")
    return scratch


def packed(tmp_path, workflow="f/w", **changes):
    path = tmp_path / "pack.zip"
    path.write_bytes(pack(project(tmp_path / "dev", **changes).load(), [workflow]).archive())
    return path


def snapshot(root):
    return {each: each.is_file() and each.read_bytes() for each in root.rglob("*")}


async def test_a_pack_holds_just_what_is_needed_and_runs_elsewhere(tmp_path):
    path, there = packed(tmp_path), Scratch(tmp_path / "prod")
    assert is_bundle(path)
    assert not is_bundle(tmp_path / "dev/wsh.yaml")
    assert path.read_bytes() == pack(project(tmp_path / "again").load(), ["F/W"]).archive()
    names = {each["name"] for each in install_bundle(path, there.root, None)}
    assert names == {"m", "w", "fee", "twice", "keys", "tidy", "strict", "s_m", "load", "code/tag.py"}
    there.write("in.csv", "n\n5\n")
    await there.run()
    assert there.lines("out.csv")[1] == "1,10.10,a,null"
    assert all(each["reasons"] == ["already there"] for each in install_bundle(path, there.root, None))


def test_connections_travel_as_placeholders_and_the_destinations_stay(tmp_path):
    path = packed(tmp_path, "f/tables")
    assert b"hunter2" not in path.read_bytes()
    install_bundle(path, tmp_path / "new", None)
    assert (tmp_path / "new/wsh.yaml").read_text() == "name: new\nconnections:\n  dwh: ${DWH_URL}\n"
    there = Scratch(tmp_path / "prod")
    before = there.lines("wsh.yaml")
    install_bundle(path, there.root, None)
    assert there.lines("wsh.yaml") == before


@pytest.mark.parametrize(
    ("choice", "workflow", "row"),
    [
        ("replace", "f/w", "51,15.10,b,null"),
        ("reuse", "f/w", "51,10.10,a,null"),
        ("skip", "f/w", "51,10.10,a,null"),
        ("rename", "f/w", "51,10.10,a,null"),
        ("rename", "f/w_2", "50,15.10,b,null"),
    ],
)
async def test_conflicts_leave_the_destinations_sequence_alone(tmp_path, choice, workflow, row):
    there = project(tmp_path / "prod", first=50)
    await there.run()
    install_bundle(packed(tmp_path, factor=3, first=9000, tag="b"), there.root, choice)
    await there.run(workflow)
    assert there.lines("out.csv")[1] == row
    assert "  # kept" in there.lines("f/m.yaml")


def test_a_conflict_with_no_choice_changes_nothing(tmp_path):
    there = project(tmp_path / "prod")
    before = snapshot(there.root)
    with pytest.raises(UsageError, match="different shared/twice"):
        install_bundle(packed(tmp_path, factor=3), there.root, None)
    assert snapshot(there.root) == before


def test_a_pack_that_would_break_the_project_is_taken_back(tmp_path):
    there = Scratch(tmp_path / "prod")
    there.write("shared/own.yaml", "functions: {twice: {expr: '1'}}")
    before = snapshot(there.root)
    with pytest.raises(UsageError, match="nothing was installed"):
        install_bundle(packed(tmp_path), there.root, "reuse")
    assert snapshot(there.root) == before


@pytest.mark.parametrize("name", ["../outside.py", "f/../../outside.py", ".wsh/state.db", "wsh.yaml"])
def test_a_pack_writes_only_ordinary_files_of_the_project(tmp_path, name):
    path = packed(tmp_path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(name, "x")
    with pytest.raises(UsageError, match="may not write"):
        install_bundle(path, tmp_path / "prod", "replace")
    assert not (tmp_path / "prod").exists()


def test_a_pack_cut_short_is_refused_as_one(tmp_path):
    path = packed(tmp_path)
    path.write_bytes(path.read_bytes()[:300])
    assert is_bundle(path)
    with pytest.raises(UsageError, match="damaged"):
        install_bundle(path, tmp_path / "prod", None)


def test_a_schema_brings_those_that_it_includes(scratch, tmp_path):
    schema = '<xs:schema xmlns:xs="http://www.w3.org/2001/XMLSchema">{}</xs:schema>'
    fields = '<xs:sequence><xs:element name="n" type="xs:int"/></xs:sequence>'
    scratch.write("xsd/parts/row.xsd", schema.format(f'<xs:complexType name="Row">{fields}</xs:complexType>'))
    top = '<xs:include schemaLocation="parts/row.xsd"/><xs:element name="row" type="Row"/>'
    scratch.write("xsd/top.xsd", schema.format(top))
    scratch.define("""
        - {source: src, file: in.xml, format: xml, schema: $PMRootDir/xsd/top.xsd}
        - {target: out, file: out.csv}
    """)
    bundle = pack(scratch.load(), ["f/w"])
    assert set(bundle.files) == {"xsd/top.xsd", "xsd/parts/row.xsd"}
    (tmp_path / "pack.zip").write_bytes(bundle.archive())
    assert {each["status"] for each in install_bundle(tmp_path / "pack.zip", tmp_path / "new", None)} == {
        "ok"
    }

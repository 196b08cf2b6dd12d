import json
import shutil

import pytest

from runtime.errors import UsageError, WshError
from runtime.model.document import expand, parse
from runtime.model.loader import load_project
from runtime.workflow.check import check_project
from wsh.catalog import REGISTRY
from wsh.powercenter import exports
from wsh.powercenter.project import import_exports
from wsh.powercenter.yaml_text import yaml_text

FLAT = '<FLATFILE DELIMITED="YES" DELIMITERS="," CODEPAGE="MS1252" QUOTE_CHARACTER="NONE" SKIPROWS="0"/>'


def source(size=10):
    return f"""<SOURCE NAME="people" DBDNAME="FlatFile" DATABASETYPE="Flat File" VERSIONNUMBER="1">{FLAT}
      <SOURCEFIELD NAME="name" DATATYPE="string" PRECISION="{size}" SCALE="0" FIELDNUMBER="1"/></SOURCE>"""


def target(table="names", size=10):
    return f"""<TARGET NAME="{table}" DATABASETYPE="Oracle">
      <TARGETFIELD NAME="name" DATATYPE="varchar2" PRECISION="{size}" SCALE="0" FIELDNUMBER="1"/></TARGET>"""


def mapping(name="m_names", expression="UPPER(name)", description=""):
    port = 'DATATYPE="string" PRECISION="10" SCALE="0"'
    kinds = {"people": "Source Definition", "sq": "Source Qualifier", "exp": "Expression"}
    kinds["names"] = "Target Definition"
    links = "".join(
        f'<CONNECTOR FROMINSTANCE="{a}" FROMINSTANCETYPE="{kinds[a]}" FROMFIELD="{field}"'
        f' TOINSTANCE="{b}" TOINSTANCETYPE="{kinds[b]}" TOFIELD="name"/>'
        for a, field, b in [("people", "name", "sq"), ("sq", "name", "exp"), ("exp", "loud", "names")]
    )
    return f"""<MAPPING NAME="{name}" ISVALID="YES" DESCRIPTION="{description}">
      <TRANSFORMATION NAME="sq" TYPE="Source Qualifier">
        <TRANSFORMFIELD NAME="name" PORTTYPE="INPUT/OUTPUT" {port}/></TRANSFORMATION>
      <TRANSFORMATION NAME="exp" TYPE="Expression"><TRANSFORMFIELD NAME="name" PORTTYPE="INPUT" {port}/>
        <TRANSFORMFIELD NAME="loud" PORTTYPE="OUTPUT" EXPRESSION="{expression}" {port}/></TRANSFORMATION>
      <INSTANCE NAME="people" TYPE="SOURCE" DBDNAME="FlatFile" TRANSFORMATION_NAME="people"
        TRANSFORMATION_TYPE="Source Definition"/>
      <INSTANCE NAME="sq" TYPE="TRANSFORMATION" TRANSFORMATION_NAME="sq" TRANSFORMATION_TYPE="Source Qualifier">
        <ASSOCIATED_SOURCE_INSTANCE NAME="people"/></INSTANCE>
      <INSTANCE NAME="exp" TYPE="TRANSFORMATION" TRANSFORMATION_NAME="exp" TRANSFORMATION_TYPE="Expression"/>
      <INSTANCE NAME="names" TYPE="TARGET" TRANSFORMATION_NAME="names" TRANSFORMATION_TYPE="Target Definition"/>
      {links}
      <MAPPINGVARIABLE NAME="$$REGION" ISPARAM="YES" DATATYPE="string" PRECISION="10" SCALE="0" DEFAULTVALUE="EU"/>
    </MAPPING>"""


def whole(**options):
    return source() + target() + mapping(**options)


class Site:
    def __init__(self, directory):
        self.directory, self.root = directory, directory / "project"

    def export(self, body, folder="Staff"):
        path = self.directory / f"export{len(list(self.directory.glob('export*')))}"
        text = f"""<?xml version="1.0" encoding="ISO-8859-1"?><!DOCTYPE POWERMART SYSTEM "powrmart.dtd">
          <POWERMART><REPOSITORY NAME="rep"><FOLDER NAME="{folder}">{body}</FOLDER></REPOSITORY></POWERMART>"""
        path.write_bytes(text.encode("cp1252"))
        return path

    def take(self, *bodies, folder="Staff", **options):
        report = import_exports([self.export(each, folder) for each in bodies], self.root, **options)
        return {(each.kind, each.name): each for each in report.objects}

    def files(self):
        found = (each for each in self.root.rglob("*") if each.is_file())
        return {each.relative_to(self.root).as_posix(): each.read_bytes() for each in found}

    def text(self, name):
        return (self.root / name).read_text()

    def problems(self):
        return [str(each) for each in check_project(load_project(self.root, REGISTRY)).problems]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


def test_an_export_becomes_a_project_that_checks(site):
    objects = site.take(whole(description="18 \u2013 30"), relocate=True)
    assert {key: each.status for key, each in objects.items()} == {
        ("source", "people"): "ok",
        ("target", "names"): "ok",
        ("mapping", "m_names"): "ok",
        ("workflow", "m_names"): "ok",
    }
    assert "18 \u2013 30" in site.text("Staff/m_names.yaml")
    assert parse(site.text("wsh.yaml"), "") == {
        "name": "rep",
        "semantics": "powercenter",
        "connections": {"target": {"url": "${TARGET_URL}", "written_for": "oracle"}},
    }
    assert "[Staff.WF:m_names]\n$$REGION=EU\n" in site.text("parameters/Staff/m_names.template.txt")
    assert "names" in parse(site.text("Staff/tables.yaml"), "")["tables"]
    assert (site.root / "data/in").is_dir()
    assert site.problems() == []


def test_the_same_objects_again_change_nothing(site):
    site.take(whole())
    before = site.files()
    site.take(whole().replace('VERSIONNUMBER="1"', 'VERSIONNUMBER="7"'), folder="STAFF")
    assert site.files() == before


def test_a_later_export_completes_an_earlier_one(site, tmp_path_factory):
    assert site.take(mapping())["mapping", "m_names"].status == "refused"
    assert site.take(source() + target(), folder="staff")["mapping", "m_names"].status == "ok"
    at_once = Site(tmp_path_factory.mktemp("at_once"))
    at_once.take(whole())
    assert site.files() == at_once.files()


@pytest.mark.parametrize("edited", [False, True])
@pytest.mark.parametrize(
    ("policy", "functions"),
    [(None, "LOWER"), ("reuse", "LOWER"), ("skip", "LOWER"), ("replace", "UPPER"), ("rename", "LOWER UPPER")],
)
def test_conflicts(site, edited, policy, functions):
    site.take(whole(expression="UPPER(name)" if edited else "LOWER(name)"))
    (site.root / "Staff/m_names.yaml").write_text(site.text("Staff/m_names.yaml").replace("UPPER", "LOWER"))
    before = site.files()
    if policy:
        site.take(whole(), on_conflict=policy)
    else:
        with pytest.raises(WshError, match=r"Staff/m_names.*--on-conflict"):
            site.take(whole())
        assert site.files() == before
    for name, function in zip(["m_names", "m_names_2"], functions.split(), strict=False):
        assert function in site.text(f"Staff/{name}.yaml")
    assert site.problems() == []


def test_skip_leaves_out_what_uses_the_skipped_object_and_reuse_does_not(site):
    site.take(whole())
    other = source(20) + target() + mapping("m_other")
    assert site.take(other, on_conflict="skip")["mapping", "m_other"].status == "refused"
    assert "Staff/m_other.yaml" not in site.files()
    assert site.take(other, on_conflict="reuse")["mapping", "m_other"].status == "ok"


def test_each_file_keeps_its_own_version_of_a_source(site):
    bodies = source(4) + target() + mapping(), source(6) + target(size=30) + mapping("m_other")
    site.take(*bodies)
    assert "string(4)" in site.text("Staff/m_names.yaml")
    assert "string(6)" in site.text("Staff/m_other.yaml")
    assert "~" not in site.text("Staff/m_other.yaml")
    before = site.files()
    site.take(*bodies)
    site.take(bodies[1])
    assert site.files() == before


def test_what_fails_the_check_is_set_aside_with_its_workflow(site):
    objects = site.take(whole() + mapping("m_bad", "NO_SUCH_FUNCTION(name)"))
    assert objects["mapping", "m_bad"].status == objects["workflow", "m_bad"].status == "refused"
    assert "NO_SUCH_FUNCTION" in objects["mapping", "m_bad"].reasons[0]
    assert "the mapping 'm_bad' is refused" in objects["workflow", "m_bad"].reasons[0]
    assert "Staff/m_bad.yaml.refused" in site.files()
    assert objects["mapping", "m_names"].status == "ok"
    assert site.problems() == []


def test_a_native_project_keeps_its_settings_and_its_objects(site):
    (site.root / "staff").mkdir(parents=True)
    settings = "name: mine  # ours\nconnections:\n  target: sqlite:dwh.db\n"
    (site.root / "wsh.yaml").write_text(settings)
    (site.root / "staff/all.yaml").write_text(
        "mappings:\n  M_NAMES: {steps: []}\nfunctions:\n  one: {expr: 1}\n"
    )
    with pytest.raises(WshError, match=r"staff/all\.yaml"):
        site.take(whole())
    site.take(whole(), on_conflict="replace")
    assert site.text("wsh.yaml") == settings
    assert site.text("staff/all.yaml") == "functions:\n  one: {expr: 1}\n"
    assert "semantics: powercenter" in site.text("staff/m_names.yaml")
    assert site.problems() == []


def test_names_stay_within_the_project(site):
    site.take(whole(name="../m"), folder="../out")
    assert {each.name for each in site.directory.iterdir()} == {"export0", "project"}
    assert any(name.startswith("_._out/_._m.yaml") for name in site.files())


def test_a_failed_write_is_undone(site):
    site.root.mkdir()
    (site.root / ".powercenter").write_text("in the way")
    with pytest.raises(WshError, match="nothing was imported"):
        site.take(whole())
    assert [each.name for each in site.root.iterdir()] == [".powercenter"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "cut short"),
        (b'<POWERMART><REPOSITORY NAME="r"><FOLDER', "cut short"),
        (b"<html/>", "its root is <html>"),
        (b"<POWERMART/>", "no objects"),
        (b'<!DOCTYPE POWERMART [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><POWERMART X="&b;"/>', "entities"),
        ('<!DOCTYPE POWERMART [<!ENTITY a "aa">]><POWERMART X="&a;"/>'.encode("utf-16"), "entities"),
        (b" " * 9000, "is over"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_no_export_is_refused(site, monkeypatch, data, cause):
    monkeypatch.setattr(exports, "MAX_EXPORT_BYTES", 8000)
    (bad := site.directory / "bad.xml").write_bytes(data)
    with pytest.raises(UsageError, match=cause):
        import_exports([site.export(whole()), bad], site.root)
    assert not site.root.exists()


@pytest.mark.parametrize(
    "text", ["a\n  b\n", " a\nb", "a\r\nb", "a\t\n\tb ", "${HOME} $${X}", "null", "", "a: #b"]
)
def test_text_is_read_back_as_it_was(text):
    value = {"one": text, "many": [text, "x"]}
    assert expand(parse(yaml_text(value), "")) == value


def test_a_dry_run_of_a_directory_ranks_blockers_and_writes_nothing(site, wsh):
    site.export(whole() + mapping("m_bad", "NO_SUCH_FUNCTION(name)"))
    (site.directory / "notes.txt").write_text("no export")
    done = wsh("import", site.directory, "--into", site.root, "--dry-run", "--json", check=True)
    report = json.loads(done.stdout)
    assert {"kind": "source", "folder": "Staff", "name": "people", "status": "ok", "reasons": []} in report[
        "objects"
    ]
    assert report["needs"]["connection"] == ["target"]
    assert "Staff/m_bad" in report["blockers"][0]["objects"]
    assert not site.root.exists()


def test_the_churn_workflows_give_what_powercenter_wrote(shared, tmp_path, wsh):
    churn = shared / "exports/churn"
    report = import_exports([churn], tmp_path, relocate=True)
    shutil.copytree(churn / "in", tmp_path / "data/in", dirs_exist_ok=True, copy_function=shutil.copyfile)
    workflows = [f"{each.folder}/{each.name}" for each in report.objects if each.kind == "workflow"]
    assert len(workflows) == 6
    for workflow in workflows:
        wsh("run", workflow, cwd=tmp_path, check=True)
    for expected in (churn / "expected").iterdir():
        written = (tmp_path / "data/out" / expected.name).read_bytes().splitlines()
        lines = expected.read_bytes().splitlines()
        assert written == lines, expected.name


def test_a_project_file_that_only_its_owner_may_read_stays_so(site):
    site.root.mkdir()
    (settings := site.root / "wsh.yaml").write_text("name: mine\n")
    settings.chmod(0o600)
    site.take(whole())
    assert "connections" in settings.read_text()
    assert settings.stat().st_mode & 0o777 == 0o600

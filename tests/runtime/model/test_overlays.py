import json
import os
import zipfile

import jsonschema
import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from runtime.errors import UsageError
from runtime.model.loader import load_environment
from runtime.workflow.environment_check import check_environment
from wsh.catalog import REGISTRY
from wsh.cli import context
from wsh.cli.main import app
from wsh.deployment.bundle import may_hold
from wsh.schema.files import overlay_schema

OWN = "repository: sqlite:.wsh/prod.db\n"
BASE = """
name: test
max_runs: 3
connections:
  dwh: {url: "postgresql://dev/dwh", written_for: oracle}
  api: {url: "https://dev", user: dev, password: dev-secret}
  events: file:events
directories: {$PMSourceFileDir: in, $PMTargetFileDir: out}
"""
PROD = (
    OWN
    + """time_zone: Europe/Paris
max_runs:
connections:
  DWH: postgresql://prod/dwh
  api: https://prod
directories: {$PMTargetFileDir: /srv/out}
parameters:
  $$N: 1
  f/w/m: {$$N: "${PROD_N}"}
"""
)


@pytest.fixture
def site(scratch, monkeypatch):
    monkeypatch.setenv("WSH_ENV", "")
    monkeypatch.setattr(context, "shared", context.Shared())
    scratch.write("wsh.yaml", BASE)
    scratch.write("in.csv", "id\n1\n")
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
        mapping="parameters: {$$N: {type: integer, default: 0}}\nvariables: {$$LAST: integer}",
    )
    return scratch


def prod(site, text):
    site.write("wsh.prod.yaml", text)
    return load_environment(site.root, REGISTRY, "prod")


def wsh(site, *arguments):
    return CliRunner().invoke(app, [*arguments, "--project", str(site.root)])


def test_settings_are_laid_over_and_another_server_gets_no_old_password(site):
    project = prod(site, PROD)
    assert (project.file.time_zone, project.file.max_runs) == ("Europe/Paris", 10)
    assert project.file.directories == {"$PMSourceFileDir": "in", "$PMTargetFileDir": "/srv/out"}
    assert project.connections["dwh"] == {"url": "postgresql://prod/dwh", "written_for": "oracle"}
    assert project.connections["events"] == "file:events"
    assert project.connections["api"] == {"url": "https://prod"}
    same_server = prod(site, OWN + "connections: {api: {password: other}}").connections["api"]
    assert same_server == {"url": "https://dev", "user": "dev", "password": "other"}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("connections: {dhw: 'sqlite:x'}", "unknown connection 'dhw'; did you mean 'dwh'?"),
        ("connections: {dwh: 'postgersql://x'}", "unknown scheme 'postgersql'"),
        ("connections: {dwh: {pasword: x}}", "unknown key 'pasword'"),
        ("connections: {dwh: }", "has no value"),
        ("connections: [dwh]", "expected keys"),
        ("paramters: {}", "did you mean 'parameters'?"),
        ("max_runs: many", "expected a whole number"),
        ("name: other", "the same in every environment"),
        ("semantics: powercenter", "the same in every environment"),
        ("parameters: {$$LASTT: 1}", "did you mean '$$LAST'?"),
        ("parameters: {N: 1}", "write $$N"),
        ("parameters: {$$N: ten}", "$$N: "),
        ("parameters: {$$N: 1, $$n: 2}", "already set"),
        ("parameters: {g: {$$N: 1}}", "unknown folder 'g'"),
        ("parameters: {f/x: {$$N: 1}}", "unknown workflow 'x'"),
        ("parameters: {f: {w: {x: {$$N: 1}}}}", "unknown session 'x'"),
    ],
)
def test_a_mistake_is_placed_in_the_overlay(site, line, message):
    [problem] = check_environment(prod(site, OWN + line)).problems
    assert str(problem).startswith("wsh.prod.yaml:2:")
    assert message in problem.message


@pytest.mark.parametrize(
    ("inherited", "refused"),
    [("", True), ("postgresql://wsh:${PASSWORD}@db/wsh", True), ("${WSH_REPOSITORY}", False)],
)
def test_no_repository_is_shared_unasked(site, inherited, refused):
    site.write("wsh.yaml", f"{BASE}repository: {inherited}\n")
    assert ["share a repository" in each.message for each in prod(site, "").problems] == [True] * refused


def test_check_covers_every_overlay_unless_one_is_chosen(site):
    site.write("wsh.prod.yaml", PROD)
    site.write("wsh.test.yaml", OWN + "parameters: {$$M: 1}")
    every = wsh(site, "check")
    assert every.exit_code == 2
    assert "wsh.test.yaml:2:14: unknown parameter '$$M'" in every.output
    assert "wsh.test.yaml:1:13: warning: wsh.prod.yaml names the same repository" in every.output
    assert "note: the environment variable PROD_N is not set" in every.output
    assert wsh(site, "--env", "prod", "check").exit_code == 0
    assert os.environ["WSH_ENV"] == "prod"
    unknown = wsh(site, "--env", "prd", "check").exception
    assert isinstance(unknown, UsageError)
    assert "did you mean 'prod'?" in str(unknown)


def test_a_pack_neither_takes_from_an_overlay_nor_writes_one(site):
    site.write("wsh.prod.yaml", PROD)
    assert wsh(site, "--env", "prod", "export", "f/w", "--to", str(site.root / "w.zip")).exit_code == 0
    with zipfile.ZipFile(site.root / "w.zip") as pack:
        assert json.loads(pack.read("wsh-bundle.json"))["settings"]["time_zone"] == "UTC"
    assert not may_hold("wsh.prod.yaml")


def test_the_editor_schema_knows_an_overlay():
    schema = jsonschema.Draft7Validator(overlay_schema(REGISTRY))
    schema.validate(YAML(typ="safe").load(PROD + "ldap: {url: 'ldaps://prod'}"))
    for wrong in ({"name": "x"}, {"parameters": {"N": 1}}, {"ldap": {"uri": "x"}}):
        assert not schema.is_valid(wrong)

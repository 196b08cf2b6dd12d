"""`wsh plan build` and `wsh plan show`."""

import json

import pytest
from typer.testing import CliRunner

from runtime.errors import UsageError
from tests.wsh.plans.designs import Design
from wsh.cli import context
from wsh.cli.main import app


@pytest.fixture
def plan(tmp_path, monkeypatch):
    design = Design(tmp_path)
    design.two_sources()
    design.task("get", "oltp:sales > stg", "extract_fact", truncate={"stg": "always"})
    design.task("load", "stg > fact")
    design.write()
    monkeypatch.setattr("wsh.logs.configure_logs", lambda: None)
    monkeypatch.setattr(context.shared, "project", None)

    def invoke(*words):
        monkeypatch.setattr(context.shared, "as_json", False)
        return (
            CliRunner()
            .invoke(app, ["plan", *words, "--project", str(tmp_path)], catch_exceptions=False)
            .stdout
        )

    return invoke


def test_build_prints_the_order_and_touches_no_database(plan, tmp_path):
    assert plan("build", "p") == "  1  get_west\n  2  get_east\n  3  load\nf/p: 3 tasks from east, west\n"
    assert sorted(each.name for each in tmp_path.iterdir()) == ["f", "wsh.yaml"]
    with pytest.raises(UsageError, match="unknown plan 'q'"):
        plan("build", "q")


def test_show_lists_plans_and_explains_one(plan):
    assert plan("show") == "f/p: 3 tasks from east, west\n"
    assert (
        "get_east (extract_fact; east)\n"
        "  runs    full: f/wf_get\n"
        "  source  east:sales (primary)\n"
        "  target  dwh:stg (analyzes)\n"
        "  after   get_west: writes stg, as does 'get_west', whose source has priority\n"
    ) in plan("show", "F/P")
    last = json.loads(plan("show", "p", "--json"))["tasks"][-1]
    assert (last["name"], last["mode"], last["sources"]) == ("load", "full", ["west", "east"])

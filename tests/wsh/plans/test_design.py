"""Containers, subject areas, lineage and sources."""

import pytest

from tests.wsh.plans.designs import Design, mapping
from wsh.plans import task_tables


@pytest.fixture
def design(tmp_path):
    return Design(tmp_path)


@pytest.fixture
def star(design):
    for name, flow, phase, lookups in (
        ("get_customers", "east:customers > stg_customers", "extract_dimension", ""),
        ("get_sales", "east:sales > stg_sales", "extract_fact", ""),
        ("get_stock", "east:stock > stg_stock", "extract_fact", ""),
        ("customers", "stg_customers > dim_customer", "load_dimension", ""),
        ("rates", "east:rates > rates", "load_general", ""),
        ("sales", "stg_sales > fact_sales", "load_fact", "rates"),
        ("stock", "stg_stock > fact_stock", "load_fact", ""),
        ("totals", "fact_sales > agg_sales", "load_aggregate", ""),
    ):
        design.task(name, flow, phase, lookups, tags=[])
    design.container["tables"] = {
        "FACT_SALES": {"foreign_keys": {"customer": "dim_customer"}, "related": "agg_sales"},
        "dim_customer": {},
        "agg_sales": {},
    }
    design.container["tags"] = {"x": {}}
    design.container["subject_areas"] = {"sales": {"facts": "fact_sales"}, "stock": {"facts": "fact_stock"}}
    design.sources["east"]["subject_areas"] = "sales"
    return design


SALES = {"get_customers", "get_sales", "customers", "rates", "sales", "totals"}


def tables(task):
    return {(each.connection, each.name, each.role) for each in task.tables}


def test_a_subject_area_reaches_from_its_facts_back_to_the_extracts(star):
    assert set(star.built()) == SALES


@pytest.mark.parametrize(
    ("area", "tag", "expected"),
    [
        ({}, {}, SALES - {"customers", "get_customers"}),
        ({"tags": "x"}, {}, SALES),
        ({"tags": "x"}, {"include_tasks": True}, SALES | {"stock"}),
        ({"tags": "x", "tagged_only": True}, {}, {"customers", "stock"}),
    ],
)
def test_the_four_uses_of_a_tag(star, area, tag, expected):
    star.tasks["customers"]["tags"] = star.tasks["stock"]["tags"] = "x"
    star.container["tags"]["x"] = tag
    star.container["subject_areas"]["sales"] |= area
    assert set(star.built()) == expected


def test_a_conditional_task_needs_its_table_in_the_area(star):
    star.task("enrich", "east:extra > dim_customer", tags=[], conditional="fact_stock")
    assert "enrich" not in star.built()
    star.tasks["enrich"]["conditional"] = "rates"
    assert "enrich" in star.built()


def test_a_container_overrides_and_deletes_what_it_inherits(star):
    changes = {"SALES": {"truncate": {"fact_sales": "full"}}, "totals": None}
    star.containers["child"] = {"references": "c", "tasks": changes}
    star.containers["grandchild"] = {"references": "child", "parameters": {"$$ID": 7}}
    star.sources["east"]["container"] = "grandchild"
    built = star.built()
    assert {each.casefold() for each in built} == SALES - {"totals"}
    assert built["SALES"].tables_as("target")[0].truncate == "full"
    assert (built["SALES"].full, dict(built["SALES"].parameters)) == ("f/wf_sales", {"$$ID": "7"})


@pytest.mark.parametrize(
    ("child", "message"),
    [
        ({"references": "child"}, "the references go round"),
        ({"tasks": {"total": None}}, "'total' is not inherited"),
        (
            {"tasks": {"sales": {"phase": "load_facts"}}},
            "unknown phase 'load_facts'; did you mean 'load_fact'",
        ),
        ({"tasks": {"sales": {"primary": "stg_sale"}}}, "did you mean 'stg_sales'"),
        ({"tasks": {"sales": {"truncate": {"rates": "full"}}}}, "unknown target table 'rates'"),
        ({"tasks": {"sales": {"folder": "loads"}}}, "map it in the `folders` of source 'east'"),
        ({"tasks": {"sales": {"workflow": "p"}}}, "'p' is a plan"),
        ({"tasks": {"sales": None}}, "no task loads it"),
        ({"groups": {"g": {"tasks": {"sales": 1, "rates": 1}}}}, "mixes the phases"),
    ],
)
def test_mistakes_are_placed(star, child, message):
    star.containers["child"] = {"references": "c", **child}
    star.sources["east"]["container"] = "child"
    problem = star.problem()
    assert problem.startswith("f/plan.yaml:1:") and message in problem


def test_tables_come_from_both_workflows_and_their_sql(design):
    design.task("a", "stg > fact", lookups="dim", incremental="wf_b", writes="east:log")
    design.mappings["b"] = mapping(["stg"], ["fact"])
    source, target = design.mappings["b"]["steps"]
    source["filter"] = "id IN (SELECT id FROM changed)"
    target["post_sql"] = "UPDATE marks SET n = (SELECT count(*) FROM counted); DELETE FROM old"
    task = design.built()["a"]
    assert tables(task) == {
        *(("dwh", each, "source") for each in ("stg", "changed")),
        *(("dwh", each, "lookup") for each in ("dim", "counted")),
        *(("dwh", each, "target") for each in ("fact", "marks", "old")),
        ("east", "log", "target"),
    }
    assert {each.name for each in task.tables if each.primary} == {"stg", "changed"}


def test_sql_that_cannot_be_read_needs_its_tables_listed(design):
    design.task("a", "stg > fact")
    design.mappings["a"]["steps"][1]["post_sql"] = "UPDATE SET WHERE FROM"
    assert "list them in the task's `reads` and `writes`" in design.problem()
    design.tasks["a"]["reads"] = []
    assert list(design.built()) == ["a"]


def test_parameters_may_choose_tables_and_connections(design):
    design.task("a", "$DBConnection_In:$$TABLE > fact")
    design.mappings["a"]["parameters"] = {"$$TABLE": "string"}
    design.sources["east"]["connections"] = {"$DBConnection_In": "west"}
    assert "$$TABLE has no default; set it in the plan's `parameters`" in design.problem()
    design.sources["east"]["parameters"] = {"$$TABLE": "orders"}
    assert ("west", "orders", "source") in tables(design.built()["a_east"])


def test_the_targets_database_chooses_the_workflow(design):
    design.task("a", "east:stg > fact", workflow={"postgres": "wf_b", "default": "wf_a"})
    design.mappings["b"] = design.mappings["a"]
    assert design.built()["a"].full == "f/wf_a"
    design.connections["dwh"] = "postgresql://localhost/dwh"
    assert design.built()["a"].full == "f/wf_b"
    design.tasks["a"]["workflow"] = {"oracle": "wf_b"}
    assert "add one for `postgres` or `default`" in design.problem()


def test_sources_share_the_tasks_that_are_the_same(design, monkeypatch):
    planned, plan = [], task_tables.plan_session
    monkeypatch.setattr(task_tables, "plan_session", lambda *given: planned.append(given) or plan(*given))
    design.two_sources()
    design.task("get", "oltp:sales > stg", "extract_fact", truncate={"stg": "always"}, folder="logical")
    design.task("load", "stg > fact")
    for number, source in enumerate(design.sources.values()):
        source |= {"parameters": {"$$ID": number}, "folders": {"logical": "f"}}
    built = design.built()
    assert len(planned) == 2
    assert list(built) == ["get_west", "get_east", "load"]
    assert built["load"].sources == ("west", "east")
    assert tables(built["get_east"]) == {("east", "sales", "source"), ("dwh", "stg", "target")}
    assert [built[each].tables_as("target")[0].truncate for each in ("get_west", "get_east")] == [
        "always",
        None,
    ]
    design.mappings["load"]["parameters"] = {"$$ID": "integer"}
    assert list(design.built()) == ["get_west", "get_east", "load_west", "load_east"]


def test_two_names_of_one_database_hold_one_table(design):
    design.connections["same"] = "sqlite:./dwh.db"
    design.task("b", "east:x > Stg")
    design.task("a", "same:main.STG > fact")
    assert design.order() == {"b": [], "a": ["b"]}


def test_a_dot_would_break_a_tasks_path(design):
    design.task("a", "x > y")
    design.tasks["a.b"] = design.tasks.pop("a")
    assert "'a.b' cannot be a task's name" in design.problem()


def test_a_workflow_inside_another_has_that_ones_parameters_and_connections(design):
    design.task("a", "east:$$TABLE > fact", workflow="outer")
    design.mappings["a"]["parameters"] = {"$$TABLE": {"default": "usual"}}
    inner = {"workflow": "wf_a", "parameters": {"$$TABLE": "chosen"}, "connections": {"east": "west"}}
    design.workflows["outer"] = {"tasks": [inner]}
    assert ("west", "chosen", "source") in tables(design.built()["a"])


def test_a_parameter_in_a_command_keeps_sources_apart(design):
    design.two_sources()
    design.task("a", "x > y")
    design.workflows["wf_a"] = {"tasks": [{"command": "fetch", "run": "echo $$ID"}, {"session": "a"}]}
    for number, source in enumerate(design.sources.values()):
        source["parameters"] = {"$$ID": number}
    assert list(design.built()) == ["a_west", "a_east"]

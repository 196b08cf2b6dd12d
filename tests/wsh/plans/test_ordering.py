"""The order of a plan's tasks, and their work on tables."""

import random
from itertools import combinations

import pytest

from runtime.model.problems import InvalidProjectError
from tests.wsh.plans.designs import Design
from wsh.plans.definitions import DEFAULT_PHASES


@pytest.fixture
def design(tmp_path):
    return Design(tmp_path)


def duties(task):
    flags = ("truncate", "drop_indexes", "rebuild_indexes", "analyze")
    return [flag for table in task.tables for flag in flags if getattr(table, flag)]


def test_tables_order_tasks_and_phases_alone_do_not(design):
    design.task("early_reader", "t > u", "general")
    design.task("z_truncates", "a > t", truncate={"t": "always"})
    design.task("appends", "b > t")
    design.task("adjusts", "t > t")
    design.task("a_reads", "c > v", lookups="t")
    design.task("apart", "d > w", "post_etl")
    built = design.built()
    assert {name: [(e.task, e.reason) for e in task.after] for name, task in built.items()} == {
        "early_reader": [],
        "apart": [],
        "z_truncates": [("early_reader", "writes t, which 'early_reader' reads in an earlier phase")],
        "appends": [("z_truncates", "writes t, which 'z_truncates' truncates")],
        "adjusts": [("appends", "reads and changes t, which 'appends' writes")],
        "a_reads": [("adjusts", "reads t, which 'adjusts' writes")],
    }
    assert duties(built["z_truncates"]) == ["truncate", "drop_indexes"]
    assert duties(built["appends"]) == []
    assert duties(built["adjusts"]) == ["rebuild_indexes", "analyze"]


def test_a_file_orders_tasks_too(design):
    design.task("b", "x > y")
    design.task("a", "p > q")
    design.mappings["b"]["steps"][1] = {"target": "t", "file": "out/f.csv", "columns": ["id"]}
    design.mappings["a"]["steps"][0] = {"source": "s0", "file": "./out/f.csv", "columns": {"id": "integer"}}
    assert design.order() == {"b": [], "a": ["b"]}


def test_a_cycle_names_each_link_and_a_group_ends_it(design):
    design.task("one", "a > b")
    design.task("two", "b > a")
    problem = design.problem()
    assert "'one' reads a, which 'two' writes; 'two' reads b, which 'one' writes" in problem
    design.container["groups"] = {"g": {"tasks": {"two": 1, "one": 2}}}
    assert design.order() == {"two": [], "one": ["two"]}


def test_a_phase_dependency_against_the_tables_is_a_cycle(design):
    design.task("get", "a > b", "extract_fact", phase_dependencies={"action": "wait", "phase": "load_fact"})
    design.task("load", "b > c")
    assert "'get' waits for phase load_fact, which has 'load'; 'load' reads b" in design.problem()


def test_a_group_writes_side_by_side_between_one_truncation_and_one_rebuild(design):
    design.task("one", "a > t")
    design.task("two", "b > t")
    design.task("reads", "t > u")
    design.container["groups"] = {"g": {"tasks": {"one": 1, "two": 1}, "truncate": {"t": "full"}}}
    assert design.order() == {
        "g_prepare": [],
        "one": ["g_prepare"],
        "two": ["g_prepare"],
        "g_finish": ["one", "two"],
        "reads": ["g_finish"],
    }
    found = [duties(each) for each in design.build().tasks[:4]]
    assert found == [["truncate", "drop_indexes"], [], [], ["rebuild_indexes", "analyze"]]


def test_order_through_an_inactive_task_is_kept(design):
    design.task("c", "w > x")
    design.task("b", "x > y", inactive=True)
    design.task("a", "y > z")
    plan = design.build()
    assert plan.inactive == ("b",)
    assert [(each.task, each.reason) for each in plan.tasks[1].after] == [
        ("c", "reads y, which 'b' writes; that is inactive, and follows 'c'")
    ]


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({}, {"same_source", "same_target", "same_both"}),
        ({"scope": "source"}, {"same_source", "same_both"}),
        ({"scope": "target"}, {"same_target", "same_both"}),
        ({"scope": "both"}, {"same_both"}),
        ({"grain": "related"}, {"same_target"}),
    ],
)
def test_grain_and_scope_of_a_block(design, limits, expected):
    design.container["tags"]["other"] = {"include_tasks": True}
    design.container["subject_areas"]["other"] = {"tags": "other"}
    design.task(
        "z", "east:a > b", "post_etl", phase_dependencies={"action": "block", "phase": "general"} | limits
    )
    design.task("same_source", "east:c > west:d", "general", tags="other")
    design.task("same_target", "west:e > f", "general")
    design.task("same_both", "east:g > h", "general", tags="other")
    assert {name for name, after in design.order().items() if after == ["z"]} == expected


def test_a_truncation_that_would_erase_the_plans_own_rows_is_refused(design):
    design.task("first", "a > t", "general")
    design.task("second", "b > t", truncate={"t": "always"})
    assert "'second' truncates t, which would erase what 'first' writes earlier" in design.problem()
    design.tasks["first"]["truncate"] = {"t": "always"}
    design.task("between", "t > u", "pre_etl")
    assert "after 'first' did and 'between' read it" in design.problem()


def test_a_mapping_may_not_truncate_what_another_source_loaded(design):
    design.two_sources()
    design.task("get", "oltp:a > t")
    design.mappings["get"]["steps"][1]["truncate"] = True
    assert "'get_east' truncates t, which would erase what 'get_west' writes" in design.problem()


def test_nothing_is_emptied_in_a_load_that_would_not_fill_it(design):
    design.task("once", "a > t", workflow=None, full="wf_once", truncate={"t": "always"})
    assert design.built()["once"].tables_as("target")[0].truncate == "full"


def invent(design, chance):
    """`reads` and `writes` give the tables, so that no mapping needs planning."""
    for number in range(12):
        level = chance.randrange(1, 7)
        written = f"t{level}"
        reads = [f"t{chance.randrange(level + (chance.random() < 0.15) * 2)}" for _ in range(2)]
        task = {"phase": DEFAULT_PHASES[level // 2 + (chance.random() < 0.2)], "tags": "all"}
        task |= {"reads": [f"dwh:{each}" for each in reads], "writes": f"dwh:{written}"}
        task |= {"inactive": chance.random() < 0.15}
        if chance.random() < 0.2:
            task["truncate"] = {written: "always"}
        if chance.random() < 0.15:
            task["phase_dependencies"] = {"action": "wait", "phase": DEFAULT_PHASES[0]}
        design.tasks[f"task{number}"] = task


def test_invariants_of_any_order(tmp_path):
    built = 0
    for seed in range(40):
        design, chance = Design(tmp_path), random.Random(seed)
        invent(design, chance)
        try:
            plan = design.build()
        except InvalidProjectError as error:
            assert "wait for each other" in str(error) or "truncates" in str(error), seed
            continue
        built += 1
        earlier = {}
        for task in plan.tasks:
            direct = {edge.task for edge in task.after}
            implied = set().union(*(earlier[each] for each in direct))
            assert not direct & implied and len(direct) == len(task.after), seed
            earlier[task.name] = direct | implied
        for one, other in combinations(plan.tasks, 2):
            if any(a.key == b.key and "target" in (a.role, b.role) for a in one.tables for b in other.tables):
                assert one.name in earlier[other.name], seed
                assert DEFAULT_PHASES.index(one.phase) <= DEFAULT_PHASES.index(other.phase), seed
            if design.tasks[other.name].get("phase_dependencies") and one.phase == DEFAULT_PHASES[0]:
                assert one.name in earlier[other.name], seed
        for key in {table.key for task in plan.tasks for table in task.tables_as("target")}:
            uses = [(task, t) for task in plan.tasks for t in task.tables_as("target") if t.key == key]
            rest = [False] * (len(uses) - 1)
            asked = any(design.tasks[task.name].get("truncate") for task, _ in uses)
            assert [bool(table.truncate) for _, table in uses] == [asked, *rest], seed
            assert [table.drop_indexes for _, table in uses] == [True, *rest], seed
            assert [table.rebuild_indexes for _, table in uses] == [*rest, True], seed
        design.container["tasks"] = dict(chance.sample(list(design.tasks.items()), len(design.tasks)))
        again = design.build()
        assert [(t.name, t.after) for t in again.tasks] == [(t.name, t.after) for t in plan.tasks], seed
    assert built >= 10

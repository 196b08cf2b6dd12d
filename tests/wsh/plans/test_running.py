import asyncio
import io
import re
from datetime import UTC, datetime, timedelta

import pytest

from runtime.errors import WshError
from runtime.model.loader import load_project
from runtime.model.names import Names
from runtime.repository.runs import History
from runtime.repository.runs_records import Origin
from runtime.workflow.planning import Occasion, plan_session
from runtime.workflow.records import RunRequest
from runtime.workflow.sessions import RunOptions
from runtime.workflow.state import slots_of
from wsh.catalog import REGISTRY
from wsh.plans import build
from wsh.plans.built import find_plan
from wsh.plans.refresh import reset_dates, standing
from wsh.plans.refresh_claims import abandon
from wsh.runs.foreground import run_here
from wsh.runs.snapshot import pack, unpack

DESIGN = """
mappings:
  extract:
    parameters: {$$LAST_REFRESH: datetime}
    steps:
      - {source: orders, connection: oltp, table: orders, columns: {id: integer, amount: integer, changed: datetime}}
      - {filter: recent, condition: changed > $$LAST_REFRESH}
      - {target: stg, connection: dwh, table: stg, columns: [id, amount]}
  insert:
    steps:
      - {source: stg, connection: dwh, table: stg, columns: {id: integer, amount: integer}}
      - {target: fact, connection: dwh, table: fact, columns: [id, amount]}
  merge:
    steps:
      - {source: stg, connection: dwh, table: stg, columns: {id: integer, amount: integer}}
      - {target: fact, connection: dwh, table: fact, columns: [id, amount], rows: update, update: else_insert}
workflows:
  extract: {tasks: [{session: extract}]}
  insert: {tasks: [{session: insert}, {command: gate, run: test ! -e broken}]}
  merge: {tasks: [{session: merge}, {command: gate, run: test ! -e broken}]}
containers:
  c:
    tables: {fact: {type: fact}}
    subject_areas: {sales: {facts: fact}}
    actions:
      preceding: "INSERT INTO trail VALUES ('preceding')"
      success: "INSERT INTO trail VALUES ('success')"
      failure: "INSERT INTO trail VALUES ('failure')"
      undo: ["INSERT INTO trail VALUES ('restart')", DELETE FROM fact]
    tasks:
      extract: {phase: extract_fact, workflow: extract, truncate: {stg: always}}
      load:
        phase: load_fact
        full: insert
        incremental: merge
        truncate: {fact: full}
        actions: {preceding: preceding, success: success, failure: failure RESTART}
plans:
  other: {sources: {east: {container: c, connections: {oltp: dwh}}}}
  nightly:
    sources:
      east: {container: c, connections: {oltp: dwh}}
"""
WEST = "      west: {container: c, priority: 2, connections: {oltp: west}}\n"
ORDERS = "CREATE TABLE orders (id INTEGER, amount INTEGER, changed TIMESTAMP)"


def design(scratch, restart="", sources=""):
    scratch.write("f/plan.yaml", DESIGN.replace(" RESTART", restart) + sources)


async def set_up(scratch, restart=""):
    design(scratch, restart)
    scratch.write("wsh.yaml", (scratch.root / "wsh.yaml").read_text() + "  west: sqlite:west.db\n")
    await scratch.sql(
        ORDERS,
        "CREATE TABLE stg (id INTEGER, amount INTEGER)",
        "CREATE TABLE fact (id INTEGER PRIMARY KEY, amount INTEGER)",
        "CREATE TABLE trail (what VARCHAR(20))",
        "INSERT INTO orders VALUES (1, 10, '2020-01-01 00:00:00'), (2, 20, '2020-01-01 00:00:00')",
    )


async def start(scratch, plan="nightly"):
    project = load_project(scratch.root, REGISTRY)
    run, _ = await run_here(project, project.workflow(f"f/{plan}"), RunOptions(), recover=False)
    return run


async def fail(scratch):
    scratch.write("broken", "")
    with pytest.raises(WshError, match="gate"):
        await start(scratch)
    (scratch.root / "broken").unlink()


async def now(scratch):
    project = load_project(scratch.root, REGISTRY)
    return await standing(project, find_plan(project, "nightly"))


async def facts(scratch):
    return dict(await scratch.rows("SELECT id, amount FROM fact"))


async def trail(scratch):
    return " ".join(what for (what,) in await scratch.rows("SELECT what FROM trail"))


async def test_full_then_incremental_with_a_source_added_and_then_reset(warehouse):
    await set_up(warehouse)
    await start(warehouse)
    assert await facts(warehouse) == {1: 10, 2: 20}
    await warehouse.sql("UPDATE orders SET amount = 11, changed = '2999-01-01 00:00:00' WHERE id = 1")
    design(warehouse, sources=WEST)
    project = warehouse.load()
    west = await project.connector("west").connect(project.root, project.time_zone)
    await west.execute(ORDERS)
    await west.execute("INSERT INTO orders VALUES (3, 30, '2019-01-01 00:00:00')")
    await west.close()
    await start(warehouse)
    assert await warehouse.rows("SELECT id FROM stg ORDER BY id") == [(1,), (3,)]
    assert await facts(warehouse) == {1: 11, 2: 20, 3: 30}
    assert await reset_dates(project, find_plan(project, "nightly"), ["FACT"]) == ["dwh:fact"]
    assert {each.mode for each in (await now(warehouse)).turns.values()} == {"full"}


async def test_any_start_goes_on_with_the_failed_run_and_loads_nothing_twice(scratch):
    await set_up(scratch)
    await fail(scratch)
    await fail(scratch)
    assert [each.refreshed for each in (await now(scratch)).tables] == [None] * 3
    with pytest.raises(WshError, match="run 1 of f/nightly has not finished with tables"):
        await start(scratch, "other")
    await scratch.sql("DELETE FROM orders")
    assert (await start(scratch)).id == 1
    assert await facts(scratch) == {1: 10, 2: 20}
    assert await trail(scratch) == "preceding failure failure success"
    assert all(each.refreshed for each in (await now(scratch)).tables)


async def test_a_restart_action_is_followed_by_the_whole_workflow(scratch):
    await set_up(scratch, ", restart: undo")
    await fail(scratch)
    await start(scratch)
    assert await facts(scratch) == {1: 10, 2: 20}
    assert await trail(scratch) == "preceding failure restart preceding success"


async def test_a_firing_takes_up_the_failed_run_once(scratch):
    await set_up(scratch)
    await fail(scratch)
    project = load_project(scratch.root, REGISTRY)
    async with History(project) as history:
        for _ in range(2):
            run = await history.admit(project.workflow("f/nightly"), RunRequest(firing="x"), Origin.HUB)
            assert (run.id, run.attempt, run.request.firing) == (1, 2, "x")


async def test_an_edited_plan_is_refused_until_its_run_is_abandoned(scratch):
    await set_up(scratch)
    await fail(scratch)
    design(scratch, sources="      east2: {container: c, connections: {oltp: west}}\n")
    with pytest.raises(WshError, match="have changed since run 1 began"):
        await start(scratch)
    design(scratch)
    project = load_project(scratch.root, REGISTRY)
    await abandon(project, "nightly")
    with pytest.raises(WshError, match="abandoned"):
        await run_here(project, project.workflow("f/nightly"), RunOptions(), recover=True)
    assert (await start(scratch)).id == 2
    assert await facts(scratch) == {1: 10, 2: 20}


async def test_intermediate_commits_of_an_abandoned_run_are_not_skipped(scratch):
    await set_up(scratch)
    text = (scratch.root / "f/plan.yaml").read_text()
    scratch.write("f/plan.yaml", text.replace("{session: insert}", "{session: insert, commit: 1}"))
    await scratch.sql(
        "CREATE TRIGGER broken BEFORE INSERT ON fact WHEN NEW.id = 2 BEGIN SELECT RAISE(ABORT, 'no'); END"
    )
    with pytest.raises(WshError):
        await start(scratch)
    assert await facts(scratch) == {1: 10}
    await scratch.sql("DROP TRIGGER broken")
    await abandon(scratch.load(), "nightly")
    await start(scratch)
    assert await facts(scratch) == {1: 10, 2: 20}


@pytest.mark.parametrize("in_mapping", [False, True])
async def test_a_new_reader_of_a_staging_table_gets_the_old_rows_too(scratch, in_mapping):
    await set_up(scratch)
    text = (scratch.root / "f/plan.yaml").read_text()
    if in_mapping:
        text = text.replace(", truncate: {stg: always}", "").replace(
            "{target: stg,", "{target: stg, truncate: true,"
        )
    scratch.write("f/plan.yaml", text)
    await start(scratch)
    await start(scratch)
    await scratch.sql("ALTER TABLE fact RENAME TO fact2", "DELETE FROM fact2")
    scratch.write(
        "f/plan.yaml", re.sub(r"\bfact\b(?!})", "fact2", text).replace("facts: fact}", "facts: fact2}")
    )
    await start(scratch)
    assert await scratch.rows("SELECT id FROM fact2 ORDER BY id") == [(1,), (2,)]


async def test_plans_know_one_database_under_two_names(scratch):
    await set_up(scratch)
    url = scratch.load().connector("dwh").url
    scratch.write("wsh.yaml", (scratch.root / "wsh.yaml").read_text() + f"  alias: {url}\n")
    design(
        scratch, sources="  third: {sources: {s: {container: c, connections: {oltp: alias, dwh: alias}}}}\n"
    )
    await fail(scratch)
    with pytest.raises(WshError, match="has not finished with tables"):
        await start(scratch, "third")


async def test_a_further_source_renames_no_task(scratch):
    await set_up(scratch)
    assert set((await now(scratch)).turns) == {"extract_east", "load"}
    design(scratch, sources=WEST.replace("priority: 2", "priority: 0"))
    assert set((await now(scratch)).turns) == {"extract_east", "extract_west", "load"}


async def test_plans_with_the_same_tables_take_turns(scratch):
    await set_up(scratch)
    await asyncio.gather(start(scratch), start(scratch, "other"))
    assert await trail(scratch) == "preceding success preceding success"
    assert await facts(scratch) == {1: 10, 2: 20}


@pytest.mark.parametrize("warehouse", ["postgres"], indirect=True)
async def test_the_date_is_before_a_transaction_that_was_open_in_the_source(warehouse):
    await set_up(warehouse)
    async with warehouse.database() as database:
        await database.begin()
        await database.fetch("SELECT pg_sleep(1.1)")
        before = datetime.now(UTC) - timedelta(seconds=2)
        await start(warehouse)
    assert all(each.refreshed < before for each in (await now(warehouse)).tables)


def edit(scratch, *changes):
    text = (scratch.root / "f/plan.yaml").read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    scratch.write("f/plan.yaml", text)


async def test_a_renamed_source_is_refused_until_its_sequence_is_set(warehouse):
    async def rename(old, new, number):
        edit(warehouse, (f"      {old}:", f"      {new}:"))
        remedy = f"`wsh state set f/nightly/extract_{new}.load.extract keys={number}`"
        with pytest.raises(WshError, match=remedy):
            await start(warehouse)
        assert (await now(warehouse)).unfinished_run is None
        project = warehouse.load()
        [slot] = slots_of(project, project.workflow("f/nightly"))
        await slot.write(number, force=False)
        await start(warehouse)

    await set_up(warehouse)
    numbered = "{expression: own, ports: {amount: NEXTVAL}}"
    edit(
        warehouse,
        ("{filter: recent, condition: changed > $$LAST_REFRESH}", f"sequence: keys\n      - {numbered}"),
    )
    await start(warehouse)
    await rename("east", "north", 3)
    assert await facts(warehouse) == {1: 3, 2: 4}
    await rename("north", "east", 5)
    await start(warehouse)
    assert await facts(warehouse) == {1: 7, 2: 8}


def by_watermark(mapping, step):
    return [
        (f"  {mapping}:\n    ", f"  {mapping}:\n    variables: {{$$TOP: integer}}\n    "),
        (
            f"      - {step}",
            "      - {filter: new, condition: id > $$TOP}\n"
            "      - {expression: mark, ports: {top: 'SETMAXVARIABLE($$TOP, id)'}}\n"
            f"      - {step}",
        ),
    ]


async def forget_dates(scratch):
    project = scratch.load()
    await reset_dates(project, find_plan(project, "nightly"), [])


async def test_a_full_load_starts_a_watermark_again(warehouse):
    await set_up(warehouse)
    edit(warehouse, *by_watermark("extract", "{target: stg"), ("changed > $$LAST_REFRESH", "id > 0"))
    await start(warehouse)
    await warehouse.sql("INSERT INTO orders VALUES (3, 30, NULL)")
    await start(warehouse)
    assert await warehouse.rows("SELECT id FROM stg") == [(3,)]
    await forget_dates(warehouse)
    await start(warehouse)
    assert await facts(warehouse) == {1: 10, 2: 20, 3: 30}


async def test_a_watermark_is_reset_in_the_database_that_a_parameter_names_over_its_default(scratch):
    await set_up(scratch)
    edit(
        scratch,
        *by_watermark("extract", "{target: stg"),
        ("changed > $$LAST_REFRESH", "id > 0"),
        ("$$LAST_REFRESH: datetime", "$$LAST_REFRESH: datetime, $$DB: {type: string, default: west}"),
        ("{target: stg, connection: dwh", "{target: stg, connection: $$DB"),
        ("workflow: extract,", "workflow: extract, parameters: {$$DB: dwh},"),
    )
    await start(scratch)
    await forget_dates(scratch)
    await start(scratch)
    assert await facts(scratch) == {1: 10, 2: 20}


async def test_a_full_load_starts_an_incremental_aggregate_again(scratch):
    await set_up(scratch)
    total = "{aggregator: sums, group_by: id, incremental: true, ports: {amount: SUM(amount)}}"
    edit(scratch, ("- {target: stg", f"- {total}\n      - {{target: stg"))
    await start(scratch)
    await forget_dates(scratch)
    await start(scratch)
    assert await facts(scratch) == {1: 10, 2: 20}


async def test_a_restart_action_never_has_an_aggregate_count_rows_twice(scratch):
    await set_up(scratch, ", restart: undo")
    merge = "- {target: fact, connection: dwh, table: fact, columns: [id, amount], rows"
    total = "- {aggregator: sums, group_by: id, incremental: true, ports: {amount: SUM(amount)}}"
    edit(scratch, (merge, f"{total}\n      {merge}"))
    await start(scratch)
    await scratch.sql("INSERT INTO orders VALUES (3, 30, '2999-01-01 00:00:00')")
    await fail(scratch)
    with pytest.raises(WshError, match="would count them twice"):
        await start(scratch)
    edit(scratch, (", restart: undo", ""))
    await start(scratch)
    assert await facts(scratch) == {1: 10, 2: 20, 3: 30}


async def test_a_restart_action_takes_a_watermark_back(scratch):
    await set_up(scratch, ", restart: undo")
    merge = "{target: fact, connection: dwh, table: fact, columns: [id, amount], rows"
    edit(scratch, *by_watermark("merge", merge), ("DELETE FROM fact]", "DELETE FROM fact WHERE id = 4]"))
    await start(scratch)
    await scratch.sql("INSERT INTO orders VALUES (3, 30, '2999-01-01 00:00:00')")
    await start(scratch)
    await scratch.sql(
        "INSERT INTO orders VALUES (4, 40, '2999-01-01 00:00:00')",
        "UPDATE orders SET amount = 0 WHERE id = 3",
    )
    await fail(scratch)
    await start(scratch)
    assert await facts(scratch) == {1: 10, 2: 20, 3: 30, 4: 40}


@pytest.mark.parametrize(
    "need",
    [
        lambda project: project.workflow("f/nightly"),
        lambda project: list(project.workflows()),
        lambda project: project.stand_ins.get("f/extract"),
        lambda project: len(project.problems),
        lambda project: project.problems.raise_any(),
    ],
)
def test_plans_are_built_once_and_only_when_needed(scratch, monkeypatch, need):
    built, real = [], build.build
    monkeypatch.setattr(build, "build", lambda *arguments: built.append(arguments[2]) or real(*arguments))
    design(scratch)
    project = load_project(scratch.root, REGISTRY)
    assert (project.workflow("f/extract").name, built) == ("extract", [])
    need(project)
    assert built == ["other", "nightly"]
    copy = unpack(io.BytesIO(pack(project)), REGISTRY)
    assert copy.workflow("f/nightly").definition.sessions
    assert built == ["other", "nightly"]


def test_planning_a_session_for_a_run_builds_no_plan(scratch, monkeypatch):
    monkeypatch.setattr(build, "build", lambda *_: pytest.fail("a plan was built"))
    design(scratch)
    workflow = (project := load_project(scratch.root, REGISTRY)).workflow("f/insert")
    assert plan_session(project, workflow, workflow.definition.sessions[0], Occasion(Names())).targets


def test_check_reports_a_plan_that_nothing_has_needed(scratch):
    design(scratch, sources="      west: {container: nowhere}\n")
    assert "unknown container 'nowhere'" in "".join(scratch.problems())

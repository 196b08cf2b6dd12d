from datetime import datetime
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from connectors.sql.translation.origin import Origin
from runtime.errors import WshError
from runtime.model.problems import Problems
from tests.projects import Scratch
from wsh.ddl.dialects import dialect_named
from wsh.plans.sql.actions import run_task_actions
from wsh.plans.sql.blocks import template_of
from wsh.plans.sql.checking import check_actions
from wsh.plans.sql.definitions import ActionDesign, TableDesign, TaskActions
from wsh.plans.sql.work import TaskTable

HOSTILE = "O'Hara\\'); DROP TABLE t; -- $$x $wsh$ getTableName() @DAC_ID wsh_reference_0_"
ONE_TARGET = (TaskTable("dwh", "t"),)
USE = TaskActions.read({"preceding": "a"})


@pytest.fixture
def run(work_in):
    async def running(scratch, *blocks, tables=ONE_TARGET, **rest):
        await run_task_actions(
            "preceding", work_in(scratch, actions={"A": blocks}, tables=tables, **rest), USE
        )

    return running


async def test_parameters_stay_values(warehouse, run):
    await warehouse.sql("CREATE TABLE t (n INTEGER, s TEXT)", "INSERT INTO t VALUES (-2, 'old')")
    parameters = {"NAME": HOSTILE, "$$ID": "-2", "$$CODE": "007", "$$PLAN_START": datetime(2026, 1, 2, 3)}
    await run(
        warehouse,
        "delete from getTargetTableName() where n + 0 = @DAC_$$ID -- @DAC_UNSET getNothing()",
        "INSERT INTO t VALUES (1, @DAC_NAME), (0-@DAC_ID, 'it''s; @DAC_NAME@DAC_$$ID'), (3, @DAC_CODE);"
        "INSERT INTO t VALUES (4, '@DAC_$$PLAN_START $$5 $$text'), (5, getNamedSource())",
        parameters=parameters,
    )
    assert await warehouse.rows("SELECT s FROM t ORDER BY n") == [
        (HOSTILE,),
        (f"it's; {HOSTILE}-2",),
        ("007",),
        ("2026-01-02 03:00:00 $$5 $$text",),
        ("dwh",),
    ]


async def test_procedures(postgres_url, tmp_path, run):
    scratch = Scratch(tmp_path, postgres_url)
    await scratch.sql(
        "CREATE SCHEMA s",
        "CREATE TABLE s.t (s TEXT)",
        "CREATE PROCEDURE say(what TEXT) LANGUAGE plpgsql AS 'BEGIN INSERT INTO s.t VALUES (what); COMMIT; END'",
    )
    await run(
        scratch,
        {"procedure": "say(@DAC_NAME)"},
        "begin INSERT INTO getTargetTableName() VALUES ('@DAC_NAME'); perform 1; end;",
        "DO $$BEGIN INSERT INTO s.t VALUES (@DAC_$$NAME); END$$",
        {
            "sql": "CREATE TABLE getTableName()_bak AS TABLE getTableOwner().getTableName()",
            "tables": "all_target",
        },
        "VACUUM s.t; VACUUM s.t_bak",
        tables=[TaskTable("dwh", "S.T")],
        parameters={"NAME": HOSTILE},
    )
    assert await scratch.rows("SELECT * FROM s.t_bak") == [(HOSTILE,)] * 3


async def test_a_failed_block_is_undone_retried_and_passed_over(warehouse, run):
    await warehouse.sql("CREATE TABLE t (n INTEGER)")
    failing = {"sql": "INSERT INTO t VALUES (1); DELETE FROM absent", "retries": 2, "retry_delay": "0s"}
    with capture_logs() as logs:
        await run(warehouse, {**failing, "continue_on_fail": True}, "INSERT INTO t VALUES (2)")
    assert [each["event"] for each in logs].count("block failed; retrying") == 2
    with pytest.raises(WshError, match=r"action 'a', block 1 on 'dwh': .*absent"):
        await run(warehouse, failing, "INSERT INTO t VALUES (3)")
    await run(warehouse, "INSERT INTO t VALUES (4)", rehearsal=True)
    assert await warehouse.rows("SELECT * FROM t") == [(2,)]


async def test_blocks_choose_their_connections_and_tables(scratch, run):
    scratch.write("wsh.yaml", "name: t\nconnections: {dwh: 'sqlite:dwh.db', oltp: 'sqlite:oltp.db'}")
    tables = [
        TaskTable("oltp", "orders", "primary"),
        TaskTable("dwh", "rates", "lookup"),
        TaskTable("dwh", "a"),
        TaskTable("dwh", "b"),
    ]
    say = "INSERT INTO said VALUES ('getNamedSource() getTableName() getDBType()')"
    await run(
        scratch,
        {"sql": "CREATE TABLE said (what TEXT)", "on": "both"},
        {"sql": say, "tables": "all_source"},
        {"sql": say, "tables": "all_target", "on": "source"},
        {"sql": say, "tables": "source_auxiliary"},
        {"sql": say, "tables": "all_target", "databases": ["postgres", "mysql"]},
        {"sql": "INSERT INTO said VALUES ('getTargetTableName()')", "tables": "all_target"},
        tables=tables,
    )
    assert await scratch.rows("SELECT * FROM said") == [("dwh rates sqlite",), ("a",), ("b",)]
    async with scratch.database() as database:
        await database.execute(f"ATTACH {database.constant(str(scratch.root / 'oltp.db'))} AS oltp")
        said = await database.fetch("SELECT * FROM oltp.said")
    assert said == [(f"oltp {each} sqlite",) for each in ("orders", "a", "b")]
    with pytest.raises(WshError, match="the task has 2; add `tables: all_target`"):
        await run(scratch, "DELETE FROM getTargetTableName()", tables=tables)
    with pytest.raises(WshError, match="is for a on 'dwh'; write `on: table`"):
        await run(
            scratch,
            {"sql": "getTruncateTableStatement()", "tables": "all_target", "on": "both"},
            tables=tables,
        )


@pytest.mark.parametrize(
    ("dialect", "sent"),
    [("oracle", "BEGIN p(1); END;"), ("sqlserver", "EXEC p 1"), ("mysql", "CALL p(1)")],
)
def test_a_call_in_each_dialect(dialect, sent):
    rules = dialect_named(dialect)
    filled = template_of(ActionDesign.read({"procedure": "p(1);"}), rules.name).filled(str, str, Origin())
    assert filled.templates(SimpleNamespace(dialect=rules.name, constant=rules.constant)) == [(sent, [])]


@pytest.mark.parametrize(
    ("block", "problem"),
    [
        ("SELECT getDate(), x.getClobVal(), @DAC_$$PLAN_START, '@DAC_region' -- @DAC_NO", None),
        ("SELECT 'getTableNam()'", "unknown function 'getTableNam()'; did you mean 'getTableName()'?"),
        ("SELECT '@DAC_REGOIN'", "unknown parameter '@DAC_REGOIN'; did you mean '@DAC_$$REGION'?"),
        ("DELETE FROM t_@DAC_REGION", "@DAC_REGION is a value, so it cannot be part of a name"),
        ('DELETE FROM "@DAC_REGION"', "cannot be part of a name"),
        ("DELETE FROM @DAC_REGION.t", "cannot be part of a name"),
        ("SELECT $$REGION", "write $$REGION as @DAC_$$REGION"),
        ("SELECT 'open", "is never closed"),
        ("DELETE FROM getTableName()", "getTableName() needs a table"),
        ({"sql": "SELECT 'getIndexName()'", "tables": "all_target"}, "getIndexName() needs an index"),
        ({"sql": "SELECT 1", "on": "table"}, "`on: table` needs a table"),
        ({"procedure": "p()", "databases": "sqlite"}, "SQLite has no procedures"),
    ],
)
def test_check(block, problem):
    problems = Problems()
    check_actions({"a": [ActionDesign.read(block)]}, [], [USE], ["$$REGION"], problems)
    assert [problem in each.message for each in problems] == [True] * bool(problem)


def test_check_finds_an_unknown_action():
    problems = Problems()
    check_actions({"purge": []}, [TableDesign.read({"actions": {"truncate": "purg"}})], [], [], problems)
    assert [each.message for each in problems] == ["unknown action 'purg'; did you mean 'purge'?"]

import pytest

from runtime.errors import WshError
from wsh.plans.sql.catalog import indexes_of, locate
from wsh.plans.sql.definitions import TableDesign
from wsh.plans.sql.tables import finish_table, prepare_table
from wsh.plans.sql.work import TaskTable

STAR = (
    "CREATE TABLE dim (id INTEGER PRIMARY KEY, boss INTEGER REFERENCES dim ON DELETE RESTRICT)",
    "CREATE TABLE fact (id INTEGER PRIMARY KEY, dim INTEGER REFERENCES DIM ON DELETE CASCADE)",
    "CREATE TABLE note (fact INTEGER REFERENCES fact ON DELETE SET NULL)",
    "INSERT INTO dim VALUES (1, NULL), (2, 1)",
    "INSERT INTO fact VALUES (1, 1)",
    "INSERT INTO note VALUES (1)",
)


def table(name, **design):
    return TaskTable("dwh", name, design=TableDesign.read(design))


async def counts(warehouse):
    query = ", ".join(f"(SELECT count(*) FROM {each})" for each in ("dim", "fact", "note"))
    return (await warehouse.rows(f"SELECT {query}"))[0]


async def indexes(warehouse, name):
    async with warehouse.database() as database:
        found = await indexes_of(database, await locate(database, name))
    return {each.name.lower() for each in found.values()}


async def test_truncation_reaches_only_tables_that_the_plan_empties(warehouse, work_in):
    await warehouse.sql(*STAR)
    work = work_in(warehouse, actions={"own": ["getTruncateTableStatement()"]})
    with pytest.raises(WshError, match="truncating dim: rows of fact refer to dim by dim"):
        await prepare_table(work, table("dim"), truncate=True)
    with pytest.raises(WshError, match="rows of note refer to fact"):
        await prepare_table(work, table("dim"), truncate=True, emptied_later=[table("fact")])
    with pytest.raises(WshError, match="rows of fact refer to dim"):
        await prepare_table(work, table("dim", actions={"truncate": "own"}), truncate=True)
    with pytest.raises(WshError, match="its type is source"):
        await prepare_table(work, table("note", type="source"), truncate=True)
    assert await counts(warehouse) == (2, 1, 1)

    await warehouse.sql("UPDATE note SET fact = NULL")
    await prepare_table(work, table("dim"), truncate=True, emptied_later=[table("FACT")])
    assert await counts(warehouse) == (0, 0, 1)

    await warehouse.sql(*STAR[3:])
    for _ in range(2):
        await prepare_table(work, table("dim"), truncate=True, emptied_later=[table("fact"), table("note")])
    assert await counts(warehouse) == (0, 0, 0)


async def test_indexes_are_dropped_by_load_and_rebuilt(warehouse, work_in):
    await warehouse.sql(
        'CREATE TABLE "Odd t" (a INTEGER, b INTEGER, c INTEGER)',
        'CREATE UNIQUE INDEX guard ON "Odd t" (c)',
        'CREATE INDEX theirs ON "Odd t" (a, c)',
    )
    declared = {
        "IX": {"columns": "A", "include": "b"},
        "ux": {"columns": "a", "unique": True},
        "loose": {"columns": "b", "unique": True, "drop": "always"},
        "guard": "c",
        "elsewhere": {"columns": "a", "databases": "oracle"},
    }
    odd, everything = table("Odd t", indexes=declared), {"ix", "ux", "loose", "guard", "theirs"}
    full, incremental = work_in(warehouse), work_in(warehouse, full=False)
    await finish_table(full, odd, analyze=False)
    assert await indexes(warehouse, "Odd t") == everything
    await prepare_table(incremental, odd, truncate=False)
    assert await indexes(warehouse, "Odd t") == everything - {"loose"}
    for _ in range(2):
        await prepare_table(full, odd, truncate=True)
    assert await indexes(warehouse, "Odd t") == everything - {"loose", "ix"}

    await warehouse.sql('INSERT INTO "Odd t" VALUES (1, 1, 1), (2, 1, 2)')
    with pytest.raises(WshError, match="indexing Odd t: index loose: "):
        await finish_table(full, odd, analyze=True)
    assert await indexes(warehouse, "Odd t") == everything - {"loose"}
    await warehouse.sql('UPDATE "Odd t" SET b = a')
    for _ in range(2):
        await finish_table(full, odd, analyze=True)
    assert await indexes(warehouse, "Odd t") == everything
    async with warehouse.database() as database:
        statistics = "sqlite_stat1 WHERE tbl" if database.dialect == "sqlite" else "pg_stats WHERE tablename"
        assert await database.fetch(f"SELECT 1 FROM {statistics} = 'Odd t'")


async def test_an_index_on_a_missing_column_is_refused(scratch, work_in):
    await scratch.sql("CREATE TABLE t (amount INTEGER)")
    with pytest.raises(WshError, match="unknown column 'amuont'; did you mean 'amount'"):
        await finish_table(work_in(scratch), table("t", indexes={"ix": "amuont"}), analyze=False)


async def test_actions_stand_in_for_the_usual_statements(warehouse, work_in):
    await warehouse.sql(
        "CREATE TABLE t (a INTEGER, b INTEGER)",
        "CREATE TABLE said (what TEXT)",
        "INSERT INTO t VALUES (1, 1), (2, 2)",
    )
    actions = {
        "some": ["DELETE FROM getTableName() WHERE a = 1"],
        "oracle": [{"sql": "nonsense", "databases": "oracle"}],
        "make": [
            "CREATE getUniqueString() getBitMapString INDEX getIndexName() ON getTableName() (getIndexColumns())",
            "getCreateIndexStatement(); getAnalyzeStatement(); getAnalyzeTableStatement()",
            "INSERT INTO said VALUES ('getUniqueColumns()|getAdditionalColumns()|getHashString()getClusteredString()"
            "|getRvrsScanString()|getIndexTableSpace()getTableSpace()|getImageSuffix()')",
        ],
        "unmake": ["getDropIndexStatement()"],
    }
    index = {"columns": "a", "unique": True, "include": "b", "reverse_scans": True}
    index["actions"] = {"create": "make", "drop": {"action": "unmake", "load": "incremental"}}
    uses = [{"action": "some", "load": "incremental"}, {"action": "oracle", "load": "full"}]
    t = table("t", indexes={"ux": index}, image_suffix="1", actions={"truncate": uses})
    full, incremental = (work_in(warehouse, full=each, actions=actions) for each in (True, False))

    await finish_table(full, t, analyze=False)
    assert await indexes(warehouse, "t") == {"ux"}
    assert await warehouse.rows("SELECT * FROM said") == [('"a"|"b"||ALLOW REVERSE SCANS||1',)]
    await prepare_table(incremental, t, truncate=True)
    assert (await warehouse.rows("SELECT a FROM t"), await indexes(warehouse, "t")) == ([(2,)], set())
    await prepare_table(full, t, truncate=True)
    assert await warehouse.rows("SELECT a FROM t") == []


async def test_a_rehearsal_opens_no_database(scratch, work_in):
    work = work_in(scratch, rehearsal=True, actions={"own": ["DELETE FROM t"]})
    t = table("t", indexes={"ix": "a"}, actions={"truncate": "own"})
    await prepare_table(work, t, truncate=True)
    await finish_table(work, t, analyze=True)
    assert not (scratch.root / "dwh.db").exists()

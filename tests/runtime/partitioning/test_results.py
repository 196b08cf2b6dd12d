"""A session on a two-worker Dask cluster gives what it gives in one partition."""

import asyncio
import pickle
import random
import shutil

import pytest
from structlog.testing import capture_logs

from runtime.errors import WshError
from runtime.partitioning.cluster import Cluster
from runtime.partitioning.staging import Tape
from tests.projects import Scratch

pytestmark = pytest.mark.xdist_group("dask")

COLUMNS = '{id: integer, region: string(9), amount: "decimal(8,2)", day: datetime, note: string(60)}'
FILE = f"- {{source: src, file: in.csv, columns: {COLUMNS}}}\n"
FILES = FILE.replace("in.csv", "in/*.csv")
TABLE = f"- {{source: src, connection: dwh, table: sales, filter: id % 11 <> 0, columns: {COLUMNS}}}\n"
OUT = "- {target: out, file: out/out.csv}\n"
ROWS = """\
- {expression: exp, ports: {share: 100 / (id % 701), rate: TO_FLOAT(amount) / 7}}
- {filter: fil, condition: id % 5 <> 0}
- {lookup: lkp, file: regions.csv, match: {region: region}, returns: {boss: string(9)}, multiple: all}
"""
TOTALS = """\
- aggregator: agg
  group_by: [region, day]
  ports: {n: COUNT(*), total: SUM(amount), drift: SUM(TO_FLOAT(amount) / 7), last: id, middle: MEDIAN(amount)}
"""
JOIN = """\
- {source: regions, file: regions.csv, columns: {region: string(9), boss: string(9)}}
- {joiner: jnr, master: regions, detail: src, match: region, type: full}
"""
SORT = "- {sorter: srt, by: [region desc, day], nulls: low, case_sensitive: false}\n"
RANK = "- {rank: rnk, top: 3, by: day, group_by: region}\n"
NUMBER = "- {sequence: seq, reset: true}\n"
FORK = """\
- {filter: small, from: lkp, condition: amount < 600}
- {filter: large, from: lkp, condition: amount > 400}
- {union: both, from: [large, small]}
"""


def sales(count):
    draw = random.Random(count)
    regions = ["north", "North", "south", "east", "", "väst"]
    return [
        f"{id},{draw.choice(regions)},{draw.randrange(100_000) / 100:.2f},2025-01-{draw.randint(1, 9):02},{'x' * 50}\n"
        for id in range(1, count + 1)
    ]


def write_files(scratch, count=3000):
    header, lines = "id,region,amount,day,note\n", sales(count)
    lines[1500] = "1501,north,many,2025-01-01,x\n"
    scratch.write("in.csv", header + "".join(lines))
    for number, start in enumerate(range(0, 3000, 700)):
        scratch.write(f"in/{number}.csv", header + "".join(lines[start : start + 700]))
    scratch.write("regions.csv", "region,boss\nnorth,Ada\nwest,Bo\nsouth,Cy\nnorth,Di\n,Ed\nisles,Flo\n")


@pytest.fixture
def project(scratch, on_cluster):
    write_files(scratch)
    return on_cluster(scratch)


@pytest.fixture
async def postgres(tmp_path, postgres_url, on_cluster):
    scratch = on_cluster(Scratch(tmp_path, postgres_url))
    write_files(scratch)
    await scratch.sql("CREATE TABLE loaded (at serial, id integer, boss text)")
    return scratch


async def fill(scratch, *definition):
    await scratch.sql(
        f"CREATE TABLE sales (id integer, region text, amount numeric(8,2), day timestamp, note text) {definition[0]}",
        *definition[1:],
        "INSERT INTO sales SELECT i, (ARRAY['north', 'south', NULL])[i % 3 + 1], i % 997 / 10.0,"
        " timestamp '2025-01-01' + i % 7 * interval '1 day', 'x' FROM generate_series(1, 3000) i",
    )


async def outcome(scratch, steps, partitions, session="max_errors: unlimited"):
    """What the run left and said, and its log."""
    shutil.rmtree(scratch.root / "out", ignore_errors=True)
    scratch.define(steps, session=session + (f"\npartitions: {partitions}" if partitions else ""))
    with capture_logs() as log:
        summary = await scratch.run()
    assert not list(scratch.root.glob("staged/*"))
    facts = {
        "files": {each.name: each.read_text().splitlines() for each in scratch.root.glob("out/*.csv")},
        "skipped": sorted((each["row"], each["error"]) for each in log if each["event"] == "row skipped"),
        "counts": (summary.read, summary.written, summary.rejected, summary.unreadable, summary.refused),
    }
    return facts, {each["event"]: each for each in log}


async def assert_same(scratch, steps, partitions, split):
    expected, _ = await outcome(scratch, steps, None)
    found, log = await outcome(scratch, steps, partitions)
    assert found == expected
    assert expected["counts"][1].total() > 5
    assert set(split.split()) <= set(log["partitions"]["split"])
    return log


def points(text):
    return f"{{count: 3, points: {{{text}}}}}"


CASES = {
    "pass-through": (FILE + ROWS, points("fil: pass_through"), "src exp fil lkp"),
    "round-robin": (FILE + ROWS + FORK, points("src: round_robin"), "src exp fil lkp"),
    "user keys": (FILES + ROWS, points("fil: {type: hash, keys: [region, day]}"), "exp fil lkp"),
    "key range": (
        FILE + ROWS,
        points("exp: {type: key_range, keys: day, bounds: [2025-01-03, 2025-01-06]}, lkp: round_robin"),
        "exp fil lkp",
    ),
    "automatic keys": (FILES + TOTALS + SORT + RANK, "3", "src agg srt rnk"),
    "some of the keys": (
        FILE + TOTALS + SORT,
        points("agg: {type: key_range, keys: region, bounds: [f, p]}, srt: {type: hash, keys: region}"),
        "agg srt",
    ),
    "join": (FILES + JOIN + "- {expression: exp, ports: {share: 100 / (id % 701)}}\n", "3", "src jnr exp"),
    "around a sequence": (FILE + ROWS + NUMBER + SORT, "2", "src lkp srt"),
}


@pytest.mark.parametrize("case", CASES)
async def test_each_type_of_point_gives_the_same_rows_in_the_same_order(project, case):
    steps, partitions, split = CASES[case]
    await assert_same(project, steps + OUT, partitions, split)


async def test_a_file_large_enough_for_arrow_gives_the_same(project):
    write_files(project, 40_000)
    await assert_same(project, FILE + JOIN + SORT + OUT, "3", "src jnr srt")


async def test_sequence_values_are_unique_over_partitions_and_runs(project):
    numbers = []
    for _ in range(2):
        found, log = await outcome(project, FILES + "- {sequence: seq, currval: null}\n" + OUT, "3")
        numbers += [int(line.rpartition(",")[2]) for line in found["files"]["out.csv"][1:]]
    assert numbers == list(range(1, 2 * 2999 + 1))
    assert log["partitions"]["not_split"]["seq"] == "it carries values from row to row"
    assert log["workers read the source"]["shares"] == 5


NATIVE = (
    "PARTITION BY RANGE (id)",
    "CREATE TABLE rest PARTITION OF sales DEFAULT",
    "CREATE TABLE late PARTITION OF sales FOR VALUES FROM (1000) TO (2000)",
    "CREATE TABLE early PARTITION OF sales FOR VALUES FROM (0) TO (1000)",
)


@pytest.mark.parametrize("definition", [("",), NATIVE], ids=["pages", "native partitions"])
async def test_workers_read_a_table_in_parts(postgres, definition):
    await fill(postgres, *definition)
    log = await assert_same(postgres, TABLE + ROWS + OUT, points("src: database"), "src exp")
    assert log["workers read the source"]["shares"] == 3


async def test_the_session_reads_a_table_that_it_has_changed_itself(postgres):
    await fill(postgres, "")
    target = "- {target: t, connection: dwh, table: loaded, columns: [id], pre_sql: DELETE FROM sales WHERE id > 9}\n"
    found, log = await outcome(postgres, TABLE + target, points("src: database"))
    assert found["counts"][0] == {"src": 9}
    assert "has changed it" in log["the session reads this table itself"]["reason"]


LOAD = "- {target: loaded, connection: dwh, table: loaded, columns: [id, boss]}\n"


async def test_a_killed_worker_changes_nothing(postgres, kill_a_worker):
    await fill(postgres, "")
    await postgres.sql("CREATE UNIQUE INDEX ON loaded (id) WHERE id = 2001")
    steps, query = TABLE + JOIN + LOAD + TOTALS + OUT, "SELECT id, boss FROM loaded ORDER BY at"
    expected, _ = await outcome(postgres, steps, None)
    rows = await postgres.rows(query)
    await postgres.sql("TRUNCATE loaded RESTART IDENTITY")
    marker = kill_a_worker()
    found, _ = await outcome(postgres, steps, points("src: database"))
    assert marker.exists()
    assert found == expected
    assert await postgres.rows(query) == rows


@pytest.mark.parametrize(
    ("step", "limit", "said"),
    [
        ("id", 0, "in/2.csv line 102: src: amount"),
        ("IIF(id = 2950, ABORT('enough'), id)", "unlimited", "in/4.csv line 151: exp: aborted: enough"),
    ],
)
async def test_a_failure_is_located_and_commits_nothing(postgres, step, limit, said):
    steps = FILES + f'- {{expression: exp, ports: {{boss: "TO_CHAR({step})"}}}}\n' + LOAD + OUT
    messages = []
    for partitions in (None, "3"):
        with pytest.raises(WshError, match=said) as failure:
            await outcome(postgres, steps, partitions, f"max_errors: {limit}")
        messages.append(str(failure.value))
    assert messages[0] == messages[1]
    assert await postgres.rows("SELECT count(*) FROM loaded") == [(0,)]
    assert not [*postgres.root.glob("out/*"), *postgres.root.glob("staged/*")]


def test_local_processes_are_the_default(scratch, wsh):
    pytest.importorskip("distributed")
    scratch.write("in.csv", "id,region,amount,day,note\n1,b,2.50,,\n2,a,1.00,,\n3,b,4.00,,\n")
    steps = FILE + "- {aggregator: agg, group_by: region, ports: {total: SUM(amount)}}\n" + NUMBER + OUT
    scratch.define(steps, session="partitions: 2")
    done = wsh("run", "f/w", cwd=scratch.root, check=True)
    assert scratch.lines("out/out.csv") == ["region,total,NEXTVAL,CURRVAL", "a,1.00,1,2", "b,6.50,2,3"]
    assert "distributed" not in done.stderr
    explained = wsh("explain", "f/w", cwd=scratch.root, check=True).stdout
    assert "in 2 partitions: src, agg" in explained
    assert "not split: seq: it carries values from row to row" in explained


async def test_a_lost_scheduler_fails_the_task_at_once():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    async with distributed.Scheduler(port=0, **options) as scheduler:
        async with distributed.Worker(scheduler.address, **options):
            cluster = Cluster(scheduler.address, 2)
            assert await cluster.run(abs, -1) == 1
        waiting = asyncio.create_task(cluster.run(abs, -2))
    with pytest.raises(WshError, match="scheduler was lost"):
        await waiting
    await cluster.close()


async def test_a_task_fails_once_the_cluster_has_long_had_no_worker(monkeypatch):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
    async with distributed.Scheduler(port=0, **options) as scheduler:
        async with distributed.Worker(scheduler.address, **options):
            cluster = Cluster(scheduler.address, 2)
            assert await cluster.run(abs, -1) == 1
        monkeypatch.setattr("runtime.partitioning.cluster.WAIT_SECONDS", 0)
        with pytest.raises(WshError, match="has had no worker"):
            await cluster.run(abs, -2)
        await cluster.close()


async def test_the_password_of_another_connection_is_not_staged(project, monkeypatch):
    settings = project.root / "wsh.yaml"
    other = "connections:\n  hr: postgresql://hr:hunter2@127.0.0.1/hr\n"
    settings.write_text(settings.read_text().replace("connections:\n", other))
    assert "hunter2" in settings.read_text()
    staged, add = [], Tape.add
    monkeypatch.setattr(Tape, "add", lambda tape, item: (staged.append(pickle.dumps(item)), add(tape, item)))
    await outcome(project, FILE + OUT, "2")
    assert staged
    assert not any(b"hunter2" in each for each in staged)

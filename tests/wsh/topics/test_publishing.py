import asyncio
import random
from datetime import datetime
from decimal import Decimal

import pytest

from runtime.errors import WshError
from runtime.repository.runs import History
from runtime.repository.store import MAIN, open_apart
from runtime.repository.topics import Catalog
from tests.wsh.topics import publisher
from wsh.backup.restoring import restore
from wsh.backup.taking import back_up
from wsh.runs import supervisor
from wsh.topics import files, retention
from wsh.topics import publishing as protocol
from wsh.topics.definitions import topic_named
from wsh.topics.store import REPOSITORY

publishing, anywhere = publisher.publishing, publisher.anywhere

ONE, TWO = "id,name\n1,a\n", "id,name\n1,a\n2,b\n"
DELTA = "delta: {items: id}"


async def test_values_come_back_exactly_and_in_order(anywhere):
    anywhere.shape('id: bigint, "net amount": "decimal(38,10)", at: datetime, rate: double, name: string')
    amount = "1234567890123456789012345678.0123456780"
    await anywhere.start(
        f"id,net amount,at,rate,name\n{2**63 - 1},{amount},0099-02-03 04:05:06.000007,0.1,007\n1,,,,\n"
    )
    rows = await anywhere.read(1, "id", "net_amount", "at", "rate", "name")
    assert rows == [
        (2**63 - 1, Decimal(amount), datetime(99, 2, 3, 4, 5, 6, 7), 0.1, "007"),
        (1, None, None, None, None),
    ]
    assert str(rows[0][1]) == amount
    [event] = await anywhere.events()
    assert (event.status, event.instance, event.rows, event.run_id) == ("complete", 1, 2, 1)


async def test_a_column_is_added_and_a_changed_kind_is_refused(anywhere):
    anywhere.shape()
    await anywhere.start(ONE)
    anywhere.shape("id: integer, name: string, n: integer")
    await anywhere.start("id,name,n\n2,b,5\n")
    assert [await anywhere.read(each, "id", "n") for each in (1, 2)] == [[(1, None)], [(2, 5)]]
    anywhere.shape("id: string, name: string")
    with pytest.raises(WshError, match="id of table items is published as integer, and cannot become string"):
        await anywhere.start(ONE)
    assert await anywhere.ids() == [1, 2]


async def test_a_failed_run_shows_nothing_and_recovery_publishes_its_draft(anywhere):
    anywhere.shape()
    anywhere.break_run()
    with pytest.raises(WshError):
        await anywhere.start(TWO)
    [event] = await anywhere.events()
    assert (await anywhere.ids(), event.status) == ([], "error")
    assert "guard.csv" in event.message
    anywhere.break_run(False)
    await anywhere.start("id,name\n9,late\n", recover=True)
    assert await anywhere.read(1, "id") == [(1,), (2,)]
    assert [each.status for each in await anywhere.events()] == ["complete"]


async def test_a_new_run_sweeps_the_failed_draft_and_takes_back_its_high_water_mark(anywhere):
    anywhere.shape(
        steps="- {filter: new, condition: id > $$LAST}\n"
        "- {expression: mark, ports: {high: 'SETMAXVARIABLE($$LAST, id)'}}\n- publish: items",
        extra="    variables: {$$LAST: {type: integer, aggregation: max}}",
    )
    await anywhere.start(ONE)
    anywhere.break_run()
    with pytest.raises(WshError):
        await anywhere.start(TWO)
    anywhere.break_run(False)
    await anywhere.start(TWO + "3,c\n")
    assert await anywhere.read(2, "id") == [(2,), (3,)]
    assert await anywhere.stored_rows() == 3
    with pytest.raises(WshError, match="draft is gone"):
        await anywhere.start(recover=2)
    assert [each.status for each in await anywhere.events()] == ["complete", "error", "complete"]


async def test_the_last_task_run_again_publishes_once(anywhere, monkeypatch):
    anywhere.shape(topic=DELTA)
    complete = protocol.Publisher.complete

    async def then_die(*arguments):
        await complete(*arguments)
        raise WshError("died")

    with monkeypatch.context() as patch, pytest.raises(WshError, match="died"):
        patch.setattr(protocol.Publisher, "complete", then_die)
        await anywhere.start(ONE)
    await anywhere.start(recover=True)
    assert await anywhere.ids() == [1]
    assert await anywhere.read(1, "id", "delta_flag") == [(1, "I")]


async def test_a_run_whose_process_died_has_an_event_that_says_so(publishing):
    publishing.shape()
    project = publishing.load()
    async with publishing.store() as store:
        async with History(project) as history:
            run = await history.admit(
                project.workflow("f/p"), publisher.RunOptions().request, publisher.Origin.COMMAND
            )
            await store.events.add("publication", "f/p", "f/t", run_id=run.id)
            assert (await store.events.latest())[0].status == "processing"
        changes = [(event.status, event.message) for _, event in await store.events.changes(1)]
    assert changes == [("error", "its process ended before it did")]


async def test_pre_processing_runs_first_and_its_failure_publishes_nothing(publishing):
    publishing.shape(publication="before: pre")
    publishing.write(
        "f/pre.yaml",
        """
        workflows: {pre: {tasks: [session: stage]}}
        mappings:
          stage:
            steps:
              - {source: s, file: raw.csv, columns: {id: integer, name: string}}
              - {target: o, file: in.csv, columns: [id, name]}
        """,
    )
    with pytest.raises(WshError, match=r"raw\.csv"):
        await publishing.start()
    publishing.write("raw.csv", ONE)
    await publishing.start()
    assert await publishing.read(1, "name") == [("a",)]
    assert [each.status for each in await publishing.events()] == ["error", "complete"]


async def test_publish_outside_a_publication_is_refused(publishing):
    publishing.shape()
    with pytest.raises(WshError, match="wsh topic publish NAME"):
        await publishing.start(ONE, workflow="f/w")
    (publishing.root / "f/m.yaml").unlink()
    publishing.define("- {source: s, file: in.csv, columns: {id: integer}}\n- publish: items")
    [problem] = publishing.problems()
    assert "under `publications:`" in problem


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"topic": "delta: {item: id}"}, "published table 'item'"),
        ({"topic": "delta: {items: ids}"}, "column 'ids'"),
        ({"topic": "delta: {items: {key: id, flag: name}}"}, "another `flag`"),
        ({"topic": "connection: events"}, "cannot keep a topic"),
        ({"columns": "a b: string, a-b: string"}, "two ports would be the column a_b"),
        ({"steps": "- {target: o, file: o.csv, columns: [id]}"}, "publishes nothing"),
        (
            {
                "steps": "- publish: items\n- {target: o, connection: dwh, table: o, columns: [id]}",
                "extra": "    variables: {$$LAST: {type: integer, aggregation: max}}",
            },
            "'o' would then get its rows twice",
        ),
        ({"publication": "files: x"}, "either `workflow`"),
    ],
)
def test_check_finds_mistakes_once(publishing, changes, said):
    publishing.shape(**changes)
    [problem] = publishing.problems()
    assert said in problem
    assert not (publishing.root / ".wsh").exists()


async def test_a_rehearsal_publishes_nothing(publishing):
    publishing.shape()
    publishing.write("in.csv", ONE)
    await publishing.run("f/p", rehearse=True)
    assert (await publishing.ids(), await publishing.events()) == ([], [])
    assert ["id,name", "1,a"] in [
        each.read_text().splitlines() for each in publishing.root.glob("data/**/*.csv")
    ]


async def test_delta_agrees_with_a_model_and_its_baseline_outlives_retention(anywhere):
    anywhere.shape("a: integer, b: string, v: decimal", topic="retention: 0s, delta: {items: [a, b]}")
    chance, before = random.Random(5), {}
    keys = [(a, b) for a in ("", 1, 2, 3, 4) for b in ("", "x", "X", "y")]
    for number, size in enumerate((14, 14, 0, 3), 1):
        now = {key: chance.choice(["", "1.5", "1.50", "10", "1"]) for key in chance.sample(keys, size)}
        await anywhere.start("a,b,v,z\n" + "".join(f"{a},{b},{v},z\n" for (a, b), v in now.items()))
        now = {(a or None, b or None): Decimal(v) if v else None for (a, b), v in now.items()}
        expected = [(*k, v, "I" if k not in before else "UN"[before[k] == v]) for k, v in now.items()]
        expected += [(*k, v, "D") for k, v in before.items() if k not in now]
        async with anywhere.store() as store:
            assert await store.instances("f/t") == []
            await store.catalog.update("wsh_topic_instances", {"visible": 1}, "id = ?", number)
        assert await anywhere.read(number, "a", "b", "v", "delta_flag") == expected
        assert await anywhere.stored_rows() == len(expected)
        before = now


async def test_duplicate_keys_are_refused(anywhere):
    anywhere.shape(topic=DELTA)
    with pytest.raises(WshError, match="table items has 2 rows with id = NULL"):
        await anywhere.start("id,name\n,a\n,b\n")
    assert await anywhere.ids() == []


@pytest.mark.parametrize(("removes", "kept"), [("false", [2, 3]), ("true", [])])
async def test_retention_waits_for_subscriptions_unless_told(publishing, monkeypatch, removes, kept):
    async def needs_the_second(*_):
        return 2

    monkeypatch.setattr(retention, "oldest_unconsumed", needs_the_second)
    publishing.shape(topic=f"retention: 0s, connection: dwh, remove_unconsumed: {removes}")
    for _ in range(3):
        await publishing.start(ONE)
    assert await publishing.ids() == kept
    assert await publishing.stored_rows("dwh") == len(kept)


async def test_retention_spares_what_is_being_read(anywhere):
    anywhere.shape()
    await anywhere.start(ONE)
    anywhere.shape(topic="retention: 0s")
    async with anywhere.store() as reader, anywhere.store() as store:
        topic, instance = topic_named(store.project, "t"), await reader.instance("f/t", 1)
        async with reader.reading(instance):
            assert await retention.apply_retention(store, topic) == []
        assert await retention.apply_retention(store, topic) == [1]
        with pytest.raises(WshError, match="retention has removed instance 1"):
            await anext(reader.read_table(instance, "items", ["id"]))


async def test_a_long_publication_on_sqlite_holds_up_no_other_part(publishing):
    publishing.shape()
    await publishing.start(ONE)
    async with publishing.store() as store:
        await (await store.database(REPOSITORY)).begin()
        await store.events.add("publication", "f/p", "f/t")
        for part in (MAIN, "runs"):
            database = await open_apart(store.project, part)
            await database.begin()
            await database.close()
        assert await publishing.read(1, "id") == [(1,)]


async def contents(project):
    async with project.store() as store:
        return [
            {
                file.name: b"".join([chunk async for chunk in store.read_file(each, file)])
                for file in each.files
            }
            for each in await store.instances("f/t")
        ]


def passing_through(project, delete=False):
    project.write(
        "f/m.yaml",
        f"topics: {{t: }}\npublications: {{p: {{topic: t, files: in/*, settle: 0s, delete: {delete}}}}}",
    )
    project.write("in/a.bin", "0123456789")
    project.write("in/empty", "")
    project.write("in/.partial", "x")


async def test_each_file_is_published_once(anywhere, monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 4)
    passing_through(anywhere)
    await anywhere.start()
    anywhere.write("in/a.bin", "0123456789")
    await anywhere.start()
    anywhere.write("in/a.bin", "changed")
    await anywhere.start()
    assert await contents(anywhere) == [{"a.bin": b"0123456789", "empty": b""}, {"a.bin": b"changed"}]
    assert [each.status for each in await anywhere.events()] == ["complete", "discarded", "complete"]


async def test_a_file_that_is_being_written_waits_for_a_later_run(publishing, monkeypatch):
    passing_through(publishing, delete=True)
    publishing.write("in/b.part", "x")
    stamps = files.SourceFiles._closed_stamps

    def then_grow(*arguments):
        found = stamps(*arguments)
        with (publishing.root / "in/a.bin").open("a") as growing:
            growing.write("+")
        return found

    with (publishing.root / "in/open").open("w") as held, monkeypatch.context() as patch:
        patch.setattr(files.SourceFiles, "_closed_stamps", then_grow)
        await publishing.start()
        held.write("whole")
    await publishing.start()
    assert await contents(publishing) == [{"empty": b""}, {"a.bin": b"0123456789++", "open": b"whole"}]
    assert "2 still being written" in (await publishing.events())[0].message


async def test_flags_against_a_restored_baseline_are_refused(publishing, tmp_path_factory):
    publishing.shape(topic=DELTA, extra="subscriptions: {s: {topics: t, workflow: idle}}")
    publishing.write("f/idle.yaml", "workflows: {idle: {tasks: [session: guard]}}")
    await publishing.start(ONE)
    archive = tmp_path_factory.mktemp("backup") / "one"
    await back_up(publishing.load(), archive)
    await publishing.start(TWO)
    await publishing.start(workflow="f/s")
    await restore(publishing.load(), archive, replace=True)
    await publishing.start(ONE)
    with pytest.raises(WshError, match="changes since instance 1, but instance 2 was consumed"):
        await publishing.start(workflow="f/s")


async def test_a_crash_before_the_files_are_deleted_repeats_none(publishing, monkeypatch):
    async def die(_):
        raise WshError("died")

    passing_through(publishing, delete=True)
    with monkeypatch.context() as patch, pytest.raises(WshError, match="died"):
        patch.setattr(files.SourceFiles, "delete_published", die)
        await publishing.start()
    await publishing.start()
    assert await publishing.ids() == [1]
    assert [each.name for each in (publishing.root / "in").iterdir()] == [".partial"]
    publishing.write("in/a.bin", "0123456789")
    await publishing.start()
    assert await publishing.ids() == [1, 2]


@pytest.mark.parametrize("recover", [False, True])
@pytest.mark.parametrize("forgotten", [False, True])
async def test_a_file_that_comes_again_after_a_crash_in_its_deletion_is_published(
    publishing, monkeypatch, forgotten, recover
):
    execute, arriving = Catalog.execute, publishing.root / "in/a.bin"

    async def dying(catalog, sql, *values):
        dies = "wsh_topic_sources" in sql and not arriving.exists()
        count = await execute(catalog, sql, *values) if forgotten or not dies else 0
        if dies:
            raise WshError("died")
        return count

    passing_through(publishing, delete=True)
    with monkeypatch.context() as patch, pytest.raises(WshError, match="died"):
        patch.setattr(Catalog, "execute", dying)
        await publishing.start()
    arriving.write_text("0123456789")
    await publishing.start(recover=recover)
    await publishing.start()
    assert (await contents(publishing))[1:] == [{"a.bin": b"0123456789"}]
    assert [each.name for each in arriving.parent.iterdir()] == [".partial"]


async def test_publications_at_once_get_an_id_each(anywhere):
    anywhere.shape(steps="- publish: items")
    anywhere.write(
        "f/q.yaml", "publications: {q: {topic: t, workflow: v}}\nworkflows: {v: {tasks: [session: m]}}"
    )
    await asyncio.gather(anywhere.start(TWO), anywhere.start(workflow="f/q"))
    assert [await anywhere.read(each, "id") for each in await anywhere.ids()] == [[(1,), (2,)]] * 2


async def test_a_backup_holds_the_topics_of_the_repository(anywhere, tmp_path_factory):
    source = publisher.Publishing(tmp_path_factory.mktemp("source"))
    for each in (source, anywhere):
        each.shape(
            'id: integer, name: "decimal(30,2)"',
            topic=DELTA,
            steps="- {expression: mark, ports: {high: 'SETMAXVARIABLE($$LAST, id)', last: $$LAST}}\n"
            "- {publish: items, columns: [id, name]}\n- {publish: marks, columns: [last, high]}",
            extra="    variables: {$$LAST: {type: integer, aggregation: max}}",
        )
    rows = f"id,name\n1,{'9' * 28}.10\n"
    await source.start(rows)
    await back_up(source.load(), source.root / "backup.zip")
    await restore(anywhere.load(), source.root / "backup.zip", resume=True)
    await anywhere.start(rows)
    assert await anywhere.read(2, "name", "delta_flag") == [(Decimal(f"{'9' * 28}.10"), "N")]
    assert await anywhere.read(2, "last", table="marks") == [(1,)]


async def test_no_instance_id_comes_twice_after_a_restore(publishing):
    publishing.shape()
    await publishing.start(ONE)
    await back_up(publishing.load(), publishing.root / "backup.zip")
    await publishing.start()
    await restore(publishing.load(), publishing.root / "backup.zip", replace=True)
    await publishing.start()
    assert await publishing.ids() == [1, 3]


async def test_two_steps_fill_one_table_with_an_awkward_name(publishing):
    publishing.shape(
        steps='- {publish: "2026 order-lines", columns: [id]}\n- {publish: more, as: 2026 Order.Lines}'
    )
    await publishing.start(ONE)
    assert await publishing.read(1, "id", "name", table="_2026_order_lines") == [(1, None), (1, "a")]


async def test_the_hub_applies_retention_to_an_idle_topic(publishing, monkeypatch):
    publishing.shape()
    await publishing.start(ONE)
    publishing.shape(topic="retention: 0s")
    applied, apply = asyncio.Event(), retention.apply_all_retention

    async def and_tell(project):
        await apply(project)
        applied.set()

    monkeypatch.setattr(retention, "apply_all_retention", and_tell)
    monkeypatch.setattr(supervisor, "_PRUNE_SECONDS", 0.01)
    hub = supervisor.Supervisor(publishing.load())
    await hub.open()
    try:
        await asyncio.wait_for(applied.wait(), 60)
    finally:
        await hub.close()
    assert (await publishing.ids(), await publishing.stored_rows()) == ([], 0)

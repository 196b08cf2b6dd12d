from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from wsh.plans.refresh import wall_time
from wsh.plans.refresh_rules import Load, Routes


def day(number):
    return datetime(2026, 1, number, tzinfo=UTC)


def load(name, primary, writes, when="full", modes=("full", "incremental"), lookups="", digest="0"):
    primary, writes = frozenset(primary.split()), frozenset(writes.split())
    reads = primary | set(lookups.split())
    truncates = dict.fromkeys(writes if when else (), when)
    return Load(name, name.partition("_")[0], digest, primary, reads, writes, truncates, frozenset(modes))


EAST, WEST = load("extract_east", "east", "stg", "always"), load("extract_west", "west", "stg", "always")
FACT, OTHER, TOTALS = load("fact", "stg", "f"), load("other", "stg", "g"), load("totals", "f", "t")


def run(dates, number, *loads, in_full=False):
    """Each task's mode, or the day that it reads from, and what is truncated."""
    decision = Routes(loads).decide(dates, in_full=in_full)
    for feed in decision.forgotten:
        del dates[feed]
    dates.update(dict.fromkeys(decision.feeds, day(number)))
    turns = [
        t.since.day if t.since else "full" if t.mode == "full" else "all" for t in decision.turns.values()
    ]
    return turns, " ".join(sorted(decision.truncated))


def test_a_source_added_later_is_loaded_whole_beside_the_others():
    dates = {}
    assert run(dates, 1, EAST, FACT, TOTALS) == (["full"] * 3, "f stg t")
    assert run(dates, 2, EAST, WEST, FACT, TOTALS) == ([1, "full", "all", "all"], "stg")
    assert run(dates, 3, EAST, WEST, FACT, TOTALS) == ([2] * 4, "stg")


def test_plans_that_share_an_extract_do_not_take_each_others_changes():
    dates = {}
    run(dates, 1, EAST, FACT)
    assert run(dates, 2, EAST, OTHER) == (["full", "full"], "g stg")
    assert run(dates, 3, EAST, FACT) == ([1, 1], "stg")
    assert run(dates, 4, EAST, OTHER) == ([2, 2], "stg")


def test_a_truncation_makes_another_plan_load_its_rows_again():
    dates = {}
    run(dates, 1, EAST, FACT)
    assert run(dates, 2, WEST, FACT) == (["full", "all"], "stg")
    assert run(dates, 3, EAST, FACT, in_full=True) == (["full", "full"], "f stg")
    assert run(dates, 4, WEST, FACT) == (["full", "all"], "stg")


def test_a_rebuilt_table_is_reloaded_by_all_its_writers_and_so_is_what_looks_it_up():
    dates, second, user = {}, load("b", "y", "d"), load("fact", "stg", "f", lookups="d")
    run(dates, 1, load("a", "x", "d"), second, EAST, user)
    assert run(dates, 2, load("a", "x z", "d"), second, EAST, user) == (["full"] * 4, "d f stg")


def test_a_writer_with_only_a_full_workflow_refills_a_staging_table_but_not_a_lasting_one():
    dates, codes = {}, load("codes", "c", "stg", "always", ["full"])
    run(dates, 1, EAST, codes, FACT, load("seed", "", "s", modes=["full"]))
    assert run(dates, 2, EAST, codes, FACT)[0] == [1, "full", 1]
    assert run(dates, 3, load("seed", "", "s", modes=["full"], digest="1")) == (["all"], "")


def test_a_newcomer_whose_mapping_truncates_makes_the_others_reload():
    dates, old = {}, load("a", "x", "d")
    run(dates, 1, old)
    assert run(dates, 2, replace(load("b", "y", "d"), empties=frozenset("d")), old) == (["full"] * 2, "d")


def test_a_date_in_a_repeated_hour_is_before_both_passes():
    first_pass = datetime(2026, 10, 25, 0, 30, tzinfo=UTC)
    assert wall_time(first_pass, ZoneInfo("Europe/Berlin")) == datetime(2026, 10, 25, 1, 30)

"""Caches hold a value as its column gives it back."""

from datetime import datetime

import pytest

from tests.projects import Scratch


@pytest.fixture
def project(tmp_path, postgres_url):
    return Scratch(tmp_path, postgres_url)


@pytest.mark.parametrize(
    ("column", "text"), [("CHAR(5)", "ab"), ("CHAR(5)", "ab "), ("UUID", "A0EEBC999C0B4EF8BB6D6BB9BD380A11")]
)
async def test_a_dynamic_lookup_finds_its_own_rows_unchanged_in_the_next_run(project, column, text):
    await project.sql(f"CREATE TABLE t (k {column}, v {column})")
    project.write("in.csv", f"k,given\n{text},{text}\n")
    project.define("""
        - {source: s, file: in.csv, columns: {k: string, given: string}}
        - {lookup: l, connection: dwh, table: t, cache: dynamic, match: {k: k}, insert_else_update: true,
           returns: {v: {type: string, value: given}}}
        - {target: o, file: out.csv, columns: [NewLookupRow]}
        - {filter: new, condition: NewLookupRow = 1}
        - {target: t, connection: dwh, table: t, columns: [k, v]}
    """)
    outcomes = []
    for _ in range(2):
        await project.run()
        outcomes += project.lines("out.csv")[1:]
    assert outcomes == ["1", "0"]


async def test_an_open_end_is_not_rounded_past_the_year_9999(project):
    await project.sql(
        "CREATE TABLE dim (sk BIGINT, k INTEGER, v TEXT, since TIMESTAMP(0), until TIMESTAMP(0))"
    )
    project.write("in.csv", "k,v\n1,a\n")
    project.define("""
        - {source: s, file: in.csv, columns: {k: integer, v: string}}
        - {dimension: d, connection: dwh, table: dim, key: k, surrogate_key: sk, type2: v,
           effective_from: since, effective_to: until, open_end: "9999-12-31 23:59:59.999999"}
    """)
    assert [(await project.run()).written["d"] for _ in range(2)] == [1, 0]
    assert await project.rows("SELECT until FROM dim") == [(datetime(9999, 12, 31, 23, 59, 59),)]

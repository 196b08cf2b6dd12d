import pytest

SOURCE = "- {source: s, file: in.csv, columns: {id: integer}}\n"
TARGET = "- {target: t, file: out.csv, columns: [id]%s}\n"


@pytest.fixture
def project(scratch):
    scratch.write("in.csv", "id\n1\n2\n3\n")
    return scratch


async def test_nested_unions_keep_a_sorted_order(project):
    project.define(
        SOURCE
        + "- {sorter: down, by: id desc}\n"
        + "- {router: r, groups: {a: id = 1, b: id = 3}}\n"
        + "- {union: odd, from: [r.a, r.b]}\n"
        + "- {union: all, from: [odd, r.default]}\n"
        + TARGET % ""
    )
    await project.run()
    assert project.lines("out.csv")[1:] == ["3", "2", "1"]


@pytest.mark.parametrize("order", ["a, b", "b, a"])
async def test_merged_branches_keep_the_newer_flag(project, order):
    project.define(
        SOURCE
        + "- {update_strategy: u, strategy: DD_UPDATE}\n"
        + '- {update_strategy: a, strategy: "IIF(id = 1, DD_REJECT)"}\n'
        + "- {expression: b, from: u, ports: {x: 1}}\n"
        + TARGET % f", from: [{order}]"
    )
    await project.run()
    assert project.lines("out.csv")[1:] == ["2", "3"]


def test_an_aggregator_does_not_drop_flags_silently(project):
    project.define(
        SOURCE
        + "- {update_strategy: u, strategy: DD_REJECT}\n- {aggregator: a, group_by: id}\n"
        + TARGET % ""
    )
    [problem] = project.problems()
    assert "put the update strategy after" in problem


@pytest.mark.parametrize("order", ["a, b, c", "b, a, c", "c, b, a"])
@pytest.mark.parametrize("alone_first", [True, False])
@pytest.mark.parametrize("session", ["", "commit: 2"])
async def test_a_row_that_fails_in_one_branch_still_reaches_the_others_targets(
    project, order, alone_first, session
):
    project.write("in.csv", "id\n1\n2\n3\n4\n")
    alone = "".join(f"- {{target: t{n}, from: {n}, file: {n}.csv, columns: [{n}x]}}\n" for n in "abc")
    merged = (
        f"- {{expression: m, from: [{order}]}}\n- {{target: t, file: out.csv, columns: [id, ax, bx, cx]}}\n"
    )
    project.define(
        SOURCE
        + "- {expression: a, ports: {ax: \"IIF(id = 1, ERROR('no'), id * 10)\"}}\n"
        + "- {expression: b, from: s, ports: {bx: \"IIF(id = 2, ERROR('no'), id * 100)\"}}\n"
        + "- {expression: c, from: s, ports: {cx: -id}}\n"
        + (alone + merged if alone_first else merged + alone),
        session=f"max_errors: 5\n{session}",
    )
    assert (await project.run()).rejected == 2
    assert project.lines("a.csv")[1:] == ["20", "30", "40"]
    assert project.lines("b.csv")[1:] == ["100", "300", "400"]
    assert project.lines("c.csv")[1:] == ["-1", "-2", "-3", "-4"]
    assert project.lines("out.csv")[1:] == ["3,30,300,-3", "4,40,400,-4"]

import json
import re
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest

from runtime.errors import UsageError
from runtime.model.loader import load_project
from runtime.workflow.check import check_project
from wsh.catalog import REGISTRY
from wsh.examples.install import install_example
from wsh.mapping_tests.stand_ins import registry_for_tests
from wsh.mapping_tests.suite import run_tests

HALVES = """
    - {source: src, connection: dwh, table: t, columns: {id: integer, n: integer}}
    - {expression: exp, ports: {half: {expr: "IIF(n < 0, ABORT('negative'), 10 / n)", type: "decimal(4,1)"}}}
    - {target: out, file: out.csv, columns: [id, half]}
"""


async def outcome(scratch, case):
    """The case begins on line 4."""
    scratch.write(
        "f/tests/t.yaml",
        "mapping: m\ntests:\n  t:\n" + textwrap.indent(textwrap.dedent(case).strip(), "    "),
    )
    [result] = await run_tests(load_project(scratch.root, REGISTRY))
    return result.status, [line.strip() for line in result.details]


def contents(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


async def test_the_banks_tests_pass_with_no_connection_and_change_nothing(tmp_path):
    install_example("bank", tmp_path)
    (tmp_path / "wsh.yaml").write_text(
        "name: bank\nconnections:\n  dwh: ${NO_DWH}\n  events: ${NO_EVENTS}\n  statements: ${NO_SOAP}\n"
    )
    manual = (Path(__file__).parents[3] / "docs/testing.md").read_text()
    (tmp_path / "bank/tests/manual.yaml").write_text(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    before, project = contents(tmp_path), load_project(tmp_path, REGISTRY)
    results = await run_tests(project)
    assert [(each.status, each.details) for each in results] == [("passed", [])] * 9
    assert contents(tmp_path) == before
    assert not check_project(project).problems
    assert len(await run_tests(project, [Path("bank/tests/card_feed.yaml")], "NEW CARD")) == 1
    with pytest.raises(UsageError, match="no tests in"):
        await run_tests(project, [Path("data")])


@pytest.mark.parametrize(
    ("rest", "lines"),
    [
        ("expect: {OUT: [{Half: 5}, {half: 2.50}]}", []),
        ("expect: {out: [{id: 2}, {id: 1}]}\nany_order: true", []),
        ("expect: {out: [{id: 1, half: 5}, {id: 2}]}", ["row 2, half: expected null, got 2.5"]),
        ("expect: {out: [{id: 2}]}", ["unexpected {id: 1}"]),
        ("expect: {out: [{id: 1}, {id: 2}, {id: 2}]}\nany_order: true", ["missing    {id: 2}"]),
        ("expect: {out: []}", ["unexpected {id: 1, half: 5.0}", "unexpected {id: 2, half: 2.5}"]),
        (
            "expect: {out: [{id: 2}, {id: 1}]}",
            ["the order differs: row 1 is {id: 1}; `any_order: true` allows that"],
        ),
    ],
)
async def test_differences_in_rows(scratch, rest, lines):
    scratch.define(HALVES)
    status, details = await outcome(scratch, "sources: {src: [{id: 1, n: 2}, {id: 2, n: 4}]}\n" + rest)
    assert (status, details[1:]) == ("failed" if lines else "passed", lines)


@pytest.mark.parametrize(
    ("rows", "rest", "said"),
    [
        ("{n: 0}, {n: x}", "rejects: [{}, {row: 1, step: exp}]", ""),
        ("{n: 1}, {n: 0}", "expect: {out: [{half: 10}]}", "unexpected reject of row 2 at exp: half"),
        ("{n: 1}", "rejects: [zero]", 'missing reject (line 5): {error: "zero"}'),
        ("{n: -1}", "aborts: negative", ""),
        ("{n: -1}", "expect: {out: []}", "the mapping aborted: negative"),
        ("{n: 1}", "aborts: negative", "the mapping did not abort"),
    ],
)
async def test_rejects_and_aborts(scratch, rows, rest, said):
    scratch.define(HALVES)
    status, details = await outcome(scratch, f"sources: {{src: [{rows}]}}\n{rest}")
    assert status == ("failed" if said else "passed")
    assert "\n".join(details).startswith(said)


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("expcet: {}", "4:5: unknown key 'expcet'; did you mean 'expect'?"),
        ("expect: {outt: []}", "4:14: unknown target 'outt'; did you mean 'out'?"),
        ("expect: {out: [{hafl: 1}]}", "4:21: unknown column 'hafl'; did you mean 'half'?"),
        ("expect: {out: [{half: x}]}", "4:27: half: 'x' is not a number"),
        ("aborts: x\nsources: {srcs: []}", "5:15: unknown source 'srcs'; did you mean 'src'?"),
        ("aborts: x\nlookups: {lkp: []}", "5:15: unknown lookup 'lkp'; none is defined"),
        ("aborts: x\nparameters: {$$N: 1}", "5:18: unknown parameter '$$N'; none is defined"),
        ("rejects: [{step: expp}]", "4:22: unknown step 'expp'; did you mean 'exp'?"),
        ("sources: {src: []}", "3:3: this test checks nothing; add `expect`, `rejects` or `aborts`"),
    ],
)
async def test_mistakes_have_a_place_and_the_nearest_name(scratch, case, said):
    scratch.define(HALVES)
    assert await outcome(scratch, case) == ("invalid", [f"f/tests/t.yaml:{said}"])


async def test_a_rejected_message_is_undone_in_caches_and_targets(scratch):
    scratch.define("""
        - {source: src, connection: events, topic: t, columns: {name: string(5), n: integer}}
        - {lookup: lkp, connection: dwh, table: t, cache: dynamic, match: {name: name},
           returns: {id: bigint}, generate: id}
        - {target: first, connection: events, topic: u, columns: [id, name]}
        - {expression: exp, ports: {part: 1 / n}}
        - {target: second, connection: dwh, table: t, columns: [id, part]}
    """)
    case = """
        sources: {src: [{name: a, n: 0}, {name: b, n: 1}]}
        expect: {first: [{id: 1, name: b}]}
        rejects: [{row: 1}]
    """
    assert await outcome(scratch, case) == ("passed", [])


async def test_mapplets_saved_caches_and_shared_sequences_leave_no_state(scratch):
    scratch.write(
        "f/parts.yaml",
        """
        mapplets:
          named:
            steps:
              - {input: ids, columns: {id: integer}}
              - {lookup: lkp, file: no.csv, persistent: true, match: {id: id}, returns: {name: string(5)}}
              - {output: names, columns: [name]}
        """,
    )
    scratch.define("""
        - {source: src, file: no.csv, columns: {id: integer}}
        - {mapplet: part, use: named}
        - {sequence: seq, shared: keys}
        - {target: out, file: out.csv, inputs: {key: NEXTVAL}, columns: [key, name]}
    """)
    case = "sources: {src: [{id: 7}]}\nlookups: {part.lkp: [{id: 7, name: Ada}]}\nexpect: {out: [{key: 1, name: Ada}]}"
    for _ in range(2):
        assert await outcome(scratch, case) == ("passed", [])
    assert sorted(each.name for each in scratch.root.iterdir()) == ["f", "wsh.yaml"]


STEPS = [each for classes in REGISTRY.steps.values() for each in classes]
REFUSED = ("http", "web_service", "sql", "procedure", "transaction_control")


@pytest.mark.parametrize("step", STEPS, ids=lambda each: each.__name__)
async def test_every_kind_of_step_runs_with_no_server_or_is_refused(scratch, step):
    example = step.example
    for name, text in example.files.items():
        (scratch.root / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch.root / name).write_text(text)
    connections = re.findall(r"connection: (\w+)", example.steps)
    scratch.write(
        "wsh.yaml",
        "name: test\nconnections:\n" + "".join(f"  {each}: ${{UNSET}}\n" for each in {"dwh", *connections}),
    )
    scratch.define(example.steps)
    before = contents(scratch.root)
    status, details = await outcome(scratch, "aborts: never")
    if step.kind in REFUSED:
        assert status == "invalid"
        assert f"a test cannot run the {step.kind} step" in "".join(details)
    else:
        assert details == ['the mapping did not abort with "never"']
    assert {path.name for path in contents(scratch.root).keys() - before.keys()} == {"tests", "t.yaml"}


def test_stand_ins_take_the_same_keys_as_real_steps():
    made = [each for classes in registry_for_tests(REGISTRY).steps.values() for each in classes]
    for real, stand_in in zip(STEPS, made, strict=True):
        assert {n: repr(f) for n, f in stand_in.model_fields.items()} == {
            n: repr(f) for n, f in real.model_fields.items()
        }


def test_the_command_writes_junit_and_json(scratch, wsh):
    scratch.define(HALVES)
    scratch.write(
        "f/tests/a.yaml",
        'mapping: m\ntests:\n  good: {expect: {out: []}}\n  "<bad\\x01>": {expect: {out: [{id: 1}]}}\n',
    )
    scratch.write("f/tests/b.yaml", "mapping: [")
    done = wsh("test", "--junit", "reports/out.xml", "--json", cwd=scratch.root)
    assert done.returncode == 2
    assert [each["status"] for each in json.loads(done.stdout)["tests"]] == ["passed", "failed", "invalid"]
    report = ElementTree.parse(scratch.root / "reports/out.xml").getroot()
    assert [report.get(each) for each in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert "missing    {id: 1}" in report.find("*/testcase[@name='<bad\\x01>']/failure").text


async def test_an_xml_target_gives_the_rows_of_each_group(scratch):
    scratch.define("""
        - {source: src, file: no.csv, columns: {id: integer}}
        - target: doc
          file: out.xml
          format: xml
          views: {order: {rows: orders/order, columns: {id: "@id"}}}
          groups: {order: src}
    """)
    case = "sources: {src: [{id: 7}]}\nexpect: {doc.order: [{id: 7}]}"
    assert await outcome(scratch, case) == ("passed", [])

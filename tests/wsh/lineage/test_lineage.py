import json

import pytest
from typer.testing import CliRunner

from runtime.errors import UsageError
from wsh.catalog import REGISTRY
from wsh.cli.context import shared
from wsh.cli.lineage import commands
from wsh.lineage.links import Lineage
from wsh.lineage.trees import branches

PROJECT = """
    mappings:
      load:
        steps:
          - {source: shop, file: shop.csv, columns: {id: integer, q1: integer, q2: integer, note: string}}
          - {source: web, file: web.csv, columns: {id: integer, q1: integer, q2: integer, note: string}}
          - {union: both, from: [shop, web]}
          - {sorter: sorted, by: [id]}
          - {source: prices, connection: dwh, table: prices, columns: {id: integer, p: {type: integer, column: price}}}
          - {joiner: priced, master: prices, detail: sorted, match: [id]}
          - {lookup: name, connection: dwh, table: items, match: {id: id}, returns: {label: string}}
          - {lookup: tax, connection: dwh, table: taxes,
             arguments: {k: integer}, match: {id: k}, returns: {rate: integer}}
          - {expression: e, from: name, ports: {amount: "q1 * p", vat: ":LKP.tax(1)"}}
          - {target: out, connection: dwh, table: orders, columns: [id, amount, vat, label, note]}
      totals:
        steps:
          - {source: src, connection: dwh, table: ORDERS, columns: {id: integer, amount: integer, vat: integer}}
          - {aggregator: agg, group_by: id, sorted: true, ports: {total: SUM(amount), top: MAX(vat)}}
          - {target: out, file: $PMTargetFileDir/totals.csv}
      rows:
        steps:
          - {source: src, file: wide.csv, columns: {k: integer, a1: integer, a2: integer, b1: integer, b2: integer}}
          - {normalizer: n, occurs: {a: [a1, a2], b: [b1, b2]}}
          - {router: r, groups: {big: a > 1}}
          - {mapplet: twice, use: double, from: r.big}
          - {dimension: d, connection: dwh, table: dim, key: [k], surrogate_key: sk, type1: [b, c]}
    mapplets:
      double:
        steps:
          - {input: given, columns: {a: integer}}
          - {expression: e, ports: {c: a * 2}}
          - {output: done, columns: [c]}
"""


@pytest.fixture
def trace(scratch, monkeypatch):
    scratch.write("f/m.yaml", PROJECT)
    monkeypatch.setattr(shared, "as_json", False)
    monkeypatch.setattr(shared, "project", scratch.root)
    return lambda *words: CliRunner().invoke(commands, words, catch_exceptions=False).stdout


@pytest.mark.parametrize(
    ("words", "side", "stored"),
    [
        ("totals.csv.total", "sources", "dwh:orders.amount shop.csv.q1 web.csv.q1 dwh:prices.price"),
        ("f/totals agg.top", "sources", "dwh:orders.vat dwh:taxes.rate"),
        ("dwh:orders.label", "sources", "dwh:items.label shop.csv.id web.csv.id"),
        ("prices.PRICE", "targets", "dwh:orders.amount data/out/totals.csv.total"),
        ("f/load sorted.note", "targets", "dwh:orders.note"),
        ("dim.c", "sources", "wide.csv.a1 wide.csv.a2"),
        ("f/rows r.big.b", "targets", "dwh:dim.b dwh:dim.sk"),
        ("shop.csv.q2", "targets", ""),
    ],
)
def test_a_column_is_traced_across_mappings(trace, words, side, stored):
    [found] = json.loads(trace(*words.split(), "--json"))["traces"]
    assert {each.split()[1].lower() for each in found[side]["stored"]} == set(stored.split())


def test_the_tree(trace):
    assert trace("f/load", "e.vat").splitlines()[:6] == [
        "f/load e.vat",
        "  comes from",
        "  └─ f/load tax.rate",
        "     └─ table dwh:taxes.rate",
        "  goes to",
        "  └─ f/load out.vat",
    ]
    with pytest.raises(UsageError, match=r"e\.vat"):
        trace("f/load", "e.vta")


EXAMPLES = {each.__name__: each.example for classes in REGISTRY.steps.values() for each in classes}


@pytest.mark.parametrize("name", [name for name, each in EXAMPLES.items() if "out.csv" in each.steps])
def test_every_kind_of_step_leads_from_a_source_to_a_target(scratch, name):
    for file, text in EXAMPLES[name].files.items():
        scratch.write(file, text)
    scratch.define(EXAMPLES[name].steps)
    if scratch.problems():
        pytest.skip("the example needs a server")
    lineage = Lineage(scratch.load())
    written = [each for each in lineage.sources if each.owner == "out.csv"]
    assert not lineage.problems
    assert any(len(list(branches(each, lineage.sources))) > 1 for each in written)


def test_a_published_column_leads_to_its_subscribers(scratch):
    example = EXAMPLES["Subscribe"]
    for file, text in example.files.items():
        scratch.write(file, text)
    scratch.define(example.steps)
    lineage = Lineage(scratch.load())
    [start] = lineage.columns("sales.csv.amount")
    reached = [str(each.place) for each in branches(start, lineage.targets)]
    assert [each for each in reached if not each.startswith("f/")] == [
        "topic f/trade:sales.amount",
        "file out.csv.amount",
    ]

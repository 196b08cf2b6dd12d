"""The reference cases and real exports, which are read in place beside the checkout."""

import json
from pathlib import Path

import pytest
from lxml import etree

from runtime.errors import RowError
from runtime.expressions.checker import check
from runtime.expressions.scope import Scope
from runtime.expressions.settings import Settings
from runtime.expressions.standalone import Question, json_text
from runtime.expressions.syntax import ExpressionError
from runtime.expressions.terms import Column
from runtime.model.types import BIGINT, DATETIME, DOUBLE, INVALID, STRING

SHARED = Path(__file__).parents[4] / "shared"
CASES = SHARED / "reference/expression-cases.jsonl"
LINES = CASES.read_bytes().splitlines() if CASES.exists() else []

pytestmark = pytest.mark.skipif(not SHARED.exists(), reason="the reference material is absent")


@pytest.mark.parametrize(
    "line",
    [
        pytest.param(line, id=case["expr"])
        for line in LINES
        if not ((case := json.loads(line)).get("disputed") or case.get("unsure"))
    ],
)
def test_settled_cases(line):
    question, expected = Question.from_json(line), json.loads(line)["expect"]
    if expected == {"error": True}:
        with pytest.raises(RowError):
            question.answer(powercenter=True)
    else:
        value = json.loads(json_text(question.answer(powercenter=True)))
        assert value == (pytest.approx(expected, rel=1e-12) if isinstance(expected, float) else expected)


class Exported(Scope):
    """The ports of an exported transformation. What the engine would supply fits every type."""

    def __init__(self, transformation):
        super().__init__(Settings(powercenter=True, high_precision=False))
        fields = [*transformation.iter("TRANSFORMFIELD"), *transformation.getparent().iter("MAPPINGVARIABLE")]
        self.types = {each.get("NAME").upper(): each.get("DATATYPE") for each in fields}

    def name(self, name):
        if name.upper() not in self.types:
            return Column(name, INVALID)
        words = {"string": STRING, "text": STRING, "date": DATETIME, "int": BIGINT}
        return Column(name, next((words[each] for each in words if each in self.types[name.upper()]), DOUBLE))

    def call(self, prefix, name, arguments):
        return Column(name, INVALID)

    def aggregate(self, call):
        return Column(call.name, call.type)

    def set_variable(self, function, variable, value):
        return variable


def test_the_expressions_of_real_exports_check():
    parser = etree.XMLParser(resolve_entities=False)
    exports = [
        each for each in SHARED.glob("exports/*/*") if each.is_file() and b"<POWERMART" in each.read_bytes()
    ]
    checked, findings = 0, set()
    for transformation in (
        each for path in exports for each in etree.parse(path, parser).iter("TRANSFORMATION")
    ):
        scope = Exported(transformation)
        for text in transformation.xpath("*/@EXPRESSION[. != '']"):
            checked += 1
            try:
                check(str(text), scope)
            except ExpressionError as error:
                findings |= {message for _, message in error.findings}
    assert checked > 4000
    assert findings == {"the expression is empty"}  # those that are only a comment

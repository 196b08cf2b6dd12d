"""Turns an expression's text into a typed term, or says all that is wrong with it."""

import math
from decimal import Decimal

from lark import Token

from runtime.expressions import numbers
from runtime.expressions.coercion import require_condition
from runtime.expressions.functions import FUNCTIONS
from runtime.expressions.scope import Mistake, Scope
from runtime.expressions.settings import Settings
from runtime.expressions.syntax import (
    MAX_NESTING,
    TOO_DEEP,
    Call,
    Chain,
    ExpressionError,
    Node,
    offset_of,
    parse,
)
from runtime.expressions.terms import Const, Term, depth_of
from runtime.model.problems import unknown
from runtime.model.types import (
    BIGINT,
    DOUBLE,
    INTEGER,
    INVALID,
    MAX_DECIMAL_DIGITS,
    NULL,
    STRING,
    DataType,
    Kind,
)

_NUMBERED = (
    ("FALSE", "TRUE"),
    ("DD_INSERT", "DD_UPDATE", "DD_DELETE", "DD_REJECT"),
    (
        "TC_CONTINUE_TRANSACTION",
        "TC_COMMIT_BEFORE",
        "TC_COMMIT_AFTER",
        "TC_ROLLBACK_BEFORE",
        "TC_ROLLBACK_AFTER",
    ),
)
CONSTANTS = {"NULL": Const(None, NULL)} | {
    name: Const(value, INTEGER) for names in _NUMBERED for value, name in enumerate(names)
}

_CLOCKS = {"SYSDATE": "SS", "SYSTIMESTAMP": "US"}
_SYNONYMS = {"!=": "<>", "^=": "<>"}
_SQL_HABITS = {
    **dict.fromkeys(("NVL", "COALESCE", "IFNULL"), "IIF(ISNULL(value), other, value)"),
    "TRIM": "LTRIM(RTRIM(text))",
    "REPLACE": "REPLACESTR(1, text, old, new)",
    "TO_NUMBER": "TO_DECIMAL, TO_INTEGER or TO_FLOAT",
}
_INVALID = Const(None, INVALID)


def check(text: str, scope: Scope) -> Term:
    checker = _Checker(scope)
    term = checker.term(parse(text))
    if depth_of(term) > MAX_NESTING:
        checker.findings.append((0, TOO_DEEP))
    if checker.findings:
        raise ExpressionError(checker.findings)
    return term


def check_condition(text: str, scope: Scope) -> Term:
    term = check(text, scope)
    try:
        require_condition(term, "a condition")
    except Mistake as mistake:
        raise ExpressionError([(0, str(mistake))]) from None
    return term


class _Checker:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self.findings: list[tuple[int, str]] = []

    def term(self, node: Node) -> Term:
        if isinstance(node, Call):
            if node.name.upper() == "COUNT" and node.arguments[:1] == ("*",):
                return self._bind(node.name, (CONSTANTS["TRUE"], *map(self.term, node.arguments[1:])))
            return self._bind(node.name, tuple(map(self.term, node.arguments)))
        if isinstance(node, Chain):
            result, *operands = map(self.term, node.operands)
            if node.operators[0].type in ("AND", "OR", "JOIN"):
                return self._bind(node.operators[0], (result, *operands))
            for operator, operand in zip(node.operators, operands, strict=True):
                result = self._bind(operator, (result, operand))
            return result
        try:
            return self._leaf(node)
        except Mistake as mistake:
            return self._report(node, mistake)

    def _leaf(self, token: Token) -> Term:
        if token.type == "TEXT":
            return Const(token[1:-1], STRING)
        if token.type == "NUMBER":
            return _number(str(token), self._scope.settings)
        if token.type == "STAR":
            raise Mistake("* stands for a whole row only in COUNT(*)")
        if unit := _CLOCKS.get(token.upper()):
            return FUNCTIONS["SYSTIMESTAMP"].bind((Const(unit, STRING),), self._scope)
        return CONSTANTS.get(token.upper()) or self._scope.name(str(token))

    def _bind(self, token: Token, arguments: tuple[Term, ...]) -> Term:
        try:
            term = self._call(str(token), arguments)
        except Mistake as mistake:
            return self._report(token, mistake)
        return _INVALID if any(each.type.kind is Kind.INVALID for each in arguments) else term

    def _call(self, name: str, arguments: tuple[Term, ...]) -> Term:
        if name.startswith(":"):
            prefix, _, name = name[1:].partition(".")
            return self._scope.call(prefix.upper(), name, arguments)
        if declared := FUNCTIONS.get(_SYNONYMS.get(name, name.upper())):
            return declared.bind(arguments, self._scope)
        if instead := _SQL_HABITS.get(name.upper()):
            raise Mistake(f"unknown function '{name}'; write {instead}")
        named = (each.name for each in FUNCTIONS.values() if each.family != "operator")
        raise Mistake(unknown("function", name, named))

    def _report(self, token: Token, mistake: Mistake) -> Term:
        self.findings.append((offset_of(token), str(mistake)))
        return _INVALID


def _number(text: str, settings: Settings) -> Const:
    whole, point, fraction = text.partition(".")
    digits = len(whole.lstrip("0")) + len(fraction)
    if "e" not in text.lower():
        exact = Decimal(text)
        as_double = settings.powercenter and not settings.high_precision and digits > numbers.DOUBLE_DIGITS
        if not point and exact <= numbers.BIGINT_MAX and not as_double:
            return Const(int(exact), INTEGER if exact <= numbers.integer_bounds(INTEGER)[1] else BIGINT)
        most = numbers.POWERCENTER_DIGITS if settings.powercenter else MAX_DECIMAL_DIGITS
        if settings.high_precision and digits <= most:
            return Const(exact, DataType(Kind.DECIMAL, None, len(fraction)))
        if settings.high_precision and not settings.powercenter:
            raise Mistake(f"a decimal has at most {most} digits; shorten this one, or add e0 for a double")
    if not math.isfinite(float(text)):
        raise Mistake("this number is too large for a double")
    return Const(float(text), DOUBLE)

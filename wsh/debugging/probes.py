"""Expressions that a person tries on the rows at a step."""

from collections.abc import Callable
from typing import Any

from runtime.engine.builder import Builder, PortScope
from runtime.engine.flow import Flow
from runtime.engine.given_values import looks_secret
from runtime.errors import UsageError
from runtime.expressions.checker import check, check_condition
from runtime.expressions.rowcode import function_of
from runtime.expressions.scope import Mistake
from runtime.expressions.syntax import ExpressionError
from runtime.expressions.terms import Const, Term
from wsh.debugging.taps import Tap


class _Onlooker(PortScope):
    """Reads ports and parameters, and changes nothing in the run."""

    def name(self, name: str) -> Term:
        term = super().name(name)
        if name.startswith("$") and looks_secret(name, str(term.value) if isinstance(term, Const) else ""):
            raise Mistake(f"{name} may be a secret, so it is not shown")
        return term

    def call(self, prefix: str, name: str, arguments: tuple[Term, ...]) -> Term:
        if prefix != "UDF":
            raise Mistake(f":{prefix} cannot be called here; call it in a port of the mapping")
        return super().call(prefix, name, arguments)

    def set_variable(self, function: str, variable: Term, value: Term | None) -> Term:
        raise Mistake(f"{function} would change the run; read the variable instead")

    def running(self, initial: object, update: Callable[[Term], Term]) -> Term:
        raise Mistake("this function reads several rows; use it in a port of the mapping")


def compile_probe(build: Builder, tap: Tap, text: str, *, condition: bool) -> Callable[..., Any]:
    """A function of the tap's columns."""
    scope = _Onlooker(build, Flow(build.plan, tap.point.name, tap.target.parent, tap.ports))
    known = len(build.problems)
    try:
        term = (check_condition if condition else check)(text, scope)
    except ExpressionError as error:
        what = "condition" if condition else "expression"
        raise UsageError(f"the {what} at {tap.point.name}: {error}") from None
    if len(build.problems) > known:
        build.problems.raise_any()
    return function_of(term, tap.target.columns)

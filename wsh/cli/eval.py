"""`wsh eval`."""

import json
import sys
from enum import StrEnum
from typing import Annotated

import typer

from runtime.errors import UsageError, WshError
from wsh.cli.context import JsonOption, printable

MAX_LINE_BYTES = 1 << 20
CONTEXT = {"ignore_unknown_options": True}
"""An expression may start with a minus sign."""


class Semantics(StrEnum):
    NATIVE = "native"
    POWERCENTER = "powercenter"


commands = typer.Typer()


@commands.command("eval", context_settings=CONTEXT)
def evaluate(
    expression: Annotated[str | None, typer.Argument(metavar="EXPR", help="The expression.")] = None,
    jsonl: Annotated[
        bool, typer.Option("--jsonl", help='Answer each {"expr": ...} line of standard input with one line.')
    ] = False,
    semantics: Annotated[Semantics, typer.Option(help="Whose defaults apply.")] = Semantics.NATIVE,
    as_json: JsonOption = False,
) -> None:
    """Evaluates an expression. It needs no project."""
    from runtime.expressions.standalone import Question, json_text
    from runtime.expressions.syntax import ExpressionError

    if jsonl == (expression is not None):
        raise UsageError('give either one expression, as in wsh eval "1 + 1", or --jsonl')
    powercenter = semantics is Semantics.POWERCENTER
    if expression is None:
        _answer_lines(powercenter)
        return
    try:
        value = Question.model_construct(expr=expression).answer(powercenter=powercenter)
    except ExpressionError as error:
        raise UsageError(str(error)) from None
    plain = printable(json_text(value, ascii_only=False))
    typer.echo(f'{{"value": {json_text(value)}}}' if as_json else plain)


def _answer_lines(powercenter: bool) -> None:
    from runtime.expressions.standalone import Question, json_text

    while line := sys.stdin.buffer.readline(MAX_LINE_BYTES + 1):
        try:
            _refuse_if_long(line)
            question = Question.from_json(line.removeprefix(b"\xef\xbb\xbf"))
            answer = f'{{"value": {json_text(question.answer(powercenter=powercenter))}}}'
        except WshError as error:
            answer = json.dumps({"error": str(error)})
        print(answer, flush=True)


def _refuse_if_long(line: bytes) -> None:
    if len(line) > MAX_LINE_BYTES:
        while line and not line.endswith(b"\n"):
            line = sys.stdin.buffer.readline(MAX_LINE_BYTES)
        raise UsageError(f"the line is longer than {MAX_LINE_BYTES:,} bytes; shorten it")

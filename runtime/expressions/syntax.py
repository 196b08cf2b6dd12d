"""Reads an expression's text into a tree that knows no types yet."""

from dataclasses import dataclass
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

from runtime.errors import WshError
from runtime.model.document import Text

MAX_LENGTH = 65_536
MAX_NESTING = 128
"""Keeps every recursive walk of a tree, Python's compiler among them, inside the default stack."""
TOO_DEEP = f"the expression nests more than {MAX_NESTING} levels deep; move a part into a port of its own"

_GRAMMAR = r"""
?start: either
?either: both | both (OR both)+ -> chain
?both: equality | equality (AND equality)+ -> chain
?equality: order | order (EQUALITY order)+ -> chain
?order: joined | joined (ORDER joined)+ -> chain
?joined: sum | sum (JOIN sum)+ -> chain
?sum: product | product (SIGN product)+ -> chain
?product: unary | unary ((STAR | DIVIDE) unary)+ -> chain
?unary: atom | (SIGN | NOT) unary -> call
?atom: (NUMBER | TEXT | NAME) -> leaf
     | (NAME | PREFIXED) "(" (argument ("," argument)*)? ")" -> call
     | PREFIXED -> call
     | "(" either ")"
?argument: either | STAR -> leaf

OR: "OR"i
AND: "AND"i
NOT: "NOT"i
EQUALITY.2: "=" | "<>" | "!=" | "^="
ORDER: "<=" | ">=" | "<" | ">"
JOIN: "||"
SIGN: "+" | "-"
STAR: "*"
DIVIDE: "/" | "%"
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
TEXT: /'[^']*'/
NAME: /([^\W\d]|[$#@])[\w$#@]*(\.[\w$#@]+)*/
PREFIXED: /:[A-Za-z]+(\.[\w$#@]+)+/
COMMENT.3: /(--|\/\/)[^\r\n]*/
%ignore COMMENT
%ignore /\s+/
"""

_CHARACTER_HINTS = {
    "'": "this text has no closing quote",
    **dict.fromkeys('"\u2018\u2019\u201c\u201d', "text goes in straight single quotes, as in 'abc'"),
    "|": "write || to join text",
    "&": "write AND",
    "!": "write NOT or !=",
    ":": "write a prefixed call as :LKP.name(arguments)",
}
_WORD_HINTS = {
    "IS": "write ISNULL(value) to test for NULL",
    "BETWEEN": "write value >= low AND value <= high",
    "IN": "write IN(value, first, second)",
    "LIKE": "write SQL_LIKE(text, pattern)",
    "WHEN": "write IIF or DECODE in place of CASE",
}


class ExpressionError(WshError):
    """All that is wrong with one expression, each finding with its offset in the text."""

    def __init__(self, findings: list[tuple[int, str]]) -> None:
        self.findings = sorted(set(findings))
        super().__init__("\n".join(f"character {offset + 1}: {message}" for offset, message in self.findings))


@dataclass(frozen=True, slots=True)
class Call:
    """A function, a prefixed call or a unary operator."""

    name: Token
    arguments: tuple["Node", ...]
    depth: int


@dataclass(frozen=True, slots=True)
class Chain:
    """Operands joined by operators of one level, which group leftwards."""

    operators: tuple[Token, ...]
    operands: tuple["Node", ...]
    depth: int


Node = Token | Call | Chain


def offset_of(token: Token) -> int:
    return token.start_pos or 0


@v_args(inline=True)
class _Builder(Transformer[Token, Node]):
    """Runs as the parser reduces, so no depth of text makes it recurse."""

    def leaf(self, token: Token) -> Node:
        return token

    def call(self, name: Token, *arguments: Node) -> Node:
        return Call(name, arguments, _depth_above(arguments, name))

    def chain(self, *parts: Any) -> Node:
        return Chain(parts[1::2], parts[::2], _depth_above(parts[::2], parts[1]))


def _depth_above(nodes: tuple[Node, ...], token: Token) -> int:
    depth = 1 + max((node.depth for node in nodes if not isinstance(node, Token)), default=1)
    if depth > MAX_NESTING:
        raise ExpressionError([(offset_of(token), TOO_DEEP)])
    return depth


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", lexer="basic", transformer=_Builder())


_trees: WeakKeyDictionary[Text, Node] = WeakKeyDictionary()


def parse(text: str) -> Node:
    """A session is planned to be checked and again to be run, so a definition's tree lasts as long as it does."""
    if not isinstance(text, Text):
        return _parse(text)
    if (tree := _trees.get(text)) is None:
        tree = _trees[text] = _parse(str(text))
    return tree


def _parse(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        message = f"the expression is longer than {MAX_LENGTH:,} characters; split it over several ports"
        raise ExpressionError([(0, message)])
    try:
        node: Any = _parser().parse(text)
    except UnexpectedCharacters as error:
        hint = _CHARACTER_HINTS.get(error.char, "it has no meaning outside quotes")
        raise ExpressionError([(error.pos_in_stream or 0, f"unexpected {error.char!r}: {hint}")]) from None
    except UnexpectedToken as error:
        raise ExpressionError([_explain(error, text)]) from None
    assert isinstance(node, Node)
    return node


def _explain(error: UnexpectedToken, text: str) -> tuple[int, str]:
    token, wants_value = error.token, "NUMBER" in error.expected
    if token.type == "$END":
        if not any(_parser().lex(text)):
            return 0, "the expression is empty"
        return len(
            text.rstrip()
        ), f"the expression ends where {'a value' if wants_value else repr(')')} is expected"
    if wants_value:
        hint = "a value is expected here"
    elif token.type == "RPAR":
        hint = "no '(' is open"
    elif token.type == "TEXT" and text[: offset_of(token)].endswith("'"):
        hint = "write a quote inside text as 'a' || CHR(39) || 'b'"
    else:
        hint = _WORD_HINTS.get(token.upper(), "an operator or a bracket is missing before it")
    return offset_of(token), f"unexpected {token[:40]!r}: {hint}"

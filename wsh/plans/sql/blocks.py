"""A block's text as a dialect takes it."""

import re

from runtime.expressions.scope import Mistake
from wsh.plans.sql.definitions import ActionDesign
from wsh.plans.sql.template import Template

_PROCEDURAL = re.compile(
    r"(?:\s|--[^\n]*+|/\*.*?\*/)*+"
    r"(DECLARE|BEGIN(?!\s*(?:;|(?:WORK|TRANSACTION|TRAN|DEFERRED|IMMEDIATE|EXCLUSIVE)\b)))\b",
    re.IGNORECASE | re.DOTALL,
)
_CALL = re.compile(
    r"(?:(?:CALL|EXEC|EXECUTE)\s+)?([^\s(;]+)\s*(?:\((.*)\))?[\s;]*", re.IGNORECASE | re.DOTALL
)


def is_procedural(block: ActionDesign) -> bool:
    return block.sql is None or _PROCEDURAL.match(block.sql) is not None


def template_of(block: ActionDesign, dialect: str = "") -> Template:
    """Raises Mistake."""
    text = (block.sql or block.procedure or "").strip()
    if not is_procedural(block):
        return Template(text)
    if dialect == "sqlite":
        raise Mistake("SQLite has no procedures; write `sql`, or name the block's `databases`")
    if _PROCEDURAL.match(text):
        return Template(f"DO $wsh$ {text}\n$wsh$" if dialect == "postgres" else text, whole=True)
    if not (call := _CALL.fullmatch(text)):
        raise Mistake("a procedure is a call such as refresh(1), or a block that opens with BEGIN or DECLARE")
    form = {"oracle": "BEGIN {}({}); END;", "tsql": "EXEC {} {}"}.get(dialect, "CALL {}({})")
    return Template(form.format(call[1], call[2] or ""), whole=True)

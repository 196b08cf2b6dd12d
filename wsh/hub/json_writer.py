"""Rows of views to a JSON reply."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from runtime.contracts.rows import Row
from runtime.model.types import Kind
from wsdl.faults import Cause, FaultError, shortened
from wsdl.simple_values import simple_writer
from wsdl.tree import Simple
from wsdl.values import xsd_type
from wsh.hub.contracts import MessageView, ViewRow
from wsh.hub.json_reader import MAX_DEPTH
from wsh.hub.json_shapes import Shape


def nest_rows(shape: Shape, views: Sequence[MessageView], rows: Sequence[ViewRow]) -> Any:
    """Rows may come in any order. Raises FaultError rather than leave one out or send it twice."""
    nesting = _Nesting(views, rows)
    document = nesting.group(shape, None, None, 1)
    for (view, _, parent), lost in nesting.waiting.items():
        key = "NULL" if parent is None else shortened(str(parent))
        raise _unwritable(f"{len(lost)} rows of {views[view].name} have no parent with the key {key}")
    return {} if document is None else document


class _Nesting:
    def __init__(self, views: Sequence[MessageView], rows: Sequence[ViewRow]) -> None:
        order = {view.name: at for at, view in enumerate(views)}
        # The innermost parent first, for a row that also holds the keys of rows further out.
        links = [
            [
                list(view.columns).index(column)
                for column, parent in sorted(view.parents.items(), key=lambda each: -order.get(each[1], 0))
                if parent in order
            ]
            for view in views
        ]
        self.waiting: dict[tuple[int, int | None, Any], list[Row]] = defaultdict(list)
        self._keys: set[tuple[int | None, Any]] = set()
        for view, row in rows:
            link = next((each for each in links[view] if row[each] is not None), None)
            self.waiting[view, link, None if link is None else row[link]].append(row)

    def group(self, shape: Shape, link: int | None, parent: Any, depth: int) -> Any:
        rows = [()] if shape.view is None else self.waiting.pop((shape.view, link, parent), [])
        if rows and depth > MAX_DEPTH:
            raise _unwritable(f"{shape.name} is nested more than {MAX_DEPTH} deep")
        if len(rows) > 1 and not shape.repeats:
            raise _unwritable(f"{shape.name} takes one row, but has {len(rows)}")
        objects = [self._object(shape, row, depth) for row in rows]
        return objects if shape.repeats else next(iter(objects), None)

    def _object(self, shape: Shape, row: Row, depth: int) -> dict[str, Any]:
        members = {
            name: None if row[place] is None else _writer(simple)(row[place])
            for name, (place, simple) in shape.fields.items()
        }
        key = None if shape.key is None else row[shape.key]
        if key is not None:
            if (shape.view, key) in self._keys:
                raise _unwritable(f"two rows of {shape.name} have the key {shortened(str(key))}")
            self._keys.add((shape.view, key))
        for name, (inner, link) in shape.nested.items():
            members[name] = self.group(inner, link, key, depth + 1)
        return members


@lru_cache(maxsize=1024)
def _writer(simple: Simple) -> Callable[[Any], Any]:
    """Decimals are strings, since most JSON parsers would read a number as a double."""
    if simple.type.kind is Kind.INTEGER:
        return bool if simple.form == "boolean" else int
    as_is: dict[str, Callable[[Any], Any]] = {"string": str, "double": float}
    return as_is.get(xsd_type(simple.type)) or simple_writer(simple, in_attribute=False)


def _unwritable(cause: str) -> FaultError:
    return FaultError(Cause.UNWRITABLE, f"nothing was committed, since the reply cannot be sent: {cause}")

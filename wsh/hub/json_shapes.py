"""How a message's views nest in JSON. The reader, the writer and the OpenAPI document all follow this."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from wsdl.tree import Simple
from wsh.hub.contracts import MessageView


@dataclass(eq=False)
class Shape:
    """The object that stands for a view's row."""

    name: str
    view: int | None = None
    """None for the object that only holds a message's several outermost views."""
    width: int = 0
    key: int | None = None
    repeats: bool = False
    fields: dict[str, tuple[int, Simple]] = field(default_factory=dict)
    """Each column's place in the row, and its type. Keys are left out."""
    nested: dict[str, tuple["Shape", int | None]] = field(default_factory=dict)
    """Each view within this one, and the place in its rows of this view's key."""

    def nest(self, inner: "Shape", foreign_key: int | None) -> None:
        name = inner.name
        while name in self.fields or name in self.nested:
            name += "_rows"
        self.nested[name] = inner, foreign_key


def message_shape(views: Sequence[MessageView]) -> Shape:
    shapes = {view.name: _shape(at, view) for at, view in enumerate(views)}
    message = Shape("")
    for view in views:
        parents = {column: name for column, name in view.parents.items() if name in shapes}
        for column, name in parents.items():
            shapes[name].nest(shapes[view.name], list(view.columns).index(column))
        if set(parents.values()) <= {view.name}:
            message.nest(shapes[view.name], None)
    return next(iter(message.nested.values()))[0] if len(message.nested) == 1 else message


def _shape(at: int, view: MessageView) -> Shape:
    fields = {
        name: (place, Simple(port, "boolean" if name in view.booleans else ""))
        for place, (name, port) in enumerate(view.columns.items())
        if name != view.key and name not in view.parents
    }
    key = list(view.columns).index(view.key) if view.key else None
    return Shape(view.name, at, len(view.columns), key, view.repeats, fields)

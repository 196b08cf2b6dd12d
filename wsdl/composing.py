"""Rows to elements, in schema order. Rows may come in any order: they meet their parents in a `Shelf`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from itertools import chain
from typing import Any, NamedTuple, Protocol

from runtime.contracts.rows import Row
from wsdl.faults import shortened
from wsdl.markup import escape, split_tag
from wsdl.row_views import Binding, Place, Spot
from wsdl.simple_values import simple_writer
from wsdl.tree import XML, XSI, XSI_TYPE, Declaration, DocumentError, ShapeError, spelled


class Part(NamedTuple):
    """A row, ready to be written."""

    link: int
    """Stands for its view, its parent's view and the path between them."""
    parent: str
    view: int
    key: str | None
    texts: tuple[str | None, ...]
    extra: Any = None
    """The caller's own."""


class Shelf(Protocol):
    def __len__(self) -> int: ...

    def add(self, parts: Iterable[Part]) -> None: ...

    def under(self, link: int, parent: str) -> Iterator[Part]:
        """In the order in which they were added."""

    def repeated_key(self) -> tuple[int, str] | None: ...

    def orphan(self, link: int, parent_view: int) -> Part | None: ...


class MemoryShelf:
    def __init__(self) -> None:
        self._parts: dict[tuple[int, str], list[Part]] = defaultdict(list)
        self._keys: Counter[tuple[int, str | None]] = Counter()

    def __len__(self) -> int:
        return self._keys.total()

    def add(self, parts: Iterable[Part]) -> None:
        for part in parts:
            self._parts[part.link, part.parent].append(part)
            self._keys[part.view, part.key] += 1

    def under(self, link: int, parent: str) -> Iterator[Part]:
        return iter(self._parts.get((link, parent), ()))

    def repeated_key(self) -> tuple[int, str] | None:
        return next(((view, key) for (view, key), n in self._keys.items() if n > 1 and key is not None), None)

    def orphan(self, link: int, parent_view: int) -> Part | None:
        lost = (
            v[0]
            for (at, key), v in self._parts.items()
            if at == link and (parent_view, key) not in self._keys
        )
        return next(lost, None)


@dataclass(eq=False, slots=True)
class _Node:
    declared: Declaration
    name: str
    children: list["_Node"] = field(default_factory=list)
    attributes: list[tuple[str, int | None, bool]] = field(default_factory=list)
    text: int | None = None
    link: int | None = None
    """Set if the element is a view's row."""
    keyed: bool = False
    columns: list[int] = field(default_factory=list)
    links: list[tuple[int, bool]] = field(default_factory=list)
    """With `columns`: what in or below it, for the same row, makes it present."""
    declarations: str = ""


def _key_text(key: Any) -> str | None:
    """7, 7.0 and '7' are one key."""
    if isinstance(key, float | Decimal):
        return str(int(key)) if key == int(key) else str(float(key))
    return None if key is None else str(key)


class Composer:
    """Compiled once. Raises ShapeError for views that do not say where each value goes.

    `exact` writes decimals with the digits that they have, rather than at their type's scale.
    """

    def __init__(self, binding: Binding, *, exact: bool = False) -> None:
        self.binding, self._exact = binding, exact
        self._places = {place.way[-1]: place for place in binding.places}
        if len(self._places) < len(binding.places):
            raise ShapeError("two views have the same `rows`; write that element from one")
        self.root_place = self._places.get(binding.root)
        self._links: dict[tuple[int, int | None, str], int] = {}
        self._routes: list[list[tuple[int | None, str, int]]] = [[] for _ in binding.views]
        tags = [way[-1].tag for way in binding.root.walk()]
        self._default = split_tag(tags[0])[0] if all("}" in tag for tag in tags) else ""
        self._prefixes = {XML: "xml"}
        self._writers: dict[int, list[Callable[[Any], str]]] = {}
        for place in binding.places:
            self._writers.setdefault(place.view, list(map(self._writer, place.spots)))
        self._root = self._node(binding.root, None)
        declared = {f"xmlns:{prefix}": each for each, prefix in self._prefixes.items() if each != XML}
        for name, each in (({"xmlns": self._default} if self._default else {}) | declared).items():
            self._root.declarations += f' {name}="{escape(each).replace(chr(34), "&quot;")}"'

    def _name(self, tag: str, default: str = "") -> str:
        namespace, name = split_tag(tag)
        if namespace in ("", default):
            return name
        prefix = "xsi" if namespace == XSI else f"ns{len(self._prefixes)}"
        return f"{self._prefixes.setdefault(namespace, prefix)}:{name}"

    def _writer(self, spot: Spot | None) -> Callable[[Any], str]:
        if spot is None:
            return str
        simple = replace(spot.value, type=spot.value.type.unbounded) if self._exact else spot.value
        write = simple_writer(simple, spot.attribute is not None)
        if spot.attribute and spot.attribute.tag == XSI_TYPE:
            names = {n: self._name(f"{{{space}}}{n}") for n, space in spot.way[-1].subtypes.items()}
            return lambda value: names[write(value)]
        return write

    def _link(self, place: Place, around: Place | None) -> int:
        view, parent = self.binding.views[place.view], place.parent
        column = place.keys.index(parent) + bool(view.key) if parent and parent in place.keys else None
        top = len(around.way) if around else 0
        if any(each.repeats for each in place.way[top:-1]) or any(
            spot and place.way[-1] not in spot.way for spot in place.spots
        ):
            raise ShapeError(
                f"view {view.name} is denormalized, so it cannot be written; use normalized views"
            )
        if around and around is not self.root_place and (parent is not around or column is None):
            outer = self.binding.views[around.view].name
            raise ShapeError(
                f"view {view.name} needs a foreign key; give {outer} a `key` and name it in `parents`"
            )
        if len(view.rows) > 1 and not view.which:
            raise ShapeError(f"view {view.name} has several `rows`; add a `which` column to tell them apart")
        identity = (place.view, parent.view if parent and column is not None else None, place.label)
        if identity not in self._links:
            self._links[identity] = len(self._links)
            self._routes[place.view].append((column, place.label, self._links[identity]))
        return self._links[identity]

    def _node(self, declared: Declaration, around: Place | None) -> _Node:
        node, place = _Node(declared, self._name(declared.tag, self._default)), self._places.get(declared)
        if place:
            node.link = self._link(place, around)
            node.keyed = place.parent is not None and place.parent in place.keys
        owner = place or around
        own = {
            s.attribute: at
            for at, s in enumerate(owner.spots if owner else ())
            if s and s.way[-1] is declared
        }
        node.text, node.columns = own.get(None), list(own.values())
        node.attributes = [
            (self._name(each.tag), own.get(each), each.required)
            for each in declared.attributes
            if each in own or each.required
        ]
        for child in (self._node(each, owner) for each in declared.children if not each.too_deep):
            if child.link is not None:
                node.links.append((child.link, child.keyed))
            elif child.columns or child.links or child.declared.required:
                node.columns += child.columns
                node.links += child.links
            else:
                continue
            node.children.append(child)
        if declared.refusal and (place or node.columns or node.links):
            raise ShapeError(f"<{declared.name}> has {declared.refusal}, which cannot be written from rows")
        if declared.nillable:
            self._name(XSI_TYPE)
        return node

    def part(self, at: int, row: Row) -> Part:
        """From a row of that view's ports. Raises DocumentError."""
        view = self.binding.views[at]
        first = len(row) - len(view.columns)
        texts = []
        for name, write, value in zip(view.columns, self._writers[at], row[first:], strict=True):
            try:
                texts.append(None if value is None else write(value))
            except ValueError as error:
                raise DocumentError(f"{name}: {shortened(str(value))!r} {error}") from None
        routes = [each for each in self._routes[at] if not view.which or each[1] == row[first - 1]]
        if not routes:
            labels = ", ".join(dict.fromkeys(each[1] for each in self._routes[at]))
            raise DocumentError(f"{view.which}: {row[first - 1]!r} is not one of {labels}")
        for column, _, link in routes if len(routes) == 1 else sorted(routes, key=lambda r: r[0] is None):
            if (parent := "" if column is None else _key_text(row[column])) is not None:
                return Part(link, parent, at, _key_text(row[0]) if view.key else None, tuple(texts))
        raise DocumentError(f"a row of {view.name} has no parent, since {' and '.join(view.parents)} is NULL")

    def documents(self, shelf: Shelf, indent: bool = False) -> Iterator[tuple[Part, Iterator[str]]]:
        """Each root with its text in pieces, which must be used up in turn. Raises DocumentError."""
        views, root = self.binding.views, self._root
        if repeated := shelf.repeated_key():
            raise DocumentError(f"two rows of {views[repeated[0]].name} have the key {repeated[1]}")
        writing = _Writing(shelf, "  " if indent else "")
        roots = [Part(-1, "", -1, None, ())] if root.link is None else shelf.under(root.link, "")
        for number, part in enumerate(roots):
            if number and any(not keyed for _, keyed in root.links):
                raise DocumentError(f"<{root.name}> has several rows; give its children foreign keys")
            writing.count += root.link is not None
            yield part, writing.document(root, part)
        if writing.count != len(shelf):
            for (view, parent, _), link in self._links.items():
                if parent is not None and (lost := shelf.orphan(link, parent)):
                    raise DocumentError(
                        f"a row of {views[view].name} has no parent: no row of {views[parent].name} has the"
                        f" key {lost.parent}"
                    )
            raise DocumentError(
                f"{len(shelf) - writing.count} rows are not under {spelled((root.declared,))}: its row is missing,"
                " their keys form a circle, or they are nested deeper than `recursion` allows"
            )

    def write(self, rows: Sequence[tuple[int, Row]]) -> list[str]:
        """The reverse of `Shredder.read`: a document for each root row. Raises DocumentError."""
        shelf = MemoryShelf()
        shelf.add(self.part(view, row) for view, row in rows)
        return ["".join(pieces) for _, pieces in self.documents(shelf)]


class _Writing:
    def __init__(self, shelf: Shelf, indent: str) -> None:
        self.count = 0
        self._shelf, self._indent = shelf, indent
        self._out: list[str] = []

    def document(self, root: _Node, part: Part) -> Iterator[str]:
        yield from self._element(root, part, self._below(root, part), "\n" if self._indent else "")
        yield self._flushed()

    def _flushed(self) -> str:
        text = "".join(self._out)
        self._out.clear()
        return text

    def _below(self, node: _Node, part: Part) -> dict[int, Iterator[Part]]:
        below: dict[int, Iterator[Part]] = {}
        for link, keyed in node.links:
            if part.key is not None or not keyed:
                parts = self._shelf.under(link, (part.key or "") if keyed else "")
                if first := next(parts, None):
                    below[link] = chain((first,), parts)
        return below

    def _element(
        self, node: _Node, part: Part, below: dict[int, Iterator[Part]], margin: str
    ) -> Iterator[str]:
        out, texts, declared = self._out, part.texts, node.declared
        tag = f"{margin}<{node.name}{node.declarations}"
        for name, at, required in node.attributes:
            if at is not None and texts[at] is not None:
                tag += f' {name}="{texts[at]}"'
            elif required:
                raise _missing(f"the attribute {name} of <{declared.name}>", part)
        if node.text is not None and texts[node.text] is not None:
            out.append(f"{tag}>{texts[node.text]}</{node.name}>")
            return
        present = [
            child
            for child in node.children
            if (
                child.link in below
                if child.link is not None
                else any(texts[at] is not None for at in child.columns)
                or any(k in below for k, _ in child.links)
            )
        ]
        # A row's structure is nil only if it cannot be empty, since a nil one is read as no row.
        if (
            not present
            and declared.nillable
            and (
                node.link is None
                or declared.value
                or any(each.required and (each.repeats or not each.nillable) for each in declared.children)
            )
        ):
            out.append(f'{tag} xsi:nil="true"/>')
            return
        if not present and declared.value and declared.required and not declared.value.default:
            raise _missing(f"<{declared.name}>", part)
        out.append(f"{tag}>")
        inner, taken, empty = margin + self._indent, {}, True  # type: str, dict[int, tuple[int, str]], bool
        for child in node.children:
            if child not in present and not child.declared.required:
                continue
            empty = False
            for choice, branch in child.declared.choices:
                if (other := taken.setdefault(choice, (branch, child.name)))[0] != branch:
                    raise DocumentError(f"<{node.name}> takes <{other[1]}> or <{child.name}>, but has both")
            if child.link is None:
                yield from self._element(child, part, below, inner)
                continue
            if child.link not in below:
                raise _missing(f"<{child.declared.name}>", part)
            for number, row in enumerate(below[child.link]):
                if number and not child.declared.repeats:
                    raise DocumentError(
                        f"<{node.name}> takes one <{child.name}>, but has several rows for it"
                    )
                self.count += 1
                yield from self._element(child, row, self._below(child, row), inner)
                if len(out) > 2000:
                    yield self._flushed()
        out.append(f"{'' if empty else margin}</{node.name}>")


def _missing(what: str, part: Part) -> DocumentError:
    return DocumentError(
        f"{what} is required, but has no value{f' where the key is {part.key}' if part.key else ''}"
    )

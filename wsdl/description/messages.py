"""A message's headers and body as views of rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from functools import cached_property

from lxml import etree

from runtime.contracts.rows import Row
from runtime.model.types import DataType
from wsdl.composing import Composer
from wsdl.description.incoming import Incoming
from wsdl.description.outgoing import Outgoing
from wsdl.description.part_trees import Part, part_tree
from wsdl.description.schemas import Schemas
from wsdl.markup import Element, split_tag
from wsdl.row_views import Binding
from wsdl.shredding import Shredder
from wsdl.tree import XSI, Declaration, DocumentError, ShapeError, described
from wsdl.view_styles import derive_views

_HAS_NIL = etree.XPath("boolean(.//@xsi:nil)", namespaces={"xsi": XSI})
_RPC_RESULT = "{http://www.w3.org/2003/05/soap-rpc}result"


@dataclass(frozen=True)
class MessageView:
    name: str
    columns: Mapping[str, DataType]
    """In row order: the key, the foreign key, then the values."""
    key: str | None
    parents: Mapping[str, str]
    """Each foreign key, with its view."""
    header: bool
    path: str
    """Of the element that gives its rows."""
    booleans: frozenset[str]
    """The integer columns that stand for an xsd:boolean."""


@dataclass(frozen=True)
class Layout:
    """What a binding says of the body or of one header."""

    parts: tuple[Part, ...]
    encoded: bool = False
    wrapper: str | None = None
    """The tag of the element around the parts, in rpc style."""


class _Section:
    """One header, or the body."""

    def __init__(self, schemas: Schemas, layout: Layout, name: str, taken: set[str]) -> None:
        self.layout = layout
        trees = [part_tree(schemas, part, layout.encoded) for part in layout.parts]
        self.bare = layout.wrapper is None and len(trees) != 1
        """The root stands for the Body itself."""
        if layout.wrapper or self.bare:
            self.root = Declaration(layout.wrapper or name, children=trees, required=True)
        else:
            self.root = trees[0]
        if len({tree.name for tree in trees}) < len(trees):
            raise ShapeError(f"two parts of {name} have one name, which is not supported")
        views = derive_views(self.root, taken=taken)
        if not views[0].columns and not views[0].key:  # A row needs a column.
            views[0] = replace(views[0], key=f"XPK_{views[0].name}")
        self.binding = Binding(self.root, views)
        declared = [way[-1] for way in self.root.walk()]
        values = [v for each in declared for v in (each.value, *(a.value for a in each.attributes)) if v]
        self.plain = not (
            layout.encoded
            or self.bare
            or any(each.verbatim for each in declared)
            or any(value.form == "QName" for value in values)
        )
        """It is sent just as its declarations say."""
        self.extended = any(each.only_in for each in declared)
        self.nil_structures = any(each.nillable and not each.value for each in declared)

    @cached_property
    def composer(self) -> Composer:
        return Composer(self.binding)

    @cached_property
    def exact_composer(self) -> Composer:
        return Composer(self.binding, exact=True)

    def booleans(self, view: int) -> frozenset[str]:
        return frozenset(
            name
            for place in self.binding.places
            if place.view == view
            for name, spot in zip(self.binding.views[view].columns, place.spots, strict=True)
            if spot and spot.value.form == "boolean"
        )

    def top(self, body: Element) -> list[Element]:
        """The Body's elements, but for those that are only referred to."""
        elements = list(body.iterchildren(etree.Element))
        if self.layout.encoded:
            elements = elements[:1] + [each for each in elements[1:] if each.get("id") is None]
        if self.bare:
            return elements
        if len(elements) != 1:
            raise DocumentError(f"the Body must hold one <{self.root.name}>, not {len(elements)} elements")
        # SOAP gives the name of an rpc response no meaning, and servers differ.
        free = self.layout.wrapper and self.root.name.endswith("Response")
        if (tag := str(elements[0].tag)) != self.root.tag and not (free and self.layout.encoded):
            raise DocumentError(f"the Body holds {described(tag)}, not {described(self.root.tag)}")
        return elements

    def normalized(self, sent: list[Element], scope: Iterable[Element], strict: bool = False) -> Element:
        if self.plain and not (self.nil_structures and _HAS_NIL(sent[0])):
            return sent[0]
        incoming = Incoming(scope, self.layout.encoded, strict)
        if not self.bare and not self.layout.wrapper:
            return incoming.plain(self.root, sent[0])
        parts = (
            sent if self.bare else [e for e in sent[0].iterchildren(etree.Element) if e.tag != _RPC_RESULT]
        )
        made, declared = etree.Element(self.root.tag), self.root.children
        if self.layout.encoded and len(parts) == len(declared) == 1 and not strict:
            incoming.plain(declared[0], parts[0], made)  # A lone return value may have any name.
        else:
            incoming.fill(self.root, parts, made)
        return made

    def write(self, rows: list[tuple[int, Row]], exact: bool) -> str:
        composer = self.exact_composer if exact else self.composer
        if composer.root_place and not rows:
            rows = [(0, (None,) * len(self.binding.ports[0]))]
        texts = composer.write(rows)
        if len(texts) != 1:
            raise DocumentError(f"a message takes one row of {self.binding.views[0].name}, not {len(texts)}")
        if self.plain and not self.extended:
            return texts[0]
        plain = etree.fromstring(texts[0], etree.XMLParser(huge_tree=True))
        if not self.bare:
            return Outgoing(self.layout.encoded).text(self.root, plain)
        known = {each.tag: each for each in self.root.children}
        return "".join(Outgoing(self.layout.encoded).text(known[str(each.tag)], each) for each in plain)


class Message:
    """An input, output or fault. For a fault, the `detail` element takes the place of the Body.

    Views are built when first used, which raises ShapeError if the operation has a `refusal`.
    """

    def __init__(self, schemas: Schemas, name: str, body: Layout, headers: Sequence[Layout] = ()) -> None:
        self.name, self._schemas, self._body, self._headers = name, schemas, body, headers
        self.header_tags = tuple(each.parts[0].tag for each in headers)
        self.body_tag = body.wrapper or next((part.tag for part in body.parts), None)
        """Of the Body's first element; None if the Body is empty."""
        self.encoded = body.encoded

    @cached_property
    def _sections(self) -> list[_Section]:
        taken: set[str] = set()
        body = _Section(self._schemas, self._body, self.name, taken)
        return [*(_Section(self._schemas, each, self.name, taken) for each in self._headers), body]

    @cached_property
    def views(self) -> list[MessageView]:
        """Those of the headers, then those of the body; parents come first."""
        return [
            MessageView(
                view.name,
                ports,
                view.key,
                view.parents,
                section is not self._sections[-1],
                view.rows[0],
                section.booleans(at),
            )
            for section in self._sections
            for at, (view, ports) in enumerate(zip(section.binding.views, section.binding.ports, strict=True))
        ]

    @property
    def bindings(self) -> list[Binding]:
        """Each header's and then the body's declarations, with their views."""
        return [each.binding for each in self._sections]

    def compile(self, zone: tzinfo = UTC) -> "MessageCodec":
        return MessageCodec(self._schemas, self._sections, zone)


class MessageCodec:
    """Serves any number of messages at a time. Rows go with the index of their view in `Message.views`.

    Its methods raise DocumentError.
    """

    def __init__(self, schemas: Schemas, sections: list[_Section], zone: tzinfo) -> None:
        self._schemas, self._sections = schemas, sections
        self._shredders = [Shredder(each.binding, zone) for each in sections]
        self._owners = [(n, at) for n, each in enumerate(sections) for at in range(len(each.binding.views))]
        self._firsts = [self._owners.index((n, 0)) for n in range(len(sections))]

    def read(self, headers: Sequence[Element], body: Element) -> list[tuple[int, Row]]:
        """From the header entries and the Body element. A header that is absent gives no rows."""
        rows: list[tuple[int, Row]] = []
        for section, shredder, first in zip(self._sections, self._shredders, self._firsts, strict=True):
            if section is self._sections[-1]:
                sent = section.top(body)
            elif not (sent := [each for each in headers if each.tag == section.root.tag]):
                continue
            elif len(sent) > 1:
                raise DocumentError(f"the header <{section.root.name}> is sent {len(sent)} times")
            found = shredder.read(section.normalized(sent, (*headers, body)))
            rows += [(first + at, row) for at, row in found] if first else found
        return rows

    def write(self, rows: Iterable[tuple[int, Row]], *, exact: bool = False) -> tuple[str, str]:
        """What the Header and the Body hold. A header with no rows is left out. `exact` rounds no decimal."""
        shares: list[list[tuple[int, Row]]] = [[] for _ in self._sections]
        for view, row in rows:
            section, at = self._owners[view]
            shares[section].append((at, row))
        headers = zip(self._sections[:-1], shares[:-1], strict=True)
        header = "".join(each.write(own, exact) for each, own in headers if own)
        return header, self._sections[-1].write(shares[-1], exact)

    def validate(self, body: Element) -> None:
        """Checks the Body against the schema.

        No schema describes a SOAP-encoded body, so its structure, types and enumerations are checked.
        """
        section = self._sections[-1]
        sent, layout = section.top(body), section.layout
        if layout.encoded:
            self._shredders[-1].read(section.normalized(sent, (body,), strict=True))
            return
        elements = list(sent[0].iterchildren(etree.Element)) if layout.wrapper else sent
        if [each.tag for each in elements] != [part.tag for part in layout.parts]:
            expected = ", ".join(described(part.tag) for part in layout.parts) or "nothing"
            raise DocumentError(f"<{split_tag(layout.wrapper or 'Body')[1]}> must hold {expected}")
        for element, part in zip(elements, layout.parts, strict=True):
            self._schemas.check(element, part.type)

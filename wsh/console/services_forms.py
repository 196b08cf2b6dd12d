"""An operation's request as a form, and a filled form as a SOAP envelope."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count

from lxml import etree

from runtime.errors import UsageError
from runtime.model.types import Kind
from wsdl.description import SoapOperation
from wsdl.description.outgoing import Outgoing
from wsdl.envelope import Version, write_envelope
from wsdl.generator import MESSAGE_NAMESPACE
from wsdl.markup import Element
from wsdl.tree import XSI_NIL, XSI_TYPE, Declaration, DocumentError, Simple
from wsh.hub.contracts import Operation

MAX_FIELDS = 200

_FORM_SAMPLES = {"boolean": "true", "date": "2000-01-31", "hexBinary": "00"}
_KIND_SAMPLES = {
    Kind.INTEGER: "1",
    Kind.DECIMAL: "1",
    Kind.DOUBLE: "1",
    Kind.DATETIME: "2000-01-31T12:00:00",
    Kind.BINARY: "AA==",
}


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    value: Simple
    required: bool
    attribute: str = ""
    """Its tag, if it is not the element's own text."""

    @property
    def options(self) -> tuple[str, ...]:
        return ("true", "false") if self.value.form == "boolean" else self.value.allowed

    @property
    def hint(self) -> str:
        return self.value.form if self.value.form in _FORM_SAMPLES else str(self.value.type)

    @property
    def sample(self) -> str:
        usual = _FORM_SAMPLES.get(self.value.form) or _KIND_SAMPLES.get(self.value.type.kind, "text")
        return self.value.default or next(iter(self.options), usual)


@dataclass
class Group:
    """One element, with the fields for its text and attributes."""

    declared: Declaration
    fields: list[Field] = field(default_factory=list)
    children: list["Group"] = field(default_factory=list)

    def all_fields(self) -> Iterator[Field]:
        yield from self.fields
        for child in self.children:
            yield from child.all_fields()

    def samples(self) -> Iterator[Field]:
        """The fields of a typical message, which takes one branch of each choice."""
        yield from self.fields
        taken: dict[int, int] = {}
        for child in self.children:
            if all(taken.setdefault(choice, branch) == branch for choice, branch in child.declared.choices):
                yield from child.samples()

    def is_filled(self, values: Mapping[str, str]) -> bool:
        return any(values.get(each.name) for each in self.all_fields())

    def element(self, values: Mapping[str, str]) -> Element:
        made = etree.Element(self.declared.tag)
        for each in self.fields:
            if (text := values.get(each.name)) and each.attribute:
                made.set(each.attribute, text)
            elif text:
                made.text = text
        if self.declared.nillable and self.declared.value and not made.text:
            made.set(XSI_NIL, "true")
        for child in self.children:
            if child.is_sent(values):
                made.append(child.element(values))
        return made

    def is_sent(self, values: Mapping[str, str]) -> bool:
        return self.is_filled(values) or (self.declared.required and not self.declared.choices)

    def blanks(self, values: Mapping[str, str]) -> Iterator[Field]:
        """The required fields that have no value, in the elements that would be sent."""
        yield from (each for each in self.fields if each.required and not values.get(each.name, "").strip())
        for child in self.children:
            if child.is_sent(values):
                yield from child.blanks(values)


class RequestForm:
    """It holds one of each repeating element. An optional element whose fields are empty is left out."""

    def __init__(self, operation: Operation) -> None:
        self._numbers = count()
        described: SoapOperation | None = getattr(operation, "described", None)
        roots = [each.root for each in described.input.bindings] if described else [_generated(operation)]
        *self.headers, self.body = map(self._group, roots)
        self.action = described.action if described else ""
        self.too_large = next(self._numbers) > MAX_FIELDS
        self._encoded = bool(described and described.input.encoded)
        self._bare = bool(described and described.body_tag != roots[-1].tag)

    def envelope(self, values: Mapping[str, str]) -> bytes:
        parts = self.body.children if self._bare else [self.body]
        try:
            header = "".join(self._text(each, values) for each in self.headers if each.is_filled(values))
            body = "".join(self._text(each, values) for each in parts)
        except (DocumentError, ValueError) as error:
            raise UsageError(f"the form makes no XML: {error}") from None
        return write_envelope(Version.SOAP_11, body, header)

    def blanks(self, values: Mapping[str, str]) -> list[Field]:
        sent = [*(each for each in self.headers if each.is_filled(values)), self.body]
        return [each for group in sent for each in group.blanks(values)]

    def sample(self) -> bytes:
        groups = (*self.headers, self.body)
        return self.envelope({each.name: each.sample for group in groups for each in group.samples()})

    def _text(self, group: Group, values: Mapping[str, str]) -> str:
        return Outgoing(self._encoded).text(group.declared, group.element(values))

    def _group(self, declared: Declaration) -> Group:
        group = Group(declared)
        if declared.value and not declared.verbatim:
            required = declared.required and not (
                declared.nillable or declared.choices or declared.value.default
            )
            group.fields.append(Field(f"field{next(self._numbers)}", declared.name, declared.value, required))
        for each in declared.attributes:
            if each.tag != XSI_TYPE and not declared.verbatim:
                name = f"field{next(self._numbers)}"
                group.fields.append(Field(name, each.name, each.value, each.required, each.tag))
        group.children = [
            self._group(each) for each in declared.children if not (each.too_deep or each.only_in)
        ]
        return group


def _generated(operation: Operation) -> Declaration:
    [view], space = operation.request_views, f"{{{MESSAGE_NAMESPACE}}}"
    columns = [Declaration(space + name, Simple(type_)) for name, type_ in view.columns.items()]
    row = Declaration(space + view.name, children=columns, required=True, repeats=True)
    return Declaration(f"{space}{operation.service.name}Request", children=[row])

"""A plain element to the part that is sent: with XML text set in, and with types if it is SOAP-encoded."""

from xml.sax.saxutils import quoteattr

from lxml import etree

from wsdl.description.bundled import ENCODING
from wsdl.description.documents import XS
from wsdl.description.part_trees import VALUE_TYPE
from wsdl.faults import FaultError
from wsdl.markup import Element, escape, parse, split_tag
from wsdl.tree import ANY, CONTENT, XML, XSI, XSI_NIL, XSI_TYPE, Declaration, DocumentError, Simple

_USUAL_PREFIXES = {XSI: "xsi", XS[1:-1]: "xsd", ENCODING: "soapenc", XML: "xml"}
_STYLE = "{http://schemas.xmlsoap.org/soap/envelope/}encodingStyle"


class Outgoing:
    """Serves one part. It declares no default namespace, which would capture the XML text that is set in."""

    def __init__(self, encoded: bool) -> None:
        self._encoded = encoded
        self._prefixes: dict[str, str] = {}

    def text(self, declared: Declaration, plain: Element) -> str:
        """Raises DocumentError."""
        style = f' {self._name(_STYLE)}="{ENCODING}"' if self._encoded else ""
        name, rest = self._name(declared.tag), self._rest(declared, plain)
        spaces = "".join(f" xmlns:{prefix}={quoteattr(each)}" for each, prefix in self._prefixes.items())
        return f"<{name}{spaces}{style}{rest}"

    def _name(self, tag: str) -> str:
        namespace, name = split_tag(tag)
        if not namespace:
            return name
        prefix = _USUAL_PREFIXES.get(namespace) or f"ns{len(self._prefixes)}"
        return f"{self._prefixes.setdefault(namespace, prefix)}:{name}"

    def _value(self, value: Simple, text: str) -> str:
        if value.form != "QName":
            return text
        return self._name(XS + text[4:] if text.startswith("xsd:") else text)

    def _attributes(self, declared: Declaration, plain: Element) -> dict[str, str]:
        attributes = {XSI_NIL: "true"} if plain.get(XSI_NIL) else {}
        if self._encoded and declared.item_type:
            attributes[XSI_TYPE] = self._name(f"{{{ENCODING}}}Array")
            attributes[f"{{{ENCODING}}}arrayType"] = (
                f"{self._name(declared.item_type)}[{_count(declared, plain)}]"
            )
        if self._encoded and declared.type_name:
            attributes[XSI_TYPE] = self._name(declared.type_name)
        for each in declared.attributes:
            if (text := plain.get(each.tag)) is None:
                continue
            if each.tag == XSI_TYPE:
                name = text.rpartition(":")[2]
                attributes[XSI_TYPE] = self._name(f"{{{declared.subtypes[name]}}}{name}")
            else:
                untyped = declared.verbatim == CONTENT and (each.tag, each.value) == (
                    "type",
                    VALUE_TYPE.value,
                )
                attributes[XSI_TYPE if untyped else each.tag] = self._value(each.value, text)
        return attributes

    def _rest(self, declared: Declaration, plain: Element) -> str:
        """All that follows the name in its start tag."""
        attributes = self._attributes(declared, plain).items()
        out = [*(f" {self._name(tag)}={quoteattr(text)}" for tag, text in attributes), ">"]
        if declared.verbatim == CONTENT:
            _fragment(declared, plain)
            out.append(plain.text or "")
        elif declared.value:
            out.append(escape(self._value(declared.value, plain.text or "")))
        subtype = plain.get(XSI_TYPE, "").rpartition(":")[2]
        for child in declared.children:
            elements = list(plain.iterchildren(child.tag))
            if elements and child.only_in and subtype not in child.only_in:
                raise DocumentError(
                    f"<{declared.name}> has <{child.name}> only if its xsi:type is {' or '.join(child.only_in)}"
                )
            if not elements and child.only_in.get(subtype):
                if not child.nillable and child.value:
                    raise DocumentError(f"<{child.name}> is required in a {subtype}, but has no value")
                elements = [etree.Element(child.tag, {XSI_NIL: "true"} if child.nillable else {})]
            out += (self._child(declared, child, each) for each in elements)
        return f"{''.join(out)}</{self._name(declared.tag)}>"

    def _child(self, parent: Declaration, child: Declaration, plain: Element) -> str:
        if child.verbatim in ("", CONTENT):
            return f"<{self._name(child.tag)}{self._rest(child, plain)}"
        others = any(each.tag != child.tag for each in _fragment(child, plain))
        if others and child.verbatim != ANY and not parent.item_type:
            raise DocumentError(f"the XML in {child.name} must be <{child.name}> elements")
        return plain.text or ""


def _count(array: Declaration, plain: Element) -> int:
    item = array.children[0]
    return len(plain) if item.repeats else sum(len(_fragment(item, each)) for each in plain)


def _fragment(declared: Declaration, plain: Element) -> Element:
    """Only well-formed XML is set in, so that a value cannot close the elements around it."""
    try:
        return parse(f"<xml>{plain.text or ''}</xml>".encode()) if plain.text else etree.Element("xml")
    except FaultError:
        raise DocumentError(
            f"{declared.name} takes XML, but its value is not well-formed; in text, write & as &amp; and < as &lt;"
        ) from None

"""The schemas of a WSDL as one set: xmlschema's model of it for views, and libxml2's for validation."""

import threading
from collections.abc import Iterable
from functools import cached_property
from typing import Any
from xml.sax.saxutils import quoteattr

from lxml import etree

from wsdl.description.bundled import BUNDLED, bundled_schema
from wsdl.description.documents import WSDL, XS, Documents, resolved
from wsdl.markup import Element, split_tag
from wsdl.tree import XML, DocumentError, ShapeError, described

_PARTS = "urn:wsh:parts"
_REFERENCES = etree.XPath(".//@type | .//@base | .//@ref | .//@itemType")
_NAMING = {"type", "base", "ref", "itemType", "memberTypes", "substitutionGroup", f"{WSDL}arrayType"}
_MAX_REASON = 400


class Schemas:
    """Nothing is compiled until it is used. Every schema sees every other, as most SOAP tools allow."""

    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._validators = threading.local()
        parts = (part for root in documents.roots.values() for part in root.iter(f"{WSDL}part"))
        types = dict.fromkeys(resolved(part, name) for part in parts if (name := part.get("type")))
        self._stand_ins = {name: f"part{number}" for number, name in enumerate(types)}

    @cached_property
    def _fragments(self) -> list[tuple[str, bytes]]:
        """Each schema with its namespace, standing alone, without imports and includes."""
        roots = self._documents.roots
        waiting = [
            (location, schema, schema.get("targetNamespace", ""))
            for location, root in roots.items()
            for schema in root.iterfind(f"{WSDL}types/{XS}schema")
        ]
        for location, root in roots.items():
            targets = (
                self._documents.target(location, each) for each in root.iter(f"{WSDL}import", f"{XS}import")
            )
            waiting += [
                (each, roots[each], roots[each].get("targetNamespace", ""))
                for each in targets
                if each and roots[each].tag == f"{XS}schema"
            ]
        fragments: dict[tuple[Element, str], bytes] = {}
        declared: set[tuple[str, str, str]] = set()
        wanted = dict.fromkeys(split_tag(name)[0] for name in self._stand_ins)
        for location, schema, namespace in waiting:
            if (schema, namespace) not in fragments:
                if schema.find(f"{XS}redefine") is not None:
                    raise ShapeError(f"{location} has xs:redefine, which is not supported")
                fragments[schema, namespace] = _standing_alone(schema, namespace, declared)
                wanted |= dict.fromkeys(_referenced(schema))
                targets = (self._documents.target(location, each) for each in schema.iter(f"{XS}include"))
                waiting += [(each, roots[each], namespace) for each in targets if each]
        found = [(namespace, text) for (_, namespace), text in fragments.items()]
        missing, known = list(wanted), {XS[1:-1], *(each[0] for each in declared)}
        for namespace in missing:
            if namespace in BUNDLED and namespace not in known:
                known.add(namespace)
                schema = etree.fromstring(bundled_schema(namespace), etree.XMLParser(remove_comments=True))
                found.append((namespace, _standing_alone(schema, namespace, declared)))
                missing += _referenced(schema)
        return [(namespace, text) for namespace, text in found if namespace != XS[1:-1]]

    @cached_property
    def _model(self) -> Any:
        import xmlschema

        settings: dict[str, Any] = {"validation": "skip", "build": False}
        try:
            first = xmlschema.XMLSchema(_schema(_PARTS, "").decode(), allow="none", **settings)
            for namespace, text in self._fragments:
                if namespace != XML:
                    schema = xmlschema.XMLSchema(text.decode(), global_maps=first.maps, **settings)
                    schema.imported_namespaces.extend(each for each, _ in self._fragments)
            first.maps.build()
        except xmlschema.XMLSchemaException as error:
            raise ShapeError(f"the schema is invalid: {getattr(error, 'message', error)}") from None
        return first.maps

    def element(self, name: str) -> Any:
        if name not in self._model.elements:
            raise ShapeError(f"no schema declares the element {described(name)}")
        return self._model.elements[name]

    def type(self, name: str) -> Any:
        if name not in self._model.types:
            raise ShapeError(f"no schema declares the type {described(name)}")
        return self._model.types[name]

    def check(self, element: Element, type_name: str | None = None) -> None:
        """As a global element, or as one of that type. Raises DocumentError."""
        if not hasattr(self._validators, "schema"):  # Its error log serves one thread at a time.
            self._validators.schema = self._compiled()
        schema, tag = self._validators.schema, str(element.tag)
        if schema is None:
            declared = self.type(type_name) if type_name else self.element(tag)
            namespaces = {prefix or "": each for prefix, each in element.nsmap.items()}
            errors = declared.iter_errors(element, namespaces=namespaces)
            if error := next(errors, None):
                raise DocumentError(f"{error.path or tag}: {error.reason}"[:_MAX_REASON])
            return
        stand_in = f"{{{_PARTS}}}{self._stand_ins[type_name]}" if type_name else tag
        if type_name:
            element.tag = stand_in
        try:
            valid = schema.validate(element)
        finally:
            if type_name:
                element.tag = tag
        if not valid:
            first = schema.error_log[0]
            raise DocumentError(f"line {first.line}: {first.message.replace(stand_in, tag)}"[:_MAX_REASON])

    def _compiled(self) -> etree.XMLSchema | None:
        """None where libxml2 rejects the whole set for one flaw. The slower model is then used."""
        spaces = dict.fromkeys(namespace for namespace, _ in self._fragments)
        imports = {
            each: f'<xs:import {f"namespace={quoteattr(each)}" if each else ""} schemaLocation="wsh:n{at}"/>'
            for at, each in enumerate(spaces)
        }
        texts = {}
        for at, (namespace, text) in enumerate(self._fragments):
            schema = etree.fromstring(text)
            schema[:0] = list(
                etree.fromstring(_schema("", (v for k, v in imports.items() if k != namespace)))
            )
            texts[f"wsh:f{at}"] = etree.tostring(schema)
        for at, namespace in enumerate(spaces):
            own = (number for number, each in enumerate(self._fragments) if each[0] == namespace)
            texts[f"wsh:n{at}"] = _schema(
                namespace, (f'<xs:include schemaLocation="wsh:f{n}"/>' for n in own)
            )
        stand_ins = [
            f'<xs:element name="{name}" xmlns={quoteattr(split_tag(each)[0])} type={quoteattr(split_tag(each)[1])}/>'
            for each, name in self._stand_ins.items()
            if each in self._model.types
        ]
        parser = etree.XMLParser(no_network=True)
        parser.resolvers.add(_Resolver(texts))
        try:
            return etree.XMLSchema(etree.fromstring(_schema(_PARTS, [*imports.values(), *stand_ins]), parser))
        except etree.XMLSchemaParseError:
            return None


class _Resolver(etree.Resolver):
    def __init__(self, texts: dict[str, bytes]) -> None:
        self._texts = texts

    def resolve(self, url: Any, _: Any, context: Any) -> Any:  # type: ignore[override,unused-ignore]
        return self.resolve_string(self._texts.get(url, b"<missing/>"), context, base_url=url)


def _schema(namespace: str, content: Iterable[str]) -> bytes:
    target = f"targetNamespace={quoteattr(namespace)}" if namespace else ""
    return f'<xs:schema xmlns:xs="{XS[1:-1]}" {target}>{"".join(content)}</xs:schema>'.encode()


def _referenced(schema: Element) -> list[str]:
    names: Any = _REFERENCES(schema)
    once = {str(name).rpartition(":")[0]: name for name in names}
    return [
        XML if prefix == "xml" else split_tag(resolved(name.getparent(), name))[0]
        for prefix, name in once.items()
    ] + [each.get("namespace", "") for each in schema.iter(f"{XS}import")]


def _standing_alone(schema: Element, namespace: str, declared: set[tuple[str, str, str]]) -> bytes:
    """Leaves out what is already `declared`: WSDLs that import each other often repeat a schema."""
    copy = etree.fromstring(etree.tostring(schema, with_tail=False))
    etree.strip_elements(copy, f"{XS}import", f"{XS}include", f"{XS}annotation")
    for child in list(copy):
        if (key := (namespace, str(child.tag), child.get("name", ""))) in declared:
            copy.remove(child)
        declared.add(key)
    if not namespace:
        copy.attrib.pop("targetNamespace", None)
    else:
        copy.set("targetNamespace", namespace)
    # An included schema with no namespace takes that of the one around it.
    prefixes = _one_prefix_each(copy, "" if schema.get("targetNamespace") else namespace)
    declarations = "".join(f" xmlns:{prefix}={quoteattr(each)}" for each, prefix in prefixes.items())
    return etree.tostring(copy).replace(b" ", f"{declarations} ".encode(), 1)


def _one_prefix_each(schema: Element, adopted: str) -> dict[str, str]:
    """xmlschema resolves names by one table for a schema, though a prefix may change from place to place."""
    prefixes: dict[str, str] = {}

    def renamed(element: Element, written: str) -> str:
        namespace, name = split_tag(resolved(element, written))
        if ":" in name or not (namespace := namespace or adopted):
            return name
        return f"{prefixes.setdefault(namespace, f'wsh.{len(prefixes)}')}:{name}"

    for element in schema.iter(f"{XS}*"):
        for attribute, text in element.items():
            if attribute in _NAMING:
                element.set(attribute, " ".join(renamed(element, each) for each in text.split()))
    return prefixes

"""SOAP 1.1 and 1.2 envelopes, read and written."""

from collections.abc import Container
from dataclasses import dataclass
from enum import Enum
from xml.sax.saxutils import quoteattr

from runtime.model.problems import unknown
from wsdl import mtom
from wsdl.faults import Cause, FaultError, MappingFaultError, shortened
from wsdl.markup import Element, escape_message, parse, split_tag
from wsdl.security import SECURITY

SOAP = "http://schemas.xmlsoap.org/soap/envelope/"
SOAP_12 = "http://www.w3.org/2003/05/soap-envelope"
FAULT_DETAILS = "http://www.informatica.com/wsh"
PREFIX = "n5"
MAX_ELEMENTS = 250_000

_OUR_ROLES = (
    None,
    "",
    "http://schemas.xmlsoap.org/soap/actor/next",
    f"{SOAP_12}/role/next",
    f"{SOAP_12}/role/ultimateReceiver",
)
_CODES_12 = {"Client": "Sender", "Server": "Receiver"}
_CODES_11 = {new: old for old, new in _CODES_12.items()}
_HEADER_CODES = ("MustUnderstand", "VersionMismatch")


class Version(Enum):
    SOAP_11 = "1.1", SOAP, "text/xml", "actor"
    SOAP_12 = "1.2", SOAP_12, "application/soap+xml", "role"

    __hash__ = object.__hash__  # Enum's own runs in Python, and a version is looked up in every call.

    def __init__(self, number: str, namespace: str, media_type: str, role: str) -> None:
        self.number, self.namespace, self.media_type = number, namespace, media_type
        self.content_type = f"{media_type}; charset=utf-8"
        self.header_tag, self.body_tag, self.must_understand, self.role = (
            f"{{{namespace}}}{name}" for name in ("Header", "Body", "mustUnderstand", role)
        )


_BY_ROOT = {f"{{{each.namespace}}}Envelope": each for each in Version}


@dataclass(slots=True)
class Envelope:
    version: Version
    headers: list[Element]
    """The entries that are addressed to this server."""
    body: Element
    mtom: bool = False
    """It came with attachments, which now stand in their elements as base64."""

    @property
    def payload(self) -> Element:
        """The Body's one element."""
        if len(body := self.body) != 1:
            raise FaultError(Cause.MALFORMED, f"the Body must hold one element, not {len(body)}")
        return body[0]


def read_envelope(
    document: bytes, content_type: str = "", understood: Container[str] = (), max_elements: int = MAX_ELEMENTS
) -> Envelope:
    """`understood` has the tags of the headers, besides Security, that may be marked mustUnderstand."""
    media = mtom.media_type(content_type)
    charset, attachments = media.charset, None
    if media.name == mtom.MULTIPART:
        document, charset, attachments = mtom.unpack(document, media)
    # Counted before parsing, since a tree takes some forty times the room of `<a/>`.
    if len(document) > max_elements and _count_elements(document) > max_elements:
        text = f"the request has more than {max_elements:,} elements; send fewer rows in each call"
        raise FaultError(Cause.TOO_LARGE, text)
    root = parse(document, charset)
    if (version := _BY_ROOT.get(root.tag)) is None:  # type: ignore[arg-type,unused-ignore]
        raise _not_an_envelope(root)
    if attachments is not None:
        mtom.include(root, attachments)
    try:
        headers: list[Element] = []
        parts = len(root)
        if parts == 2 and (header := root[0]).tag == version.header_tag:
            for entry in header[:]:
                if not entry.keys() or _is_for_us(entry, version, understood):
                    headers.append(entry)
        elif parts != 1:
            raise FaultError(Cause.MALFORMED, "the Envelope must hold an optional Header and then one Body")
        body = root[-1]
        if body.tag != version.body_tag:
            raise FaultError(
                Cause.MALFORMED, f"the Envelope has no Body in the namespace {version.namespace}"
            )
    except FaultError as fault:
        fault.envelope_namespace = version.namespace
        raise
    return Envelope(version, headers, body, attachments is not None)


def version_for(content_type: str, fault: FaultError) -> Version:
    """The version in which to refuse a request that gave no Envelope."""
    if fault.envelope_namespace:
        newer = fault.envelope_namespace == SOAP_12
    else:
        newer = Version.SOAP_12.media_type in content_type.lower()
    return Version.SOAP_12 if newer else Version.SOAP_11


def _count_elements(document: bytes) -> int:
    narrow = document.replace(b"\0", b"")  # Markup in UTF-16 counts alike.
    return narrow.count(b"<") - narrow.count(b"</")


def _not_an_envelope(root: Element) -> FaultError:
    name = split_tag(str(root.tag))[1]
    if name == "Envelope":
        text = f"the envelope's namespace must be {SOAP} for SOAP 1.1, or {SOAP_12} for SOAP 1.2"
        return FaultError(Cause.VERSION_MISMATCH, text)
    cause = unknown("root element", shortened(name), ["Envelope"])
    return FaultError(Cause.MALFORMED, f"the request is not a SOAP message: {cause}")


def _is_for_us(entry: Element, version: Version, understood: Container[str]) -> bool:
    if entry.get(version.role) not in _OUR_ROLES:
        return False
    tag = str(entry.tag)
    if (
        tag != SECURITY
        and tag not in understood
        and entry.get(version.must_understand, "").strip() in ("1", "true")
    ):
        name = shortened(split_tag(tag)[1])
        text = f"the header '{name}' is marked mustUnderstand, and this service does not know it; remove it"
        raise FaultError(Cause.MUST_UNDERSTAND, text)
    return True


def write_envelope(version: Version, body: str, header: str = "", prefix: str = PREFIX) -> bytes:
    """`body` and `header` are XML text. Some clients find elements by their prefix, so it can be chosen."""
    return (
        f'<?xml version="1.0" encoding="UTF-8"?><{prefix}:Envelope xmlns:{prefix}="{version.namespace}">'
        f"{header and f'<{prefix}:Header>{header}</{prefix}:Header>'}"
        f"<{prefix}:Body>{body}</{prefix}:Body></{prefix}:Envelope>"
    ).encode()


def fault_class(code: str) -> tuple[str, str]:
    """A code's class as SOAP 1.1 names it, and what the code says beyond that."""
    first, _, rest = code.partition(".")
    first = _CODES_11.get(first, first)
    return (first, rest) if first in (*_CODES_12, *_HEADER_CODES) else ("Server", code)


def write_fault(
    version: Version, code: str, text: str, detail: str = "", header: str = "", prefix: str = PREFIX
) -> bytes:
    """`code` is as `Client`, `Sender` or `Client.NoFunds`, for either version. `detail` is XML text."""

    def element(name: str, content: str, attributes: str = "") -> str:
        return f"<{prefix}:{name}{attributes}>{content}</{prefix}:{name}>"

    kind, subcode = fault_class(code)
    # A code is a qualified name, and a mapping may give any text.
    subcode = "".join(
        each if each.isascii() and (each.isalnum() or each in "-.") else "_" for each in subcode
    )
    text = escape_message(text)
    if version is Version.SOAP_11:
        content = (
            f"<faultcode>{prefix}:{kind}{subcode and f'.{subcode}'}</faultcode>"
            f"<faultstring>{text}</faultstring>{detail and f'<detail>{detail}</detail>'}"
        )
    else:
        codes = element("Value", f"{prefix}:{_CODES_12.get(kind, kind)}")
        if subcode:
            name = subcode if subcode[0].isalpha() else f"_{subcode}"
            codes += element("Subcode", element("Value", f"ns:{name}", f' xmlns:ns="{FAULT_DETAILS}"'))
        content = element("Code", codes) + element("Reason", element("Text", text, ' xml:lang="en"'))
        content += detail and element("Detail", detail)
        if kind == "VersionMismatch":
            offers = (f' qname="v:Envelope" xmlns:v={quoteattr(each)}' for each in (SOAP_12, SOAP))
            header += element("Upgrade", "".join(element("SupportedEnvelope", "", each) for each in offers))
    return write_envelope(version, element("Fault", content), header, prefix)


def write_refusal(version: Version, fault: FaultError, prefix: str = PREFIX) -> bytes:
    if isinstance(fault, MappingFaultError):
        return write_fault(version, fault.code, str(fault), fault.detail, fault.header, prefix)
    cause = fault.cause
    detail = (
        f'<ns:WSHFaultDetails xmlns:ns="{FAULT_DETAILS}"><ErrorCode>{cause.error_code}</ErrorCode>'
        f"<ExtendedDetails>{escape_message(str(fault))}</ExtendedDetails></ns:WSHFaultDetails>"
    )
    # SOAP 1.1 keeps `detail` for faults in processing the body.
    in_body = cause.fault_code not in _HEADER_CODES
    return write_fault(version, cause.fault_code, str(fault), detail if in_body else "", prefix=prefix)

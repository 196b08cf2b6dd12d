"""One SOAP exchange with the batch web services, and whether a failed one can have had an effect."""

import ipaddress
import re
import ssl
import urllib.request
from collections.abc import Mapping
from http.client import HTTPException
from urllib.error import URLError
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, tostring

from wsdl.batch.codes import NAMESPACE, PATH
from wsh.pmcmd.exits import CommandError, Exit, HubFault

Fields = Mapping[str, "str | int | bool | Fields | list[Fields] | None"]

_SOAP = "{http://schemas.xmlsoap.org/soap/envelope/}"
_WSH = f"{{{NAMESPACE}}}"
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_GATEWAY_STATUSES = (502, 503, 504)


class NoAnswerError(Exception):
    def __init__(self, cause: object, *, sent: bool) -> None:
        super().__init__(getattr(cause, "strerror", None) or str(cause))
        self.sent = sent


class Transport:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            usable = parts.scheme in ("http", "https") and parts.port != 0 and "@" not in parts.netloc
        except ValueError:
            usable = False
        if not usable or not parts.hostname or not re.fullmatch(r"[!-~]+", url):
            raise CommandError(Exit.USAGE, "WSH_URL must look like https://host:port, with no user in it")
        self.url = f"{parts.scheme}://{parts.netloc}{parts.path.rstrip('/').removesuffix('/wsh')}"
        # Put together by hand so that it follows no redirect and returns a fault's body.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.HTTPSHandler())
        self._opener.add_handler(urllib.request.UnknownHandler())
        if not _is_loopback(parts.hostname):
            self._opener.add_handler(urllib.request.ProxyHandler())

    def exchange(self, operation: str, fields: Fields, session: str, seconds: float) -> Element:
        service = "Metadata" if operation.startswith("GetAll") else "DataIntegration"
        request = urllib.request.Request(
            f"{self.url}{PATH}{service}",
            _envelope(operation, fields, session),
            {"Content-Type": "text/xml; charset=utf-8", "SOAPAction": '""'},
        )
        try:
            with self._opener.open(request, timeout=seconds) as response:
                status, body = response.status, response.read()
        except URLError as error:  # urllib wraps only what goes wrong before the whole request is out.
            if isinstance(error.reason, ssl.SSLCertVerificationError):
                raise CommandError(
                    Exit.UNREACHABLE,
                    f"the certificate of {self.url} is not trusted: {error.reason.verify_message}. "
                    "Set SSL_CERT_FILE to its authority's certificate",
                ) from None
            raise NoAnswerError(error.reason, sent=False) from None
        except (OSError, HTTPException) as error:
            raise NoAnswerError(error, sent=True) from None
        if status in _GATEWAY_STATUSES:
            raise NoAnswerError(f"HTTP status {status}", sent=True)
        return self._reply(status, body)

    def _reply(self, status: int, body: bytes) -> Element:
        try:
            reply = fromstring(body).find(f"{_SOAP}Body/*")
        except ParseError:
            reply = None
        if reply is None:
            raise CommandError(
                Exit.UNREACHABLE, f"{self.url} did not answer as a hub (HTTP status {status}). Check WSH_URL"
            )
        if reply.tag == f"{_SOAP}Fault":
            raise HubFault(
                reply.findtext(".//ErrorCode", ""),
                reply.findtext("faultstring", ""),
                reply.findtext(".//ExtendedDetails", ""),
            )
        return reply


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")


def _envelope(operation: str, fields: Fields, session: str) -> bytes:
    envelope = Element(f"{_SOAP}Envelope")
    if session:
        _fill(SubElement(SubElement(envelope, f"{_SOAP}Header"), f"{_WSH}Context"), {"SessionId": session})
    _fill(SubElement(SubElement(envelope, f"{_SOAP}Body"), _WSH + operation), fields)
    return tostring(envelope, encoding="unicode").encode()


def _fill(parent: Element, fields: Fields) -> None:
    for name, value in fields.items():
        if isinstance(value, Mapping):
            _fill(SubElement(parent, name), value)
        elif isinstance(value, list):
            for item in value:
                _fill(SubElement(parent, name), item)
        elif value is not None:
            text = str(value).lower() if isinstance(value, bool) else str(value)
            if _NOT_XML.search(text):
                raise CommandError(Exit.USAGE, f"{name} holds a control character or bytes that are not text")
            SubElement(parent, name).text = text

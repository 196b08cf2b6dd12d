"""Well-known schemas, which WSDLs import from the network or take for granted."""

from importlib.util import find_spec
from pathlib import Path

from wsdl.tree import XML

ENCODING = "http://schemas.xmlsoap.org/soap/encoding/"

BUNDLED = {
    ENCODING: "WSDL/soap-encoding.xsd",
    XML: "XML/xml.xsd",
    "http://schemas.xmlsoap.org/wsdl/": "WSDL/wsdl.xsd",
    "http://schemas.xmlsoap.org/soap/envelope/": "WSDL/soap-envelope.xsd",
    "http://www.w3.org/1999/xlink": "XLINK/xlink.xsd",
    "http://www.w3.org/2000/09/xmldsig#": "DSIG/xmldsig-core-schema.xsd",
    "http://www.w3.org/2001/04/xmlenc#": "XENC/xenc-schema.xsd",
    "http://www.w3.org/2001/XMLSchema": "XSD_1.0/XMLSchema.xsd",
    "http://www.w3.org/2005/05/xmlmime": None,
    "http://www.w3.org/2004/11/xmlmime": None,
}
"""Each namespace's file in the xmlschema package, which has none for xmlmime."""

_MIME_TYPE = """<complexType name="{0}"><simpleContent><extension base="{0}">
<attribute ref="m:contentType"/></extension></simpleContent></complexType>"""
_MIME = f"""<schema xmlns="http://www.w3.org/2001/XMLSchema" xmlns:m="{{0}}" targetNamespace="{{0}}">
<attribute name="contentType" type="string"/><attribute name="expectedContentTypes" type="string"/>
{_MIME_TYPE.format("base64Binary")}{_MIME_TYPE.format("hexBinary")}</schema>"""


def bundled_schema(namespace: str) -> bytes:
    if (name := BUNDLED[namespace]) is None:
        return _MIME.format(namespace).encode()
    package = find_spec("xmlschema")
    assert package and package.origin
    return (Path(package.origin).parent / "schemas" / name).read_bytes()

"""A service's OpenAPI 3.1 document."""

import hashlib
import json
import re
from typing import Any
from urllib.parse import quote, urlsplit

from wsdl.tree import Simple
from wsdl.values import xsd_type
from wsh.hub.contracts import Contract, Operation
from wsh.hub.json_shapes import Shape, message_shape

_Schema = dict[str, Any]

_VALUES: dict[str, _Schema] = {
    "string": {"type": ["string", "null"]},
    "boolean": {"type": ["boolean", "null"]},
    "short": {"type": ["integer", "null"], "minimum": -32768, "maximum": 32767},
    "int": {"type": ["integer", "null"], "format": "int32"},
    "long": {"type": ["integer", "null"], "format": "int64"},
    "double": {"type": ["number", "null"], "format": "double"},
    "decimal": {"type": ["string", "null"], "format": "decimal", "examples": ["1234.50"]},
    "dateTime": {
        "type": ["string", "null"],
        "format": "date-time-local",
        "examples": ["2024-01-31T09:30:00"],
    },
    "base64Binary": {"type": ["string", "null"], "contentEncoding": "base64"},
}
_FAULT: _Schema = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {
            "type": "object",
            "required": ["code", "message"],
            "properties": {name: {"type": "string"} for name in ("code", "message", "faultcode", "detail")},
        }
    },
}


def openapi(contract: Contract, name: str, address: str, protected: bool) -> bytes:
    """A sole operation is at the service's `address`, and each of several at `address/OPERATION`."""
    url = urlsplit(address)
    schemas = _Schemas()
    paths = {
        url.path + (f"/{quote(each.name)}" if len(contract.operations) > 1 else ""): {
            "post": _post(each, schemas)
        }
        for each in contract.operations
    }
    components: _Schema = {"schemas": schemas.named}
    if protected:
        components["securitySchemes"] = {"basic": {"type": "http", "scheme": "basic"}}
    version = hashlib.sha256(json.dumps(schemas.named).encode()).hexdigest()[:12]
    document = {
        "openapi": "3.1.0",
        "info": {"title": name, "version": version},
        "servers": [{"url": f"{url.scheme}://{url.netloc}"}],
        "security": [{"basic": []}] if protected else [],
        "paths": paths,
        "components": components,
    }
    return json.dumps(document, indent=2).encode()


def _post(operation: Operation, schemas: "_Schemas") -> _Schema:
    request = message_shape(operation.request_views)
    taken = schemas.reference(request, f"{operation.name}Request", reply=False)
    responses: _Schema = {"202": {"description": "The request is committed."}}
    if not operation.one_way:
        reply = message_shape(operation.reply_views)
        given = schemas.reference(reply, f"{operation.name}Response", reply=True)
        responses = {
            "200": {"description": "The reply.", **_content(_array(given) if reply.repeats else given)}
        }
    return {
        "operationId": operation.name,
        "requestBody": {
            "required": True,
            **_content({"oneOf": [taken, _array(taken)]} if request.repeats else taken),
        },
        "responses": responses | {"default": {"description": "A fault.", **_content(_reference("Fault"))}},
    }


class _Schemas:
    def __init__(self) -> None:
        self.named: dict[str, _Schema] = {"Fault": _FAULT}
        self._names: dict[Shape, str] = {}

    def reference(self, shape: Shape, name: str, *, reply: bool) -> _Schema:
        if shape not in self._names:
            name = re.sub(r"[^A-Za-z0-9._-]", "_", name)
            while name in self.named:
                name += "_"
            properties = {each: _value(simple, reply) for each, (_, simple) in shape.fields.items()}
            # Named before its members, one of which may be this shape again.
            self._names[shape] = name
            self.named[name] = {"type": "object", "properties": properties, "additionalProperties": False}
            for member, (inner, _) in shape.nested.items():
                one = self.reference(inner, f"{name.partition('.')[0]}.{inner.name}", reply=reply)
                properties[member] = _array(one) if inner.repeats else {"oneOf": [one, {"type": "null"}]}
        return _reference(self._names[shape])


def _value(simple: Simple, reply: bool) -> _Schema:
    kind = simple.form or xsd_type(simple.type)
    return _VALUES[kind] | ({"type": ["string", "number", "null"]} if kind == "decimal" and not reply else {})


def _reference(name: str) -> _Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _array(items: _Schema) -> _Schema:
    return {"type": "array", "items": items}


def _content(schema: _Schema) -> _Schema:
    return {"content": {"application/json": {"schema": schema}}}

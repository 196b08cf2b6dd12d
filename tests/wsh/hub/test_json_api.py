import json
from datetime import UTC, datetime
from decimal import Decimal
from types import SimpleNamespace

import pytest

from runtime.model.types import BIGINT, BINARY, DATETIME, DOUBLE, STRING, DataType, Kind
from wsdl.faults import Cause, FaultError, MappingFaultError
from wsh.hub import json_api, json_reader
from wsh.hub.contracts import MessageView
from wsh.hub.openapi import openapi
from wsh.hub.throttle import ThrottledError

FLAT = [
    MessageView(
        "row",
        {"id": BIGINT, "amount": DataType(Kind.DECIMAL, 28, 2), "rate": DOUBLE, "at": DATETIME}
        | {"note": STRING, "scan": BINARY},
    )
]
NESTED = [
    MessageView("order", {"XPK": BIGINT, "number": STRING}, "XPK", repeats=False),
    MessageView(
        "part",
        {"XPK": BIGINT, "FK_o": BIGINT, "FK_p": BIGINT, "sku": STRING},
        "XPK",
        {"FK_o": "order", "FK_p": "part"},
    ),
    MessageView("address", {"FK": BIGINT, "city": STRING}, None, {"FK": "order"}, repeats=False),
]
WITH_HEADER = [MessageView("trace", {"id": STRING}, repeats=False), *FLAT]


class Echo:
    one_way = False
    service = SimpleNamespace(project=SimpleNamespace(time_zone=UTC))
    from_views = to_views = list

    def __init__(self, views, name="echo"):
        self.name = name
        self.request_views = self.reply_views = views


def echoed(views, document):
    operation = Echo(views)
    rows = json_api.read(operation, json.dumps(document).encode())
    return json.loads(json_api.write(operation, rows[::-1]).body)


def test_values_are_exact():
    body = """\ufeff{"id": 9007199254740993, "amount": 12345678901234567890.1, "rate": "0.5",
        "at": "2024-01-31T10:30:00+01:00", "note": "<é> & 😀", "scan": "AP8="}"""
    rows = json_api.read(Echo(FLAT), body.encode())
    exact = 9007199254740993, Decimal("12345678901234567890.1"), 0.5, datetime(2024, 1, 31, 9, 30)
    assert rows == [(0, (*exact, "<é> & 😀", b"\0\xff"))]
    assert json_api.write(Echo(FLAT), rows).body.decode() == (
        '[{"id":9007199254740993,"amount":"12345678901234567890.10","rate":0.5,'
        '"at":"2024-01-31T09:30:00","note":"<é> & 😀","scan":"AP8="}]'
    )


def test_a_flat_service_takes_an_array():
    rows = json_api.read(
        Echo(FLAT), b'[{"id": "7"}, {"id": 7.0}, {"id": true}, {"id": null}, {"id": ""}, {}]'
    )
    assert [row[0] for _, row in rows] == [7, 7, 1, None, None, None]
    assert echoed(FLAT, []) == []


def test_nested_views_hide_their_keys():
    order = {
        "number": "A",
        "part": [{"sku": "a", "part": [{"sku": "b", "part": []}]}],
        "address": {"city": "Oslo"},
    }
    assert json_api.read(Echo(NESTED), json.dumps(order).encode()) == [
        (0, (1, "A")),
        (1, (1, 1, None, "a")),
        (1, (2, None, 1, "b")),
        (2, (1, "Oslo")),
    ]
    assert echoed(NESTED, order) == order
    assert echoed(NESTED, {}) == {"number": None, "part": [], "address": None}
    assert echoed(WITH_HEADER, {"trace": {"id": "t"}}) == {"trace": {"id": "t"}, "row": []}
    assert echoed([], {}) == {}


@pytest.mark.parametrize(
    ("views", "body", "text"),
    [
        (FLAT, b" ", "is empty"),
        (FLAT, b"null", "is null"),
        (FLAT, b'{"id": 1,}', "not JSON at line 1"),
        (FLAT, b'{"note": "\xe9"}', "not in UTF-8"),
        (FLAT, b'{"rate": NaN}', "has NaN"),
        (FLAT, b'{"rate": 1e999}', "too large"),
        (FLAT, b'{"id": 1, "id": 2}', "'id' twice"),
        (FLAT, b'[{}, {"amont": 1}]', "$[1]: unknown key 'amont'; did you mean 'amount'?"),
        (FLAT, b'{"id": 1.5}', "$.id '1.5' is not an integer"),
        (FLAT, b'{"note": {}}', "$.note takes one string"),
        (FLAT, b'{"note": "\\ud800"}', "U+D800"),
        (FLAT, b"[[]]", "$[0] is an array"),
        (FLAT, b"[" * 100_000, "nested more than 64"),
        (NESTED, b'{"part":' * 65 + b"{}" + b"}" * 65, "nested more than 64"),
        (NESTED, b'{"part": [{"FK_o": 2}]}', "$.part[0]: unknown key 'FK_o'"),
        (NESTED, b'{"address": [{}, {}]}', "$.address is an array"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_request_is_told_place_and_cause(views, body, text):
    with pytest.raises(FaultError) as raised:
        json_api.read(Echo(views), body)
    answer = json_api.fault(raised.value)
    assert answer.status == 400
    assert text in json.loads(answer.body)["error"]["message"]


def test_objects_are_counted(monkeypatch):
    monkeypatch.setattr(json_reader, "MAX_OBJECTS", 2)
    assert len(echoed(FLAT, [{}] * 2)) == 2
    with pytest.raises(FaultError, match="more than 2 objects"):
        echoed(FLAT, [{}] * 3)


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ([(1, (1, 9, None, "a"))], "no parent with the key 9"),
        ([(1, (1, None, 1, "a"))], "no parent with the key 1"),
        ([(1, (1, 1, None, "a"))] * 2, "two rows of part have the key 1"),
        ([(2, (1, "Oslo"))] * 2, "address takes one row"),
    ],
)
def test_no_row_of_a_reply_is_lost(rows, text):
    with pytest.raises(FaultError, match=text):
        json_api.write(Echo(NESTED), [(0, (1, "A")), *rows])


def test_statuses():
    causes = [Cause.UNAUTHENTICATED, Cause.TOO_LARGE, Cause.RATE_LIMITED, Cause.UNAVAILABLE, Cause.TIMEOUT]
    errors = [FaultError(each, "\ud800") for each in (*causes, Cause.INTERNAL)]
    errors += [ThrottledError(), MappingFaultError("Client", "no"), MappingFaultError("Server", "no")]
    assert [json_api.fault(each).status for each in errors] == [401, 413, 429, 503, 504, 500, 429, 400, 500]


def described():
    operations = [Echo(FLAT, "flat"), Echo(NESTED, "nested"), Echo(WITH_HEADER, "één"), Echo([], "ping")]
    operations[-1].one_way = True
    return json.loads(openapi(SimpleNamespace(operations=operations), "s", "https://hub:1/a/s", True))


def test_openapi_follows_the_views():
    document = described()
    schemas = document["components"]["schemas"]
    assert list(document["paths"]) == ["/a/s/flat", "/a/s/nested", "/a/s/%C3%A9%C3%A9n", "/a/s/ping"]
    assert (document["servers"], document["security"]) == ([{"url": "https://hub:1"}], [{"basic": []}])
    assert list(document["paths"]["/a/s/ping"]["post"]["responses"]) == ["202", "default"]
    assert list(schemas["nestedRequest"]["properties"]) == ["number", "part", "address"]
    part = schemas["nestedRequest.part"]["properties"]["part"]
    assert part == {"type": "array", "items": {"$ref": "#/components/schemas/nestedRequest.part"}}

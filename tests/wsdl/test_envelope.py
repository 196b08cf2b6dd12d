from concurrent.futures import ThreadPoolExecutor

import pytest
from lxml import etree

from wsdl.envelope import SOAP, Version, read_envelope, write_refusal
from wsdl.faults import Cause, FaultError
from wsdl.security import WSSE, Token, read_token


def envelope(body="<a>é</a>", header=""):
    return f'<s:Envelope xmlns:s="{SOAP}"><s:Header>{header}</s:Header><s:Body>{body}</s:Body></s:Envelope>'


def declared(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>'


def read(document, charset):
    return read_envelope(document, f"text/xml; charset={charset}" if charset else "")


def refusal(document, charset=None):
    with pytest.raises(FaultError) as caught:
        _ = read(document if isinstance(document, bytes) else document.encode(), charset).payload
    return caught.value


@pytest.mark.parametrize(
    ("prolog", "encoding", "charset"),
    [
        ("", "utf-8", None),
        ("", "utf-8-sig", "utf-8"),
        ("\n  " + declared("UTF-8") + "<!-- note -->", "utf-8", None),
        (declared("ISO-8859-1"), "latin-1", None),
        ("", "latin-1", "iso-8859-1"),
        (declared("UTF-16"), "utf-16", "utf-8"),
        (declared("UTF-16"), "utf-8", "utf-8"),
    ],
)
def test_encodings(prolog, encoding, charset):
    payload = read((prolog + envelope()).encode(encoding), charset).payload
    assert payload.text == "é"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16le", "utf-16be", "utf-32le", "iso-8859-1"])
@pytest.mark.parametrize("doctype", ["<!DOCTYPE x>", '<!-- c --><!DOCTYPE x [<!ENTITY e "v">]>'])
@pytest.mark.parametrize("in_header", [False, True])
def test_doctype_is_refused_in_any_encoding(encoding, doctype, in_header):
    document = (declared(encoding) + doctype + envelope()).encode(encoding)
    assert "DOCTYPE" in str(refusal(document, encoding if in_header else None))


def test_the_word_doctype_is_fine_as_text():
    payload = read_envelope(envelope("<a><![CDATA[<!DOCTYPE html>]]></a>").encode()).payload
    assert payload.text == "<!DOCTYPE html>"


@pytest.mark.parametrize(
    ("document", "cause", "text"),
    [
        (" \n", Cause.MALFORMED, "empty"),
        ('{"a": 1}', Cause.MALFORMED, "does not begin with '<'"),
        (envelope("<a></b>"), Cause.MALFORMED, "tag name mismatch"),
        (envelope().encode("latin-1"), Cause.MALFORMED, "encoding"),
        (envelope("<a>" * 300 + "</a>" * 300), Cause.MALFORMED, "256 deep"),
        ("<html/>", Cause.MALFORMED, "not a SOAP message"),
        (f'<s:Envelope xmlns:s="{SOAP}"><s:Header/></s:Envelope>', Cause.MALFORMED, "no Body"),
        (envelope("<a/><a/>"), Cause.MALFORMED, "not 2"),
        (envelope().replace(SOAP, "urn:soap:3"), Cause.VERSION_MISMATCH, "1.1"),
        (envelope(header='<Trace s:mustUnderstand="1"/>'), Cause.MUST_UNDERSTAND, "'Trace'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(document, cause, text):
    fault = refusal(document)
    assert fault.cause is cause
    assert text in str(fault)


def test_unknown_charset():
    assert "unknown charset 'klingon'" in str(refusal(envelope(), "klingon"))


def test_a_syntax_error_does_not_quote_the_document():
    assert "hunter2" not in str(refusal(envelope(header="<Password>a&hunter2;</Password>")))


def test_a_header_for_another_actor_is_left_alone():
    headers = read_envelope(envelope(header='<T s:mustUnderstand="1" s:actor="urn:proxy"/>').encode()).headers
    assert headers == []


def test_a_password_with_no_type_is_text_and_keeps_its_spaces():
    token = "<UsernameToken><Username> ann </Username><Password> p </Password></UsernameToken>"
    header = f'<Security xmlns="{WSSE}" s:mustUnderstand="1">{token}</Security>'
    headers = read_envelope(envelope(header=header).encode()).headers
    assert read_token(headers, 0) == Token("ann", " p ")


def test_any_text_gives_a_well_formed_fault():
    root = etree.fromstring(write_refusal(Version.SOAP_11, FaultError(Cause.INVALID, "<a> & \0\ud800")))
    assert root.findtext(".//faultcode") == "n5:Client"
    assert root.findtext(".//faultstring") == "<a> & \ufffd\ufffd"
    assert (
        root.findtext(".//detail/{http://www.informatica.com/wsh}WSHFaultDetails/ErrorCode") == "WSH_INVALID"
    )


def test_new_element_names_do_not_pile_up():
    def names_kept():
        for number in range(12):
            body = "".join(f"<n{number}_{each}{'x' * 1000}/>" for each in range(1000))
            assert len(read_envelope(envelope(f"<a>{body}</a>").encode()).payload) == 1000
        return etree.memory_debugger.dict_size()

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(names_kept).result() < 5000

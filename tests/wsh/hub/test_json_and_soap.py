"""A service that is defined by its WSDL takes the same values as JSON and as SOAP."""

import json

import pytest

from wsdl.envelope import Version, read_envelope, write_envelope
from wsdl.faults import FaultError
from wsh.hub import json_api
from wsh.hub.openapi import openapi
from wsh.hub.wsdl_contract import wsdl_contract

WSDL = """<definitions xmlns="http://schemas.xmlsoap.org/wsdl/" xmlns:s="http://schemas.xmlsoap.org/wsdl/soap/"
    xmlns:x="http://www.w3.org/2001/XMLSchema" xmlns:t="urn:t" targetNamespace="urn:t">
  <types><x:schema targetNamespace="urn:t" elementFormDefault="qualified">
    <x:element name="pay"><x:complexType><x:sequence>
      <x:element name="amount"><x:simpleType><x:restriction base="x:decimal">
        <x:totalDigits value="6"/><x:fractionDigits value="2"/><x:minInclusive value="0"/>
      </x:restriction></x:simpleType></x:element>
      <x:element name="urgent" type="x:boolean"/>
      <x:element name="times" type="x:int" minOccurs="0"/>
    </x:sequence></x:complexType></x:element>
  </x:schema></types>
  <message name="m"><part name="p" element="t:pay"/></message>
  <portType name="p"><operation name="pay"><input message="t:m"/><output message="t:m"/></operation></portType>
  <binding name="b" type="t:p"><s:binding transport="http://schemas.xmlsoap.org/soap/http"/>
    <operation name="pay"><input><s:body use="literal"/></input><output><s:body use="literal"/></output></operation>
  </binding>
  <service name="s"><port name="p" binding="t:b"><s:address location="http://127.0.0.1/"/></port></service>
</definitions>"""
SERVICE = """
mappings:
  m:
    steps:
      - {source: request, wsdl: pay.wsdl, operation: pay}
      - {target: paid, reply: pay}
workflows:
  pay: {service: {protected: false}, tasks: [{session: m}]}
"""


@pytest.fixture
def contract(scratch):
    scratch.write("pay.wsdl", WSDL)
    scratch.write("f/pay.yaml", SERVICE)
    project = scratch.load()
    return wsdl_contract(project, project.workflow("f/pay"))


def outcome(read, *request):
    try:
        return read(*request)
    except FaultError as fault:
        return fault.cause


def test_both_take_and_refuse_the_same_values(contract):
    [operation] = contract.operations
    good = [("1.5", "true"), ("1.250", "false"), ("9999.99", "1"), ("123456", "0")]
    bad = [("1.005", "true"), ("-0.001", "true"), ("12345.67", "true"), ("1", "2")]
    for amount, urgent in good + bad:
        xml = f'<pay xmlns="urn:t"><amount>{amount}</amount><urgent>{urgent}</urgent></pay>'
        as_soap = outcome(operation.read, read_envelope(write_envelope(Version.SOAP_11, xml)))
        assert isinstance(as_soap, list) == ((amount, urgent) in good)
        body = f'{{"amount": {amount}, "urgent": {urgent}}}'.encode()
        assert outcome(json_api.read, operation, body) == as_soap, body


@pytest.mark.parametrize(("sent", "shown"), [("true", "true"), ('"false"', "false"), ("1", "true")])
def test_a_boolean_is_true_or_false(contract, sent, shown):
    [operation] = contract.operations
    _, row = json_api.read(operation, f'{{"amount": 1, "urgent": {sent}, "times": 1}}'.encode())
    reply = json_api.write(operation, [(operation.service.replies[0].tag, row[1])])
    assert reply.body.decode() == f'{{"amount":"1.00","urgent":{shown},"times":1}}'
    schemas = json.loads(openapi(contract, "pay", "http://hub/pay", False))["components"]["schemas"]
    assert schemas["payResponse"]["properties"]["urgent"] == {"type": ["boolean", "null"]}

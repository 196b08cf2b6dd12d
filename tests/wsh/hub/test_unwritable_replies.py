"""A fault means that nothing was committed, also when it is the reply that fails."""

from tests.wsh.hub.test_json_and_soap import WSDL
from wsdl.envelope import Version, write_envelope

LINES = """<x:element name="line" minOccurs="0" maxOccurs="unbounded"><x:complexType><x:sequence>
  <x:element name="n" type="x:int"/>
</x:sequence></x:complexType></x:element>"""
SERVICE = """
mappings:
  m:
    steps:
      - {source: request, wsdl: pay.wsdl, operation: pay}
      - {target: kept, from: request.pay, connection: dwh, table: t, columns: [amount]}
      - {target: paid, from: request.pay, reply: pay}
      - {target: lines, from: request.line, reply: line, inputs: {FK_pay: n}}
workflows:
  pay: {service: {protected: false}, tasks: [{session: m}]}
"""


async def test_a_reply_with_orphan_rows_undoes_the_request(scratch, serve):
    scratch.write("pay.wsdl", WSDL.replace("</x:sequence>", LINES + "</x:sequence>"))
    scratch.write("f/pay.yaml", SERVICE)
    await scratch.sql("CREATE TABLE t (amount NUMERIC(6,2))")
    hub = serve(scratch.root)

    def as_soap(amount, parent):
        xml = f"<amount>{amount}</amount><urgent>true</urgent><line><n>{parent}</n></line>"
        return hub.post(write_envelope(Version.SOAP_11, f'<pay xmlns="urn:t">{xml}</pay>'), "pay")

    def as_json(amount, parent):
        body = f'{{"amount": {amount}, "urgent": true, "line": [{{"n": {parent}}}]}}'
        return hub.post(body, "pay", **{"Content-Type": "application/json"})

    for send in (as_soap, as_json):
        assert "WSH_UNWRITABLE" in send(13, parent=9).text
        assert send(1, parent=1).status_code == 200
    assert await scratch.rows("SELECT amount FROM t") == [(1,), (1,)]

"""The service by hand: aiohttp's low-level server on uvloop, and lxml with schema validation.

python handwritten.py PORT cached|live
"""

import asyncio
import os
import sqlite3
import sys
from contextlib import closing
from decimal import Decimal
from xml.sax.saxutils import escape

import asyncpg
import uvloop
from aiohttp import web
from lxml import etree

SOAP = "http://schemas.xmlsoap.org/soap/envelope/"
NAMESPACE = "http://www.informatica.com/wsdl/"
PATH = "/wsh/services/RealTime/customer_info"
ENVELOPE, BODY = f"{{{SOAP}}}Envelope", f"{{{SOAP}}}Body"
PARSER = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, collect_ids=False)
SCHEMA = etree.XMLSchema(
    etree.XML(f"""
    <schema xmlns="http://www.w3.org/2001/XMLSchema" targetNamespace="{NAMESPACE}" elementFormDefault="qualified">
      <element name="customer_infoRequest"><complexType><sequence>
        <element name="customer_infoRequestElement" maxOccurs="unbounded"><complexType><sequence>
          <element name="cust_id" type="long"/>
        </sequence></complexType></element>
      </sequence></complexType></element>
    </schema>""")
)
NOBODY = (None, None, None)


def reply(content, status=200):
    body = f'<s:Envelope xmlns:s="{SOAP}"><s:Body>{content}</s:Body></s:Envelope>'.encode()
    return web.Response(body=body, status=status, headers={"Content-Type": "text/xml; charset=utf-8"})


def asked_for(document):
    root = etree.fromstring(document, PARSER)
    if root.tag != ENVELOPE or not len(root) or (body := root[-1]).tag != BODY or len(body) != 1:
        raise ValueError("not a SOAP request")
    SCHEMA.assertValid(payload := body[0])
    return [int(row[0].text) for row in payload]


def element(cust_id, first, last, balance):
    amount = "" if balance is None else f"<balance>{balance:.2f}</balance>"
    name = escape(f"{first or ''} {last or ''}")
    return (
        f"<customer_infoResponseElement><cust_id>{cust_id}</cust_id>"
        f"<full_name>{name}</full_name>{amount}</customer_infoResponseElement>"
    )


async def cached():
    with closing(sqlite3.connect("data/dwh.db")) as database:
        rows = database.execute("SELECT * FROM customers")
        customers = {key: (first, last, Decimal(str(balance))) for key, first, last, balance in rows}

    async def find(cust_id):
        return customers.get(cust_id)

    return find


async def live():
    async def keep_session(_):
        """By default the pool spends a second query on each release."""

    pool = await asyncpg.create_pool(os.environ["DWH_URL"], reset=keep_session)
    query = "SELECT first_name, last_name, balance FROM customers WHERE cust_id = $1"
    return lambda cust_id: pool.fetchrow(query, cust_id)


async def serve(port, lookup):
    find = await lookup()

    async def handle(request):
        if request.method != "POST" or request.path != PATH:
            return web.Response(status=404)
        try:
            ids = asked_for(await request.read())
        except (ValueError, etree.LxmlError) as error:
            fault = f"<faultcode>s:Client</faultcode><faultstring>{escape(str(error))}</faultstring>"
            return reply(f"<s:Fault>{fault}</s:Fault>", 500)
        rows = "".join([element(each, *(await find(each) or NOBODY)) for each in ids])
        return reply(f'<customer_infoResponse xmlns="{NAMESPACE}">{rows}</customer_infoResponse>')

    runner = web.ServerRunner(web.Server(handle, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    await asyncio.Future()


if __name__ == "__main__":
    uvloop.run(serve(int(sys.argv[1]), {"cached": cached, "live": live}[sys.argv[2]]))

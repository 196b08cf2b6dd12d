"""The same load as a careful programmer would write it: aiokafka, msgspec, and COPY beside the offsets."""

import os
import sys
from decimal import ROUND_HALF_UP, Decimal
from urllib.parse import urlsplit

import asyncpg
import msgspec
import uvloop
from aiokafka import AIOKafkaConsumer

CENT, ZERO, FEE_THRESHOLD = Decimal("0.01"), Decimal(0), Decimal(500)
SAVE_OFFSET = "INSERT INTO offsets VALUES ($1, $2) ON CONFLICT (part) DO UPDATE SET next = $2"


class Event(msgspec.Struct, gc=False):
    trxn_id: int
    acct_nr: str
    amount: Decimal
    status: int


def command() -> list[str]:
    return [sys.executable, __file__]


async def consume(consumer: AIOKafkaConsumer, database: asyncpg.Connection) -> None:
    await database.execute("CREATE TABLE IF NOT EXISTS offsets (part integer PRIMARY KEY, next bigint)")
    offsets = dict(await database.fetch("SELECT part, next FROM offsets"))
    keys = dict(await database.fetch("SELECT acct_nr, acct_key FROM accounts"))
    for partition in consumer.assignment():
        consumer.seek(partition, offsets.get(partition.partition, 0))
    decode = msgspec.json.Decoder(Event).decode

    while True:
        fetched = await consumer.getmany(timeout_ms=1000)
        accounts, transactions = [], []
        for records in fetched.values():
            for record in records:
                event = decode(record.value)
                if event.status != 4:
                    continue
                key = keys.get(event.acct_nr)
                if key is None:
                    key = keys[event.acct_nr] = len(keys) + 1
                    accounts.append((key, event.acct_nr))
                amount = event.amount
                fee = (amount * CENT).quantize(CENT, ROUND_HALF_UP) if amount > FEE_THRESHOLD else ZERO
                transactions.append((event.trxn_id, key, amount, fee))
        async with database.transaction():
            await database.copy_records_to_table("accounts", records=accounts)
            await database.copy_records_to_table("transactions", records=transactions)
            reached = [(p.partition, records[-1].offset + 1) for p, records in fetched.items()]
            await database.executemany(SAVE_OFFSET, reached)


async def main() -> None:
    database = await asyncpg.connect(os.environ["DWH_URL"])
    async with AIOKafkaConsumer(
        os.environ["CARD_TOPIC"],
        bootstrap_servers=urlsplit(os.environ["EVENTS_URL"]).netloc,
        isolation_level="read_committed",
        enable_auto_commit=False,
    ) as consumer:
        await consume(consumer, database)


if __name__ == "__main__":
    uvloop.run(main())

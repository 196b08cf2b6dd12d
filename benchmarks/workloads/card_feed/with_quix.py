"""The same load in Quix Streams, with its PostgreSQL sink. That is at least once: offsets commit afterwards."""

import os
from decimal import ROUND_HALF_UP, Decimal
from urllib.parse import urlsplit

CENT, ZERO, FEE_THRESHOLD = Decimal("0.01"), Decimal(0), Decimal(500)


def command() -> list[str]:
    from benchmarks.peers import python_command

    return python_command(__file__, "quix")


def main() -> None:
    from quixstreams import Application
    from quixstreams.sinks.community.postgresql import PostgreSQLSink

    dwh = urlsplit(os.environ["DWH_URL"])
    keys: dict[str, int] = {}  # Quix's own state belongs to a message key, and so cannot number accounts.

    def sink(table: str) -> PostgreSQLSink:
        login = dwh.hostname, dwh.port, dwh.path[1:], dwh.username, dwh.password
        return PostgreSQLSink(*login, table, schema_auto_update=False, include_metadata=False)

    def add_key(event: dict) -> None:
        event["new"] = event["acct_nr"] not in keys
        event["acct_key"] = keys.setdefault(event["acct_nr"], len(keys) + 1)

    def transaction(event: dict) -> dict:
        amount = Decimal(repr(event["amount"]))
        fee = (amount * CENT).quantize(CENT, ROUND_HALF_UP) if amount > FEE_THRESHOLD else ZERO
        return {"trxn_id": event["trxn_id"], "acct_key": event["acct_key"], "amount": amount, "fee": fee}

    app = Application(
        urlsplit(os.environ["EVENTS_URL"]).netloc,
        consumer_group=dwh.path[1:],
        auto_offset_reset="earliest",
        commit_interval=1.0,
        consumer_extra_config={"fetch.queue.backoff.ms": 10},  # or a full queue stops fetching for a second
    )
    events = app.dataframe(app.topic(os.environ["CARD_TOPIC"], value_deserializer="json"))
    events = events.filter(lambda event: event["status"] == 4).update(add_key)
    # Sinks are flushed in this order, which the foreign key needs.
    events.filter(lambda event: event["new"])[["acct_key", "acct_nr"]].sink(sink("accounts"))
    events.apply(transaction).sink(sink("transactions"))
    app.run()


if __name__ == "__main__":
    main()

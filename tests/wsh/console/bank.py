"""The bank, with what the console's tests add to it.

They share one hub, so each module keeps to its own part: the monitor's has the folder `ops` and runs 1 to 52,
the designs' has sort.yaml, and only that of services and streams calls services or feeds the card stream.
"""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runtime.repository.logs import RunLog
from runtime.repository.runs import History
from runtime.repository.runs_records import Origin
from runtime.workflow.records import RunRequest, Status
from wsh.cli.context import loaded_project
from wsh.examples.install import install_example

WSH = Path(sys.executable).with_name("wsh")
SORTING = """
mappings:
  m_sort:
    steps:
      - source: numbers
        file: numbers.csv
        columns: {n: integer}
      - expression: doubled
        ports: {twice: n * 2, tag: "'<b>x</b>'"}
      - filter: large
        condition: twice > 4
      - target: out
        file: sorted.csv
        columns: [twice]
  m_follow:
    steps:
      - {source: feed, connection: numbers, topic: t, columns: {n: integer}}
      - {filter: large, condition: n > 2}
      - {target: out, connection: numbers, topic: large}
workflows:
  follow:
    tasks:
      - session: m_follow
  sort:
    tasks:
      - session: m_sort
"""
MARKUP = "<b>bold</b>"
WORKFLOWS = """
workflows:
  gated:
    tasks:
      - session: bank/m_load_customers
      - session: bank/m_load_payments
      - event_wait: gate
        file: ready
  yearly:
    schedule: {cron: "0 3 29 2 *"}
    tasks:
      - timer: pause
        wait: 1h
"""


async def record_history(root):
    """Runs 1 to 52 of ops/yearly. Only the first failed, and has a log."""
    async with History(loaded_project(root)) as history:
        for number in range(52):
            run = await history.admit(history.project.workflow("ops/yearly"), RunRequest(), Origin.COMMAND)
            if not number:
                log = RunLog(history.connection, run)
                log.add("error", {"event": f"Disk full {MARKUP}"})
                for line in range(500):
                    log.add("info", {"event": "progress", "line": line})
                await log.flush()
            await history.end(run, *((Status.SUCCEEDED,) if number else (Status.FAILED, MARKUP)))
            await history.release(run)


def install_bank(root):
    install_example("bank", root)
    (root / "ops").mkdir()
    (root / "ops/workflows.yaml").write_text(WORKFLOWS)
    (root / "bank/sort.yaml").write_text(SORTING)
    settings = root / "wsh.yaml"
    settings.write_text(
        settings.read_text().replace("\nconnections:\n", "\nconnections:\n  numbers: file:numbers\n")
    )
    (root / "numbers/t").mkdir(parents=True)
    (root / "numbers.csv").write_text("n\n1\n2\n3\n4\n5\n")
    feed = root / "data/events/card-transactions/0001.jsonl"
    feed.write_text("".join(feed.read_text().splitlines(keepends=True)[:2]))  # The example's own reject goes.
    with ThreadPoolExecutor(1) as thread:
        thread.submit(asyncio.run, record_history(root)).result()
    subprocess.run([WSH, "run", "bank/sort"], cwd=root, check=True)
    return root

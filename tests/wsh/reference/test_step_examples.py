"""Everything that the reference shows is run."""

import csv
import io
import textwrap
from contextlib import AsyncExitStack

import pyarrow.csv
import pyarrow.parquet
import pytest

from connectors.soap.provider import WsdlRequest
from runtime.expressions.casts import converter
from runtime.expressions.settings import Settings
from runtime.model.types import STRING
from tests.connectors.http.serving import connect, serving, zones
from tests.projects import Scratch
from tests.wsh.wsdl_import.replies import wsdl_reply
from wsh.catalog import REGISTRY
from wsh.reference.steps import REQUEST_FILE

STEPS = [step for classes in REGISTRY.steps.values() for step in classes]


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().splitlines()


async def reply_of(project):
    async with project.service() as service:
        if isinstance(service.source, WsdlRequest):
            return as_csv(await wsdl_reply(service, csv.DictReader(project.lines(REQUEST_FILE))))
        readers = {name: converter(STRING, each, Settings()) for name, each in service.request.items()}
        rows = [
            tuple(read(row.get(name) or None) for name, read in readers.items())
            for row in csv.DictReader(project.lines(REQUEST_FILE))
        ]
        return as_csv([service.response, *await service.call(rows)])


@pytest.mark.parametrize("step", STEPS, ids=lambda step: step.__name__)
async def test_each_step_has_an_example_that_gives_what_it_shows(scratch, step, request):
    assert hasattr(step, "example"), f"give {step.__name__} an `example`"
    example = step.example
    assert any(f"{step.kind}:" in text for text in (example.steps, *example.files.values()))
    if example.needs_postgres:
        scratch = Scratch(scratch.root, request.getfixturevalue("postgres_url"))
    is_service = REQUEST_FILE in example.files
    scratch.define(example.steps, workflow="service:" if is_service else "")
    for name, text in example.files.items():
        scratch.write(name, text)
    for name, text in getattr(example, "parquet", {}).items():
        scratch.write(name, text)
        pyarrow.parquet.write_table(pyarrow.csv.read_csv(scratch.root / name), scratch.root / name)
    await scratch.sql(*[example.sql] if example.needs_postgres else filter(str.strip, example.sql.split(";")))

    async with AsyncExitStack() as servers:
        if "connection: web" in example.steps:
            connect(scratch, await servers.enter_async_context(serving(zones)))
        for workflow in example.runs:
            lines = await (reply_of(scratch) if is_service else scratch.prepare(workflow).run())

    if example.query:
        lines = as_csv(await scratch.rows(example.query))
    elif not is_service:
        lines = scratch.lines("out.csv")
    assert lines == textwrap.dedent(example.gives).strip().splitlines()


@pytest.mark.parametrize(
    "declared", dict.fromkeys([*STEPS, *REGISTRY.connectors.values()]), ids=lambda each: each.__name__
)
def test_each_step_and_connector_is_described(declared):
    assert declared.__doc__

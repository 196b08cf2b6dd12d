"""Start-up time is mostly imports, so these name what the quick commands must do without."""

import subprocess
import sys

from benchmarks.workspace import PROJECT

LIBRARIES = "aiohttp aiokafka asyncpg asyncssh jinja2 lxml pyarrow rich spyne sqlglot uvloop xmlschema zeep"
UNUSED_BY_THE_PROJECT = (
    "wsdl wsh.plans wsh.topics wsh.hub wsh.console wsh.powercenter wsh.cli.serve connectors.soap connectors.xml"
    " connectors.amqp connectors.files.cobol connectors.sql.oracle runtime.transformations.masking"
)
ENGINE = "asyncio lark pydantic structlog ruamel connectors runtime.engine runtime.expressions wsh.catalog"
SCRIPT = (
    "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
    " from wsh.cli.main import main; main()"
)


def imported(*words):
    done = subprocess.run([sys.executable, "-c", SCRIPT, *words], capture_output=True, text=True, check=True)
    modules = set(done.stderr.split())
    assert "wsh.cli.check" in modules
    return modules


def test_help_imports_no_library_and_no_engine():
    assert not imported("--help") & {*LIBRARIES.split(), *ENGINE.split()}


def test_check_imports_no_driver_and_only_what_the_project_uses():
    assert not imported("check", "--project", PROJECT) & {*LIBRARIES.split(), *UNUSED_BY_THE_PROJECT.split()}

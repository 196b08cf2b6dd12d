"""Runs a project's tests, and writes their results as JUnit XML."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from runtime.errors import UsageError, WshError
from runtime.model.problems import InvalidProjectError, Problems, unknown
from runtime.model.project import Project
from wsh.mapping_tests.bench import Bench
from wsh.mapping_tests.differences import differences
from wsh.mapping_tests.files import MappingTest, read_tests
from wsh.mapping_tests.run import BenchRun

Status = Literal["passed", "failed", "invalid"]


@dataclass(frozen=True)
class Result:
    file: str
    line: int
    name: str
    status: Status
    details: list[str]
    seconds: float = 0.0


async def run_tests(project: Project, paths: Sequence[Path] = (), match: str = "") -> list[Result]:
    """A file that cannot be read gives one invalid result, and the others still run."""
    if unsettled := [each for each in project.problems if "/" not in each.place.file]:
        raise InvalidProjectError(unsettled)  # Its settings decide what expressions give.
    problems = Problems()
    tests = list(read_tests(project.root, paths, problems))
    chosen = [each for each in tests if match.casefold() in each.name.casefold()]
    if not chosen and not problems:
        raise UsageError(unknown("test", match, (each.name for each in tests)))
    results = [await _run(project, each) for each in chosen]
    for file, group in groupby(problems, key=lambda each: each.place.file):
        found = list(group)
        results.append(Result(file, found[0].place.line, "(the file)", "invalid", list(map(str, found))))
    return sorted(results, key=lambda each: (each.file, each.line))


async def _run(project: Project, test: MappingTest) -> Result:
    started = time.perf_counter()
    status: Status = "failed"
    with TemporaryDirectory(prefix="wsh-test-") as scratch:
        try:
            bench = Bench(project, test, Path(scratch))
            async with BenchRun(bench, Path(scratch)) as run:
                details = list(differences(bench, await run.produce()))
            status = "failed" if details else "passed"
        except InvalidProjectError as error:
            # With no problem of its own, the fault is in a definition that the loader has reported.
            status, details = "invalid", list(map(str, error.problems or project.problems))
        except WshError as error:
            details = [f"the mapping failed: {error}"]
    place = test.name.place
    return Result(place.file, place.line, str(test.name), status, details, time.perf_counter() - started)


def as_junit(results: list[Result]) -> bytes:
    """The results' text must be printable, since XML cannot hold control characters."""

    def totals(part: list[Result]) -> dict[str, str]:
        return {
            "tests": str(len(part)),
            "failures": str(sum(each.status == "failed" for each in part)),
            "errors": str(sum(each.status == "invalid" for each in part)),
            "time": f"{sum(each.seconds for each in part):.3f}",
        }

    root = Element("testsuites", totals(results))
    for file, group in groupby(results, key=lambda each: each.file):
        part = list(group)
        suite = SubElement(root, "testsuite", totals(part), name=file)
        for each in part:
            about = {"classname": file, "name": each.name, "file": file, "line": str(each.line)}
            case = SubElement(suite, "testcase", about, time=f"{each.seconds:.3f}")
            if each.status != "passed":
                tag = "failure" if each.status == "failed" else "error"
                SubElement(case, tag, message=next(iter(each.details), "")).text = "\n".join(each.details)
    indent(root)
    document: bytes = tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"

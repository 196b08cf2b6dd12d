import argparse
import asyncio
import importlib
import json
import os
import pkgutil
import platform
import sys
from collections.abc import Collection
from pathlib import Path
from statistics import median
from types import ModuleType

from rich.console import Console
from rich.table import Table

from benchmarks import workloads
from benchmarks.workloads import Skipped
from scripts.services import Unavailable


def members(package: ModuleType, prefix: str = "") -> dict[str, str]:
    names = (module.name for module in pkgutil.iter_modules(package.__path__))
    return {n.removeprefix(prefix): f"{package.__name__}.{n}" for n in names if n.startswith(prefix)}


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


async def compare(
    workload: ModuleType, scale: float, runs: int, only: Collection[str]
) -> dict[str, list[float]]:
    contenders = {
        name: importlib.import_module(path)
        for name, path in members(workload, "with_").items()
        if name in only or not only
    }
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    order, first = list(contenders), None
    async with workload.prepare(scale) as measure:
        for _ in range(runs):
            for name in order:
                measured = await measure(contenders[name])
                first = first or measured
                if measured.result != first.result:
                    raise RuntimeError(
                        f"{name} gave {measured.result}, but the first run gave {first.result}"
                    )
                rates[name].append(measured.rate)
                print(f"{name}: {figure(measured.rate)} {workload.UNIT}", file=sys.stderr)
            order.reverse()  # so that a drift in the machine's speed favours nobody
    return rates


def main() -> None:
    available = members(workloads)
    parser = argparse.ArgumentParser(prog="benchmarks", description="Measure WSH beside its peers.")
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(available)} (default: all)")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of each run")
    parser.add_argument("--runs", type=int, default=5, help="runs of each contender (default: 5)")
    parser.add_argument("--only", metavar="NAME,...", help="the contenders to run (default: all)")
    parser.add_argument("--json", metavar="FILE", type=Path, help="also write every run's figure here")
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(available):
        parser.error(f"no workload {', '.join(sorted(unknown))}; choose from {', '.join(available)}")
    if options.scale <= 0 or options.runs < 1:
        parser.error("--scale and --runs must be above zero")
    chosen = {name: importlib.import_module(available[name]) for name in options.workloads or available}
    only = set(options.only.split(",")) if options.only else set()
    known = {contender for workload in chosen.values() for contender in members(workload, "with_")}
    if unknown := only - known:
        parser.error(f"no contender {', '.join(sorted(unknown))}; choose from {', '.join(sorted(known))}")

    machine = f"Python {platform.python_version()}, {os.cpu_count()} cores"
    table = Table("workload", "contender", "median", "range", "wsh / this", "better")
    table.caption = f"{machine}, scale {options.scale:g}, {options.runs} runs each"
    figures = []
    for name, workload in chosen.items():
        if only and only.isdisjoint(members(workload, "with_")):
            continue
        try:
            rates = asyncio.run(compare(workload, options.scale, options.runs, only))
        except Skipped as reason:
            print(f"{name}: skipped: {reason}", file=sys.stderr)
            continue
        except Unavailable as reason:
            sys.exit(f"{name}: {reason}")
        better = "lower" if getattr(workload, "LOWER_IS_BETTER", False) else "higher"
        for contender, found in rates.items():
            middle, spread = median(found), f"{figure(min(found))}-{figure(max(found))}"
            ratio = f"{median(rates['wsh']) / middle:.2f}" if "wsh" in rates else ""
            table.add_row(name, contender, f"{figure(middle)} {workload.UNIT}", spread, ratio, better)
            row = {"workload": name, "contender": contender, "unit": workload.UNIT, "better": better}
            figures.append(row | {"median": middle, "runs": found})
        if options.json:  # after each workload, so that a later failure loses nothing
            report = {"machine": machine, "scale": options.scale, "figures": figures}
            options.json.write_text(json.dumps(report, indent=2) + "\n")
    Console(width=130).print(table)


main()

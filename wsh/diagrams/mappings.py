"""A mapping's diagram, with the counts and times of a session that ran it."""

from runtime.engine.plan import Link, Plan
from runtime.engine.session import Summary
from runtime.model.definitions import Mapping
from runtime.model.problems import Problems
from runtime.model.project import Project
from runtime.workflow.planning import Occasion, check_mapping, plan_session
from wsh.diagrams.diagram import Arrow, Box, Diagram
from wsh.diagrams.timings import timings
from wsh.lineage.plans import Use


def plan_to_draw(project: Project, mapping: Mapping, use: Use | None) -> Plan:
    """Raises InvalidProjectError."""
    if use:
        return plan_session(project, *use, Occasion())
    plan = check_mapping(project, mapping, problems := Problems())
    problems.raise_any()
    return plan


def mapping_diagram(title: str, plan: Plan, summary: Summary | None = None) -> Diagram:
    boxes = {
        name: Box(name, step.kind.replace("_", " "), [step.kind] if step.kind in ("source", "target") else [])
        for name, step in plan.steps.items()
    }
    rows = {name.casefold(): count for name, count in _row_counts(summary).items()}
    for name, box in boxes.items():
        if (count := rows.get(name.casefold())) is not None:
            box.figure = f"{count:,} row{'s' * (count != 1)}"
    for rank, timing in enumerate(timings(summary)):
        for name in timing.steps:
            # A mapplet's steps are named `instance.step`.
            shown = boxes.get(name) or boxes.get(name.partition(".")[0])
            if shown and shown.share is None:
                shown.note, shown.share = str(timing), timing.share
                shown.classes += ["slowest"] * (rank == 0)
    arrows = []
    for link in _drawn_links(plan):
        count = rows.get(f"{link.source}.{link.group}".casefold())
        label = link.group if count is None else f"{count:,} {link.group}"
        arrows.append(Arrow(link.source, link.target, label, link.is_call))
    return Diagram(title, list(boxes.values()), arrows)


def _row_counts(summary: Summary | None) -> dict[str, int]:
    """Sessions that go row by row have those of sources and targets only."""
    return {**summary.written, **summary.read, **summary.step_rows} if summary else {}


def _drawn_links(plan: Plan) -> list[Link]:
    """A target hands its rows on, but reads best as an end: what follows it is drawn beside it."""
    feeding: dict[str, list[Link]] = {name: [] for name in plan.steps}
    for link in dict.fromkeys(plan.links):
        step = plan.steps[link.source]
        passes_on = step.kind == "target" and not getattr(step, "inputs", None)
        for origin in feeding[link.source] if passes_on else [link]:
            feeding[link.target].append(Link(origin.source, origin.group, link.target, origin.is_call))
    return list(dict.fromkeys(link for links in feeding.values() for link in links))

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wsh.cli.context import (
    JsonOption,
    ParamOption,
    ProjectOption,
    parameters_of,
    print_json,
    printable,
    run_async,
    valid_project,
)

if TYPE_CHECKING:
    from connectors.sql.pushdown.report import Report
    from runtime.model.project import Project

commands = typer.Typer()


@commands.command()
def explain(
    workflow: Annotated[str, typer.Argument(metavar="FOLDER/WORKFLOW")],
    param: ParamOption = None,
    project: ProjectOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show each session's SQL, what is pushed down or partitioned, and what is not. Nothing is run."""
    loaded, parameters = valid_project(project), parameters_of(param)
    reports = run_async(explained(loaded, workflow, parameters))
    divisions = _divisions(loaded, workflow, parameters)
    if as_json:
        sessions = [
            {
                "session": name,
                "statements": [asdict(each) for each in report.statements.values()],
                "in_engine": [{"step": step, "reason": reason} for step, reason in report.stays.items()],
                **({"partitions": divisions[name]} if name in divisions else {}),
            }
            for name, report in reports.items()
        ]
        print_json({"sessions": sessions})
        return
    for name, report in reports.items():
        lines = [f"session {name}"]
        for each in report.statements.values():
            lines.append(f"  {each.step}" + (f", with {', '.join(each.pushed)}" if each.pushed else ""))
            lines += [*(f"    check: {check}" for check in each.checks), f"    {each.sql}"]
        lines += [f"  in the engine: {step}: {reason}" for step, reason in report.stays.items()]
        if found := divisions.get(name):
            lines.append(f"  in {found['count']} partitions: {', '.join(found['split']) or 'no step'}")
            lines += [f"  not split: {step}: {reason}" for step, reason in found["not_split"].items()]
        typer.echo(printable("\n".join(lines)))


def _divisions(project: "Project", path: str, parameters: dict[str, str]) -> dict[str, dict[str, Any]]:
    from runtime.partitioning.coordinator import Coordinator
    from runtime.workflow.ledgers import usual_occasion
    from runtime.workflow.planning import plan_session

    workflow = project.workflow(path)
    return {
        str(task.task_name): each.division.report()
        for task in workflow.definition.sessions
        if task.partitions
        for each in plan_session(
            project, workflow, task, usual_occasion(project, workflow, task, parameters)
        ).resources
        if isinstance(each, Coordinator)
    }


async def explained(project: "Project", path: str, parameters: dict[str, str]) -> dict[str, "Report"]:
    from connectors.sql.pushdown import rewrite
    from runtime.engine.session import RunningSession, Summary
    from runtime.workflow.ledgers import plan_to_run, usual_occasion

    workflow = project.workflow(path)
    tasks = workflow.definition.sessions
    occasions = [usual_occasion(project, workflow, task, parameters) for task in tasks]
    plans = [await plan_to_run(project, workflow, *each) for each in zip(tasks, occasions, strict=True)]
    reports = {}
    for task, plan in zip(tasks, plans, strict=True):
        session = RunningSession(project, workflow.path, task, plan, Summary())
        try:
            reports[str(task.task_name)] = await rewrite.explain(session)
        finally:
            await session.close()
    return reports

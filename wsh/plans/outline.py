"""A built plan as JSON or as lines of text."""

from collections.abc import Iterator, Mapping

from wsh.plans.built import BuiltPlan, BuiltTask, PlanTable


def outline(plan: BuiltPlan, modes: Mapping[str, str] | None = None) -> dict[str, object]:
    """Without parameters, whose values may be secret."""
    tasks = [_task(each) | ({} if modes is None else {"mode": modes.get(each.name)}) for each in plan.tasks]
    return {
        "plan": plan.path,
        "sources": list(plan.design.sources),
        "tasks": tasks,
        "inactive": plan.inactive,
    }


def _task(task: BuiltTask) -> dict[str, object]:
    keys = ("name", "task", "kind", "sources", "phase", "group", "depth", "full", "incremental")
    facts = (
        "connection",
        "name",
        "role",
        "primary",
        "truncate",
        "drop_indexes",
        "rebuild_indexes",
        "analyze",
    )
    return {key: getattr(task, key) for key in keys} | {
        "tables": [{key: getattr(each, key) for key in facts} for each in task.tables],
        "after": [vars(each) for each in task.after],
    }


def task_lines(task: BuiltTask, mode: str | None) -> Iterator[str]:
    yield f"{task.name} ({task.phase}; {', '.join(task.sources)})"
    if mode:
        yield f"  runs    {mode}: {(task.full if mode == 'full' else task.incremental) or 'no workflow'}"
    for role in ("source", "lookup", "target"):
        if tables := task.tables_as(role):
            yield f"  {role}  {', '.join(map(_table, tables))}"
    for edge in task.after:
        yield f"  after   {edge.task}: {edge.reason}"


def _table(table: PlanTable) -> str:
    indexes = table.definition.indexes.values() if table.definition else ()
    indexed = any(each.is_dropped(full=full) for each in indexes for full in (True, False))
    notes = {
        "primary": table.primary,
        "truncates always": table.truncate == "always",
        "truncates for a full load": table.truncate == "full",
        "drops indexes": indexed and table.drop_indexes,
        "rebuilds indexes": indexed and table.rebuild_indexes,
        "analyzes": table.analyze,
    }
    said = ", ".join(note for note, holds in notes.items() if holds)
    return f"{table.connection}:{table.name}" + (f" ({said})" if said else "")

"""Who truncates a table and drops its indexes, and who rebuilds and analyzes."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import groupby

from runtime.model.problems import Problems
from wsh.plans.built import PlanTable, TableKey
from wsh.plans.definitions import Truncation
from wsh.plans.instances import Instance
from wsh.plans.ordering import Unit
from wsh.plans.sql.definitions import TableDesign


@dataclass(eq=False)
class Turn:
    """Tasks of one unit that run side by side."""

    tasks: list[Instance]
    opens: dict[TableKey, Truncation | None] = field(default_factory=dict)
    """The tables that it is the first to write."""
    closes: dict[TableKey, bool] = field(default_factory=dict)
    """Those that it is the last to write, and whether to analyze each."""
    definitions: dict[TableKey, TableDesign | None] = field(default_factory=dict)

    def users(self, key: TableKey) -> list[Instance]:
        return [each for each in self.tasks if any(table.key == key for table in each.built.tables)]

    def with_duties(self, table: PlanTable, *, opening: bool, closing: bool) -> PlanTable:
        if table.role != "target":
            return table
        key, table = table.key, replace(table, definition=self.definitions[table.key])
        if opening and key in self.opens:
            table = replace(table, truncate=self.opens[key], drop_indexes=True)
        if closing and key in self.closes:
            table = replace(table, analyze=self.closes[key], rebuild_indexes=True)
        return table


def turns_of(units: list[Unit]) -> dict[Unit, list[Turn]]:
    """Raises InvalidProjectError where a truncation would erase what the plan has loaded."""
    turns = {}
    for unit in units:
        tasks = sorted(unit.running, key=_place_in_group)
        turns[unit] = [Turn(list(each)) for _, each in groupby(tasks, _place_in_group)]
    histories: dict[TableKey, dict[Turn, list[tuple[Instance, PlanTable]]]] = defaultdict(dict)
    for turn in (turn for each in turns.values() for turn in each):
        for task in turn.tasks:
            for table in task.built.tables:
                writers = histories[table.key].setdefault(turn, [])
                writers += [(task, table)] if table.role == "target" else []
    problems = Problems()
    for key, history in histories.items():
        if writing := [turn for turn, writers in history.items() if writers]:
            writers = [each for turn in writing for each in history[turn]]
            asked = {task.truncate.get(key) for task, _ in history[writing[0]]}
            writing[0].opens[key] = "always" if "always" in asked else "full" if "full" in asked else None
            writing[-1].closes[key] = any(key in task.analyze for task, _ in writers)
            definition = _joined([table.definition for _, table in writers if table.definition])
            for turn in writing:
                turn.definitions[key] = definition
            _check(key, history, writing[0], problems)
    problems.raise_any()
    return turns


def _place_in_group(task: Instance) -> tuple[int, int]:
    return task.turn, task.priority


def _joined(definitions: list[TableDesign]) -> TableDesign | None:
    """Containers may differ, and the last writer must rebuild every index that the first one drops."""
    indexes = {name: index for each in reversed(definitions) for name, index in each.indexes.items()}
    return definitions[0].model_copy(update={"indexes": indexes}) if definitions else None


def _check(
    key: TableKey, history: dict[Turn, list[tuple[Instance, PlanTable]]], opener: Turn, problems: Problems
) -> None:
    (first, _), *_ = history[opener]
    done = "always" if key in first.empties else opener.opens[key]
    reader, written = None, False
    for turn, writers in history.items():
        if written and not writers:
            reader = reader or turn.users(key)[0]
        written = written or bool(writers)
        for task, table in writers:
            asked = task.truncate.get(key)
            if key in task.empties and task is not first:
                cause = f"which would erase what '{first.name}' writes; move `truncate` from its mapping to the task"
            elif key in task.empties and len(writers) > 1:
                cause = "while its group writes there; move `truncate` from its mapping to the group"
            elif turn is opener or not asked:
                continue
            elif done not in (asked, "always"):
                cause = f"which would erase what '{first.name}' writes earlier; truncate it there instead"
            elif reader:
                cause = (
                    f"after '{first.name}' did and '{reader.name}' read it; a plan truncates a table once, so"
                    " use a second table"
                )
            else:
                continue
            problems.add(task.built.place, f"'{task.name}' truncates {table.name}, {cause}")

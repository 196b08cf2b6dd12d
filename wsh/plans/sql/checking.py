"""What `wsh check` finds in a container's actions. Connects to nothing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from runtime.expressions.scope import Mistake
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.problems import Place, Problems, unknown
from wsh.plans.saved_state import LAST_REFRESH, PLAN_START
from wsh.plans.sql.blocks import template_of
from wsh.plans.sql.definitions import ActionDesign, ActionUse, TableDesign, TaskActions
from wsh.plans.sql.template import FUNCTIONS, spelling_of


def check_actions(
    actions: Mapping[Text, Sequence[ActionDesign]] | Mapping[str, Sequence[ActionDesign]],
    tables: Iterable[TableDesign],
    tasks: Iterable[TaskActions],
    parameters: Iterable[str],
    problems: Problems,
) -> None:
    """For one container. `parameters` are the names that it or a plan's source sets."""
    known = [*parameters, LAST_REFRESH, PLAN_START]
    functions: Names[list[tuple[ActionDesign, set[str]]]] = Names()
    for name, blocks in actions.items():
        functions[name] = [(block, _check_text(block, known, problems)) for block in blocks]
    for owner, use in _uses(tables, tasks):
        if use.action not in functions:
            problems.add(use.action.place, unknown("action", use.action, functions))
            continue
        for block, used in functions[use.action]:
            for message in _misfits(block, used, owner):
                problems.add(use.action.place, f"action '{use.action}' at {block.place}: {message}")


def _check_text(block: ActionDesign, parameters: list[str], problems: Problems) -> set[str]:
    """Gives the functions that it uses."""
    text = block.sql or block.procedure or Text("", block.place)
    try:
        template = template_of(block, "sqlite" if block.databases == ["sqlite"] else "")
    except Mistake as mistake:
        problems.add(text.place, str(mistake))
        return set()
    for name in template.parameters:
        try:
            spelling_of(name, parameters)
        except Mistake as mistake:
            problems.add(_place_of(f"_{name}", text), str(mistake))
    return template.functions


def _place_of(word: str, text: Text) -> Place:
    return text.place_at(max(text.find(word) - len("@DAC"), 0))


def _uses(tables: Iterable[TableDesign], tasks: Iterable[TaskActions]) -> Iterator[tuple[str, ActionUse]]:
    for table in tables:
        yield from (("table", use) for use in (*table.actions.truncate, *table.actions.analyze))
        for index in table.indexes.values():
            yield from (("index", use) for use in (*index.actions.create, *index.actions.drop))
    for task in tasks:
        yield from (("task", use) for use in (*task.preceding, *task.success, *task.failure, *task.restart))


def _misfits(block: ActionDesign, functions: set[str], owner: str) -> Iterator[str]:
    lacks_table = owner == "task" and not block.tables
    if block.tables and owner != "task":
        yield f"`tables` is for task actions, and this one is about one {owner}; remove it"
    if block.on == "table" and lacks_table:
        yield "`on: table` needs a table; add `tables`, as in `tables: all_target`"
    for name in sorted(functions):
        if FUNCTIONS[name] == "index" and owner != "index":
            yield f"{name}() needs an index; use the action on an index"
        elif FUNCTIONS[name] == "table" and lacks_table:
            yield f"{name}() needs a table; add `tables`, as in `tables: all_target`"

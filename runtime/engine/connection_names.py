"""Which connections and tables a step's keys name, where a parameter may stand for one."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from runtime.contracts.connector import Connector
from runtime.expressions.scope import Mistake
from runtime.model.document import Items, Table, Text
from runtime.model.problems import InvalidProjectError, unknown

if TYPE_CHECKING:
    from runtime.engine.builder import Builder


def chosen_names(build: "Builder", raw: Table) -> Iterator[tuple[str, Any]]:
    """A step's keys that name connections and tables, with their parameters filled in."""
    for key in ("connection", "registry", "table"):
        if key in raw:
            choose = build.parameters.table if key == "table" else partial(_connection_in, build)
            chosen = _chosen(build, raw[key], choose)
            if key != "table" and isinstance(chosen, Text):
                chosen = build.task.mapped_connections.get(chosen, chosen)
            yield key, chosen


def checked_connection(build: "Builder", name: Text, needed: type[Connector]) -> str:
    connections = build.project.connections
    with build.at(name):
        name = Text(_connection_in(build, name), name.place)
    if name not in connections and name.startswith("$"):
        return _stand_in(build, name, needed)
    if name not in connections:
        build.problems.add(name.place, unknown("connection", name, connections))
        return str(name)
    try:
        connector = build.project.connector(name)
    except InvalidProjectError:
        pass  # Reported once, for the connection itself.
    else:
        if not isinstance(connector, needed):
            registry = build.project.registry.connectors
            schemes = ", ".join(f"{each}:" for each in registry if issubclass(registry[each], needed))
            build.problems.add(
                name.place, f"connection '{name}' does not suit this step; use one of {schemes}"
            )
    build.plan.named_connections.add(spelled := str(connections.spelling(name)))
    return spelled


def _chosen(build: "Builder", written: Any, choose: Callable[[Text], str]) -> Any:
    if isinstance(written, Items):
        chosen = Items(_chosen(build, each, choose) for each in written)
        chosen.place = written.place
        return chosen
    if not isinstance(written, Text) or "$" not in written:
        return written
    with build.at(written):
        return Text(choose(written), written.place)


def _connection_in(build: "Builder", written: Text) -> str:
    """A variable that only a run will set stays as it is written. Raises Mistake."""
    if not written.startswith("$"):
        return written
    build.plan.guesses_connections |= build.parameters.checking
    if (name := build.parameters.connection(written)) is None:
        return written
    if name not in build.project.connections and name not in build.task.mapped_connections:
        # Anything but a name may be a pasted URL, with its password.
        said = name if name.isidentifier() else "…"
        raise Mistake(f"{written}: {unknown('connection', said, build.project.connections)}")
    return name


def _stand_in(build: "Builder", variable: Text, needed: type[Connector]) -> str:
    """For a check: any connection that the variable could name."""
    unreadable = None
    for name in build.project.connections:
        try:
            if isinstance(build.project.connector(name), needed):
                return str(name)
        except InvalidProjectError:
            unreadable = name
    if unreadable is None:
        build.problems.add(
            variable.place, f"no connection that {variable} could name suits this step; add one"
        )
    return str(unreadable or variable)

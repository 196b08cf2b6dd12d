"""Applies a user's partition points, and refuses those that would change the result or do nothing."""

from itertools import pairwise

from runtime.contracts.sources import DivisibleReader
from runtime.engine.graph import Gather, Source, Split
from runtime.errors import RowError
from runtime.expressions.casts import converter
from runtime.expressions.scope import Mistake
from runtime.expressions.settings import Settings
from runtime.expressions.terms import Column
from runtime.model.names import Names
from runtime.model.partitions import Partitions, Point
from runtime.model.problems import Problems, unknown
from runtime.model.types import STRING
from runtime.partitioning.routing import Hash, KeyRange, RoundRobin, Route
from runtime.partitioning.segments import Division, Segment


def apply_points(division: Division, partitions: Partitions, problems: Problems) -> None:
    steps = Names(division.plan.places.items())
    for name, point in partitions.points.items():
        try:
            if name not in steps:
                raise Mistake(unknown("step", name, steps))
            _apply(division, steps.spelling(name), point)
        except Mistake as mistake:
            problems.add(name.place, str(mistake))


def _apply(division: Division, step: str, point: Point) -> None:
    holding = [each for each in division.segments if step in each.steps]
    if (reason := division.staying().get(step)) or not holding:
        raise Mistake(f"'{step}' is not split: {reason or 'it computes nothing'}; remove this point")
    headed = next((each for each in holding if each.head and each.head.step == step), None)
    if point.type == "database":
        _in_database(headed, step)
    elif headed and isinstance(headed.head, Gather) and headed.head.split:
        _at_operator(division, headed, headed.head.split, point)
    elif point.type != "pass_through":
        segment = headed or holding[0]
        # A source's point deals the rows that it gives; any other, the rows that its step takes.
        found = [at for at, node in enumerate(segment.chain) if (node.step == step) != bool(headed)]
        if not found or (found[0] == 0 and segment.head is None):
            raise Mistake(f"the rows of '{step}' are dealt again or written at once; remove this point")
        _at_rows(division, segment, found[0], point)


def _in_database(segment: Segment | None, step: str) -> None:
    reader = segment.head.reader if segment and isinstance(segment.head, Source) else None
    if not (segment and isinstance(reader, DivisibleReader) and reader.in_database):
        raise Mistake(f"`database` is for a source that reads a table, and '{step}' is none; choose another")
    if reader.indivisible:
        raise Mistake(f"'{step}' cannot be read in parts: {reader.indivisible}; remove this point")
    segment.in_database = True


def _at_operator(division: Division, segment: Segment, split: Split, point: Point) -> None:
    names = Names((name, index) for index, name in enumerate(split.ports))
    if point.type not in ("hash", "key_range") or not all(key in names for key in point.keys):
        raise Mistake(
            f"this would part rows that '{segment.steps[0]}' must see together;"
            f" use `hash` or `key_range` on some of its keys: {', '.join(split.ports)}"
        )
    if point.keys:
        segment.routes = [
            _route(division, point, columns, [keys[names[key]] for key in point.keys])
            for columns, keys in zip(segment.takes, split.keys, strict=True)
        ]


def _at_rows(division: Division, segment: Segment, at: int, point: Point) -> None:
    above = segment.chain[at].parent
    outputs = (each for each in division.plan.outputs if each.node is above)
    ports = Names(port for output in outputs for port in output.ports.items())
    columns = division.read_after(above)
    if point.type == "hash" and not point.keys:
        raise Mistake("this step has no keys of its own; name some, as in {type: hash, keys: [region]}")
    for key in point.keys:
        if key not in ports:
            raise Mistake(unknown("port", key, ports))
        if ports[key] not in columns:
            raise Mistake(f"no step from here on reads '{key}'; choose a key that one does")
    route = _route(division, point, columns, [ports[key] for key in point.keys])
    division.cut(segment, at).routes = [route]


def _route(division: Division, point: Point, columns: list[Column], keys: list[Column]) -> Route:
    count, indexes = division.count, [columns.index(key) for key in keys]
    if point.type != "key_range":
        return Hash(count, indexes) if keys else RoundRobin(count)
    if len(point.bounds) != count - 1:
        raise Mistake(f"{count} partitions need {count - 1} `bounds`, and there are {len(point.bounds)}")
    read = converter(STRING, keys[0].type.unbounded, Settings(time_zone=division.plan.settings.time_zone))
    try:
        bounds = [read(str(each)) for each in point.bounds]
    except RowError as error:
        raise Mistake(f"bounds: {error}") from None
    if any(lower >= upper for lower, upper in pairwise(bounds)):
        raise Mistake("the `bounds` do not ascend; put the lowest first")
    return KeyRange(count, indexes, bounds)

"""The columns of a topic's table, which its `publish` steps decide."""

from collections.abc import Mapping

from runtime.errors import WshError
from runtime.model.names import Names
from runtime.model.types import MAX_DECIMAL_DIGITS, DataType, Kind


def merged(table: str, earlier: Mapping[str, DataType], added: Mapping[str, DataType]) -> Names[DataType]:
    """Columns that hold the values of both. Raises WshError."""
    columns = Names(earlier.items())
    for name, type_ in added.items():
        known = columns.setdefault(name, type_)
        if known.kind is not type_.kind:
            raise WshError(
                f"column {name} of table {table} is published as {known}, and cannot become {type_};"
                f" convert the port to {known} under `inputs:`, or publish it under a new name"
            )
        columns[columns.spelling(name)] = _wider(known, type_)
    return columns


def _wider(one: DataType, other: DataType) -> DataType:
    if one.precision is None or other.precision is None:
        return one.unbounded
    if one.kind is not Kind.DECIMAL:
        return DataType(one.kind, max(one.precision, other.precision))
    scale = max(one.scale or 0, other.scale or 0)
    digits = scale + max(one.precision - (one.scale or 0), other.precision - (other.scale or 0))
    return DataType(one.kind, digits, scale) if digits <= MAX_DECIMAL_DIGITS else one.unbounded

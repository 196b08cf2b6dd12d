"""A session's `partitions` key."""

from typing import Literal, Self

from pydantic import Field, model_validator

from runtime.model.options import Name, OneOrMore, Options


class Point(Options):
    """How rows are dealt to the partitions at one step."""

    shorthand = "type"

    type: Literal["pass_through", "round_robin", "hash", "key_range", "database"]
    """`database` is for a PostgreSQL table source, of which each worker then reads a part."""
    keys: OneOrMore[Name] = Field(default_factory=list)
    """Ports: one for `key_range`, any number for `hash`. Default for `hash`: the step's own keys."""
    bounds: OneOrMore[Name] = Field(default_factory=list)
    """For `key_range`: the lowest value of each partition but the first, ascending. NULL goes to the last."""

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.keys and self.type not in ("hash", "key_range"):
            raise ValueError("`keys` is for `hash` and `key_range`; remove it")
        if self.bounds and self.type != "key_range":
            raise ValueError("`bounds` is for `key_range`; remove it")
        if self.type == "key_range" and len(self.keys) != 1:
            raise ValueError("`key_range` goes by one port; name it in `keys`")
        return self


class Partitions(Options):
    shorthand = "count"

    count: int = Field(ge=1, le=64)
    """With 1 the session runs in its own process alone."""
    points: dict[Name, Point] = Field(default_factory=dict)
    """By step. Aggregators, joiners, ranks and sorters have a `hash` point unless they are given another."""

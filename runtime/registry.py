"""The steps, connectors and sections that a project may use. The application fills it."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from runtime.contracts.connector import Connector
    from runtime.engine.step import Step
    from runtime.model.sections import Section


class Registry:
    """Taking a value may import it, so go through all values only to describe them all."""

    steps: Mapping[str, list[type["Step"]]]
    connectors: Mapping[str, type["Connector"]]
    sections: Mapping[str, "Section"]

    def __init__(
        self,
        steps: Iterable[type["Step"]],
        connectors: Iterable[type["Connector"]],
        sections: Iterable["Section"] = (),
    ) -> None:
        self.sections = {each.key: each for each in sections}
        kinds: dict[str, list[type[Step]]] = {}
        for step in steps:
            kinds.setdefault(step.kind, []).append(step)
        self.steps = kinds
        self.connectors = {scheme: connector for connector in connectors for scheme in connector.schemes}

    def candidates(self, kind: str, options: Mapping[str, Any]) -> list[type["Step"]]:
        """The classes among which a step with these options is found: all of its kind, if it is none of them."""
        return self.steps[kind]

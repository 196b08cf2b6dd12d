"""The steps, connectors and sections that a project may use. The application fills it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from runtime.contracts.connector import Connector

if TYPE_CHECKING:
    from runtime.engine.step import Step
    from runtime.model.sections import Section


class Registry:
    def __init__(
        self,
        steps: Iterable[type["Step"]],
        connectors: Iterable[type[Connector]],
        sections: Iterable["Section"] = (),
    ) -> None:
        self.sections = {each.key: each for each in sections}
        self.steps: dict[str, list[type[Step]]] = {}
        for step in steps:
            self.steps.setdefault(step.kind, []).append(step)
        self.connectors = {scheme: connector for connector in connectors for scheme in connector.schemes}

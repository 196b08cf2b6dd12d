"""Every step, connector and section that a project may use. Each module here lists a family in `DECLARED`."""

import importlib
import pkgutil

from runtime.contracts.connector import Connector
from runtime.engine.step import Step
from runtime.model.sections import Section
from runtime.registry import Registry

_declared = [
    each
    for module in pkgutil.iter_modules(__path__)
    for each in importlib.import_module(f"{__name__}.{module.name}").DECLARED
]
REGISTRY = Registry(
    steps=[each for each in _declared if isinstance(each, type) and issubclass(each, Step)],
    connectors=[each for each in _declared if isinstance(each, type) and issubclass(each, Connector)],
    sections=[each for each in _declared if isinstance(each, Section)],
)

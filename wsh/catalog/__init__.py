"""Every step, connector and section that a project may use. Each is imported when a project first names it."""

from collections import UserDict
from collections.abc import Callable, Mapping
from functools import cache, partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from runtime.registry import Registry
from wsh.catalog.connectors import CONNECTORS
from wsh.catalog.steps import DEFAULT_FORMAT, STEPS, Listed

if TYPE_CHECKING:
    from runtime.engine.step import Step

SECTIONS = {
    "containers": "wsh.catalog.plans:CONTAINERS",
    "plans": "wsh.catalog.plans:PLANS",
    "subscriptions": "wsh.catalog.topics:SUBSCRIPTIONS",
    "rules": "wsh.catalog.topics:RULES",
    "topics": "wsh.catalog.topics:TOPICS",
    "publications": "wsh.catalog.topics:PUBLICATIONS",
}


@cache
def _imported(path: str) -> Any:
    """A function of this module, so that a partition's worker can be sent the registry."""
    return resolve_name(path)


def _classes(listed: list[Listed]) -> list[type["Step"]]:
    return [_imported(each.path) for each in listed]


class _OnDemand(UserDict[str, Any]):
    """Its keys cost nothing. Taking a value imports it."""

    def __init__(self, listed: Mapping[str, Any], load: Callable[[Any], Any]) -> None:
        super().__init__({key: partial(load, each) for key, each in listed.items()})

    def __getitem__(self, key: str) -> Any:
        value = self.data[key]
        return value() if isinstance(value, partial) else value


class _Catalog(Registry):
    def __init__(self) -> None:
        self.steps = _OnDemand(STEPS, _classes)
        self.connectors = _OnDemand(CONNECTORS, _imported)
        self.sections = _OnDemand(SECTIONS, _imported)

    def candidates(self, kind: str, options: Mapping[str, Any]) -> list[type["Step"]]:
        wanted = options.get("format") or DEFAULT_FORMAT
        chosen = [
            each
            for each in STEPS.get(kind, ())
            if any(key in options for key in each.selectors.split())
            and (not each.formats or wanted in each.formats.split())
        ]
        return _classes(chosen) or self.steps[kind]


REGISTRY: Registry = _Catalog()

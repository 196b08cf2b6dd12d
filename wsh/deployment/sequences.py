"""Keeps a destination's sequences where they are, since a higher `current` or `start` would move one on."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from wsh.deployment.definitions import Definition, Key, steps_of

_TRUTH = TypeAdapter(bool)


def keep_numbers(incoming: dict[Key, Definition], present: dict[Key, Definition]) -> None:
    shared = {
        str(step["shared"]).casefold(): step
        for definition in present.values()
        for step in steps_of(definition).values()
        if "sequence" in step and "shared" in step
    }
    for key, definition in incoming.items():
        before = steps_of(present[key]) if key in present else {}
        for name, step in steps_of(definition).items():
            overrides = definition.section not in ("mappings", "mapplets", "reusable")
            if overrides and key in present and str(step.get("current", 0)).lstrip("-").isdigit():
                _keep(step, before.get(name, {}))
            elif "sequence" in step and "sequence" in before.get(name, {}):
                _keep(step, before[name])
            elif "sequence" in step and str(step.get("shared", "")).casefold() in shared:
                _keep(step, shared[step["shared"].casefold()])


def _keep(step: dict[str, Any], before: dict[str, Any]) -> None:
    if _is_on(step.get("reset")):
        return  # It saves nothing, so `current` is part of its logic.
    if "current" in before:
        step["current"] = before["current"]
    elif step.get("start") != before.get("start"):
        step["current"] = before.get("start", "1")
    else:
        step.pop("current", None)


def _is_on(written: Any) -> bool:
    try:
        return _TRUTH.validate_python(written)
    except ValidationError:
        return False

"""The schemas of a folder's files and of `wsh.yaml`. They choose a class for each part as the loader does."""

import re
from collections.abc import Mapping as MappingOf
from collections.abc import Sequence

from runtime.engine.step import Step
from runtime.model.definitions import Mapping, Mapplet, ProjectFile, SessionTask, UserFunction
from runtime.model.ldap import Ldap
from runtime.model.options import Options
from runtime.model.overlays import SAME_EVERYWHERE
from runtime.model.sections import folder_file
from runtime.model.tables import TableDefinition
from runtime.model.workflows import KINDS, Workflow, Worklet
from runtime.registry import Registry
from wsh.schema.forms import SCALAR, VARIABLE, Definitions, Schema

Branch = tuple[Schema, Schema]
"""A condition, and the schema that applies if it holds."""

_SECTIONS: dict[str, type[Options]] = {
    "mappings": Mapping,
    "mapplets": Mapplet,
    "functions": UserFunction,
    "workflows": Workflow,
    "worklets": Worklet,
    "tables": TableDefinition,
}
_USE = SCALAR | {"description": "The reusable definition to start from; `folder/name` for another folder's."}
_CONFIG = SCALAR | {"description": "The set of keys under `configs` to start from."}


def folder_schema(registry: Registry) -> Schema:
    steps = [step for classes in registry.steps.values() for step in classes]
    file = folder_file(*registry.sections.values())
    entries = _SECTIONS | {key: each.options for key, each in registry.sections.items()}
    definitions = Definitions([file, *entries.values(), *KINDS.values(), *steps])
    override = definitions.add("override", definitions.some_keys(steps))
    definitions.keys(SessionTask)["overrides"]["additionalProperties"] = override
    step, reusable_step = _steps(definitions, registry)
    task, reusable_task = _tasks(definitions)
    for owner in (Mapping, Mapplet):
        definitions.keys(owner)["steps"]["items"] = step
    for flow in (Workflow, Worklet):
        definitions.keys(flow)["tasks"]["items"] = task
    sections = definitions.keys(file)
    for key, options in entries.items():
        sections[key]["additionalProperties"] = definitions.reference(options)
    sections["reusable"]["items"] = reusable_step
    sections["tasks"]["items"] = reusable_task
    sections["configs"]["additionalProperties"] = definitions.some_keys([SessionTask])
    return definitions.document("A file of a WSH folder", file)


def project_schema(registry: Registry) -> Schema:
    return _project_definitions(registry).document("wsh.yaml", ProjectFile)


def overlay_schema(registry: Registry) -> Schema:
    definitions = _project_definitions(registry)
    keys, empty = definitions.keys(ProjectFile), {"type": "null"}
    whole = keys["connections"]["additionalProperties"]
    some = definitions.some_keys(dict.fromkeys(registry.connectors.values()))
    keys["connections"]["additionalProperties"] = _first_of([({"type": "string"}, whole)], some)
    keys["ldap"]["anyOf"] = [definitions.some_keys([Ldap]), empty]
    scope = {
        "type": "object",
        "patternProperties": {r"\$": {"anyOf": [SCALAR, empty]}},
        "additionalProperties": {"$ref": "#/definitions/scope"},
    }
    own: Schema = {key: {"anyOf": [form, empty]} for key, form in keys.items() if key not in SAME_EVERYWHERE}
    own["parameters"] = {
        "description": "Values by name, alone or under `folder`, `folder/workflow` or `folder/workflow/session`.",
        "anyOf": [definitions.add("scope", scope), empty],
    }
    return definitions.document("An environment's overlay", ProjectFile) | {"properties": own, "required": []}


def _project_definitions(registry: Registry) -> Definitions:
    connectors = list(dict.fromkeys(registry.connectors.values()))
    definitions = Definitions([ProjectFile, Ldap, *connectors])
    branches: list[Branch] = [
        ({"type": "string"}, {"examples": [f"{each}:" for each in registry.connectors]})
    ]
    for connector in connectors:
        url = {"pattern": f"^({'|'.join(re.escape(each) for each in connector.schemes)}):"}
        branches.append(({"required": ["url"], "properties": {"url": url}}, definitions.reference(connector)))
    # A URL from the environment may be of any scheme.
    unknown = definitions.some_keys(connectors) | {"required": ["url"]}
    connection = definitions.add("connection", _first_of(branches, unknown))
    keys = definitions.keys(ProjectFile)
    keys["connections"]["additionalProperties"] = connection
    keys["repository"] = {
        "description": keys["repository"]["description"],
        "anyOf": [connection, {"type": "null"}],
    }
    keys["ldap"] = {
        "description": keys["ldap"]["description"],
        "anyOf": [definitions.reference(Ldap), {"type": "null"}],
    }
    return definitions


def _steps(definitions: Definitions, registry: Registry) -> tuple[Schema, Schema]:
    whole, partial = {}, {}
    for kind, classes in registry.steps.items():
        for step in classes:
            form = definitions.long_form(step)
            form["properties"][kind] = form["properties"].pop("name") | {"description": _summary(step)}
            if step.formats:  # Until a format is typed, the default one's class is in force.
                siblings = (each for each in classes if each.selectors == step.selectors)
                form["properties"]["format"]["examples"] = [
                    name for each in siblings for name in each.formats
                ]
            form["required"] = [kind if key == "name" else key for key in form["required"]]
        some = definitions.some_keys(classes)
        some["properties"].setdefault("use", _USE)
        partial[kind] = definitions.add(f"partial-{kind}-step", some)
        reused = [] if "use" in classes[0].key_names() else [(_has("use"), partial[kind])]
        chosen = [(_chooses(step), definitions.reference(step)) for step in classes if step.selectors]
        plain = next((definitions.reference(step) for step in classes if not step.selectors), None)
        selectors = dict.fromkeys(key for step in classes for key in step.selectors)
        # No class fits, so this never holds; it still offers the keys, and names those that are missing.
        unchosen = {"allOf": [partial[kind], _has(*selectors), {"not": _has("format")}]}
        varied = [({"required": ["format"], "properties": {"format": VARIABLE}}, partial[kind])]
        whole[kind] = _first_of([*reused, *chosen, *(varied if selectors else [])], plain or unchosen)
    return (
        definitions.add("step", _by_kind(whole, registry.steps)),
        definitions.add("reusable-step", _by_kind(partial, registry.steps)),
    )


def _tasks(definitions: Definitions) -> tuple[Schema, Schema]:
    whole, partial = {}, {}
    definitions.keys(SessionTask)["config"] = _CONFIG
    for kind, task in KINDS.items():
        definitions.keys(task)["use"] = _USE
        partial[kind] = definitions.add(f"partial-{kind}-task", definitions.some_keys([task]))
        whole[kind] = _first_of([(_has("use", "config"), partial[kind])], definitions.reference(task))
    classes = {kind: [task] for kind, task in KINDS.items()}
    return (
        definitions.add("task", _by_kind(whole, classes)),
        definitions.add("reusable-task", _by_kind(partial, classes)),
    )


def _chooses(step: type[Step]) -> Schema:
    condition = _has(*step.selectors)
    if step.formats:
        condition["properties"] = {"format": {"enum": list(step.formats)}}
        if not step.default_format:
            condition["required"] = ["format"]
    return condition


def _by_kind(schemas: dict[str, Schema], classes: MappingOf[str, Sequence[type[Options]]]) -> Schema:
    """A schema cannot see which key comes first, so a kind that is also an option, as `filter` is, goes last."""
    options = {key for kind in classes for each in classes[kind] for key in each.key_names() if key != kind}
    kinds = sorted(schemas, key=lambda kind: kind in options)
    offered = {
        kind: SCALAR | ({"description": _summary(each[0])} if len(each) == 1 else {})
        for kind, each in classes.items()
    }
    no_kind = {"properties": offered, "additionalProperties": False, "minProperties": 1}
    return {"type": "object", **_first_of([(_has(kind), schemas[kind]) for kind in kinds], no_kind)}


def _first_of(branches: list[Branch], otherwise: Schema) -> Schema:
    for condition, schema in reversed(branches):
        otherwise = {"if": condition, "then": schema, "else": otherwise}
    return otherwise


def _has(*keys: str) -> Schema:
    """Any of them."""
    return {"type": "object", "anyOf": [{"required": [key]} for key in keys]}


def _summary(options: type[Options]) -> str:
    return " ".join((options.__doc__ or "").partition("\n\n")[0].split())

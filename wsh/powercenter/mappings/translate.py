"""A mapping or a mapplet as YAML."""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from runtime.model.names import Names
from wsh.powercenter import spelling
from wsh.powercenter.library import Definition, Library
from wsh.powercenter.mappings import calls, ends, rows, sets
from wsh.powercenter.mappings.context import Context, Translation, tidy
from wsh.powercenter.mappings.instances import SOURCE, TARGET, Instance, read_instances
from wsh.powercenter.mappings.layers import Layers
from wsh.powercenter.mappings.wiring import Output, Value, Yaml
from wsh.powercenter.notes import RefusalError

_MAPPLET_DEPTH = 8
_SQL_KEYS = ("sql", "filter", "join", "pre_sql", "post_sql")
_WHOLE_CONDITION = r"(?i)(?:^|\b(?:where|and|or)\s)\s*{}\s*(?:$|\b(?:and|or|order|group)\b)"


def translate_mapping(library: Library, definition: Definition, layers: Layers) -> Translation:
    result = Translation()
    try:
        if definition.element.get("ISVALID") == "NO":
            raise RefusalError("PowerCenter marks it invalid; repair it in the Designer and export it again")
        result.yaml = _body(library, definition, layers, result, "")
    except RefusalError as error:
        result.notes.refuse(str(error))
    except (KeyError, IndexError, ValueError, StopIteration) as error:
        result.notes.refuse(
            f"its definition is incomplete or contradicts itself at {error}; validate it and export it again"
        )
    return result


def _body(library: Library, owner: Definition, layers: Layers, result: Translation, prefix: str) -> Yaml:
    context = Context(library, owner, layers, read_instances(library, owner, layers, prefix), result, prefix)
    order = Names(
        (each.get("TARGETINSTANCE", ""), spelling.number(each, "ORDER"))
        for each in owner.element.iter("TARGETLOADORDER")
    )
    last = [
        each for each in context.instances if each.kind in (TARGET, "Output Transformation") and each.links
    ]
    if not last:
        raise RefusalError("no target is connected; connect one in the Designer")
    ordered = _in_order(sorted(last, key=lambda each: order.get(each.element.get("NAME", ""), 0)))
    context.live.update(ordered)
    for instance in ordered:
        if instance.kind not in (SOURCE, "Sequence"):
            _TRANSLATORS.get(instance.kind, calls.foreign)(context, instance)
    _add_called(context)
    description = spelling.text(owner.element.get("DESCRIPTION", ""))
    return tidy({"description": description, **_declarations(context), "steps": context.steps})


def _in_order(last: list[Instance]) -> list[Instance]:
    """Each after all that feeds it, and masters before details."""
    done: dict[Instance, None] = {}
    entered: set[Instance] = set()
    pending = last[::-1]
    while pending:
        instance = pending[-1]
        masters = instance.ports("MASTER")
        links = sorted(instance.links, key=lambda name: name not in masters)
        waiting = [
            above for above in dict.fromkeys(instance.links[name][0] for name in links) if above not in done
        ]
        if not waiting:
            done[pending.pop()] = None
        elif instance in entered:
            raise RefusalError(f"the links of {instance.name} run in a circle; repair them in the Designer")
        else:
            entered.add(instance)
            pending += reversed(waiting)
    return list(done)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [each for key, each in value.items() if key != "description"]
    if isinstance(value, list):
        yield from (text for each in value for text in _texts(each))
    elif isinstance(value, str):
        yield value


def _add_called(context: Context) -> None:
    code = "\n".join(map(spelling.code_of, _texts(context.steps)))
    called = {each.casefold() for each in re.findall(r"(?i):(?:LKP|SP)\.([\w$#@]+)", code)}
    for instance in context.instances:
        is_called = instance.name.casefold() in called and instance not in context.live
        if instance.kind == "Lookup Procedure" and is_called:
            calls.lookup(context, instance, called=True)
        elif instance.kind == "Stored Procedure" and (
            is_called or instance.get("Stored Procedure Type", "Normal") != "Normal"
        ):
            calls.procedure(context, instance, called=True)
    _add_functions(context, code)


def _add_functions(context: Context, code: str) -> None:
    for name in re.findall(r"(?i):UDF\.(\w+)", code):
        found = context.library.find(context.owner.folder, "EXPRMACRO", name)
        if found is None:
            raise RefusalError(f"its function :UDF.{name} is not in the export; import that too")
        # In the caller's folder and under the caller's name for it, since that may be a shortcut's.
        if (
            key := (context.owner.folder, found.name if found.name.casefold() == name.casefold() else name)
        ) not in context.result.functions:
            arguments = sorted(
                found.element.iter("MACROARGUMENT"), key=lambda each: spelling.number(each, "ARGORDER")
            )
            context.result.functions[key] = function = tidy(
                {
                    "description": spelling.text(found.element.get("DESCRIPTION", "")),
                    "arguments": {
                        each.get("NAME"): spelling.data_type(each).partition("(")[0] for each in arguments
                    },
                    "expr": spelling.expression(found.element.get("EXPRESSION", "")) or "NULL",
                }
            )
            _add_functions(context, spelling.code_of(function["expr"]))


def _declarations(context: Context) -> Yaml:
    queries = [
        step[key]
        for step in context.steps
        if next(iter(step)) != "filter"
        for key in _SQL_KEYS
        if key in step
    ]

    def fragment(name: str) -> str:
        return (
            "sql"
            if any(re.search(_WHOLE_CONDITION.format(re.escape(name)), each) for each in queries)
            else ""
        )

    parameters, variables = Names[Yaml](), Names[Yaml]()
    for each in context.owner.element.iterchildren("MAPPINGVARIABLE"):
        name, value = each.get("NAME", ""), each.get("DEFAULTVALUE", "")
        keys = {"type": spelling.data_type(each), "description": spelling.text(each.get("DESCRIPTION", ""))}
        pasted = "expression" if each.get("ISEXPRESSIONVARIABLE") == "YES" else fragment(name)
        if each.get("ISPARAM") == "YES" or pasted:
            parameters[name] = tidy(keys | {"default": value, "fragment": pasted})
        else:
            aggregation = each.get("AGGFUNCTION", "").lower()
            variables[name] = tidy(
                keys | {"initial": value, "aggregation": "" if aggregation == "max" else aggregation}
            )
    for step in context.steps:
        # In SQL and paths, PowerCenter also fills in names that only a parameter file or the workflow knows.
        for text in _texts(
            [
                step.get(key)
                for key in (*_SQL_KEYS, "query", "file", "table", "command")
                if key != next(iter(step))
            ]
        ):
            for name in re.findall(r"(?<!\$)\$\$\w+", text):
                if name not in variables:
                    parameters.setdefault(name, tidy({"type": "string", "fragment": fragment(name)}))
    context.notes.needs.update(
        ("parameter", name)
        for text in _texts(context.steps)
        for name in re.findall(r"\$(?:Param|\w+File)(?!Dir)\w*", text)
        if not name.startswith("$PM")
    )
    return {
        section: {name: keys["type"] if list(keys) == ["type"] else keys for name, keys in declared.items()}
        for section, declared in (("parameters", parameters), ("variables", variables))
    }


def _mapplet_input(context: Context, instance: Instance) -> None:
    columns = {name: spelling.data_type(port) for name, port in instance.fields.items()}
    context.add("input", instance.name, {"columns": columns}, instance)
    context.gives(
        instance, Output(instance.name, Names((name, Value(type_)) for name, type_ in columns.items()))
    )


def _mapplet_output(context: Context, instance: Instance) -> None:
    inlet = context.inlet(instance, {name: name for name in instance.fields}, instance.fields)
    context.add("output", instance.name, inlet.keys | {"columns": list(instance.fields)}, instance)


def _mapplet(context: Context, instance: Instance) -> None:
    if context.prefix.count(".") == _MAPPLET_DEPTH:
        raise RefusalError(f"mapplets nest over {_MAPPLET_DEPTH} deep at {instance.name}; simplify them")
    definition, result = instance.definition, context.result
    prefix = f"{context.prefix}{instance.element.get('NAME')}."
    body = _body(context.library, definition, context.layers, result, prefix)
    name = definition.name
    if body != _body(
        context.library, definition, Layers(relocate=context.layers.relocate), Translation(), prefix
    ):
        name += (
            "_" + hashlib.sha256(json.dumps(body).encode()).hexdigest()[:6]
        )  # As this session has changed it.
    result.mapplets[definition.folder, name] = body
    inputs, outputs = (
        [step[kind] for step in body["steps"] if next(iter(step)) == kind] for kind in ("input", "output")
    )

    def ports(group: str) -> dict[str, str]:
        own = (
            (name, port)
            for name, port in instance.fields.items()
            if spelling.identifier(port.get("MAPPLETGROUP", "")) == group
        )
        return {name: spelling.identifier(port.get("REF_FIELD") or name) for name, port in own}

    inlets = {group: context.inlet(instance, ports(group), ports(group)) for group in inputs}
    links = {group: tidy(inlet.keys) for group, inlet in inlets.items()}
    use = name if definition.folder == context.owner.folder else f"{definition.folder}/{name}"
    context.add(
        "mapplet",
        instance.name,
        {"use": use} | (links[inputs[0]] if len(inputs) == 1 else {"links": links}),
        instance,
    )
    for group in outputs:
        values = Names((name, Value()) for inlet in inlets.values() for name in inlet.ports)
        values.update(
            (inner, Value(spelling.data_type(instance.fields[name]))) for name, inner in ports(group).items()
        )
        context.gives(
            instance,
            Output(f"{instance.name}.{group}" if len(outputs) > 1 else instance.name, values),
            ports(group),
        )


_TRANSLATORS: dict[str, Callable[[Context, Instance], None]] = {
    "Aggregator": sets.aggregator,
    "App Multi-Group Source Qualifier": ends.qualifier,
    "Expression": rows.expression,
    "Filter": rows.filter_,
    "HTTP Transformation": calls.http,
    "Input Transformation": _mapplet_input,
    "Joiner": sets.joiner,
    "Lookup Procedure": calls.lookup,
    "Mapplet": _mapplet,
    "Normalizer": rows.normalizer,
    "Output Transformation": _mapplet_output,
    "Rank": sets.rank,
    "Router": rows.router,
    "SQL Transform": calls.sql,
    "Sorter": sets.sorter,
    "Source Qualifier": ends.qualifier,
    "Stored Procedure": calls.procedure,
    TARGET: ends.target,
    "Transaction Control": rows.transaction_control,
    "Union Transformation": sets.union,
    "Update Strategy": rows.update_strategy,
}


def overrides_between(base: Yaml, other: Yaml) -> Yaml | None:
    """A session's `overrides` that turn `base` into `other`. None if they differ in more than their steps' keys."""

    def outline(mapping: Yaml) -> Yaml:
        return mapping | {
            "steps": [(*next(iter(step.items())), step.get("format")) for step in mapping["steps"]]
        }

    if outline(base) != outline(other):
        return None
    pairs = zip(base["steps"], other["steps"], strict=True)
    return {next(iter(new.values())): _changes(old, new) for old, new in pairs if old != new}


def _changes(old: Yaml, new: Yaml) -> Yaml:
    changed = {key: value for key, value in new.items() if old.get(key) != value}
    nested = {
        key: _changes(old[key], value)
        for key, value in changed.items()
        if isinstance(value, dict) and isinstance(old.get(key), dict)
    }
    return dict.fromkeys(key for key in old if key not in new) | changed | nested

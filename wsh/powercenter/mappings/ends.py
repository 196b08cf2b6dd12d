"""Sources with their qualifiers, and targets."""

from runtime.model.names import Names
from runtime.model.types import Kind, parse_type
from wsdl.markup import Element
from wsh.powercenter import spelling
from wsh.powercenter.mappings import files
from wsh.powercenter.mappings.context import Context, flag, tidy
from wsh.powercenter.mappings.instances import SOURCE, Instance
from wsh.powercenter.mappings.wiring import Output, Value, Yaml
from wsh.powercenter.notes import RefusalError

_FILE_NAME_PORT = "CurrentlyProcessedFileName"
_NOT_TABLES = ("xml", "vsam", "pwx", "sap", "mq", "jms", "salesforce", "web", "tibco", "peoplesoft", "siebel")


def _database(instance: Instance) -> str:
    return instance.definition.element.get("DATABASETYPE", "")


def _is_sequential(instance: Instance) -> bool:
    return _database(instance).startswith("PWX_SEQ")


def _refuse_other_kinds(instance: Instance) -> None:
    if any(each in _database(instance).lower() for each in _NOT_TABLES):
        raise RefusalError(
            f"{instance.name} is of the kind '{_database(instance)}', which is not imported; write its step by hand,"
            " as `wsh describe` and `wsh wsdl import` help to"
        )


def qualifier(context: Context, instance: Instance) -> None:
    linked = (above for above, _ in instance.links.values())
    named = {each.get("NAME") for each in instance.element.iterchildren("ASSOCIATED_SOURCE_INSTANCE")}
    associated = (
        each for each in context.instances if each.kind == SOURCE and each.element.get("NAME") in named
    )
    sources = list(dict.fromkeys([*linked, *associated]))
    if not sources:
        raise RefusalError(f"{instance.name} has no source; connect one in the Designer")
    if sources[0].flat_file is not None:
        _file_source(context, instance, sources[0])
    elif _is_sequential(sources[0]):
        _record_source(context, instance, sources[0])
    else:
        _refuse_other_kinds(sources[0])
        _table_source(context, instance, sources)


def _linked(context: Context, instance: Instance) -> dict[str, str]:
    """For each port that is read, the source's field."""
    if loose := [name for name in context.used(instance) if name not in instance.links]:
        raise RefusalError(
            f"{instance.name}.{loose[0]} is read but has no source column; link it in the Designer"
        )
    return {name: instance.links[name][1] for name in context.used(instance)}


def _file_source(context: Context, instance: Instance, source: Instance) -> None:
    linked = _linked(context, instance)
    name_port = next((name for name, field in linked.items() if field == _FILE_NAME_PORT), None)
    wanted = {
        name: (source.fields[field], _read_as(source.fields[field], instance.fields[name]))
        for name, field in linked.items()
        if name != name_port
    }
    fields = [each for name, each in source.fields.items() if name != _FILE_NAME_PORT]
    # Rows count even where no field of them is used.
    wanted = wanted or {next(iter(source.fields)): (fields[0], "string")}
    keys = files.input_keys(context, source, fields, wanted)
    context.add("source", instance.name, {"file_name": name_port} | keys, source)
    ports = Names(
        (name, Value(wanted[name][1] if name in wanted else "string")) for name in (*linked, *wanted)
    )
    context.gives(instance, Output(instance.name, ports))


def _read_as(field: Element, port: Element) -> str:
    """The narrower of two text types, and else the file's, which the next link converts."""
    in_file, in_port = parse_type(spelling.data_type(field)), parse_type(spelling.data_type(port))
    if in_file.kind is in_port.kind is Kind.STRING:
        return str(min(in_file, in_port, key=lambda each: each.precision or 1 << 31))
    return str(in_port if in_file.is_number and in_port.is_number else in_file)


def _record_keys(context: Context, instance: Instance, owner: Instance, place: str) -> Yaml:
    path = f"{context.owner.folder}/copybooks/{spelling.identifier(instance.definition.name)}.cpy"
    context.notes.files[path] = files.copybook(instance.fields)
    name = owner.get("File Name Override") or instance.get("File Name", f"{instance.name}.dat")
    return {
        "file": files.located(context, "", name, place),
        "format": "cobol",
        "copybook": path,
        "encoding": "latin-1",
    }


def _record_source(context: Context, instance: Instance, source: Instance) -> None:
    context.add("source", instance.name, _record_keys(context, source, instance, "data/in"), source)
    ports = Names((name, Value(spelling.data_type(field))) for name, field in source.fields.items())
    context.gives(instance, Output(instance.name, ports), _linked(context, instance))


def _table_source(context: Context, instance: Instance, sources: list[Instance]) -> None:
    keys: Yaml = {
        "connection": context.connection(instance, sources[0].definition.element.get("DBDNAME") or "source")
    }
    # An override's columns bind by position to every port that has a link, even to a dead step.
    connected = Names((name, port) for name, port in instance.fields.items() if name in instance.consumers)
    if query := context.sql(instance.get("Sql Query")):
        ports = connected
        keys |= {"sql": query, "columns": {name: spelling.data_type(port) for name, port in ports.items()}}
    else:
        ports = Names((name, port) for name, port in connected.items() if name in instance.links)
        _linked(context, instance)
        keys |= _selection(context, instance, sources, ports)
    keys |= {
        "pre_sql": context.sql(instance.get("Pre SQL")),
        "post_sql": context.sql(instance.get("Post SQL")),
    }
    context.add("source", instance.name, keys, instance)
    context.gives(
        instance,
        Output(instance.name, Names((name, Value(spelling.data_type(port))) for name, port in ports.items())),
    )


def _selection(context: Context, instance: Instance, sources: list[Instance], ports: Names[Element]) -> Yaml:
    several = len(sources) > 1
    aliases = {each: context.table(each, qualified=False) for each in sources}
    if len(set(aliases.values())) < len(sources):
        aliases = {each: each.element.get("NAME", each.name) for each in sources}
    tables = [
        context.table(each) + ("" if alias == context.table(each, qualified=False) else f" AS {alias}")
        for each, alias in aliases.items()
    ]
    columns = {}
    for name, port in ports.items():
        source, field = instance.links[name]
        column = f"{aliases[source]}." * several + source.fields[field].get("NAME", field)
        type_ = spelling.data_type(port)
        columns[name] = type_ if column.casefold() == name.casefold() else {"type": type_, "column": column}
    join, condition = (context.sql(instance.get(key)) for key in ("User Defined Join", "Source Filter"))
    if not several and join:
        join, condition = "", f"({join}\n) AND ({condition}\n)" if condition else join
    return {
        "table": tables if several else tables[0],
        "columns": columns,
        "join": join or (_key_join(aliases) if several else ""),
        "filter": condition,
        "distinct": flag(instance.on("Select Distinct")),
        "order_by": list(ports)[: int(instance.get("Number Of Sorted Ports", "0"))],
    }


def _key_join(aliases: dict[Instance, str]) -> str:
    by_table = Names((each.definition.name, alias) for each, alias in aliases.items())
    conditions = [
        f"{alias}.{field.get('NAME')} = {by_table[parent]}.{field.get('REFERENCEDFIELD')}"
        for source, alias in aliases.items()
        for field in source.fields.values()
        if by_table.get(parent := field.get("REFERENCEDTABLE", ""), alias) != alias
    ]
    return " AND ".join(conditions) or "1 = 1"


def target(context: Context, instance: Instance) -> None:
    if instance.flat_file is not None or _is_sequential(instance):
        _file_target(context, instance)
        return
    _refuse_other_kinds(instance)
    fields = Names((name, field) for name, field in instance.fields.items() if name in instance.links)
    if odd := [field.get("NAME") for name, field in fields.items() if name != field.get("NAME")]:
        raise RefusalError(
            f"column '{odd[0]}' of {instance.name} cannot be a port's name; load it through a view"
        )
    inlet = context.inlet(instance, {name: name for name in fields}, fields, converts=False)
    keys = {
        "connection": context.connection(instance, "target"),
        "table": context.table(instance),
        "columns": list(fields),
    }
    keys |= _actions(
        context, instance, [name for name, each in fields.items() if "PRIMARY" in each.get("KEYTYPE", "")]
    )
    keys |= {
        "pre_sql": context.sql(instance.get("Pre SQL")),
        "post_sql": context.sql(instance.get("Post SQL")),
    }
    context.add("target", instance.name, inlet.keys | keys, instance)


def _actions(context: Context, instance: Instance, key: list[str]) -> Yaml:
    rows = context.layers.of_session("Treat source rows as").lower().replace(" ", "_") or "data_driven"
    flagged = _is_flagged(instance, set())
    keys: Yaml = {"truncate": flag(instance.on("Truncate target table option"))}
    keys["insert"] = flag(instance.on("Insert", "YES"), True)
    if rows != "data_driven" and (flagged or rows != "insert"):
        keys["rows"] = rows
    if rows in ("update", "delete") or (flagged and rows == "data_driven"):
        ways = {"Update else Insert": "else_insert", "Update as Insert": "insert"}
        way = next((way for name, way in ways.items() if instance.on(name)), None)
        keys |= {"key": key, "update": way or (None if instance.on("Update as Update", "YES") else "ignore")}
        keys |= {
            "delete": flag(instance.on("Delete", "YES"), True),
            "update_sql": context.sql(instance.get("Update Override")),
        }
    return tidy(keys)


def _is_flagged(instance: Instance, seen: set[Instance]) -> bool:
    above = {each for each, _ in instance.links.values()} - seen
    seen |= above
    return any(each.kind in ("Update Strategy", "Mapplet") or _is_flagged(each, seen) for each in above)


def _file_target(context: Context, instance: Instance) -> None:
    inlet = context.inlet(instance, {name: name for name in instance.fields}, instance.fields, converts=False)
    if instance.flat_file is None:
        keys = _record_keys(context, instance, instance, "data/out")
        context.add("target", instance.name, inlet.keys | keys, instance)
        return
    name_port = next(
        (name for name, each in instance.fields.items() if each.get("ISFILENAMEFIELD") == "YES"), None
    )
    keys = files.output_keys(
        context, instance, {name: each for name, each in instance.fields.items() if name != name_port}
    )
    if name_port and "file" in keys:
        keys = {"directory": keys.pop("file").rpartition("/")[0] or ".", "file_name": name_port, **keys}
    context.add("target", instance.name, inlet.keys | keys, instance)

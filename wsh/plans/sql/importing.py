"""Table definitions read from a database, and how they differ from a container's."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from connectors.sql.table_names import split_table_name
from connectors.sql.tables import SqlTable
from runtime.contracts.database import Database, TableInfo
from runtime.errors import UsageError
from runtime.model.names import Names
from runtime.model.project import Project
from runtime.model.types import MAX_DECIMAL_DIGITS, STRING, DataType, Kind, parse_type
from wsh.databases import connected
from wsh.plans.sql.catalog import Located, StoredIndex, described, indexes_of, table_names
from wsh.plans.sql.definitions import ForeignKeyDesign, IndexDesign, TableDesign

Written = dict[str, Any]
"""A definition, or a part of one, as YAML has it."""


@dataclass
class Imported:
    tables: dict[str, Written] = field(default_factory=dict)
    changes: dict[str, Written] = field(default_factory=dict)
    """What to lay over the container's tables."""
    differences: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


async def import_tables(
    project: Project, connection: str, pattern: str, present: Mapping[str, TableDesign]
) -> Imported:
    imported, known, glob = Imported(), Names(present.items()), pattern.replace("%", "*")
    schema, wanted = split_table_name(glob)
    async with connected(project, connection) as database:
        for name, info in (await _matching(database, schema, wanted)).items():
            own = _known_as(name, known) or name
            imported.tables[own] = await _written(database, info, schema, imported.notes)
        if not imported.tables:
            raise UsageError(
                f"connection '{connection}' has no table like '{pattern}'; `*` stands for any text"
            )
        everything = Names((each, None) for each in (*imported.tables, *known))
        for name, written in imported.tables.items():
            _link(name, written, everything, imported.notes)
            if name not in known:
                imported.changes[name] = written
                imported.differences.append(f"{name}: only in the database")
            elif changes := _compare(name, known[name], written, database, imported.differences):
                imported.changes[name] = changes
        for name, design in known.items():
            is_here = (design.connection or connection).casefold() == connection.casefold()
            if (
                is_here
                and fnmatchcase(name.casefold(), glob.casefold())
                and not await database.has_table(name)
            ):
                imported.differences.append(f"{name}: only in the container")
    return imported


async def _matching(database: Database, schema: str | None, wanted: str) -> dict[str, TableInfo]:
    found = {}
    in_name = bool(schema) and database.dialect == "sqlite"  # There a schema is only the start of a name.
    for relation in await table_names(database, schema):
        own = relation.partition(".")[2] if in_name else relation
        if fnmatchcase(own.casefold(), wanted.casefold()) and not own.casefold().startswith("wsh_"):
            located = Located("" if in_name else schema or "", relation)
            found[f"{schema}.{own}" if schema else own] = await database.describe(located.name)
    return found


def _known_as(name: str, known: Names[Any]) -> str | None:
    return next((known.spelling(each) for each in (name, split_table_name(name)[1]) if each in known), None)


def _link(name: str, written: Written, known: Names[None], notes: list[str]) -> None:
    """A container's foreign keys lead only to its own tables."""
    keys = {}
    for column, entry in written.get("foreign_keys", {}).items():
        if parent := _known_as(entry["table"], known):
            keys[column] = {**entry, "table": parent} if len(entry) > 1 else parent
        else:
            notes.append(f"the foreign key {name}.{column} is left out; import {entry['table']} too")
    written["foreign_keys"] = keys
    if not keys:
        del written["foreign_keys"]


def same_type(declared: DataType, stored: DataType, database: Database) -> bool:
    """Whether a column created as `declared` may read back as `stored`."""
    if declared.kind is stored.kind is Kind.INTEGER and database.dialect == "sqlite":
        return True
    if declared.kind is stored.kind and not (declared.precision and stored.precision):
        return declared.precision is None or declared.kind is not Kind.DECIMAL
    return declared == stored


async def _written(database: Database, info: TableInfo, schema: str | None, notes: list[str]) -> Written:
    located = described(database, info.name)
    foreign_keys: Written = {}
    for key in info.foreign_keys:
        parent = described(database, key.table)
        is_bare = not parent.schema or (parent.schema == located.schema and not schema)
        entry: Written = {"table": parent.relation if is_bare else f"{parent.schema}.{parent.relation}"}
        name = "_".join(key.columns)
        name = f"{name}_{parent.relation}" if name in foreign_keys else name
        if (name,) != key.columns:
            entry["columns"] = list(key.columns)
        exists = await database.has_table(parent.name)
        if exists and key.parent_columns != (await database.describe(parent.name)).primary_key:
            entry["references"] = list(key.parent_columns)
        foreign_keys[name] = entry
    indexes = {}
    for index in (await indexes_of(database, located)).values():
        if index.of_constraint and index.columns == info.primary_key:
            continue
        if not index.plain:
            notes.append(
                f"index {index.name} is left out: it has an expression, a condition or an order of its own"
            )
        elif index.name.startswith("sqlite_"):
            notes.append(
                f"UNIQUE ({', '.join(index.columns)}) of {located} is left out: its index has no name"
            )
        else:
            indexes[index.name] = _index(index)
    required = info.required if isinstance(info, SqlTable) else ()
    written = {
        "columns": {each.name: _type(each.type) for each in info.columns},
        "key": list(info.primary_key),
        "required": [each for each in required if each not in info.primary_key],
        "foreign_keys": foreign_keys,
        "indexes": indexes,
    }
    return {key: value for key, value in written.items() if value}


def _type(type_: DataType) -> str:
    if type_.kind is Kind.ANY:
        return str(STRING)
    digits = type_.precision or 0
    fits = type_.kind is not Kind.DECIMAL or 0 <= (type_.scale or 0) <= digits <= MAX_DECIMAL_DIGITS
    return str(type_ if fits and type_.kind is not Kind.DOUBLE else type_.unbounded)


def _index(index: StoredIndex) -> Written:
    written = {
        "columns": list(index.columns),
        "unique": index.unique,
        "include": list(index.include),
        "kind": index.kind,
    }
    return {key: value for key, value in written.items() if value}


def _compare(
    name: str, design: TableDesign, written: Written, database: Database, found: list[str]
) -> Written:
    """Gives what the database adds or changes. What only the container has is told of, and kept."""
    columns = Names((str(own), each) for own, each in design.columns.items())
    keys = Names((str(own), each) for own, each in design.foreign_keys.items())
    indexes = Names((str(own), each) for own, each in design.indexes.items())

    def same_column(own: str, stored: str) -> bool:
        return same_type(columns[own], parse_type(stored), database)

    def same_key(own: str, stored: Any) -> bool:
        parents = keys[own].table, ForeignKeyDesign.read(stored).table
        return len({split_table_name(each)[1].casefold() for each in parents}) == 1

    def same_index(own: str, stored: Written) -> bool:
        return _shape(indexes[own]) == _shape(IndexDesign.read(stored))

    changes: Written = {}
    for section, what, declared, same in (
        ("columns", "column", columns, same_column),
        ("foreign_keys", "foreign key", keys, same_key),
        ("indexes", "index", indexes, same_index),
    ):
        stored = Names(
            _renamed(written, design) if section == "foreign_keys" else written.get(section, {}).items()
        )
        found += (f"{name}: {what} {own}: only in the container" for own in declared if own not in stored)
        for own, value in stored.items():
            if own not in declared:
                found.append(f"{name}: {what} {own}: only in the database")
                changes.setdefault(section, {})[own] = value
            elif not same(own, value):
                found.append(f"{name}: {what} {own}: differs; the database has {_shown(value)}")
                changed = {"unique": False, **value} if section == "indexes" else value
                changes.setdefault(section, {})[declared.spelling(own)] = changed
    for section, listed in (("key", design.key), ("required", design.required)):
        theirs = written.get(section, [])
        if {each.casefold() for each in listed} != {each.casefold() for each in theirs}:
            found.append(f"{name}: {section}: differs; the database has {_shown(theirs) or 'none'}")
            changes |= {section: theirs} if theirs else {}
    return changes


def _renamed(written: Written, design: TableDesign) -> Iterator[tuple[str, Any]]:
    """A foreign key of several columns goes by the name that the container gives it."""
    names = Names(
        (",".join(key.columns), str(own)) for own, key in design.foreign_keys.items() if key.columns
    )
    for own, value in written.get("foreign_keys", {}).items():
        yield names.get(",".join(ForeignKeyDesign.read(value).columns or [own]), own), value


def _shape(index: IndexDesign) -> tuple[bool, list[str]]:
    return index.unique, [each.casefold() for each in index.columns]


def _shown(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(key if each is True else f"{key} {_shown(each)}" for key, each in value.items())
    return ", ".join(value) if isinstance(value, list) else str(value)

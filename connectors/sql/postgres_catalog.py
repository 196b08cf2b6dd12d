"""Describes tables from PostgreSQL's catalog."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from connectors.sql.postgres_types import can_copy, table_column
from connectors.sql.table_names import quote, split_table_name
from connectors.sql.tables import SqlTable
from runtime.contracts.database import Database, ForeignKey, TableInfo, bind
from runtime.contracts.rows import Row
from runtime.errors import WshError
from runtime.model.problems import unknown

_TABLES = """
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace,
         (SELECT ?::text, ?::text) want (space, name)
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
      AND coalesce(lower(n.nspname) = lower(want.space), pg_table_is_visible(c.oid))
"""
_FIND = bind(f"""
    SELECT c.oid, n.nspname, c.relname,
           c.relkind IN ('r', 'p') AND NOT c.relhasrules AND NOT row_security_active(c.oid)
    {_TABLES} AND lower(c.relname) = lower(want.name)
    ORDER BY n.nspname = want.space DESC, c.relname = want.name DESC, c.relname = lower(want.name) DESC, c.oid
    LIMIT 1
""")
_NEIGHBOURS = bind(f"SELECT c.relname {_TABLES} AND n.nspname <> 'pg_catalog'")
_COLUMNS = bind("""
    WITH RECURSIVE typed AS (
        SELECT attnum, attname, atttypid AS type, atttypmod AS modifier
        FROM pg_attribute WHERE attrelid = ? AND attnum > 0 AND NOT attisdropped
        UNION ALL
        SELECT attnum, attname, typbasetype, greatest(modifier, typtypmod)
        FROM typed JOIN pg_type ON oid = type WHERE typtype = 'd'
    )
    SELECT attname, typname, typcategory::text, modifier, format_type(type, -1)
    FROM typed JOIN pg_type ON oid = type WHERE typtype <> 'd' ORDER BY attnum
""")
_DECLARED = bind(
    "SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute"
    " WHERE attrelid = (?::text)::regclass AND attnum > 0"
)
_PRIMARY_KEY = bind("""
    SELECT attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
    WHERE conrelid = ? AND contype = 'p' ORDER BY array_position(conkey, attnum)
""")
_FOREIGN_KEYS = bind("""
    SELECT nspname, relname,
           ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey)
                 ORDER BY array_position(conkey, attnum)),
           ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = confrelid AND attnum = ANY (confkey)
                 ORDER BY array_position(confkey, attnum))
    FROM pg_constraint JOIN pg_class c ON c.oid = confrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE conrelid = ? AND contype = 'f' ORDER BY conname
""")
_FAMILY = "WITH family AS (SELECT ?::oid AS id UNION SELECT relid FROM pg_partition_tree(?::oid))"
_REQUIRED = bind(f"""
    {_FAMILY}
    SELECT attname FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = ? AND attnum > 0 AND attnotnull AND relkind IN ('r', 'p') AND NOT relhasrules
      AND NOT atthasdef AND attidentity = '' AND typdefault IS NULL
      -- 7: before an insert, for each row, which may fill any column
      AND NOT EXISTS (SELECT FROM pg_trigger JOIN family ON id = tgrelid WHERE tgtype & 7 = 7)
    ORDER BY attnum
""")
_UNIQUE_KEYS = bind(f"""
    {_FAMILY}
    SELECT ARRAY(SELECT attname::text FROM pg_attribute
                 WHERE attrelid = indrelid AND attnum = ANY (indkey[0:indnkeyatts - 1]))
    FROM pg_index JOIN family ON id = indrelid WHERE indisunique
""")
_ENTANGLED = bind(f"""
    {_FAMILY}
    SELECT bool_or(
        EXISTS (SELECT FROM pg_trigger WHERE tgrelid = id AND NOT tgisinternal)
        OR EXISTS (SELECT FROM pg_class WHERE oid = id AND relkind = 'r' AND relhassubclass)
        OR EXISTS (SELECT FROM pg_index WHERE indrelid = id
                   AND (indisexclusion OR indisunique AND indexprs IS NOT NULL))
        OR EXISTS (SELECT FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
                   WHERE indrelid = id AND indisunique AND attgenerated <> '')
        OR EXISTS (SELECT FROM pg_attribute JOIN pg_collation c ON c.oid = attcollation
                   WHERE attrelid = id AND NOT collisdeterministic)
        OR EXISTS (SELECT FROM pg_constraint inward, pg_constraint outward
                   WHERE inward.confrelid = id AND outward.conrelid = id AND outward.contype = 'f'
                     AND (inward.conrelid = id OR inward.confdeltype NOT IN ('a', 'r')))
    ) FROM family
""")


@dataclass(frozen=True, kw_only=True)
class PostgresTable(SqlTable):
    oid: int
    schema: str
    relation: str
    copyable: frozenset[str]
    """The columns that COPY can fill. There are none in a view, or under rules or row security."""
    sql_types: Mapping[str, str]
    unique_keys: tuple[frozenset[str], ...]
    entangled: bool
    """Its rows may bear on each other in ways that `unique_keys` does not tell, as through a trigger."""


async def find_table(database: Database, table: str) -> Row | None:
    return next(iter(await database.fetch(_FIND, *split_table_name(table))), None)


async def describe_table(database: Database, table: str, server: str) -> PostgresTable:
    found = await find_table(database, table)
    if found is None:
        known = [name for (name,) in await database.fetch(_NEIGHBOURS, *split_table_name(table))]
        raise WshError(f"{server}: {unknown('table', table, known)} (create it or correct the name)")
    oid, schema, relation, takes_copy = found
    columns = await database.fetch(_COLUMNS, oid)
    foreign_keys = tuple(
        ForeignKey(tuple(json.loads(own)), _qualified(space, parent), tuple(json.loads(theirs)))
        for space, parent, own, theirs in await database.fetch(_FOREIGN_KEYS, oid)
    )
    return PostgresTable(
        _qualified(schema, relation),
        tuple(table_column(*column[:4]) for column in columns),
        tuple(name for (name,) in await database.fetch(_PRIMARY_KEY, oid)),
        frozenset(key.table for key in foreign_keys),
        foreign_keys,
        required=tuple(name for (name,) in await database.fetch(_REQUIRED, oid, oid, oid)),
        oid=oid,
        schema=schema,
        relation=relation,
        copyable=frozenset(
            name for name, kind, category, *_ in columns if takes_copy and can_copy(kind, category)
        ),
        sql_types={name: sql_type for name, *_, sql_type in columns},
        unique_keys=tuple(
            frozenset(json.loads(names)) for (names,) in await database.fetch(_UNIQUE_KEYS, oid, oid)
        ),
        entangled=await database.fetch(_ENTANGLED, oid, oid) == [(1,)],
    )


async def declared_types(database: Database, table: TableInfo) -> dict[str, str]:
    """By column, with their lengths and precisions."""
    return dict(await database.fetch(_DECLARED, table.name))


def _qualified(schema: str, relation: str) -> str:
    return f"{quote(schema)}.{quote(relation)}"

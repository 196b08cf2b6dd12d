"""Describes tables and routines from Oracle's data dictionary. Untested against a server."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import Any, NamedTuple

from connectors.sql.dbapi_tables import foreign_keys
from connectors.sql.table_names import quote, split_table_name
from connectors.sql.tables import SqlTable
from runtime.contracts.database import PARAM, Database, Routine, TableColumn, bind
from runtime.contracts.rows import Row
from runtime.errors import RefusedError, WshError
from runtime.model.problems import unknown
from runtime.model.types import BIGINT, BINARY, DATETIME, DECIMAL, DOUBLE, SMALLINT, STRING, DataType, Kind

_SCHEMA = "COALESCE(?, SYS_CONTEXT('USERENV', 'CURRENT_SCHEMA'))"
_TABLES, _PROGRAMS = "'TABLE', 'VIEW'", "'PROCEDURE', 'FUNCTION', 'PACKAGE'"
# As Oracle resolves a name: the schema's own object, its synonym, then a public synonym.
FIND = bind(f"""
    WITH want AS (SELECT CAST(? AS VARCHAR2(128)) AS written, {_SCHEMA} AS space, ? AS name FROM dual)
    SELECT owner, object_name FROM (
        SELECT 0 AS distance, o.owner, o.object_name, o.object_name AS known_as FROM all_objects o, want w
        WHERE UPPER(o.owner) = UPPER(w.space) AND UPPER(o.object_name) = UPPER(w.name) AND o.object_type IN ({{0}})
        UNION ALL
        SELECT CASE s.owner WHEN 'PUBLIC' THEN 2 ELSE 1 END, o.owner, o.object_name, s.synonym_name
        FROM all_synonyms s, all_objects o, want w
        WHERE (UPPER(s.owner) = UPPER(w.space) OR s.owner = 'PUBLIC' AND w.written IS NULL)
          AND s.synonym_name IN (w.name, UPPER(w.name)) AND s.db_link IS NULL
          AND o.owner = s.table_owner AND o.object_name = s.table_name AND o.object_type IN ({{0}})
    ) found, want w
    ORDER BY distance, CASE known_as WHEN w.name THEN 0 WHEN UPPER(w.name) THEN 1 ELSE 2 END
""")
NEIGHBOURS = bind(
    f"SELECT object_name FROM all_objects WHERE UPPER(owner) = UPPER({_SCHEMA}) AND object_type IN ({_TABLES})"
)
COLUMNS = bind("""
    SELECT c.column_name, c.data_type, c.data_precision, c.data_scale, c.char_length,
           CASE WHEN c.nullable = 'N' AND c.default_length IS NULL AND c.identity_column = 'NO'
                 AND EXISTS (SELECT 1 FROM all_tables t WHERE t.owner = c.owner AND t.table_name = c.table_name)
                 AND NOT EXISTS (SELECT 1 FROM all_triggers t
                                 WHERE t.table_owner = c.owner AND t.table_name = c.table_name)
                THEN 1 ELSE 0 END
    FROM all_tab_columns c WHERE c.owner = ? AND c.table_name = ? AND c.column_id IS NOT NULL ORDER BY c.column_id
""")
KEYS = bind("""
    SELECT k.constraint_name, k.constraint_type, c.column_name, p.owner, p.table_name, p.column_name
    FROM all_constraints k
    JOIN all_cons_columns c ON c.owner = k.owner AND c.constraint_name = k.constraint_name
    LEFT JOIN all_cons_columns p
           ON p.owner = k.r_owner AND p.constraint_name = k.r_constraint_name AND p.position = c.position
    WHERE k.owner = ? AND k.table_name = ? AND k.constraint_type IN ('P', 'R') ORDER BY k.constraint_name, c.position
""")
ARGUMENTS = bind("""
    SELECT p.subprogram_id, COALESCE(p.procedure_name, p.object_name),
           a.argument_name, a.position, a.in_out, a.data_type, a.defaulted
    FROM all_procedures p
    LEFT JOIN all_arguments a ON a.object_id = p.object_id AND a.subprogram_id = p.subprogram_id
          AND a.data_level = 0 AND a.data_type IS NOT NULL
    WHERE p.owner = ? AND p.object_name = ? AND COALESCE(UPPER(p.procedure_name), ' ') = COALESCE(UPPER(?), ' ')
      AND (p.object_type <> 'PACKAGE' OR p.procedure_name IS NOT NULL)
    ORDER BY p.subprogram_id, a.position
""")
_TYPES = {
    **dict.fromkeys(("NUMBER", "FLOAT"), DECIMAL),
    **dict.fromkeys(("BINARY_INTEGER", "PLS_INTEGER", "PL/SQL PLS INTEGER"), BIGINT),
    **dict.fromkeys(("BINARY_FLOAT", "BINARY_DOUBLE"), DOUBLE),
    **dict.fromkeys(("RAW", "LONG RAW", "BLOB"), BINARY),
    "DATE": DATETIME,
    "BOOLEAN": SMALLINT,
}


def table_column(
    name: str, type_name: str, precision: Any = None, scale: Any = None, length: Any = None
) -> TableColumn:
    type_ = DATETIME if type_name.startswith("TIMESTAMP") else _TYPES.get(type_name, STRING)
    if type_name == "NUMBER" and scale is not None and 0 <= scale <= (precision or 38):
        type_ = DataType(Kind.DECIMAL, int(precision or 38), int(scale))
    elif "CHAR" in type_name and length:
        type_ = DataType(Kind.STRING, int(length))
    return TableColumn(name, type_, _whole_seconds if type_name == "DATE" else None)


def _whole_seconds(value: datetime) -> datetime:
    if value.microsecond:
        raise RefusedError(f"a DATE would lose the fraction of {value}; TRUNC it to 'SS' or use a TIMESTAMP")
    return value


async def _find(database: Database, schema: str | None, name: str, kinds: str) -> Row | None:
    return next(iter(await database.fetch(FIND.format(kinds), schema, schema, name)), None)


async def find_table(database: Database, table: str) -> Row | None:
    return await _find(database, *split_table_name(table), _TABLES)


async def describe_table(database: Database, table: str, server: str) -> SqlTable:
    if (found := await find_table(database, table)) is None:
        known = [name for (name,) in await database.fetch(NEIGHBOURS, split_table_name(table)[0])]
        raise WshError(f"{server}: {unknown('table', table, known)} (create it or correct the name)")
    columns, keys = await database.fetch(COLUMNS, *found), await database.fetch(KEYS, *found)
    parents = foreign_keys(
        (key, _qualified(owner, parent), own, theirs)
        for key, kind, own, owner, parent, theirs in keys
        if kind == "R" and parent
    )
    return SqlTable(
        _qualified(*found),
        tuple(table_column(*column[:5]) for column in columns),
        tuple(key[2] for key in keys if key[1] == "P"),
        frozenset(key.table for key in parents),
        parents,
        required=tuple(column[0] for column in columns if column[5]),
    )


def _qualified(*names: str) -> str:
    return ".".join(map(quote, names))


class Slot(NamedTuple):
    """One bound variable of a PL/SQL call."""

    type_name: str
    takes: bool
    gives: bool


@dataclass(frozen=True)
class OracleRoutine(Routine):
    slots: tuple[Slot, ...]


async def find_routine(
    database: Database, name: str, given: Sequence[DataType], server: str
) -> OracleRoutine:
    """Takes `routine`, `package.routine`, `schema.routine` or `schema.package.routine`."""
    parts = [part.strip('"') for part in name.split(".")]
    readings: dict[int, list[list[Any]]] = {
        1: [[None, *parts, None]],
        2: [[None, *parts], [*parts, None]],
        3: [parts],
    }
    for schema, program, member in readings.get(len(parts), []):
        found = await _find(database, schema, program, _PROGRAMS)
        if found and (rows := await database.fetch(ARGUMENTS, *found, member)):
            qualified = _qualified(*found, *([rows[0][1]] if member else []))
            return choose_overload(qualified, rows, given, server)
    raise WshError(f"{server}: there is no function or procedure '{name}'; create it or correct the name")


def choose_overload(name: str, rows: list[Row], given: Sequence[DataType], server: str) -> OracleRoutine:
    """`rows` are those of ARGUMENTS. Position 0 is a function's result."""
    fitting, signatures = [], []
    for _, group in groupby(rows, key=lambda row: row[0]):
        arguments = [row[2:] for row in group if row[5]]
        inputs = [each for each in arguments if "IN" in each[2]]
        signatures.append(f"({', '.join(each[3] for each in inputs)})")
        left_out = inputs[len(given) :]
        if len(given) <= len(inputs) and all(each[4] == "Y" for each in left_out):
            routine = _call(name, [each for each in arguments if each not in left_out])
            likeness = sum(
                column.type.kind is type_.kind or (column.type.is_number and type_.is_number)
                for column, type_ in zip(routine.inputs, given, strict=True)
            )
            fitting.append((likeness, routine))
    best = [routine for likeness, routine in fitting if likeness == max(each for each, _ in fitting)]
    if len(best) != 1:
        raise WshError(
            f"{server}: {name} takes {' or '.join(signatures)}, and is given"
            f" ({', '.join(map(str, given))}); change the arguments to fit one"
        )
    return best[0]


def _call(name: str, arguments: list[Row]) -> OracleRoutine:
    result = f"{PARAM} := " if arguments and arguments[0][1] == 0 else ""
    listed = ", ".join(f"{quote(each[0])} => {PARAM}" for each in arguments if each[1])
    return OracleRoutine(
        f"BEGIN {result}{name}({listed}); END;",
        tuple(table_column(each[0], each[3]) for each in arguments if "IN" in each[2]),
        tuple(each[0] or "" for each in arguments if "OUT" in each[2]),
        tuple(Slot(each[3], "IN" in each[2], "OUT" in each[2]) for each in arguments),
    )

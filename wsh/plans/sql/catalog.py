"""What a database knows beyond `describe`: its tables, their indexes, and the foreign keys that lead to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from connectors.sql.dbapi_tables import split_name
from connectors.sql.dialects import MARIADB
from connectors.sql.table_names import quote, split_table_name
from runtime.contracts.database import Database, bind
from runtime.contracts.rows import Row
from runtime.errors import WshError
from runtime.model.names import Names
from wsh.ddl.statements import stored_name
from wsh.plans.sql.catalog_queries import INDEXES, REFERRERS, TABLES


@dataclass(frozen=True)
class Located:
    """A table, as the database spells it."""

    schema: str
    relation: str

    def sql(self, database: Database) -> str:
        return ".".join(database.quote(each) for each in (self.schema, self.relation) if each)

    def __str__(self) -> str:
        return self.relation

    @property
    def name(self) -> str:
        """For `Database.describe`."""
        return ".".join(quote(each) for each in (self.schema, self.relation) if each)


@dataclass(frozen=True)
class StoredIndex:
    name: str
    unique: bool
    of_constraint: bool
    plain: bool
    """A definition can say all there is to it: it has no expression, condition or descending column."""
    valid: bool
    kind: str | None
    columns: tuple[str, ...]
    include: tuple[str, ...]


@dataclass(frozen=True)
class Referrer:
    table: Located
    columns: tuple[str, ...]


def product(database: Database) -> str:
    if database.dialect == "mysql" and database.code_point_collation == MARIADB.code_point_collation:
        return "mariadb"
    return {"tsql": "sqlserver", "": "odbc"}.get(database.dialect, database.dialect)


def is_among(database: Database, products: Sequence[str]) -> bool:
    """No names stand for all, and `mysql` takes in MariaDB."""
    return not products or product(database) in products or database.dialect in products


async def locate(database: Database, table: str) -> Located:
    """Raises WshError if there is no such table."""
    return described(database, (await database.describe(table)).name)


def described(database: Database, name: str) -> Located:
    schema, relation = split_name(name, database.rules)
    return Located(schema or "", relation)


async def located_or_new(database: Database, table: str) -> Located:
    if await database.has_table(table):
        return await locate(database, table)
    return Located(*stored_name(table, database.rules))


async def table_names(database: Database, schema: str | None) -> list[str]:
    return sorted(name for (name,) in await _ask(database, TABLES, schema or ""))


async def indexes_of(database: Database, table: Located) -> Names[StoredIndex]:
    found: Names[StoredIndex] = Names()
    rows = await _ask(database, INDEXES, table.schema, table.relation)
    for name, group in groupby(rows, key=lambda row: row[0]):
        _, unique, constraint, plain, valid, kind, columns, included = zip(*group, strict=True)
        found[name] = StoredIndex(
            name,
            bool(unique[0]),
            bool(constraint[0]),
            all(plain) and all(columns),
            bool(valid[0]),
            kind[0],
            tuple(each or "" for each, beside in zip(columns, included, strict=True) if not beside),
            tuple(each for each, beside in zip(columns, included, strict=True) if beside),
        )
    return found


async def referrers_of(database: Database, table: Located) -> list[Referrer]:
    rows = await _ask(database, REFERRERS, table.schema, table.relation)
    return [
        Referrer(Located(schema or "", relation), tuple(row[3] for row in group))
        for (schema, relation, _), group in groupby(rows, key=lambda row: tuple(row[:3]))
    ]


def has_schema(table: str) -> bool:
    return split_table_name(table)[0] is not None


async def _ask(database: Database, queries: dict[str, str], *names: str) -> list[Row]:
    if database.dialect not in queries:
        raise WshError(
            "the indexes and foreign keys of this ODBC database cannot be read; "
            "truncate its tables by a table action, and manage its indexes by task actions"
        )
    return await database.fetch(bind(queries[database.dialect]), *names)

"""Brings a database up to a plan's table definitions. It only ever adds."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from connectors.sql.table_names import split_table_name
from runtime.contracts.database import Database, TableInfo
from runtime.errors import WshError
from runtime.model.names import Names
from runtime.model.project import Project
from wsh.databases import connected
from wsh.ddl.sketch import Sketch
from wsh.ddl.statements import create_table, missing_schema, quoted, storage, stored_name
from wsh.plans.sql import statements
from wsh.plans.sql.catalog import Located, described, indexes_of
from wsh.plans.sql.definitions import ForeignKeyDesign, TableDesign
from wsh.plans.sql.importing import same_type


@dataclass
class Additions:
    statements: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What it leaves as it is, and why."""


@dataclass
class _Table:
    name: str
    design: TableDesign
    located: Located
    stored: TableInfo | None
    columns: Names[str]
    """The SQL for each column that it has or will have."""


async def create_tables(
    project: Project, connection: str, tables: Sequence[tuple[str, TableDesign]], *, dry_run: bool
) -> Additions:
    """All in one transaction, unless DDL commits."""
    async with connected(project, connection) as database:
        additions = await _Survey(database).additions(tables)
        if dry_run or not additions.statements:
            return additions
        if not database.rules.ddl_commits:
            await database.begin()
        for statement in additions.statements:
            try:
                await database.execute(statement)
            except WshError as error:
                raise WshError(
                    f"connection '{connection}': {statement.splitlines()[0].rstrip(' (')}: {error}"
                ) from None
        if database.in_transaction:
            await database.commit()
    return additions


class _Survey:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._tables: Names[_Table] = Names()
        self._notes: list[str] = []

    async def additions(self, tables: Sequence[tuple[str, TableDesign]]) -> Additions:
        for name, design in tables:
            table = await self._look_up(name, design)
            if table.columns:
                self._tables[name] = table
            else:
                self._notes.append(f"{name} is missing and declares no columns; add them, or use `wsh ddl`")
        # A foreign key may lead to any table, and to the columns of a unique index, so those come first.
        made, indexed, linked = [], [], []
        for table in self._tables.values():
            keys = await self._foreign_keys(table)
            if self._database.dialect != "sqlite":
                linked += [
                    f"ALTER TABLE {table.located.sql(self._database)} ADD {_clause(table, *each)}"
                    for each in keys
                ]
                keys = []
            made += self._columns(table, keys) if table.stored else await self._table(table, keys)
            indexed += await self._indexes(table)
        return Additions(list(dict.fromkeys([*made, *indexed, *linked])), self._notes)

    async def _look_up(self, name: str, design: TableDesign) -> _Table:
        database = self._database
        stored = await database.describe(name) if await database.has_table(name) else None
        columns = Names((str(each), quoted(each, database.rules)) for each in design.columns)
        columns.update((each.name, database.quote(each.name)) for each in (stored.columns if stored else ()))
        located = described(database, stored.name) if stored else Located(*stored_name(name, database.rules))
        return _Table(name, design, located, stored, columns)

    async def _table(self, table: _Table, keys: list[tuple[list[str], str]]) -> list[str]:
        design, rules = table.design, self._database.rules
        sketch = Sketch(table.name, Names(design.columns.items()), list(design.key), list(design.required))
        statement = create_table(sketch, rules, [_clause(table, *each) for each in keys])
        return [
            *await missing_schema(self._database, table.name),
            statement + storage(design.tablespace, rules),
        ]

    def _columns(self, table: _Table, keys: list[tuple[list[str], str]]) -> list[str]:
        """`keys` are SQLite's, which can join a table only with their column."""
        assert table.stored
        database, design, added = self._database, table.design, []
        stored = Names((each.name, each.type) for each in table.stored.columns)
        with_column = Names(
            (own[0], parent) for own, parent in keys if len(own) == 1 and own[0] not in stored
        )
        required = Names((each, None) for each in (*design.key, *design.required))
        for name, type_ in design.columns.items():
            if name not in stored:
                definition = (
                    f"{table.columns[name]} {database.rules.type_name(type_)} {with_column.get(name, '')}"
                )
                added.append(f"ALTER TABLE {table.located.sql(database)} ADD {definition.strip()}")
                if name in required:
                    self._notes.append(
                        f"{table.name}.{name} is added without NOT NULL; fill it, then alter it"
                    )
            elif not same_type(type_, stored[name], database):
                self._notes.append(f"{table.name}.{name} is declared {type_}, and stays {stored[name]}")
        for own, _ in keys:
            if len(own) > 1 or own[0] in stored:
                self._notes.append(
                    f"SQLite cannot add a foreign key to {table.name} ({', '.join(own)}), which exists"
                )
        if design.key and _folded(design.key) != _folded(table.stored.primary_key):
            self._notes.append(f"the primary key of {table.name} is not the declared one, and stays as it is")
        return added

    async def _indexes(self, table: _Table) -> list[str]:
        database, created = self._database, []
        stored = await indexes_of(database, table.located) if table.stored else {}
        for name, index in statements.declared_indexes(database, table.design).items():
            if name in stored:
                if (stored[name].unique, _folded(stored[name].columns)) != (
                    index.unique,
                    _folded(index.columns),
                ):
                    self._notes.append(f"index {name} is not as declared, and stays as it is")
            elif index.actions.create:
                self._notes.append(f"index {name} has a create action, so the plan's next run builds it")
            else:
                created.append(statements.create_index(database, table.located, table.columns, name, index))
        return created

    async def _foreign_keys(self, table: _Table) -> list[tuple[list[str], str]]:
        """The columns and the REFERENCES clause of each that is missing."""
        stored = {_folded(each.columns) for each in (table.stored.foreign_keys if table.stored else ())}
        keys = []
        for name, key in table.design.foreign_keys.items():
            own = [str(each) for each in key.columns or [name]]
            if _folded(own) in stored:
                continue
            parent = await self._parent(key, table)
            theirs = key.references or (parent.stored and parent.stored.primary_key) or parent.design.key
            if not parent.columns:
                self._notes.append(
                    f"{table.name}.{name} gets no foreign key: {key.table} is not in this database"
                )
            elif len(theirs) != len(own):
                self._notes.append(
                    f"{table.name}.{name} gets no foreign key: {key.table} has no key of as many columns; "
                    "declare its `key`, or the foreign key's `references`"
                )
            else:
                parent_sql = parent.located.sql(self._database)
                keys.append((own, f"REFERENCES {parent_sql} ({statements.listed(theirs, parent.columns)})"))
        return keys

    async def _parent(self, key: ForeignKeyDesign, child: _Table) -> _Table:
        """A name without a schema is first looked for beside the child."""
        schema = split_table_name(child.name)[0]
        names = [f"{schema}.{key.table}", key.table] if schema and "." not in key.table else [key.table]
        for name in names:
            if (found := self._tables.get(name) or await self._look_up(name, TableDesign())).columns:
                break
        return found


def _clause(table: _Table, own: list[str], parent: str) -> str:
    return f"FOREIGN KEY ({statements.listed(own, table.columns)}) {parent}"


def _folded(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(each.casefold() for each in names)

"""Empties a table, and never lets a foreign key carry that into a table that the plan keeps."""

from collections.abc import Sequence

from runtime.contracts.database import Database
from runtime.errors import WshError
from wsh.databases import connector_of
from wsh.plans.sql.catalog import Located, Referrer, locate, referrers_of
from wsh.plans.sql.work import TaskTable, Work


async def empty(work: Work, database: Database, table: TaskTable, later: Sequence[TaskTable]) -> list[str]:
    """Gives the names of the tables emptied. They go in one transaction, unless DDL commits."""
    if not database.rules.ddl_commits:
        await database.begin()
    if database.dialect == "postgres":
        await database.execute("SET LOCAL row_security = off")  # A row that is hidden would cascade unseen.
    emptying = await Emptying.of(work, database, table, later)
    for statement in emptying.statements():
        await database.execute(statement)
    if database.in_transaction:
        await database.commit()
    return [str(each) for each in emptying.order]


class Emptying:
    def __init__(self, database: Database, allowed: set[Located]) -> None:
        self._database = database
        self._allowed = allowed
        self._children: dict[Located, set[Located]] = {}
        self.order: list[Located] = []
        """Children first."""

    @classmethod
    async def of(
        cls, work: Work, database: Database, table: TaskTable, later: Sequence[TaskTable]
    ) -> "Emptying":
        """Raises WshError if rows of a table that is not among `later` refer to `table`."""
        if table.design and table.design.type == "source":
            raise WshError("its type is source, so it is never emptied; correct the type or the `truncate`")
        located = await locate(database, table.name)
        if located.relation.casefold().startswith("wsh_"):
            raise WshError("the wsh_ tables are WSH's own; take it out of `truncate`")

        def identity(each: TaskTable) -> str:
            return connector_of(work.project, each.connection).identity(work.project.root)

        allowed = {
            await locate(database, each.name)
            for each in later
            if _is_emptied_whole(each) and identity(each) == identity(table)
            if await database.has_table(each.name)
        }
        emptying = cls(database, allowed)
        await emptying._add(located)
        return emptying

    def statements(self) -> list[str]:
        database, children = self._database, self._children
        if database.dialect == "postgres" and all(each <= children.keys() for each in children.values()):
            return [f"TRUNCATE TABLE {', '.join(each.sql(database) for each in self.order)}"]
        if database.dialect == "sqlite":
            deletes = [f"DELETE FROM {each.sql(database)}" for each in self.order]
            return ["PRAGMA defer_foreign_keys = ON"] * any(children.values()) + deletes
        # TRUNCATE refuses a table that another refers to, even an empty one.
        return [
            f"{'DELETE FROM' if children[each] - {each} else 'TRUNCATE TABLE'} {each.sql(database)}"
            for each in self.order
        ]

    async def _add(self, table: Located) -> None:
        database = self._database
        if database.dialect == "postgres" and database.in_transaction:
            # No row can come to refer to it between the look and the emptying.
            await database.execute(f"LOCK TABLE {table.sql(database)} IN EXCLUSIVE MODE")
        referrers = await referrers_of(database, table)
        self._children[table] = {each.table for each in referrers}
        for each in referrers:
            if each.table in self._children or not await self._refers(each, table):
                continue
            if each.table not in self._allowed:
                raise WshError(
                    f"rows of {each.table} refer to {table} by {', '.join(each.columns)}, and this run is not about "
                    f"to empty {each.table}; have the plan truncate both, or load {table} without truncating it"
                )
            await self._add(each.table)
        self.order.append(table)

    async def _refers(self, referrer: Referrer, parent: Located) -> bool:
        database = self._database
        filled = " AND ".join(f"{database.quote(each)} IS NOT NULL" for each in referrer.columns)
        query = (
            f"SELECT CASE WHEN EXISTS (SELECT 1 FROM {parent.sql(database)})"
            f" AND EXISTS (SELECT 1 FROM {referrer.table.sql(database)} WHERE {filled}) THEN 1 ELSE 0 END"
        )
        return bool((await database.fetch(query + " FROM dual" * (database.dialect == "oracle")))[0][0])


def _is_emptied_whole(table: TaskTable) -> bool:
    """A truncate action may keep some rows, or want to see them first."""
    design = table.design
    return design is None or not (design.type == "source" or design.actions.truncate)

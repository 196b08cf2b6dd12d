"""The database behind a connection that a user names, outside any session."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from runtime.contracts.database import Database, DatabaseConnector
from runtime.errors import UsageError
from runtime.model.problems import unknown
from runtime.model.project import Project


def connector_of(project: Project, connection: str) -> DatabaseConnector:
    if connection not in project.connections:
        raise UsageError(unknown("connection", connection, project.connections))
    connector = project.connector(connection)
    if not isinstance(connector, DatabaseConnector):
        raise UsageError(f"connection '{connection}' is not a database; name one that is")
    return connector


@asynccontextmanager
async def connected(project: Project, connection: str) -> AsyncIterator[Database]:
    """Closing rolls back whatever was not committed."""
    database = await connector_of(project, connection).connect(project.root, project.time_zone)
    try:
        yield database
    finally:
        await database.close()

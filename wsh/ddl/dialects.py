"""The dialect of a name or of a connection."""

from connectors.sql.dialects import MARIADB, MYSQL, POSTGRES
from connectors.sql.oracle_dialect import ORACLE
from connectors.sql.sqlserver_dialect import SQL_SERVER
from runtime.contracts.dialect import Dialect
from runtime.errors import UsageError
from runtime.model.problems import InvalidProjectError, unknown
from runtime.model.project import Project
from wsh.databases import connector_of

_DIALECTS = {
    "sqlite": Dialect(name="sqlite"),
    "postgres": POSTGRES,
    "mysql": MYSQL,
    "mariadb": MARIADB,
    "oracle": ORACLE,
    "sqlserver": SQL_SERVER,
}


def dialect_named(name: str) -> Dialect:
    if name.lower() not in _DIALECTS:
        raise UsageError(unknown("dialect", name, _DIALECTS))
    return _DIALECTS[name.lower()]


def dialect_of(project: Project, connection: str) -> Dialect | None:
    """None where the URL cannot be read yet, or does not tell."""
    try:
        schemes = connector_of(project, connection).schemes
    except InvalidProjectError:
        return None
    return next((_DIALECTS[each] for each in schemes if each in _DIALECTS), None)

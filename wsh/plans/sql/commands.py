"""`wsh plan create-tables` and `wsh plan import-tables`."""


def create_tables() -> None:
    """Create a plan's missing tables, columns, foreign keys and indexes."""
    raise NotImplementedError


def import_tables() -> None:
    """Print or write a container's `tables:` from a database."""
    raise NotImplementedError

"""What happens to a table before and after its load. Each step is safe to repeat."""

from collections.abc import Sequence

from wsh.plans.sql.work import TaskTable, Work


async def prepare_table(
    work: Work, table: TaskTable, *, truncate: bool, emptied_later: Sequence[TaskTable] = ()
) -> None:
    """Empties the table if asked, and drops the indexes that this load drops. Raises WshError.

    `emptied_later` are the tables that this run is still to truncate, and that no task reads or writes before
    then. Those whose foreign keys lead to `table` are emptied with it; rows in any other are an error.
    """
    raise NotImplementedError


async def finish_table(work: Work, table: TaskTable, *, analyze: bool) -> None:
    """Creates each declared index that is missing, and gathers statistics if asked. Raises WshError."""
    raise NotImplementedError

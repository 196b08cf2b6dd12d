"""What `wsh check` finds in a container's actions. Connects to nothing."""

from collections.abc import Iterable, Mapping, Sequence

from runtime.model.document import Text
from runtime.model.problems import Problems
from wsh.plans.sql.definitions import ActionDesign, TableDesign, TaskActions


def check_actions(
    actions: Mapping[Text, Sequence[ActionDesign]] | Mapping[str, Sequence[ActionDesign]],
    tables: Iterable[TableDesign],
    tasks: Iterable[TaskActions],
    parameters: Iterable[str],
    problems: Problems,
) -> None:
    """For one container. `parameters` are the names that it or a plan's source sets."""

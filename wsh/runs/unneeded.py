"""pyarrow loads numpy and pandas wherever they are installed, which can take longer than the job."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from runtime.model.project import Project


class _Hiding:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name in ("numpy", "pandas"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


@contextmanager
def without_unneeded_libraries(project: Project) -> Iterator[None]:
    """For a process that runs only this project. Nothing but its Python steps could have a use for them."""
    if not _has_python_steps(project):
        sys.meta_path = [_Hiding(), *sys.meta_path]
    try:
        yield
    finally:
        sys.meta_path = [each for each in sys.meta_path if not isinstance(each, _Hiding)]


def _has_python_steps(project: Project) -> bool:
    return any(
        "python" in step
        for folder in project.folders.values()
        for definition in (*folder.mappings.values(), *folder.mapplets.values())
        if definition
        for step in definition.steps
    )

"""Keys of a folder's files that are defined outside the engine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model

from runtime.model.definitions import FolderFile
from runtime.model.document import Text
from runtime.model.options import Name, Options, Unchecked

if TYPE_CHECKING:
    from runtime.model.project import Folder, Project
    from runtime.model.workflows import Workflow


@dataclass(frozen=True)
class Section:
    """A key with named entries. List it in `SECTIONS` of wsh/catalog:

        PLANS = Section("plans", Plan, workflow=plan_workflow)

    Entries are in `folder.sections["plans"]`, by name, and None where one is invalid. All of them are read
    before any hook is called. `project.entry("plans", reference)` finds one, in any folder.
    A hook reports problems by raising InvalidProjectError, such as `DefinitionError(name.place, …)`.
    """

    key: str
    options: type[Options]
    """Of one entry. Its docstring describes the section to users."""
    workflow: "Callable[[Project, Folder, Text, Any], Workflow] | None" = None
    """Compiles an entry to the folder's workflow of the same name, while the project loads:

        Workflow(max_parallel=4, tasks=[
            Prepare(name=Text("prepare", place)),                       # an Action
            WorkflowTask(workflow=Text("loads/wf_sales", place), parameters={"$$ID": "1"}),
        ])

    The loader finds what each WorkflowTask names. To look into another workflow, which may itself be a compiled
    one, call `project.find_workflow(reference)`.
    """
    check: "Callable[[Project, Folder, Text, Any], None] | None" = None
    """What `wsh check` finds wrong with an entry, once every workflow is loaded."""
    deferred: bool = False
    """`workflow` is costly, so it waits until the project's problems, or a result of it, are asked for."""

    @property
    def noun(self) -> str:
        return self.key.removesuffix("s")


@cache
def folder_file(*sections: Section) -> type[FolderFile]:
    keys: dict[str, Any] = {
        each.key: (
            dict[Name, Unchecked],
            Field(default_factory=dict, description=(each.options.__doc__ or "").partition("\n")[0]),
        )
        for each in sections
    }
    return create_model("FolderFile", __base__=FolderFile, **keys)

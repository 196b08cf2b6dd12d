"""The workflows and runs that a visitor may see or act on."""

from runtime.errors import UsageError
from runtime.model.problems import unknown
from runtime.model.project import FolderWorkflow
from runtime.repository.roles import Role
from runtime.repository.runs import History
from runtime.repository.runs_records import Run, UnknownRunError
from wsh.console.visit import SUBJECT, Visit


def folder_of(run: Run) -> str:
    return run.workflow.partition("/")[0]


def visible_workflows(visit: Visit) -> list[FolderWorkflow]:
    """Without services, which are called and not run."""
    return sorted(
        (
            each
            for each in visit.hub.project.workflows()
            if visit.may(Role.VIEWER, each.folder.name) and not each.definition.service
        ),
        key=lambda each: each.path.casefold(),
    )


def named_workflow(visit: Visit, role: Role) -> FolderWorkflow:
    folder, name = visit.request.match_info["folder"], visit.request.match_info["name"]
    visit.require(role, folder)
    return defined_workflow(visit, f"{folder}/{name}")


def defined_workflow(visit: Visit, path: str) -> FolderWorkflow:
    try:
        return visit.hub.project.workflow(path)
    except UsageError:  # Its suggestions may come from other people's folders.
        raise UsageError(
            unknown("workflow", path, [each.path for each in visible_workflows(visit)])
        ) from None


async def named_run(visit: Visit, role: Role) -> Run:
    """A run in someone else's folder looks like one that does not exist."""
    number = int(visit.request.match_info["id"])
    await visit.hub.supervisor.active()
    async with History(visit.hub.project) as history:
        found = await history.where("id = ?", number)
    visit.request[SUBJECT] = f"{found[0].workflow} run {number}" if found else f"run {number}"
    if not found or not visit.may(Role.VIEWER, folder_of(found[0])):
        raise UnknownRunError(
            f"the history has no run {number} in your folders; the monitor lists what it has"
        )
    visit.require(role, folder_of(found[0]))
    return found[0]

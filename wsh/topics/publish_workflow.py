"""Compiles a publication to a workflow: begin a draft, run the user's workflows, make the draft visible."""

from typing import TYPE_CHECKING

from runtime.errors import WshError
from runtime.model.document import Text
from runtime.model.project import Folder, Project
from runtime.model.tasks import Action, Task
from runtime.model.workflows import Workflow, WorkflowTask
from wsh.topics.definitions import (
    FolderPublication,
    FolderTopic,
    Publication,
    draft_key,
    find_topic,
    publication_named,
)

if TYPE_CHECKING:
    from runtime.workflow.context import ActionContext
    from wsh.topics.publishing import Publisher
    from wsh.topics.store import Store

BEGIN, BEFORE, PUBLISH = "begin", "before", "publish"


class _PublicationAction(Action):
    publication: str
    """As `folder/name`."""

    def _definitions(self, project: Project) -> tuple[FolderTopic, FolderPublication]:
        publication = publication_named(project, self.publication)
        return find_topic(project, publication.definition.topic), publication

    def _publisher(self, store: "Store", context: "ActionContext") -> "Publisher":
        from wsh.topics.publishing import Publisher

        return Publisher(store, *self._definitions(context.project), context.run_id, context.attempt)


class BeginPublication(_PublicationAction):
    kind = "draft"

    async def perform(self, context: "ActionContext") -> None:
        from wsh.topics.store import open_store
        from wsh.topics.store_drafts import new_draft_id

        if context.rehearsal:
            return
        if "draft" not in context.notes:
            await context.note("draft", new_draft_id())
        async with open_store(context.project) as store:
            publisher = self._publisher(store, context)
            await publisher.begin(context.notes["draft"], f"{context.workflow.path}/{self.task_name}")
        context.share(draft_key(publisher.topic), context.notes["draft"])


class CompletePublication(_PublicationAction):
    kind = "publish"

    async def perform(self, context: "ActionContext") -> None:
        from wsh.topics.retention import apply_retention
        from wsh.topics.store import open_store

        topic, _ = self._definitions(context.project)
        if context.rehearsal:
            context.rehearsal.skip(f"publishing to {topic.path}")
            return
        if (draft := context.shared.get(draft_key(topic))) is None:
            raise WshError(f"this run has begun no draft; run all of {self.publication}")
        async with open_store(context.project) as store:
            instance = await self._publisher(store, context).complete(draft)
            if instance is None:
                context.log.info("there was nothing to publish", topic=topic.path)
            else:
                context.log.info("published", topic=topic.path, instance=instance)
            try:
                await apply_retention(store, topic)
            except WshError as error:
                context.log.warning("old instances stay for now", topic=topic.path, error=str(error))


def publication_workflow(project: Project, folder: Folder, name: Text, entry: Publication) -> Workflow:
    find_topic(project, entry.topic)
    path = f"{folder.name}/{name}"
    tasks: list[Task] = [BeginPublication(name=Text(BEGIN, name.place), publication=path)]
    if entry.before:
        tasks.append(WorkflowTask(workflow=entry.before, name=Text(BEFORE, entry.before.place)))
    if entry.workflow:
        own = entry.workflow.rpartition("/")[2]
        label = f"{own}_" if own.casefold() in (BEGIN, BEFORE, PUBLISH) else own
        tasks.append(WorkflowTask(workflow=entry.workflow, name=Text(label, entry.workflow.place)))
    tasks.append(CompletePublication(name=Text(PUBLISH, name.place), publication=path))
    return Workflow(description=entry.description, schedule=entry.schedule, tasks=tasks)

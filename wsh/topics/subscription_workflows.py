"""Compiles a subscription or a rule to a workflow of one task. What that needs is imported when it runs."""

from typing import TYPE_CHECKING

from runtime.model.document import Text
from runtime.model.project import Folder, Project
from runtime.model.tasks import Action
from runtime.model.workflows import Workflow
from wsh.topics.subscription_definitions import FolderRule, FolderSubscription, Rule, Subscription

if TYPE_CHECKING:
    from runtime.workflow.context import ActionContext


class Consume(Action):
    kind = "consume"

    subscription: FolderSubscription

    async def perform(self, context: "ActionContext") -> None:
        from wsh.topics.subscription_consuming import consume

        if context.rehearsal:
            context.rehearsal.skip("consuming; rehearse the subscription's own workflow instead")
        else:
            await consume(context, self.subscription)


class Answer(Action):
    kind = "rule"

    rule: FolderRule

    async def perform(self, context: "ActionContext") -> None:
        from wsh.topics.rules import answer

        if context.rehearsal:
            context.rehearsal.skip("answering events")
        else:
            await answer(context, self.rule)


def subscription_workflow(project: Project, folder: Folder, name: Text, entry: Subscription) -> Workflow:
    task = Consume(
        name=Text("consume", name.place), subscription=FolderSubscription(f"{folder.name}/{name}", entry)
    )
    return Workflow(description=entry.description, schedule=entry.when, tasks=[task])


def rule_workflow(project: Project, folder: Folder, name: Text, entry: Rule) -> Workflow:
    task = Answer(name=Text("answer", name.place), rule=FolderRule(f"{folder.name}/{name}", entry))
    return Workflow(description=entry.description, tasks=[task])

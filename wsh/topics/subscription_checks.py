"""What `wsh check` finds wrong with a subscription or a rule."""

from collections.abc import Iterator, Mapping

from runtime.engine.plan import Plan
from runtime.errors import UsageError
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.problems import DefinitionError, InvalidProjectError, Problems
from runtime.model.project import Folder, FolderWorkflow, Project
from runtime.model.workflows import WorkflowTask
from wsh.topics.definitions import PUBLICATIONS, find_topic, publications
from wsh.topics.subscribe import InstanceReader
from wsh.topics.subscription_definitions import SUBSCRIPTIONS, Rule, Subscription, rules, subscriptions
from wsh.topics.subscription_names import FILE_PATTERNS, filled


def check_subscription(project: Project, folder: Folder, name: Text, entry: Subscription) -> None:
    problems, topics = Problems(), Names[None]()
    for reference in entry.topics:
        topic = find_topic(project, reference)
        if topic.path in topics:
            problems.add(reference.place, f"'{reference}' is listed twice; keep one")
        topics[topic.path] = None
        if entry.lost == "skip" and topic.definition.delta:
            problems.add(
                reference.place,
                f"{topic.path} has delta detection, so a skipped instance would leave wrong rows; remove `lost`",
            )
        if entry.files_to and any(each.definition.workflow for each in publications(project, topic)):
            problems.add(
                reference.place, f"{topic.path} holds tables, and `files_to` takes files; use `workflow`"
            )
    if entry.files_to:
        try:
            filled(entry.files_to, dict.fromkeys(FILE_PATTERNS, "x"))
        except UsageError as error:
            problems.add(entry.files_to.place, str(error))
    _check_parameters(entry.parameters, problems)
    for reference in filter(None, (entry.workflow, entry.after)):
        for plan in _plans(project, reference):
            for reader in (each.reader for each in plan.sources):
                if isinstance(reader, InstanceReader) and reader.topic not in topics:
                    problems.add(reference.place, f"'{reference}' reads {reader.topic}; add that to `topics`")
    problems.raise_any()
    _refuse_circle(project, f"{folder.name}/{name}", name)


def check_rule(project: Project, folder: Folder, name: Text, entry: Rule) -> None:
    problems = Problems()
    for key, references in (
        ("topics", entry.when.topic),
        (PUBLICATIONS, entry.when.publication),
        (SUBSCRIPTIONS, entry.when.subscription),
    ):
        for reference in references:
            with problems.collect():
                project.entry(key, reference)
    _check_parameters(entry.parameters, problems)
    problems.raise_any()
    list(_plans(project, entry.workflow))
    inside = _inside(project.find_workflow(entry.workflow))
    if found := [each.path for each in publications(project) if each.path in inside]:
        raise DefinitionError(
            entry.workflow.place,
            f"the events of the publication {found[0]} could set rules off without end; run another workflow",
        )


def _check_parameters(parameters: Mapping[Text, Text], problems: Problems) -> None:
    for name in parameters:
        if "$" not in name:
            problems.add(name.place, f"a parameter's name begins with $$; write $${name}")


def _inside(workflow: FolderWorkflow) -> set[str]:
    """It, and the workflows that it runs."""
    tasks = workflow.definition.all_tasks()
    return {workflow.path, *(each.workflow_path for each in tasks if isinstance(each, WorkflowTask))}


def _plans(project: Project, reference: Text) -> Iterator[Plan]:
    """Raises DefinitionError for a workflow that no delivery can run."""
    from runtime.workflow.planning import Occasion, plan_session

    workflow = project.find_workflow(reference)
    consumers = {each.path for each in subscriptions(project)} | {each.path for each in rules(project)}
    if found := consumers & _inside(workflow):
        raise DefinitionError(
            reference.place, f"{min(found)} is a subscription or a rule; name a plain workflow"
        )
    for task in workflow.definition.sessions:
        try:
            plan = plan_session(project, workflow, task, Occasion())
        except InvalidProjectError:
            continue  # Reported for the workflow itself.
        if plan.mode != "batch":
            raise DefinitionError(
                reference.place, f"'{task.session}' is a {plan.mode}, which never ends; use batches"
            )
        yield plan


def _refuse_circle(project: Project, path: str, name: Text) -> None:
    """A subscription may publish, but not to where it would consume that again."""
    known = {each.path: each.definition for each in subscriptions(project)}
    trails, seen = [[path]], set[str]()
    while trails:
        entry = known[(trail := trails.pop())[-1]]
        workflows = [project.find_workflow(each) for each in (entry.workflow, entry.after) if each]
        inside = {each for workflow in workflows for each in _inside(workflow)}
        for publication in (each for each in publications(project) if each.path in inside):
            topic = find_topic(project, publication.definition.topic).path
            for follower in (each.path for each in subscriptions(project, topic)):
                if follower == path:
                    circle = " -> ".join([*trail, path])
                    raise DefinitionError(
                        name.place, f"subscriptions feed each other: {circle}; break the circle"
                    )
                if follower not in seen:
                    seen.add(follower)
                    trails.append([*trail, follower])

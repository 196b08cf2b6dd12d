"""What a topic's definitions say of its tables, with no connection."""

from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING

from runtime.errors import UsageError, WshError
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.problems import DefinitionError, InvalidProjectError, Place, Problems, unknown
from runtime.model.project import Folder, Project
from runtime.model.types import DataType
from wsh.topics.definitions import FolderTopic, Publication, Topic, find_topic, publications
from wsh.topics.publish_shapes import merged
from wsh.topics.store_records import safe_name

if TYPE_CHECKING:
    from wsh.topics.publish_writer import DraftWriter

_looking_at: ContextVar[tuple[str, ...]] = ContextVar("looking_at", default=())


def published_tables(project: Project, topic: FolderTopic) -> Names[Names[DataType]]:
    """Each table's columns, without the delta flag. Raises InvalidProjectError."""
    if topic.path in _looking_at.get():
        raise DefinitionError(
            topic.definition.place, f"{topic.path} takes its columns from itself; break the circle"
        )
    tables: Names[Names[DataType]] = Names()
    token = _looking_at.set((*_looking_at.get(), topic.path))
    try:
        for publication in publications(project, topic):
            for writer, place in _writers(project, publication.path, topic):
                name = writer.table_name
                try:
                    tables[name] = merged(name, tables.get(name, Names()), writer.columns)
                except WshError as error:
                    raise DefinitionError(place, str(error)) from None
    finally:
        _looking_at.reset(token)
    return tables


def check_topic(project: Project, folder: Folder, name: Text, entry: Topic) -> None:
    from wsh.topics.delta import misfit

    problems, topic = Problems(), FolderTopic(f"{folder.name}/{name}", entry)
    with problems.collect():
        _check_connection(project, entry.connection)
    with problems.collect():
        tables = published_tables(project, topic)
        for table, delta in entry.delta.items() if publications(project, topic) else ():
            if safe_name(table) not in tables:
                problems.add(table.place, unknown("published table", table, tables))
            elif cause := misfit(delta, table, list(tables[safe_name(table)])):
                problems.add(table.place, cause)
    problems.raise_any()


def check_publication(project: Project, folder: Folder, name: Text, entry: Publication) -> None:
    topic = find_topic(project, entry.topic)
    if entry.schedule.continuous:
        raise DefinitionError(entry.schedule.place, "a publication is not continuous; give it an interval")
    if entry.files:
        try:
            project.file.directories_at(project.root).path(entry.files, lambda _: None)
        except UsageError:
            cause = "`files` takes no parameter but a $PM…Dir; write the path out"
            raise DefinitionError(entry.files.place, cause) from None
    writers = list(_writers(project, f"{folder.name}/{name}", topic))
    for writer, place in writers:
        if other := writer.target_that_would_repeat():
            raise DefinitionError(
                place,
                f"a failed publication takes this mapping's variables back, and '{other}' would then get its"
                " rows twice; write that target in another mapping",
            )
    if entry.workflow and not writers:
        raise DefinitionError(
            entry.workflow.place, f"'{entry.workflow}' publishes nothing; add a `publish` step to a mapping"
        )


def _check_connection(project: Project, name: Text | None) -> None:
    if name is None:
        return
    if name not in project.connections:
        raise DefinitionError(name.place, unknown("connection", name, project.connections))
    kinds = project.registry.connectors
    connector = None
    with suppress(InvalidProjectError):  # Reported once, for the connection itself.
        connector = project.connector(name)
    if connector and not isinstance(connector, (kinds["sqlite"], kinds["postgresql"])):
        raise DefinitionError(name.place, f"'{name}' cannot keep a topic; use a sqlite: or postgresql: one")


def _writers(project: Project, publication: str, topic: FolderTopic) -> Iterator[tuple["DraftWriter", Place]]:
    from runtime.workflow.planning import Occasion, plan_session
    from wsh.topics.publish_writer import DraftWriter

    workflow = project.find_workflow(Text(publication))
    for task in workflow.definition.sessions:
        plan = plan_session(project, workflow, task, Occasion())
        for target in plan.targets:
            if isinstance(target.writer, DraftWriter) and target.writer.topic.path == topic.path:
                yield target.writer, plan.places.get(target.step, task.place)

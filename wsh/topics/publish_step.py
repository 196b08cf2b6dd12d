"""The `publish` step."""

from typing import ClassVar

from pydantic import Field

from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.rehearsal import RehearsedRows
from runtime.engine.step import Downstream, Example
from runtime.expressions.scope import Mistake
from runtime.expressions.terms import Column
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.options import Name
from runtime.model.project import Project, full_path
from runtime.model.types import Kind
from wsh.topics.definitions import (
    PUBLICATIONS,
    FolderPublication,
    FolderTopic,
    draft_key,
    find_topic,
    publications,
    topics,
)
from wsh.topics.store_records import safe_name

MAX_COLUMNS = 1000


class Publish(Downstream):
    """Writes a table of a topic, within a publication. Its ports decide the table's columns.

    Subscribers see the rows once the whole publication has succeeded.
    """

    kind: ClassVar[str] = "publish"
    rehearsal = "adapts"
    example: ClassVar[Example] = Example(
        files={
            "sales.csv": "item,amount\nbolt,7.50\nnut,3.25\n",
            "f/topics.yaml": """
                topics:
                  trade:
                publications:
                  publish_trade: {topic: trade, workflow: w}
                subscriptions:
                  finance: {topics: trade, workflow: wf_finance}
                workflows:
                  wf_finance: {tasks: [session: m_finance]}
                mappings:
                  m_finance:
                    steps:
                      - subscribe: sales
                      - {target: out, file: out.csv, columns: [item, amount]}
            """,
        },
        steps="""
            - source: sold
              file: sales.csv
              columns: {item: string, amount: "decimal(9,2)"}
            - publish: sales
        """,
        runs=("f/publish_trade", "f/finance"),
        gives="item,amount\nbolt,7.50\nnut,3.25",
    )

    topic: Name | None = None
    """Default: that of the publication which runs the mapping."""
    as_: Name | None = Field(default=None, alias="as")
    """The table's name. Default: the step's."""
    columns: list[Name] = Field(default_factory=list)
    """The ports to publish. Default: all. In a name, anything but a letter or a digit becomes `_`."""

    @property
    def table_name(self) -> str:
        return safe_name(self.as_ or self.name)

    def plan(self, build: Builder) -> Flow:
        from wsh.topics.publish_writer import COMMITS_ONCE, DraftWriter

        flow = build.input()
        if build.mode != "batch":
            raise Mistake(f"a publication must end, and a {build.mode} does not; read a table or a file")
        if build.task.commit or build.plan.gate:
            raise Mistake(COMMITS_ONCE)
        topic, columns = self._topic(build), self._columns(build, flow)
        if rehearsal := build.plan.rehearsal:
            return build.target(
                RehearsedRows(rehearsal, self.name, list(columns)), flow, list(columns.values())
            )
        writer = DraftWriter(
            *(build.project, build.plan, str(self.name), topic, self.table_name),
            Names((name, column.type) for name, column in columns.items()),
            build.run.shared.get(draft_key(topic)),
        )
        return build.target(writer, flow, list(columns.values()))

    def _columns(self, build: Builder, flow: Flow) -> Names[Column]:
        names = self.columns or [Text(name, self.name.place) for name in flow.ports]
        if len(names) > MAX_COLUMNS:
            raise Mistake(f"a topic's table has at most {MAX_COLUMNS:,} columns; list fewer under `columns`")
        columns: Names[Column] = Names()
        for name, column in zip(names, build.columns(flow, names), strict=True):
            if column.type.kind in (Kind.NULL, Kind.ANY):
                build.problems.add(name.place, f"the type of '{name}' is not known; give the port a `type`")
            if columns.setdefault(safe_name(name), column) is not column:
                build.problems.add(name.place, f"two ports would be the column {safe_name(name)}; rename one")
        return columns

    def _topic(self, build: Builder) -> FolderTopic:
        from wsh.topics.publish_writer import OUTSIDE

        project, known = build.project, Names((each.path, each) for each in publications(build.project))
        around = [known[path] for path in reversed(build.run.workflows) if path in known]
        running = around or [each for each in known.values() if _runs(build, each)]
        if not running and _has_invalid_publication(project) and topics(project):
            return topics(project)[0]  # That publication is reported, and nothing will run.
        if not running:
            raise Mistake(OUTSIDE)
        topic = find_topic(project, self.topic or running[0].definition.topic)
        if around and all(find_topic(project, each.definition.topic) != topic for each in around):
            raise Mistake(f"{around[0].path} publishes another topic than {topic.path}; correct `topic`")
        return topic


def _has_invalid_publication(project: Project) -> bool:
    folders = project.folders.values()
    return any(each.workflows.get(name) is None for each in folders for name in each.sections[PUBLICATIONS])


def _runs(build: Builder, publication: FolderPublication) -> bool:
    """Whether it runs the mapping that is being planned. Any will do for a mapping on its own, as in a test."""
    if not build.task.session:
        return True
    folder, _, name = publication.path.partition("/")
    workflow = build.project.folders[folder].workflows.get(name)
    wanted = full_path(build.task.session).casefold()
    return workflow is not None and any(
        full_path(each.session).casefold() == wanted for each in workflow.sessions
    )

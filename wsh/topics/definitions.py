"""The `topics` and `publications` of a folder."""

from dataclasses import dataclass
from typing import Self

from pydantic import Field, model_validator

from runtime.model.document import Text
from runtime.model.entries import entry_named, section_entries
from runtime.model.options import Duration, Name, OneOrMore, Options
from runtime.model.project import Project, full_path
from runtime.model.schedules import Schedule

TOPICS, PUBLICATIONS = "topics", "publications"


class Delta(Options):
    """Flags each row I, U, D or N against the same publication's previous instance."""

    shorthand = "key"

    key: OneOrMore[Name] = Field(min_length=1)
    """The columns that identify a row. NULL matches NULL."""
    flag: Name = Text("delta_flag")
    """The column in which subscribers find the flag."""


class Topic(Options):
    """Published tables or files, kept for subscribers."""

    description: str = ""
    connection: Name | None = None
    """The SQLite or PostgreSQL database that holds the rows and files. Default: the repository."""
    retention: Duration = 7 * 86400.0
    """How long an instance is kept after it was published."""
    remove_unconsumed: bool = False
    """Lets retention remove an instance that a subscription has yet to consume."""
    delta: dict[Name, Delta] = Field(default_factory=dict)
    """By table."""


class Publication(Options):
    """Fills a topic. It runs as a workflow of its own name."""

    description: str = ""
    topic: Name
    workflow: Name | None = None
    """Its `publish` steps write the topic's tables."""
    files: Name | None = None
    """In place of `workflow`: the files to pass through unread, as in `data/in/*.pdf`."""
    delete: bool = False
    """Deletes each of `files` once it is published."""
    settle: Duration = 5.0
    """How long one of `files` must stay unchanged before it is published."""
    before: Name | None = None
    """A workflow to run first. If it fails, nothing is published."""
    schedule: Schedule = Field(default_factory=Schedule)
    """When `wsh serve` starts it."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        for_files = self.delete or "settle" in self.model_fields_set
        if (self.workflow is None) == (self.files is None) or (for_files and not self.files):
            raise ValueError("set either `workflow`, or `files` with an optional `delete` and `settle`")
        return self


@dataclass(frozen=True)
class FolderTopic:
    path: str
    """`folder/name`, by which the store knows it."""
    definition: Topic


@dataclass(frozen=True)
class FolderPublication:
    path: str
    """Also its workflow's."""
    definition: Publication


def topics(project: Project) -> list[FolderTopic]:
    return [FolderTopic(*each) for each in section_entries(project, TOPICS)]


def publications(project: Project, topic: FolderTopic | None = None) -> list[FolderPublication]:
    """All, or those of one topic."""
    found = [FolderPublication(*each) for each in section_entries(project, PUBLICATIONS)]
    return [
        each
        for each in found
        if topic is None or full_path(each.definition.topic).casefold() == topic.path.casefold()
    ]


def find_topic(project: Project, reference: Text) -> FolderTopic:
    """For a reference in a definition. Raises InvalidProjectError."""
    definition = project.entry(TOPICS, reference)
    return next(each for each in topics(project) if each.definition is definition)


def topic_named(project: Project, name: str) -> FolderTopic:
    """For what a user typed: `folder/name`, or a name that only one folder has. Raises UsageError."""
    return FolderTopic(*entry_named(project, TOPICS, name))


def publication_named(project: Project, name: str) -> FolderPublication:
    """As `topic_named`."""
    return FolderPublication(*entry_named(project, PUBLICATIONS, name))


def draft_key(topic: FolderTopic) -> str:
    """Under this a publication shares its draft with the steps that it runs."""
    return f"draft of {topic.path}"

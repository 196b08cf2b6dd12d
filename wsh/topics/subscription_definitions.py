"""The `subscriptions` and `rules` of a folder."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import Field, model_validator

from runtime.model.entries import entry_named, section_entries
from runtime.model.options import Duration, Name, OneOrMore, Options
from runtime.model.project import Project
from runtime.model.schedules import Schedule
from wsh.topics.definitions import FolderTopic, find_topic

EventStatus = Literal["complete", "error", "discarded"]
SUBSCRIPTIONS, RULES = "subscriptions", "rules"


class Start(Schedule):
    """`published`, `on_demand`, or the keys of a schedule."""

    run: Literal["published", "on_demand", "at_startup"] | None = None  # type: ignore[assignment]
    """With `published`, `wsh serve` starts it as soon as there is something to consume. That goes with times too."""

    @property
    def published(self) -> bool:
        return self.run == "published"


class Subscription(Options):
    """Consumes each publication of its topics once, in order."""

    description: str = ""
    topics: OneOrMore[Name] = Field(min_length=1)
    """With several, each consumption takes the next instance of every one."""
    workflow: Name | None = None
    """Runs once for each consumption. Its mappings read the topics with `subscribe` steps."""
    files_to: Name | None = None
    """In place of `workflow`: where each pass-through file goes, such as `out/($sequence)_($file)`."""
    replace: bool = False
    """Lets `files_to` replace a file that is there. Otherwise the consumption fails."""
    after: Name | None = None
    """A workflow to run after each consumption."""
    parameters: dict[Name, Name] = Field(default_factory=dict)
    """For `workflow` and `after`."""
    when: Start = Field(default_factory=lambda: Start(run="published"))
    """`published`, `on_demand`, or a schedule. Default: `published`."""
    early: Literal["wait", "fail", "ignore"] = "wait"
    """For a start by hand or by schedule that finds only some topics ready: consume nothing, fail, or go
    ahead with instance 0 and no rows for the others."""
    lost: Literal["fail", "skip"] = "fail"
    """If an instance was removed before it was consumed: fail, or record it as discarded and go on."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.workflow is None) == (self.files_to is None):
            raise ValueError("give either `workflow` or `files_to`")
        if self.replace and not self.files_to:
            raise ValueError("`replace` goes with `files_to`; remove it")
        if len(self.topics) == 1 and "early" in self.model_fields_set:
            raise ValueError("`early` applies to several topics; remove it")
        return self


class EventFilter(Options):
    """An event matches if it fits every key that is given."""

    status: OneOrMore[EventStatus] = Field(default_factory=list)
    late: Duration | None = None
    """In place of `status`: a `topic` has had no new instance for this long."""
    topic: OneOrMore[Name] = Field(default_factory=list)
    publication: OneOrMore[Name] = Field(default_factory=list)
    subscription: OneOrMore[Name] = Field(default_factory=list)
    """With `publication` too, the events of either match."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.status) == bool(self.late):
            raise ValueError("give either `status` or `late`")
        if self.late and (not self.topic or self.publication or self.subscription):
            raise ValueError("`late` goes with `topic` alone")
        return self


class Rule(Options):
    """Runs a workflow once for each event that matches."""

    description: str = ""
    when: EventFilter
    workflow: Name
    """It gets the event's facts as parameters, and may neither publish nor consume."""
    parameters: dict[Name, Name] = Field(default_factory=dict)


@dataclass(frozen=True)
class FolderSubscription:
    path: str
    """Also its workflow's."""
    definition: Subscription

    def topics(self, project: Project) -> list[FolderTopic]:
        return [find_topic(project, each) for each in self.definition.topics]


@dataclass(frozen=True)
class FolderRule:
    path: str
    """Also its workflow's."""
    definition: Rule


def subscriptions(project: Project, topic: str | None = None) -> list[FolderSubscription]:
    """All, or those of the topic with that path."""
    found = [FolderSubscription(*each) for each in section_entries(project, SUBSCRIPTIONS)]
    return [each for each in found if topic is None or topic in [own.path for own in each.topics(project)]]


def subscription_named(project: Project, name: str) -> FolderSubscription:
    """For what a user typed: `folder/name`, or a name that only one folder has. Raises UsageError."""
    return FolderSubscription(*entry_named(project, SUBSCRIPTIONS, name))


def rules(project: Project) -> list[FolderRule]:
    return [FolderRule(*each) for each in section_entries(project, RULES)]

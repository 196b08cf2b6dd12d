"""The Topics pages: what has been published, and how far each subscriber has got."""

from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote

from aiohttp import web

from runtime.errors import UsageError
from runtime.model.names import Names
from runtime.model.problems import unknown
from runtime.repository.roles import Role
from runtime.workflow.records import RunRequest
from wsh.console.monitor_page import page_of_runs
from wsh.console.visit import SUBJECT, Route, Visit
from wsh.topics.definitions import FolderTopic, publications, topics
from wsh.topics.store import Store, open_store
from wsh.topics.store_events import Event, EventStatus
from wsh.topics.store_records import Instance
from wsh.topics.subscription_definitions import subscriptions
from wsh.topics.subscriptions import Standing, standings

ROWS_SHOWN = 50
_TONES = {"processing": "busy", "complete": "ok", "error": "bad", "warning": "warn", "delayed": "warn"}
_UNITS = (("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1))


@dataclass(frozen=True)
class Overview:
    topic: FolderTopic
    instances: list[Instance]
    """Newest first."""
    everyone: list[Standing]
    """With the subscribers in folders that the visitor may not see."""
    subscribers: list[Standing]

    def expiry(self, instance: Instance) -> str:
        definition = self.topic.definition
        left = definition.retention - (datetime.now(UTC) - instance.published).total_seconds()
        if left > 0:
            return f"in {_roughly(left)}"
        awaited = any(each.position < instance.id for each in self.everyone)
        return "once consumed" if awaited and not definition.remove_unconsumed else "due"


async def list_topics(visit: Visit) -> web.StreamResponse:
    overviews = []
    if visible := _visible(visit):
        async with open_store(visit.hub.project) as store:
            overviews = [await _overview(visit, store, each) for each in visible.values()]
    return _page(visit, "list", overviews=overviews)


async def show_topic(visit: Visit) -> web.StreamResponse:
    project, topic = visit.hub.project, _topic(visit)
    statuses = [each.value for each in EventStatus]
    if (status := visit.request.query.get("status", "").lower()) and status not in statuses:
        raise UsageError(unknown("status", status[:100], statuses))
    publishers = [each for each in publications(project, topic) if _sees(visit, each.path)]
    async with open_store(project) as store:
        overview = await _overview(visit, store, topic)
        events = await store.events.latest(topic=topic.path, status=status or None, limit=ROWS_SHOWN)
        errors = {
            each.subscription: await _latest(store, topic, each.subscription, EventStatus.ERROR)
            for each in overview.subscribers
        }
        published = {each.path: await _latest(store, topic, each.path) for each in publishers}
    return _page(
        visit,
        "topic",
        topic=topic,
        overview=overview,
        publishers=publishers,
        published=published,
        designs={each.path: each.definition for each in subscriptions(project, topic.path)},
        errors=errors,
        events=[each for each in events if _sees(visit, each.name)],
        statuses=statuses,
        active={run.workflow: run for run in await visit.hub.supervisor.active()},
        due={workflow.path: due for workflow, due in await visit.hub.scheduler.scheduled()},
        shown=ROWS_SHOWN,
    )


async def start(visit: Visit) -> web.StreamResponse:
    project, topic, path = visit.hub.project, _topic(visit), visit.form.get("workflow", "")
    publishing, folder = visit.request.match_info["order"] == "publish", path.partition("/")[0]
    own = publications(project, topic) if publishing else subscriptions(project, topic.path)
    if path not in (known := [each.path for each in own if _sees(visit, each.path)]):
        raise UsageError(unknown("publication" if publishing else "subscription", path[:100], known))
    visit.request[SUBJECT] = path
    visit.require(Role.OPERATOR, folder)
    request = RunRequest(user=visit.user.name, trusted=visit.may(Role.ADMIN, folder))
    run = await visit.hub.supervisor.start(path, request)
    visit.request[SUBJECT] = f"{path} run {run.id}"
    return visit.redirect(f"/topics/{quote(topic.path)}", f"Started {path} as run {run.id}.")


def _sees(visit: Visit, path: str) -> bool:
    return visit.may(Role.VIEWER, path.partition("/")[0])


def _visible(visit: Visit) -> Names[FolderTopic]:
    return Names((each.path, each) for each in topics(visit.hub.project) if _sees(visit, each.path))


def _topic(visit: Visit) -> FolderTopic:
    path, visible = "{folder}/{name}".format_map(visit.request.match_info), _visible(visit)
    visit.require(Role.VIEWER, visit.request.match_info["folder"])
    if path not in visible:
        raise UsageError(unknown("topic", path, visible))
    return visible[path]


async def _overview(visit: Visit, store: Store, topic: FolderTopic) -> Overview:
    instances, everyone = await store.instances(topic.path), await standings(store, topic.path)
    return Overview(topic, instances[::-1], everyone, [e for e in everyone if _sees(visit, e.subscription)])


async def _latest(store: Store, topic: FolderTopic, name: str, status: str | None = None) -> Event | None:
    return next(iter(await store.events.latest(topic=topic.path, name=name, status=status, limit=1)), None)


def _roughly(seconds: float) -> str:
    unit, size = next((each for each in _UNITS if seconds >= each[1]), _UNITS[-1])
    count = round(max(seconds, 0) / size)
    return f"{count:,} {unit}{'s' * (count != 1)}"


def _page(visit: Visit, name: str, **values: object) -> web.StreamResponse:
    now = datetime.now(UTC)
    return page_of_runs(
        visit,
        f"topics/{name}.html",
        tones=_TONES,
        roughly=_roughly,
        age=lambda moment: _roughly((now - moment).total_seconds()),
        **values,
    )


ROUTES = [
    Route("GET", "/topics", list_topics),
    Route("GET", "/topics/{folder}/{name}", show_topic),
    Route("POST", "/topics/{folder}/{name}/{order:publish|consume}", start),
]

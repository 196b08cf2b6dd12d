"""Enters partitions into a plan, and at its run replaces each segment with one node that has workers run it."""

from dataclasses import replace

from runtime.contracts.lookups import LookupSource
from runtime.contracts.resource import Resource
from runtime.engine.graph import Arrangement, Child, Gather, Node, Source, parents
from runtime.engine.parameters import Values
from runtime.engine.plan import Plan
from runtime.engine.session import RunningSession
from runtime.model.partitions import Partitions
from runtime.model.problems import Problems
from runtime.model.project import Project
from runtime.partitioning.crew import Crew
from runtime.partitioning.exchange import Exchange
from runtime.partitioning.jobs import Recipe, outline
from runtime.partitioning.lookups import LookupCopy, cached_sources, resources_of
from runtime.partitioning.points import apply_points
from runtime.partitioning.segments import ROW_BY_ROW, Division, Segment
from runtime.partitioning.shares import SharedOut


def offer_partitions(plan: Plan, partitions: Partitions, values: Values, problems: Problems) -> None:
    refusals = {
        f"`partitions` is for batch sessions, and this is a {plan.mode}; remove it": plan.mode != "batch",
        "partitions commit once, at the end; remove `partitions`, or `commit` and transaction control": (
            plan.gate or plan.commit_interval
        ),
        "`partitions` and `pushdown` cannot be combined; remove one": plan.rewrite,
    }
    if message := next((message for message, found in refusals.items() if found), None):
        problems.add(partitions.place, message)
        return
    division = Division(plan, partitions.count)
    apply_points(division, partitions, problems)
    if partitions.count > 1:
        plan.resources.append(coordinator := Coordinator(division, values))
        plan.rewrite = coordinator.rewrite


class Coordinator(Resource):
    def __init__(self, division: Division, values: Values) -> None:
        self.division = division
        self._values = values
        self._outline = outline(division.plan)  # Opening the targets adds nodes that workers never have.
        self._crew: Crew | None = None

    async def close(self) -> None:
        if self._crew:
            await self._crew.close()

    async def rewrite(self, session: RunningSession) -> None:
        division = self.division
        if _goes_row_by_row(session):
            session.log.warning("partitions are not used", reason=ROW_BY_ROW)
            return
        session.log.info("partitions", **division.report())
        if not division.segments:
            return
        crew = self._crew = Crew(session, division)
        project = _for_workers(session.project, division.plan)
        await crew.brief(Recipe(project, session.task, self._values, self._outline))
        exchanges = {each: Exchange(crew, each) for each in division.segments if each.routes}
        feeding = {each: division.feeds(each) for each in division.segments}
        for segment, fed in feeding.items():
            if isinstance(source := segment.head, Source):
                source.reader = SharedOut(crew, segment, exchanges[fed[0]].hands[fed[1]] if fed else None)
                source.columns = segment.gives
                self._replace(crew, segment, source)
            else:
                self._replace(crew, segment, _node_for(segment, exchanges[segment]))

    def _replace(self, crew: Crew, segment: Segment, new: Node) -> None:
        plan, old = self.division.plan, segment.nodes
        copies = [LookupCopy(each, crew.directory) for each in cached_sources(plan, segment)]
        sources = [each for each in resources_of(plan, segment) if isinstance(each, LookupSource)]
        crew.lookups[segment] = copies
        plan.uses.setdefault(new.step, []).extend([*sources, *copies])
        plan.nodes[:] = [new if node is old[0] else node for node in plan.nodes if node not in old[1:]]
        for node in plan.nodes:
            if isinstance(node, Child) and node.parent is old[-1]:
                node.parent = new
            elif isinstance(node, Gather):
                node.inputs = [new if each is old[-1] else each for each in node.inputs]


def _for_workers(project: Project, plan: Plan) -> Project:
    """Without the settings that may hold secrets and that this session's plan does not need."""
    used = {name: each for name, each in project.file.connections.items() if name in plan.named_connections}
    file = project.file.model_copy(update={"repository": None, "ldap": None, "connections": used})
    return replace(project, file=file, overlay_parameters=[])


def _node_for(segment: Segment, exchange: Exchange) -> Gather:
    arrangement = Arrangement(segment.takes, segment.gives, lambda: exchange)
    return Gather(f"{segment.steps[0]} (partitions)", parents(segment.nodes[0]), lambda _: arrangement)


def _goes_row_by_row(session: RunningSession) -> bool:
    """Known only once the session is open. A bad row is undone as a whole where a cache mirrors a target."""
    plan = session.plan
    tables = [each.writer.table.name for each in plan.targets if each.writer.table]
    mirrored = any(state.mirrors(table) for state in plan.shared_states for table in tables)
    return plan.row_by_row or (mirrored and session.task.max_errors != 0)

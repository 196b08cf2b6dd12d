"""Steps that do not suit the way that their session runs or commits."""

from runtime.contracts.resource import SharedState
from runtime.contracts.sources import Feed
from runtime.contracts.targets import Rejected
from runtime.engine.branches import Meeting
from runtime.engine.checkpoints import waits_for_last_commit
from runtime.engine.graph import Fetch, Gather, Node, Source, driver, terms, upstream
from runtime.engine.plan import Plan
from runtime.engine.requests import Reply, Request
from runtime.expressions.terms import operations_in

Findings = list[tuple[Node, str]]


def unsuitable(plan: Plan) -> Findings:
    return _for_mode(plan) or (_for_control(plan) + _for_several_commits(plan))


def _holds_all(node: Node) -> bool:
    return isinstance(node, Gather) and node.blocks and not node.per_transaction


def _for_mode(plan: Plan) -> Findings:
    sources = [node for node in plan.nodes if isinstance(node, Source)]
    replies = [target for target in plan.targets if isinstance(target.writer, Reply)]
    found: Findings = []
    if plan.mode != "service":
        found += [(each, "only a service can reply; add a source with `service: input`") for each in replies]
    if plan.mode == "batch":
        return found
    first = next(each for each in sources if isinstance(each.reader, Feed | Request))
    found += [
        (each, f"a {plan.mode} has one source; read this one with a lookup")
        for each in sources
        if each is not first
    ]
    if plan.mode == "stream":
        found += [
            (
                node,
                "this step waits for the end of its input, and a stream has none; set `scope: transaction`",
            )
            for node in plan.nodes
            if _holds_all(node)
        ]
    elif isinstance(first.reader, Request) and first.reader.one_way:
        found += [(each, "a one-way operation has no reply; remove this target") for each in replies]
    elif not replies:
        found.append((first, "the service never replies; add a target with `service: output`"))
    elif any(isinstance(each.writer, Reply) and each.writer.tag is None for each in replies):
        found += [(each, "a service has one reply; remove this one") for each in replies[1:]]
    return found


def _for_control(plan: Plan) -> Findings:
    if not plan.gate:
        return []
    own = (node for node in plan.nodes if node.step == plan.gate.step and not isinstance(node, Meeting))
    [gate] = [node for node in own if isinstance(node, Gather)]
    above = set(upstream(gate.inputs))
    found: Findings = (
        [(gate, "this step decides the commits; remove the session's `commit`")]
        if plan.commit_interval
        else []
    )
    for node in (
        *plan.targets,
        *(each for each in plan.nodes if isinstance(each, Gather) and each is not gate),
    ):
        feeding = set(upstream([node]))
        if gate in feeding and _holds_all(node):
            found.append(
                (
                    node,
                    f"this step would hold rows past the commits of '{gate.step}'; set `scope: transaction`",
                )
            )
        elif isinstance(node, Gather) and node.per_transaction and gate not in feeding:
            found.append(
                (node, f"`scope: transaction` needs the rows of '{gate.step}'; move this step below it")
            )
        elif not isinstance(node, Gather) and _bypasses(node, gate, above):
            found.append(
                (node, f"rows reach this target past '{gate.step}'; feed it from below that step only")
            )
    for node in above:
        if isinstance(node, Source) and isinstance(node.reader, Feed) and node.reader.has_transactions:
            found.append(
                (gate, f"'{node.step}' has transactions of its own, which are kept whole; remove this step")
            )
        calls = any(each.awaits and each.effects for term in terms(node) for each in operations_in(term))
        if calls or (isinstance(node, Fetch) and plan.other_connections):
            found.append(
                (node, f"the steps above '{gate.step}' run more than once for a row; move this one below it")
            )
    return found


def _bypasses(target: Node, gate: Gather, above: set[Node]) -> bool:
    return any(node in above for node in upstream([target], short_of=gate))


def _for_several_commits(plan: Plan) -> Findings:
    if plan.mode != "batch" or not (plan.gate or plan.commit_interval):
        return []
    gathers = [node for node in plan.nodes if isinstance(node, Gather)]
    holding = {_pusher(each) for node in gathers if _holds_all(node) for each in node.inputs}
    found: Findings = [
        (
            target,
            "its rows would be committed apart from those that wait in a sorter or its kin; use two sessions",
        )
        for target in plan.targets
        if _pusher(target) in holding
    ]
    found += [
        (node, "with `scope: transaction`, the inputs must come from one source")
        for node in gathers
        if node.per_transaction and len(set(map(_pusher, node.inputs))) > 1
    ]
    found += [
        (node, "its saved state would commit ahead of the rows that wait below it; use two sessions")
        for node in {each.step: each for each in upstream(filter(_holds_all, gathers))}.values()
        if any(isinstance(each, SharedState) for each in plan.uses.get(node.step, ()))
    ]
    whole = [each for each in plan.targets if waits_for_last_commit(each.writer)]
    if any(not each.saves_at_end for each in plan.shared_states) and len(whole) < len(plan.targets):
        found += [
            (
                target,
                "after a failure this file could not be rebuilt from saved state; write one for each transaction",
            )
            for target in whole
            if not isinstance(target.writer, Rejected)
        ]
    return found


def _pusher(node: Node) -> Node:
    """The source, or the operator that holds all rows, whose batches reach `node`."""
    node = driver(node)
    return _pusher(node.inputs[0]) if isinstance(node, Gather) and not _holds_all(node) else node

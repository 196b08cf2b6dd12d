"""Plans a mapping as a rehearsal does, with typed rows in place of some sources."""

from dataclasses import replace

from runtime.contracts.targets import Writer
from runtime.engine.builder import Builder
from runtime.engine.flow import Flow
from runtime.engine.graph import Source, Target
from runtime.engine.parameters import Parameters, Values
from runtime.engine.plan import Output, Plan
from runtime.engine.requests import Reply, Request
from runtime.engine.step import Step
from runtime.engine.variables import VARIABLES, SavedVariables
from runtime.errors import UsageError
from runtime.expressions.scope import Mistake
from runtime.expressions.terms import Column
from runtime.model.definitions import SessionTask
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.problems import Problems, unknown
from runtime.model.project import FolderWorkflow, Project
from runtime.model.workflows import Workflow
from runtime.workflow.ledgers import copy_for_rehearsal, open_ledger
from runtime.workflow.planning import Occasion, built_in_terms, plan_session
from wsh.debugging.samples import FeedStart, TypedRows, typed_request, typed_source


def session_of(project: Project, path: str) -> tuple[FolderWorkflow, SessionTask]:
    """The first session in the mapping's own folder that runs it, or else one with default settings."""
    folders = project.folders.values()
    known = Names((f"{each.name}/{name}", (each, name)) for each in folders for name in each.mappings)
    if path not in known:
        # A console user may see this folder alone.
        beside = [
            each for each in known if each.partition("/")[0].casefold() == path.partition("/")[0].casefold()
        ]
        raise UsageError(unknown("mapping", path, beside if "/" in path else known))
    folder, name = known[path]
    if (mapping := folder.mappings[name]) is None:
        raise UsageError(f"{path} is invalid; run `wsh check`")
    for workflow in project.workflows():
        for task in workflow.definition.sessions if workflow.folder is folder else ():
            if task.session.casefold() in (name.casefold(), path.casefold()):
                return workflow, task
    task = SessionTask(session=Text(known.spelling(path), mapping.place))
    return FolderWorkflow(folder, str(name), Workflow.model_construct(tasks=[])), task


def source_outputs(plan: Plan) -> Names[Output]:
    """Those that typed rows can stand in for."""
    return Names((each.name, each) for each in plan.outputs if _is_own_source(each.step))


def _is_own_source(step: Step) -> bool:
    return step.kind == "source" and "." not in step.name


class SampleBuilder(Builder):
    """Admits the ends of a service, which a rehearsal has no caller for."""

    def __init__(
        self,
        project: Project,
        plan: Plan,
        parameters: Parameters,
        problems: Problems,
        task: SessionTask,
        *,
        real: Plan,
        typed: Names[str],
    ) -> None:
        super().__init__(project, plan, parameters, problems, task)
        self._real, self._typed = real, typed
        self.stand_ins: dict[Source, TypedRows] = {}
        self.reads: dict[str, list[str]] = {}
        """The steps that each step names as its input."""
        self.flows: Names[Flow] = Names()
        """Of the mapping's own steps, by `step` or `step.group`."""

    def flow(self, reference: Text) -> Flow:
        self.reads.setdefault(str(self.step.name), []).append(reference)
        return super().flow(reference)

    def target(self, writer: Writer, flow: Flow, columns: list[Column]) -> Flow:
        if not isinstance(writer, Reply):
            return super().target(writer, flow, columns)
        self.plan.add(Target(flow.step, flow.node, writer, columns))
        return flow

    def admit(self, step: Step) -> None:
        ends = [each.step for each in self._real.targets if isinstance(each.writer, Reply)]
        if step.name in ends or (step.kind == "source" and self._real.mode == "service"):
            return
        if step.kind == "source" and step.rehearsal is None:
            raise Mistake(f"reading '{step.name}' would change what a real run finds; give it rows as CSV")
        super().admit(step)

    def plan_step(self, step: Step) -> Flow | dict[str, Flow]:
        own = [each for each in source_outputs(self._real).values() if each.step.name == step.name]
        is_typed = self._real.mode != "service" and any(each.name in self._typed for each in own)
        output = self._typed_flows(step.name, own) if is_typed else super().plan_step(step)
        for group, flow in ({"": output} if isinstance(output, Flow) else output).items():
            self.flows[f"{step.name}.{group}".rstrip(".")] = flow
        return output

    def _typed_flows(self, name: str, outputs: list[Output]) -> Flow | dict[str, Flow]:
        real = next(
            each.reader for each in self._real.nodes if isinstance(each, Source) and each.step == name
        )
        groups = {}
        for output in outputs:
            declared = {port: column.type for port, column in output.ports.items()}
            rows = typed_source(output.name, self._typed.get(output.name, ""), declared, self.settings)
            # The real reader stays while the other steps are planned, since they ask for the mode.
            groups[output.name[len(name) + 1 :]] = self.source(real, rows.delivered, declared)
            self.stand_ins[next(n for n in reversed(self.plan.nodes) if isinstance(n, Source))] = rows
        return groups.get("") or groups


async def plan_sample(
    project: Project, workflow: FolderWorkflow, task: SessionTask, occasion: Occasion, typed: Names[str]
) -> SampleBuilder:
    """Every source of its plan ends. Variables and sequences start where a real run's would."""
    real = plan_session(project, workflow, task, replace(occasion, rehearsal=None))
    sources = source_outputs(real)
    for name in typed:
        if name not in sources:
            raise UsageError(unknown("source", name, sources))
    if real.mode == "service" and not typed:
        raise UsageError(f"a service has no rows of its own; give {' and '.join(sources)} rows as CSV")
    await copy_for_rehearsal(project, workflow, task, occasion)
    plan = Plan(real.settings, rehearsal=occasion.rehearsal)
    async with open_ledger(project, workflow, task, plan) as ledger:
        saved = await ledger.load_state(VARIABLES)
    problems = Problems()
    values = Values(occasion.given, saved, built_in_terms(project, workflow, task, occasion))
    parameters = Parameters(values, plan.settings, problems, project.file.directories_at(project.root))
    terse = task.model_copy(update={"tracing": "terse"})
    build = SampleBuilder(project, plan, parameters, problems, terse, real=real, typed=typed)
    build.add_steps(project.mapping(task.session))
    problems.raise_any()
    if parameters.variables:
        plan.resources.append(SavedVariables(parameters.variables, batch=True))
    plan.load_order = list(dict.fromkeys(each.step for each in real.targets))
    for node in plan.nodes:
        if node in build.stand_ins:
            assert isinstance(node, Source)
            node.reader = build.stand_ins[node]
        elif isinstance(node, Source) and isinstance(node.reader, Request):
            node.reader = typed_request(node.step, node.reader, typed, plan.settings)
        elif isinstance(node, Source):
            node.reader = FeedStart.around(node.reader)
    return build

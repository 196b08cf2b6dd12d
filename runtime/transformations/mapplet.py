"""A mapplet is a list of steps that mappings use as one."""

from typing import ClassVar

from pydantic import Field

from runtime.engine.builder import Builder, Instance
from runtime.engine.flow import Flow
from runtime.engine.graph import Child, Node
from runtime.engine.step import Downstream, Example, Port, Step
from runtime.expressions.scope import Mistake
from runtime.model.document import Text
from runtime.model.names import Names
from runtime.model.options import Name, OneOrMore, Options, PortType
from runtime.model.problems import unknown

MAX_DEPTH = 8

_EXAMPLE = Example(
    files={
        "in.csv": "id,name\n1,  ada\n",
        "shared/mapplets.yaml": """
mapplets:
  tidy:
    steps:
      - input: raw
        columns: {name: string(20)}
      - expression: trim
        ports: {name: UPPER(LTRIM(name))}
      - output: tidied
        columns: [name]
""".lstrip(),
    },
    steps="""
- source: people
  file: in.csv
  columns: {id: integer, name: string(20)}
- mapplet: names
  use: shared/tidy
- target: out
  file: out.csv
""",
    gives="id,name\n1,ADA\n",
)


class Link(Options):
    shorthand = "from"

    from_: OneOrMore[Name] = Field(alias="from", min_length=1)
    inputs: dict[Name, Port] = Field(default_factory=dict)


class MappletStep(Downstream):
    """Runs a mapplet. With several outputs, later steps read `instance.output`.

    The incoming ports flow on beside an output's own, unless the mapplet sorts, groups, joins or unites rows.
    """

    kind: ClassVar[str] = "mapplet"
    rehearsal = "runs"
    example: ClassVar[Example] = _EXAMPLE

    use: Name
    """The mapplet; `folder/name` for another folder's."""
    links: dict[Name, Link] = Field(default_factory=dict)
    """For a mapplet with several inputs: the `from` and `inputs` of each."""

    def plan(self, build: Builder) -> Flow | dict[str, Flow]:
        mapplet = build.project.find(self.use, "mapplet", lambda folder: folder.mapplets)
        within = build.instance.within if build.instance else ()
        if len(within) == MAX_DEPTH or any(mapplet is each for each in within):
            raise Mistake(f"'{self.use}' uses itself, or mapplets nest over {MAX_DEPTH} deep; simplify them")
        links, fed = Names(self.links.items()), Names[Flow]()

        def feed(name: Text) -> Flow:
            link = links.get(name)
            fed[name] = build.linked(link.from_, link.inputs) if link else build.input()
            return fed[name]

        inner = Builder(build.project, build.plan, build.parameters, build.problems, build.task)
        inner.instance = Instance(self.name, (*within, mapplet), feed)
        known = len(build.problems)
        inner.add_steps(mapplet)
        outputs = inner.instance.outputs
        for name in self.links:
            if name not in fed and len(build.problems) == known:
                build.problems.add(name.place, unknown(f"input of {self.use}", name, fed))
        if not outputs:
            raise Mistake(f"'{self.use}' gives nothing back; add an `output` step to it")
        for flow in outputs.values():
            above = _ancestors(flow.node)
            for outer in (each for each in fed.values() if each.node in above):
                flow.ports = Names([*outer.ports.items(), *flow.ports.items()])
                flow.ambiguous |= outer.ambiguous
        return outputs if len(outputs) > 1 else next(iter(outputs.values()))


def _ancestors(node: Node) -> set[Node]:
    found = {node}
    while isinstance(node, Child):
        found.add(node := node.parent)
    return found


def _instance(step: Step, build: Builder) -> tuple[Instance, Text]:
    if build.instance is None:
        raise Mistake(f"an {step.kind} belongs in a mapplet; a mapping has sources and targets")
    return build.instance, Text(step.name.removeprefix(f"{build.instance.name}."), step.name.place)


class MappletInput(Step):
    """Where rows enter a mapplet."""

    kind: ClassVar[str] = "input"
    rehearsal = "runs"
    example: ClassVar[Example] = _EXAMPLE

    columns: dict[Name, PortType] = Field(min_length=1)
    """The ports that the mapping must supply. The mapplet sees no others."""

    def plan(self, build: Builder) -> Flow:
        instance, name = _instance(self, build)
        outer = instance.inputs(name)
        flow = outer.fork(self.name)
        flow.ports, flow.inputs = Names(), Names()
        for port, type_ in self.columns.items():
            # A missing port is the mapping's fault, so it is reported there.
            column = build.column(outer, Text(port, build.plan.places[instance.name]))
            flow.define(port, build.convert(column, type_, port))
        return flow


class MappletOutput(Downstream):
    """Where rows leave a mapplet."""

    kind: ClassVar[str] = "output"
    rehearsal = "runs"
    example: ClassVar[Example] = _EXAMPLE

    columns: list[Name] = Field(min_length=1)

    def plan(self, build: Builder) -> Flow:
        instance, name = _instance(self, build)
        flow = build.input()
        output = instance.outputs[name] = flow.fork(instance.name)
        output.ports = Names(zip(self.columns, build.columns(flow, self.columns), strict=True))
        return flow

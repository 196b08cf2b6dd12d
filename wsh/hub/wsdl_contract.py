"""A service that is defined by its WSDL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from connectors.soap.provider import PLAIN_FAULTS, WHOLE_REQUEST, WsdlReply, WsdlRequest
from connectors.soap.provider_rows import first_detail, linked
from runtime.contracts.rows import Row
from runtime.model.problems import DefinitionError, unknown
from runtime.model.project import FolderWorkflow, Project
from runtime.model.types import Kind
from runtime.workflow.service import Service
from wsdl.description import Description, Message, SoapOperation
from wsdl.envelope import Envelope, Version, read_envelope, write_envelope
from wsdl.faults import Cause, FaultError, MappingFaultError, shortened
from wsdl.markup import split_tag
from wsdl.tree import DocumentError, described
from wsh.hub.contracts import Contract, MessageView, Operation, ViewRow


def wsdl_contract(project: Project, workflow: FolderWorkflow) -> Contract | None:
    """None if the workflow's source is not a WSDL's operation."""
    operations: dict[str, _WsdlOperation] = {}
    description = None
    for task in workflow.definition.sessions:
        service = Service(project, workflow, task)
        if not isinstance(source := service.source, WsdlRequest):
            return None
        description, name = description or source.description, source.operation.name
        if source.description is not description:
            raise DefinitionError(task.place, "a service has one WSDL; move this session to another workflow")
        if name in operations:
            raise DefinitionError(task.place, f"another session answers the operation {name}; remove one")
        if "payload" in service.options.prefixes.model_fields_set:
            raise DefinitionError(service.options.place, "a WSDL's reply has no one prefix; remove `payload`")
        operations[name] = _WsdlOperation(service, source.operation)
    return _WsdlContract(description, operations) if description else None


class _WsdlContract(Contract):
    def __init__(self, description: Description, answered: dict[str, "_WsdlOperation"]) -> None:
        self.operations = list(answered.values())
        self.understood = {tag for each in answered.values() for tag in each.described.input.header_tags}
        self._answered, self._documents = answered, description.documents
        self._offered = sorted(description.operations.values(), key=lambda each: each.name not in answered)
        self._by_body: dict[str | None, list[SoapOperation]] = {}
        for each in self._offered:
            self._by_body.setdefault(each.body_tag, []).append(each)
        self._queries = {
            location: f"{'xsd' if str(root.tag).endswith('}schema') else 'wsdl'}={number}"
            for number, (location, root) in enumerate(self._documents.roots.items())
        } | {description.location: "wsdl"}
        self._locations = {query: location for location, query in self._queries.items()}

    def document(self, query: str, address: str) -> bytes | None:
        if (location := self._locations.get(query)) is None:
            return None
        return self._documents.rewritten(location, lambda to: f"{address}?{self._queries[to]}", address)

    def choose(self, envelope: Envelope, action: str) -> Operation:
        name = self._meant(envelope, action).name
        if name not in self._answered:
            raise FaultError(
                Cause.UNKNOWN_SERVICE, f"the operation {name} is not implemented by this service"
            )
        return self._answered[name]

    def _meant(self, envelope: Envelope, action: str) -> SoapOperation:
        tag = str(envelope.body[0].tag) if len(envelope.body) else None
        found = self._by_body.get(tag)
        if found is None:
            raise FaultError(Cause.INVALID, self._stranger(tag))
        if len(found) > 1:
            found = [each for each in found if each.action == action] or found
        if len({each.action for each in found}) > 1:
            actions = ", ".join(sorted({repr(each.action) for each in found})[:12])
            raise FaultError(Cause.INVALID, f"several operations take this Body; send the action: {actions}")
        # Overloaded operations differ only in their parts.
        for each in found[:-1]:
            if each.name in self._answered:
                with suppress(FaultError):
                    self._answered[each.name].read(envelope)
                    return each
        return found[-1] if found[-1].name in self._answered else found[0]

    def _stranger(self, tag: str | None) -> str:
        if tag is None:
            return "the Body is empty, and every operation takes an element"
        name, known = split_tag(tag)[1], {split_tag(each)[1]: each for each in self._by_body if each}
        if name in known:
            return f"the Body's element has the wrong namespace; send {described(known[name])}"
        return f"no operation takes this Body: {unknown('element', shortened(name), known)}"


class _WsdlOperation(Operation):
    def __init__(self, service: Service, described: SoapOperation) -> None:
        self.name, self.service, self.described = described.name, service, described
        zone, output = service.project.time_zone, described.output
        self.one_way = output is None
        self.request_views = _views(described.input)
        self.reply_views = _views(output) if output else []
        self.binary_tags = set(_binary_tags(output)) if output else ()
        self._to = {each.tag: each.destination for each in service.replies if isinstance(each, WsdlReply)}
        self._input = described.input.compile(zone)
        self._output = output.compile(zone) if output else None
        self._faults = {name: each.compile(zone) for name, each in described.faults.items()}
        self._prefix = service.options.prefixes.envelope

    def read(self, envelope: Envelope) -> list[Row]:
        with _as_fault(Cause.INVALID, "the request does not match the WSDL"):
            self._input.validate(envelope.body)
            return [(WHOLE_REQUEST, ()), *self._input.read(envelope.headers, envelope.body)]

    def from_views(self, rows: Sequence[ViewRow]) -> list[Row]:
        """By way of XML, so that the schema is checked."""
        with _as_fault(Cause.INVALID, "the request does not match the WSDL"):
            header, body = self._input.write(linked(self.described.input.views, rows), exact=True)
        return self.read(read_envelope(write_envelope(Version.SOAP_11, body, header)))

    def write(self, rows: list[Row], version: Version) -> bytes:
        assert self._output
        with _as_fault(Cause.UNWRITABLE, "the reply cannot be written"):
            header, body = self._output.write(self.to_views(rows))
        return write_envelope(version, body, header, self._prefix)

    def to_views(self, rows: list[Row]) -> list[ViewRow]:
        assert self.described.output
        with _as_fault(Cause.UNWRITABLE, "the reply cannot be written"):
            if rows and (fault := self._to[rows[0][0]].fault):
                raise self._fault(fault, [each for each in rows if self._to[each[0]].fault == fault])
            return linked(self.described.output.views, self._by_view(rows))

    def _by_view(self, rows: list[Row]) -> list[ViewRow]:
        return [(self._to[tag].view or 0, tuple(row)) for tag, row in rows]

    def _fault(self, name: str, rows: list[Row]) -> MappingFaultError:
        code, text = (next((row[at] for _, row in rows if row[at]), None) for at in (0, 1))
        detail = ""
        if name in self._faults:
            views = self.described.faults[name].views
            own = first_detail(views, [(view, row[2:]) for view, row in self._by_view(rows)])
            _, detail = self._faults[name].write(linked(views, own))
        return MappingFaultError(code or (name if name in PLAIN_FAULTS else "Server"), text or name, detail)


@contextmanager
def _as_fault(cause: Cause, what: str) -> Iterator[None]:
    try:
        yield
    except DocumentError as error:
        raise FaultError(cause, f"{what}: {error}") from None


def _views(message: Message) -> list[MessageView]:
    return [
        MessageView(each.name, each.columns, each.key, each.parents, "/" in each.path, each.booleans)
        for each in message.views
    ]


def _binary_tags(message: Message) -> Iterator[str]:
    for *_, each in (way for binding in message.bindings for way in binding.root.walk()):
        if each.value and each.value.type.kind is Kind.BINARY and each.value.form != "hexBinary":
            yield each.tag

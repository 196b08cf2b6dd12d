"""What the hub needs to know of a service: its documents and its operations."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from runtime.contracts.rows import Row
from runtime.model.project import FolderWorkflow, Project
from runtime.model.types import DataType, Kind
from runtime.workflow.service import Service
from wsdl.codec import MessageReader, MessageWriter
from wsdl.envelope import Envelope, Version, write_envelope
from wsdl.generator import MESSAGE_NAMESPACE, with_address, write_wsdl
from wsdl.views import read_operations

ViewRow = tuple[int, Row]
"""The index of a view among its message's views, and a value for each of that view's columns."""


@dataclass(frozen=True)
class MessageView:
    """One kind of row in a request or a reply. A view comes after the view that it is nested in."""

    name: str
    columns: Mapping[str, DataType]
    """In the order of a row's values, keys included."""
    key: str | None = None
    """The column that numbers this view's rows within one message."""
    parents: Mapping[str, str] = field(default_factory=dict)
    """Each column that holds the key of a row around this one, with that row's view."""
    repeats: bool = True
    """False if a message, or a parent's row, holds at most one."""
    booleans: Collection[str] = ()
    """The integer columns that stand for an xsd:boolean."""


class Operation(ABC):
    """`read` and `write` may run on any thread, for many requests at a time."""

    name: str
    service: Service
    request_views: Sequence[MessageView]
    reply_views: Sequence[MessageView]
    one_way: bool = False
    """The caller gets an empty 202 after the commit, and `write` is not called."""
    binary_tags: Collection[str] = ()
    """The reply's base64Binary elements, which become attachments under MTOM."""

    @abstractmethod
    def read(self, envelope: Envelope) -> list[Row]:
        """The rows for `Service.call`. Raises FaultError."""

    @abstractmethod
    def write(self, rows: list[Row], version: Version) -> bytes:
        """The envelope for what `Service.call` gave. Raises MappingFaultError if the rows are a fault."""

    @abstractmethod
    def from_views(self, rows: Sequence[ViewRow]) -> list[Row]:
        """Rows of `request_views`, as rows for `Service.call`."""

    @abstractmethod
    def to_views(self, rows: list[Row]) -> list[ViewRow]:
        """What `Service.call` gave, as rows of `reply_views`. Raises MappingFaultError as `write` does."""


class Contract(ABC):
    operations: Sequence[Operation]
    understood: Collection[str] = ()
    """The tags of the headers that a request may mark mustUnderstand."""

    @abstractmethod
    def document(self, query: str, address: str) -> bytes | None:
        """What a GET of `address?query` gives, if anything. The hub spells `WSDL` as `wsdl`."""

    @abstractmethod
    def choose(self, envelope: Envelope, action: str) -> Operation:
        """`action` is the SOAP action without its quotes, or empty. Raises FaultError."""


class GeneratedContract(Contract):
    """A service defined by its ports: one operation, whose request and reply are each a list of rows."""

    def __init__(self, project: Project, workflow: FolderWorkflow) -> None:
        service = Service(project, workflow)
        about = workflow.definition.description
        if service.options.protected:
            about = f"{about} Send a WS-Security UsernameToken, or use HTTP Basic."
        self._wsdl = write_wsdl(service.name, service.request, service.response, " ".join(about.split()))
        self.operations = [_GeneratedOperation(project, service, self._wsdl)]

    def document(self, query: str, address: str) -> bytes | None:
        return with_address(self._wsdl, address) if query == "wsdl" else None

    def choose(self, envelope: Envelope, action: str) -> Operation:
        return self.operations[0]


class _GeneratedOperation(Operation):
    def __init__(self, project: Project, service: Service, wsdl: bytes) -> None:
        described = read_operations(wsdl)[0]
        self.name, self.service = described.name, service
        self.request_views = [MessageView(described.request.groups[0].name, service.request)]
        self.reply_views = [MessageView(described.response.groups[0].name, service.response)]
        self.binary_tags = {
            f"{{{MESSAGE_NAMESPACE}}}{name}"
            for name, port in service.response.items()
            if port.kind is Kind.BINARY
        }
        self._prefix = service.options.prefixes.envelope
        self._reader = MessageReader(described.request.with_ports(service.request), project.time_zone)
        self._writer = MessageWriter(
            described.response.with_ports(service.response), service.options.prefixes.payload
        )

    def read(self, envelope: Envelope) -> list[Row]:
        return self._reader.read(envelope.payload)

    def write(self, rows: list[Row], version: Version) -> bytes:
        return write_envelope(version, self._writer.write(rows), "", self._prefix)

    def from_views(self, rows: Sequence[ViewRow]) -> list[Row]:
        return [row for _, row in rows]

    def to_views(self, rows: list[Row]) -> list[ViewRow]:
        return [(0, row) for row in rows]

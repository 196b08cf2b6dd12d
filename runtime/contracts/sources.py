"""What a source must do."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from runtime.contracts.connector import Connector
from runtime.contracts.resource import Resource, Session
from runtime.contracts.rows import Batch
from runtime.errors import UsageError

Unreadable = list[tuple[int, str]]
"""The origin and cause of each record that could not be made into a row."""


class Reader(Resource, ABC):
    """A source that ends, such as a file or a query."""

    @abstractmethod
    def read(self, first_origin: int) -> AsyncGenerator[tuple[Batch, Unreadable], None]:
        """Yields batches of bounded size. Origins rise, from `first_origin`, and may have gaps."""

    @abstractmethod
    def locate(self, number: int) -> str:
        """Names the record whose origin is `first_origin + number`, as in `sales.csv line 7`."""

    def progress(self) -> tuple[int, int] | None:
        """Bytes read and bytes in all, where known. It is asked after each batch, and must not block."""
        return None


class DivisibleReader(Reader, ABC):
    """Workers can each read a share of it. The shares, one after another, are the rows of `read`."""

    in_database: ClassVar[bool] = False
    """Workers need a connection, so it is divided only at a `database` point."""
    indivisible = ""
    """Why this one never is, as far as its plan tells."""

    @abstractmethod
    async def shares(self, session: Session, count: int) -> Sequence[Any]:
        """Values that can be pickled, enough to keep `count` workers busy. With none, `read` is called."""

    @abstractmethod
    def restrict(self, share: Any) -> None:
        """In a worker, before `open`: `read` is to give this share alone."""

    def landmarks(self) -> Any:
        """In a worker, after `read`: what `follow` needs."""
        return None

    def follow(self, share: Any, first: int, landmarks: Any) -> None:
        """For each share in turn, so that `locate` knows its records. They are numbered from `first`."""


class Envelope(NamedTuple):
    """What came with a message. It is stored with a reject, so that the message can be replayed."""

    topic: str | None = None
    partition: str | None = None
    offset: int | None = None
    timestamp: datetime | None = None
    """With a zone."""
    key: bytes | None = None
    headers: tuple[tuple[str, bytes | None], ...] = ()
    id: str | None = None


class Chunk(ABC):
    """Messages that follow one another in one partition. It may be empty and only move the position."""

    partition: str
    payloads: Sequence[bytes]
    complete = True
    """False inside a source's own transaction or file. Nothing commits until a complete chunk follows."""
    ids: Sequence[str | None] | None = None
    """For a queue, which has no offsets: a message whose id was committed before is skipped."""
    source = ""
    """Which of the feed's `names` it came from. The engine sets it."""

    @abstractmethod
    def position(self, count: int) -> str:
        """Where to resume once the first `count` messages are committed. Only its broker reads the text."""

    @abstractmethod
    def locate(self, index: int) -> str:
        """Names a message to people, as in `cards partition 2 offset 117`. The same if it comes again."""

    def envelope(self, index: int) -> Envelope:
        return Envelope()


class Subscription(ABC):
    """An open feed. It raises OutageError when the engine should subscribe again."""

    @abstractmethod
    async def poll(self, limit: int, wait: float) -> list[Chunk]:
        """Up to `limit` new messages, as soon as there are any, or none after `wait` seconds."""

    @abstractmethod
    async def caught_up(self) -> bool:
        """Whether `poll` has returned everything that is readable now."""

    async def backlog(self, positions: Mapping[str, str]) -> int | None:
        """How many messages lie past these committed positions, or None if that cannot be told.

        It is asked from another thread, and also after `close`, so it makes a connection of its own.
        """
        return None

    async def committed(self, positions: Mapping[str, str]) -> None:  # noqa: B027 - most brokers need not know
        """Told after the target's commit, perhaps during a `poll`. A queue acknowledges here."""

    @abstractmethod
    async def close(self) -> None:
        """Never hangs and never raises."""


class Share(NamedTuple):
    """One worker's part of a feed: the partitions whose number leaves `rank` when divided by `workers`."""

    rank: int = 0
    workers: int = 1


WHOLE = Share()


class Message(NamedTuple):
    payload: bytes
    key: bytes | None = None
    headers: tuple[tuple[str, bytes | None], ...] = ()


class Publisher(ABC):
    """Hands committed messages to a broker, in numbered parcels. After a crash a parcel may come again."""

    @abstractmethod
    async def publish(self, series: str, number: int, messages: Sequence[Message]) -> None:
        """Returns once the broker has them safe. Raises OutageError, after which it is closed.

        Within a series, parcels come in rising order, with gaps. One that the broker already has is skipped
        if that can be known; otherwise its messages carry the same ids as before.
        """

    def highest(self, series: str) -> int:
        """The number of the last parcel that the broker is known to have."""
        return 0

    @abstractmethod
    async def close(self) -> None:
        """Never hangs and never raises."""


class Broker(Connector):
    divisible: ClassVar[bool] = False
    """Workers can each read a `Share` of a topic."""
    publishes_once: ClassVar[bool] = False
    """Its `Publisher` skips a parcel that comes again."""

    @abstractmethod
    async def subscribe(
        self, root: Path, topic: str, group: str, positions: Mapping[str, str], share: Share = WHOLE
    ) -> Subscription:
        """Reads each partition from its position, or else from its oldest message."""

    async def positions_at(self, root: Path, topic: str, since: int | datetime) -> dict[str, str]:
        """For each partition, the position of that offset or of the first message from that zoned time on."""
        raise UsageError(f"{self.schemes[0]}: cannot replay from an offset or time; use --cold-start")

    async def publisher(self, root: Path, topic: str, writer: str) -> Publisher:
        """`writer` names the project, stream and target. It is the same in every run."""
        raise UsageError(f"{self.schemes[0]}: cannot be written to; use another connection")

    def check_message(self, message: Message) -> None:
        """Raises RowError for a message that the broker would refuse, since it is sent after the commit."""


class Feed(Resource, ABC):
    """A source that does not end."""

    divisible = False
    """Workers can each read a `Share` of it. Read after `open`."""
    has_transactions = False
    """Some of its messages must commit together, so it cannot resume between any two."""

    @property
    @abstractmethod
    def names(self) -> list[str]:
        """One for each topic or table, as in `kafka:cards`. They key the positions. Read after `open`."""

    @abstractmethod
    async def subscribe(self, name: str, positions: Mapping[str, str], share: Share) -> Subscription: ...

    async def positions_at(self, name: str, since: int | datetime) -> dict[str, str]:
        raise UsageError(f"{name} cannot replay from an offset or time; use --cold-start")

    @abstractmethod
    def decode(self, chunk: Chunk, first_origin: int) -> tuple[Batch, Unreadable]:
        """Any number of rows a message. Message `i` of the chunk has the origin `first_origin + i`.

        It must need only the chunk's `source`, `payloads` and envelopes: a replayed reject has no more.
        """

    async def prepare_for(self, chunk: Chunk) -> None:
        """Awaited before each `decode`, to fetch what that needs, such as a schema."""

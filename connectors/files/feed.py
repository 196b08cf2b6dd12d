"""The `file:` connection: a message feed that needs no server."""

import asyncio
import time
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path, PurePath
from typing import TypeVar

from connectors.files.feed_backlog import LineCounter
from connectors.files.feed_file import position_at
from connectors.files.feed_parcels import write_parcel
from connectors.files.feed_topic import TopicDirectory, feed_files
from runtime.contracts.sources import WHOLE, Broker, Chunk, Message, Publisher, Share, Subscription
from runtime.errors import OutageError, RowError, UsageError, WshError
from runtime.model.options import Size

T = TypeVar("T")

_LOOK_SECONDS = 0.02


class FileFeed(Broker):
    """A directory of topics, as in `file:data/events`.

    A topic is a subdirectory, and each line of each `*.jsonl` file in it is a message. Add files or append to
    them; a change to what was already read stops the stream.
    """

    schemes = ("file",)
    publishes_once = True

    max_line: Size = 16 << 20
    """A longer line stops the stream until it is mended or this limit is raised."""

    async def subscribe(
        self, root: Path, topic: str, group: str, positions: Mapping[str, str], share: Share = WHOLE
    ) -> Subscription:
        if share != WHOLE:
            raise UsageError("a file: topic is read in name order, so workers cannot share it; use one")
        subscription = _FileSubscription(
            TopicDirectory(self._directory(root, topic), positions, self.max_line)
        )
        try:
            await subscription.caught_up()  # holds the files against the stored positions
        except BaseException:
            await subscription.close()
            raise
        return subscription

    async def positions_at(self, root: Path, topic: str, since: int | datetime) -> dict[str, str]:
        if isinstance(since, datetime):
            raise UsageError(
                "the lines of a file: topic have no times; give a byte offset, or use --cold-start"
            )
        directory = self._directory(root, topic)

        def find() -> dict[str, str]:
            names = feed_files(directory) if directory.exists() else []
            return {name: position_at(directory / name, since) for name in names}

        with _classified(directory):
            return await asyncio.to_thread(find)

    async def publisher(self, root: Path, topic: str, writer: str) -> Publisher:
        return _FilePublisher(self._directory(root, topic), writer)

    def check_message(self, message: Message) -> None:
        payload = message.payload
        if len(payload) >= self.max_line:
            raise RowError(f"the message has {len(payload)} bytes; raise the connection's max_line")
        if (
            not payload
            or payload.isspace()
            or b"\n" in payload
            or payload.endswith(b"\r")
            or payload.startswith((BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE))
        ):
            raise RowError(
                "a message on a file: connection is one line, not blank and with no byte-order mark; "
                "use `format: json` or another broker"
            )

    def _directory(self, root: Path, topic: str) -> Path:
        if topic in ("", "..") or PurePath(topic).name != topic or "\0" in topic:
            raise WshError(
                f"topic {topic!r} is not the name of one directory in {self.url}; leave out any path"
            )
        return root / self.url.partition(":")[2].removeprefix("//") / topic


class _FilePublisher(Publisher):
    def __init__(self, directory: Path, writer: str) -> None:
        self._directory = directory
        self._writer = writer

    async def publish(self, series: str, number: int, messages: Sequence[Message]) -> None:
        with _classified(self._directory):
            await asyncio.to_thread(
                write_parcel, self._directory, f"{self._writer}/{series}", number, messages
            )

    async def close(self) -> None:
        """Nothing stays open between parcels."""


class _FileSubscription(Subscription):
    def __init__(self, topic: TopicDirectory) -> None:
        self._topic = topic
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="file-feed")
        self._lines = LineCounter(topic.path)

    async def poll(self, limit: int, wait: float) -> list[Chunk]:
        deadline = time.monotonic() + wait
        while not (chunks := await self._run(lambda: self._topic.peek(limit))):
            if (left := deadline - time.monotonic()) <= 0:
                break
            await asyncio.sleep(min(left, _LOOK_SECONDS))
        # Only now does the position move, so a cancelled poll loses nothing.
        self._topic.advance(chunks)
        return list(chunks)

    async def caught_up(self) -> bool:
        return not await self._run(lambda: self._topic.peek(1, thorough=True))

    async def backlog(self, positions: Mapping[str, str]) -> int | None:
        return await asyncio.to_thread(self._lines.after, positions)

    async def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _run(self, work: Callable[[], T]) -> T:
        with _classified(self._topic.path):
            return await asyncio.wrap_future(self._thread.submit(work))


@contextmanager
def _classified(directory: Path) -> Iterator[None]:
    try:
        yield
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise WshError(f"{error.filename}: {error.strerror}; check the path and its permissions") from error
    except OSError as error:
        raise OutageError(f"{directory}: {error}") from error

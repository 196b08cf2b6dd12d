"""A watched directory as a source."""

import os
from abc import abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import model_validator

from connectors.fields import delivered_types
from connectors.files.formats import Reading
from connectors.files.origins import OneFile, shown_path
from connectors.files.series import Compression, FileSeries
from connectors.files.watch_directory import Watch
from connectors.files.watch_rows import RowMessages
from connectors.files.watch_subscription import WatchSubscription
from runtime.contracts.resource import Session
from runtime.contracts.rows import Batch
from runtime.contracts.sources import Chunk, Feed, Reader, Share, Subscription, Unreadable
from runtime.engine.flow import Flow
from runtime.engine.step import Step
from runtime.expressions.scope import Mistake
from runtime.model.options import Duration, Name

if TYPE_CHECKING:
    from runtime.engine.builder import Builder


class WatchSource(Step):
    kind = "source"
    selectors = ("watch",)
    watch: Name
    """A directory and a pattern, such as `data/in/*.csv`, in any letter case. Hidden and temporary names are
    passed over."""
    file_name: Name | None = None
    """A port to add, which holds the name of each row's file."""
    compression: Compression | None = None
    """Default: gzip for a name that ends in `.gz`."""
    settle: Duration = 5.0
    """How long a file must stay unchanged before it is read."""
    marker: Name | None = None
    """An ending such as `.done`: `a.csv` then also waits for `a.csv.done`."""
    archive: Name | None = None
    """A directory to which each file is moved once its rows are committed."""
    delete: bool = False
    """Deletes each file once its rows are committed, unless a row could not be read."""

    @model_validator(mode="after")
    def _one_fate(self) -> Self:
        if self.archive and self.delete:
            raise ValueError("a file cannot be both archived and deleted; remove `archive` or `delete`")
        return self

    @abstractmethod
    def reading(self, build: "Builder") -> Reading: ...

    def plan(self, build: "Builder") -> Flow | dict[str, Flow]:
        pattern, archive = build.path(self.watch), build.path(self.archive) if self.archive else None
        directory, _, name = self.watch.rpartition("/")
        if not name or pattern.is_dir() or "*" in directory or "?" in directory:
            raise Mistake(f"'{self.watch}' is not one directory and a pattern; write it like data/in/*.csv")
        if archive and archive.resolve() == pattern.parent.resolve():
            raise Mistake("`archive` is the watched directory; choose another")
        reading = self.reading(build)
        declared = reading.ports(self.file_name)
        feed = WatchFeed(
            Watch(pattern, self.settle, self.marker, archive, self.delete),
            lambda path: FileSeries(OneFile(path, build.project.root), reading.opener, self.compression),
            RowMessages(delivered_types(reading.declared), with_file_name=bool(self.file_name)),
        )
        return build.source(feed, delivered_types(declared), declared)


class WatchFeed(Feed):
    has_transactions = True

    def __init__(self, watch: Watch, reader_for: Callable[[Path], Reader], messages: RowMessages) -> None:
        self._watch = watch
        self._reader_for = reader_for
        self._messages = messages

    async def open(self, session: Session) -> None:
        self._session = session

    @property
    def names(self) -> list[str]:
        """Without the pattern, so that widening it does not load the old files again."""
        directory, root = Path(os.path.normpath(self._watch.pattern.parent)), self._session.root
        return [f"watch:{shown_path(directory, root)}"]

    async def subscribe(self, name: str, positions: Mapping[str, str], share: Share) -> Subscription:
        subscription = WatchSubscription(
            self._session, self._watch, self._reader_for, self._messages, positions
        )
        await subscription.committed(positions)  # A run may have ended between a commit and its archiving.
        return subscription

    def decode(self, chunk: Chunk, first_origin: int) -> tuple[Batch, Unreadable]:
        return self._messages.decode(chunk.payloads, first_origin)

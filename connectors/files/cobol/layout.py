"""Which ports a copybook gives, and where each lies in a record."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from connectors.files.cobol.copybook import CopybookError, Item, parse_copybook
from connectors.files.cobol.pictures import Picture
from runtime.errors import RowError, WshError

MAX_FIELDS = 5_000
MAX_RECORD = 1 << 20


class Slot(NamedTuple):
    port: str
    start: int
    stop: int
    picture: Picture


class Layout(NamedTuple):
    slots: list[Slot]
    size: int
    asks: tuple[Slot, range] | None = None
    """The counter, with its allowed values, that must be known before the rest can be laid out."""


class _UnknownCountError(Exception):
    pass


class Copybook:
    """Raises CopybookError."""

    def __init__(self, text: str) -> None:
        self.root = parse_copybook(text)
        if _field_count(self.root) > MAX_FIELDS:
            raise CopybookError(
                1, f"it has over {MAX_FIELDS:,} fields, counting OCCURS; make some one FILLER"
            )
        self.names = _port_stems(self.root)
        self.choices = [area for item in self.root.walk() for area in item.areas if len(area) > 1]
        for item in (item for area in self.choices for item in area if item.level > 1):
            if any(each.depending_on for each in item.walk()):
                raise CopybookError(item.line, "DEPENDING ON cannot be within REDEFINES; use two 01 records")
        self.whole = self.widest([item for area in self.choices for item in area])
        if self.whole.size > MAX_RECORD or not self.whole.slots:
            raise CopybookError(1, f"a record needs a named field, and at most {MAX_RECORD:,} bytes")
        for port, count in Counter(slot.port for slot in self.whole.slots).items():
            if count > 1:
                raise CopybookError(1, f"two fields would both be the port {port}; rename one")
        self._layout = lru_cache(128)(lambda chosen, counts: _Placer(self, chosen, iter(counts)).layout())

    def widest(self, chosen: Collection[Item]) -> Layout:
        """With every table full."""
        return _Placer(self, chosen, None).layout()

    def layout(self, chosen: frozenset[Item], count_in: Callable[[Slot], int | None]) -> Layout:
        """Of one record. Raises RowError."""
        counts: tuple[int, ...] = ()
        layout: Layout
        while (layout := self._layout(chosen, counts)).asks:
            slot, allowed = layout.asks
            if (count := count_in(slot)) is None or count not in allowed:
                found = "NULL" if count is None else count
                raise RowError(f"{slot.port}: {found} is not a count from {allowed[0]} to {allowed[-1]}")
            counts += (int(count),)
        return layout


class _Placer:
    def __init__(self, copybook: Copybook, chosen: Collection[Item], counts: Iterator[int] | None) -> None:
        self._copybook = copybook
        self._chosen = chosen
        self._counts = counts
        self._slots: list[Slot] = []
        self._placed: dict[tuple[str | None, str], Slot] = {}

    def layout(self) -> Layout:
        try:
            return Layout(self._slots, self._place(self._copybook.root, 0, "", used=True))
        except _UnknownCountError as unknown:
            return Layout([], 0, (unknown.args[0], unknown.args[1]))

    def _place(self, item: Item, at: int, outer: str, *, used: bool) -> int:
        """Gives the offset after the item."""
        suffixes = (
            [f"{outer}_{n + 1}" for n in range(self._count(item, outer, used))] if item.occurs else [outer]
        )
        for suffix in suffixes:
            if item.picture:
                if item.name and used:
                    slot = Slot(self._copybook.names[item] + suffix, at, at + item.picture.size, item.picture)
                    self._slots.append(slot)
                    self._placed[item.name, suffix] = slot
                at += item.picture.size
            for area in item.areas:
                uses = [(each, used and (len(area) == 1 or each in self._chosen)) for each in area]
                # Unlike a redefinition, another record does not make this one longer.
                at = max(
                    self._place(each, at, suffix, used=use) if use or each.level > 1 else at
                    for each, use in uses
                )
        return at

    def _count(self, item: Item, suffix: str, used: bool) -> int:
        assert item.occurs
        if not item.depending_on or not used:
            return item.occurs[-1]
        while not (slot := self._placed.get((item.depending_on, suffix))) and suffix:
            suffix = suffix.rpartition("_")[0]
        if not slot or not slot.picture.digits or slot.picture.scale:
            raise CopybookError(item.line, f"{item.depending_on} is not a whole number above this table")
        if self._counts is None:
            return item.occurs[-1]
        if (count := next(self._counts, None)) is None:
            raise _UnknownCountError(slot, item.occurs)
        return count


def _field_count(item: Item) -> int:
    within = sum(_field_count(each) for area in item.areas for each in area)
    return (within or 1) * (item.occurs[-1] if item.occurs else 1)


def _port_stems(root: Item) -> dict[Item, str]:
    """Namesakes are told apart by the nearest groups' names."""

    def trails(item: Item, above: list[str]) -> Iterator[tuple[Item, list[str]]]:
        if item.name:
            above = [*above, item.name]
            yield item, above
        for area in item.areas:
            for each in area:
                yield from trails(each, above)

    left, stems = dict(trails(root, [])), dict[Item, str]()
    for depth in range(1, 50):
        names = {item: "_".join(trail[-depth:]) for item, trail in left.items()}
        counts = Counter(names.values())
        stems |= names
        left = {item: trail for item, trail in left.items() if counts[names[item]] > 1}
    return stems


def read_copybook(path: Path) -> Copybook:
    """Raises WshError."""
    try:
        # Only comments and literals can hold more than ASCII.
        return Copybook(path.read_text("utf-8", "replace"))
    except OSError as error:
        raise WshError(f"cannot read the copybook {path.name}: {error.strerror}; check its path") from None
    except CopybookError as error:
        raise WshError(f"{path.name} {error}") from None

"""A graph of what must come before what. Sets of nodes are the bits of an integer, so dense graphs stay cheap."""

from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise

Reason = Callable[[int, int], str]
"""Says why the second node comes after the first."""


class CycleError(Exception):
    def __init__(self, ring: list[int]) -> None:
        self.edges = [(before, after) for after, before in pairwise([*ring, ring[0]])]


def mask(nodes: Iterable[int]) -> int:
    return sum(1 << each for each in set(nodes))


def members(nodes: int) -> Iterator[int]:
    while nodes:
        lowest = nodes & -nodes
        yield lowest.bit_length() - 1
        nodes ^= lowest


class Precedence:
    def __init__(self, size: int) -> None:
        self._before = [0] * size
        self._reasons: list[list[tuple[int, Reason]]] = [[] for _ in range(size)]

    def add(self, before: int, after: int, reason: Reason) -> None:
        """Each node of one set comes before each of the other, but for itself."""
        rule = before, reason
        for node in members(after):
            self._before[node] |= before & ~(1 << node)
            self._reasons[node].append(rule)

    def reason(self, before: int, after: int) -> str:
        return next(reason for nodes, reason in self._reasons[after] if nodes >> before & 1)(before, after)

    def order(self) -> list[int]:
        """Lower numbers first, where there is a choice. Raises CycleError."""
        order: list[int] = []
        done = 0
        for root in range(len(self._before)):
            path, on_path = ([], 0) if done >> root & 1 else ([root], 1 << root)
            while path:
                pending = self._before[path[-1]] & ~done
                if closing := pending & on_path:
                    raise CycleError(path[max(map(path.index, members(closing))) :])
                if pending:
                    path.append(next(members(pending)))
                    on_path |= 1 << path[-1]
                else:
                    order.append(node := path.pop())
                    done |= 1 << node
                    on_path ^= 1 << node
        return order

    def reduced(self, order: list[int], absent: int) -> dict[int, dict[int, int | None]]:
        """The edges into each node that no path implies, with the `absent` nodes bridged over.

        Beside each is the absent node that it passes last, if any.
        """
        ancestors, nearest = [0] * len(order), [0] * len(order)
        edges = {}
        for node in order:
            own, skipped = self._before[node], list(members(self._before[node] & absent))
            candidates, implied = own & ~absent, 0
            for each in skipped:
                candidates |= nearest[each]
            pending = candidates
            while pending:
                highest = pending.bit_length() - 1
                implied |= ancestors[highest]
                pending &= ~(implied | 1 << highest)
            ancestors[node], nearest[node] = candidates | implied, candidates & ~implied
            edges[node] = {
                each: None if own >> each & 1 else next(via for via in skipped if nearest[via] >> each & 1)
                for each in members(nearest[node])
            }
        return edges

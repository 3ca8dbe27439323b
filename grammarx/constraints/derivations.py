"""What the symbols of any grammar lead to, and what they cost to write out."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence

Production = tuple[Hashable, Collection[Hashable]]
"""A symbol, and the symbols of one of its alternatives."""


def reachable(start: str, uses: Mapping[str, Iterable[str]]) -> set[str]:
    found, pending = {start}, [start]
    while pending:
        fresh = set(uses.get(pending.pop(), ())) - found
        found |= fresh
        pending += fresh
    return found


def least_costs(
    productions: Sequence[Production], terminals: Iterable[tuple[Hashable, int]] = ()
) -> dict[Hashable, int]:
    """The least sum of the terminals' costs, for each symbol that gives any text."""
    costs = dict(terminals)
    missing = [{part for part in parts if part not in costs} for _, parts in productions]
    waiting = defaultdict(list)
    queue: list[tuple[int, int]] = []

    def offer(index: int) -> None:
        if not missing[index]:
            heapq.heappush(queue, (sum(costs[part] for part in productions[index][1]), index))

    for index, parts in enumerate(missing):
        offer(index)
        for part in parts:
            waiting[part].append(index)
    while queue:
        cost, cheapest = heapq.heappop(queue)
        symbol = productions[cheapest][0]
        costs.setdefault(symbol, cost)
        for index in waiting.pop(symbol, ()):
            missing[index].remove(symbol)
            offer(index)
    return costs

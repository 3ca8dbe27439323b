"""The terminals by which each LR state heads straight for the end.

To show that a text can be finished, the kernel tries these alone first, and so stays out of most of
a large grammar. A poor choice costs only time: where they fail, it tries every terminal.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache
from heapq import heappop, heappush

from lark.grammar import Rule, Symbol

from grammarx.constraints.derivations import least_costs, reachable
from grammarx.constraints.lark.analysis import Analysis
from grammarx.constraints.lark.table import Table


def direct_terminals(analysis: Analysis, table: Table) -> list[set[str]]:
    """For each state, those that begin a shortest way to finish some rule in progress."""
    indentation = analysis.mode.indentation
    layout = {indentation.indent, indentation.dedent} if indentation else set()
    widths = {
        name: terminal.min_width
        for name, terminal in analysis.terminals.items()
        if name not in analysis.exclude and name not in analysis.ignore
    }
    productions = [(r.origin.name, [s.name for s in r.expansion]) for r in analysis.rules]
    lengths = least_costs(productions, (widths | dict.fromkeys(layout, 0)).items())

    def length(symbols: Iterable[Symbol]) -> float:
        return sum(lengths.get(symbol.name, math.inf) for symbol in symbols)

    def opener(symbols: Iterable[Symbol]) -> list[str]:
        return [symbol.name for symbol in symbols if lengths.get(symbol.name)][:1]

    openers: dict[str, list[str]] = defaultdict(list)
    for rule in analysis.rules:
        if length(rule.expansion) == lengths.get(rule.origin.name):
            openers[rule.origin.name] += opener(rule.expansion)

    @cache
    def starts(symbol: str) -> set[str]:
        return reachable(symbol, openers) & widths.keys()

    direct = []
    for state in table.states:
        # The last newline has settled whether a block ends here, so it may have to go on.
        may_repeat = not layout.isdisjoint(state.shifts)
        # Rules that reduce alike leave the parser in the same place, so the shortest will do.
        alike = defaultdict(list)
        for rule, done in state.kernel:
            if may_repeat or done != 1 or rule.expansion[0] != rule.origin:
                alike[rule.origin.name, done].append(rule.expansion[done:])
        names = (name for rests in alike.values() for name in opener(min(rests, key=length)))
        direct.append(layout.union(*map(starts, names)))
    if indentation:
        # A newline takes in the blank lines after it, so a line of a block cannot start with one.
        shunned = {indentation.newline, *analysis.ignore}
        opening = {state.shifts.get(indentation.indent) for state in table.states}
        for number, state in enumerate(table.states):
            if number in opening or indentation.dedent in state.shifts:
                rests = [rule.expansion[done:] for rule, done in state.kernel]
                direct[number] |= _first_of_shortest(rests, analysis.rules, lengths, shunned)
    return direct


def _first_of_shortest(
    rests: list[Sequence[Symbol]],
    rules: list[Rule],
    lengths: Mapping[Hashable, int],
    shunned: set[str],
) -> set[str]:
    """The first terminal of a shortest text of `rests` that starts with none of `shunned`."""
    bodies = defaultdict(list)
    for rule in rules:
        bodies[rule.origin.name].append(rule.expansion)
    queue: list[tuple[float, str]] = []  # a text's least length, and its first symbol

    def offer(options: list[Sequence[Symbol]], after: float) -> None:
        for symbols in options:
            names = [symbol.name for symbol in symbols if lengths.get(symbol.name) != 0]
            if names and names[0] not in shunned:
                heappush(queue, (after + sum(lengths.get(n, math.inf) for n in names), names[0]))

    offer(rests, 0)
    seen = set()
    while queue:
        total, name = heappop(queue)
        if name not in bodies:
            return {name}
        if name not in seen:
            seen.add(name)
            offer(bodies[name], total - lengths.get(name, 0))
    return set()

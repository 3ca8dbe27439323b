"""The terminals by which each LR state heads straight for the end.

To show that a text can be finished, the kernel tries these alone first, and so stays out of most of
a large grammar. A poor choice costs only time: where they fail, it tries every terminal.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache

from lark.grammar import Rule, Symbol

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
    lengths = _shortest_lengths(analysis.rules, widths | dict.fromkeys(layout, 0))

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
        found, pending = set(), [symbol]
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                pending += openers[name]
        return found & widths.keys()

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
    return direct


def _shortest_lengths(rules: Sequence[Rule], terminals: dict[str, int]) -> dict[str, int]:
    """For each symbol that matches anything."""
    lengths: dict[str, int] = {}
    waiting = defaultdict(list)
    queue = sorted((length, name) for name, length in terminals.items())

    def offer(rule: Rule) -> None:
        if unknown := next((s.name for s in rule.expansion if s.name not in lengths), None):
            waiting[unknown].append(rule)
        else:
            heapq.heappush(queue, (sum(lengths[s.name] for s in rule.expansion), rule.origin.name))

    for rule in rules:
        offer(rule)
    while queue:
        length, name = heapq.heappop(queue)
        lengths.setdefault(name, length)
        for rule in waiting.pop(name, []):
            offer(rule)
    return lengths

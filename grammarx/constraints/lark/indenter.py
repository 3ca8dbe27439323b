"""What each LR state must know of the Indenter's bracket depth and widths.

The parser's work multiplies by the contexts that a state can be in, so a state keeps only what can
matter before it is popped: a depth up to one more than the brackets it can close, and the widths if
it can meet a newline. The depth then comes back from the states below, which works only if every
rule changes it by a fixed amount.
"""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple, NoReturn

from lark.grammar import Rule

from grammarx.constraints.derivations import least_costs
from grammarx.constraints.lark.options import Indentation
from grammarx.constraints.lark.source import Source
from grammarx.constraints.lark.table import Table
from grammarx.errors import UnsupportedError


class Nesting(NamedTuple):
    depth_change: int = 0
    """Brackets opened, less those closed, by the symbol that leads to this state."""

    max_depth: int = 0
    needs_layout: bool = False


def nesting_of_states(
    source: Source, rules: list[Rule], table: Table, indentation: Indentation
) -> list[Nesting]:
    changes = _depth_changes(source, rules, indentation)
    layout = {indentation.newline, indentation.indent, indentation.dedent}
    arrivals: dict[int, tuple[str, list[int]]] = {}
    for number, state in enumerate(table.states):
        for symbol, target in (state.shifts | state.gotos).items():
            arrivals.setdefault(target, (symbol, []))[1].append(number)
    closes = [0] * len(table.states)
    needs_layout = [False] * len(table.states)
    most = sum(abs(changes[symbol]) for symbol, _ in arrivals.values())
    pending = set(arrivals)
    while pending:
        target = pending.pop()
        symbol, befores = arrivals[target]
        closed = closes[target] - changes[symbol]
        needed = needs_layout[target] or symbol in layout
        if closed > most:
            _refuse(source, symbol, "can close any number of brackets that it did not open")
        for before in befores:
            if closed > closes[before] or needed > needs_layout[before]:
                closes[before] = max(closes[before], closed)
                needs_layout[before] |= needed
                pending |= {before} & arrivals.keys()
    return [
        Nesting(changes[arrivals[number][0]] if number else 0, closes[number] + 1, needed)
        for number, needed in enumerate(needs_layout)
    ]


def most_blocks_needed(rules: list[Rule], indentation: Indentation) -> int:
    """A bound on the nested blocks that finishing any one rule must open."""
    occurrences = sum(s.name == indentation.indent for r in rules for s in r.expansion)
    indents = (
        (s.name, int(s.name == indentation.indent)) for r in rules for s in r.expansion if s.is_term
    )
    productions = [(r.origin.name, [s.name for s in r.expansion]) for r in rules]
    fewest = least_costs(productions, indents)
    most = max(sum(fewest.get(name, occurrences) for name in names) for _, names in productions)
    return min(most, occurrences)


def _depth_changes(source: Source, rules: list[Rule], indentation: Indentation) -> dict[str, int]:
    """By how much each symbol changes the depth. A rule that matches nothing counts as 0."""
    changes = {s.name: 0 for rule in rules for s in rule.expansion if s.is_term}
    changes |= dict.fromkeys(indentation.closers, -1) | dict.fromkeys(indentation.openers, 1)
    waiting = defaultdict(list)
    ready = list(rules)
    while ready:
        rule = ready.pop()
        origin = rule.origin.name
        if unknown := next((s.name for s in rule.expansion if s.name not in changes), None):
            waiting[unknown].append(rule)
            continue
        change = sum(changes[symbol.name] for symbol in rule.expansion)
        if changes.setdefault(origin, change) != change:
            _refuse(source, origin, "leaves a varying number of brackets open")
        ready += waiting.pop(origin, [])
    return defaultdict(int, changes)


def _refuse(source: Source, symbol: str, fault: str) -> NoReturn:
    # Lark calls the rule for a repeat in `name` `__name_star_0`.
    name = symbol[2:].rsplit("_", 2)[0] if symbol.startswith("__") else symbol
    problem = (
        f"{name} {fault}, which cannot be enforced with an Indenter; "
        "open and close each bracket in the same rule"
    )
    message, fields = source.placed(problem, name)
    raise UnsupportedError(message, feature="unbalanced brackets", **fields)

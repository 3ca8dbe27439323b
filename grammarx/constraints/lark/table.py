"""Lark's LR automaton, with its conflicts settled as Lark settles them.

The kernel reduces before it knows the next terminal, so a reduction says which terminals may follow
it. That set need not be the state's own lookahead: a terminal that cannot follow fails later
anyway. Using one set per rule name, less the terminals lost in conflicts, keeps the sets few.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from lark.common import ParserConf
from lark.grammar import Rule
from lark.parsers.lalr_analysis import LALR_Analyzer, Shift

from grammarx.constraints.lark.lookaheads import Analyzer

END = "$END"


class Reduction(NamedTuple):
    origin: str
    length: int
    followers: frozenset[str]


class Conflict(NamedTuple):
    """Before `terminal`, Lark never reduces `dropped` in some state."""

    terminal: str
    dropped: Rule
    winner: Rule | None
    """The rule of higher priority, or None where shifting won."""


@dataclass(frozen=True)
class State:
    shifts: dict[str, int]
    gotos: dict[str, int]
    reductions: list[Reduction]
    expected: frozenset[str]
    """The terminals that have an action here, which the contextual lexer tries."""

    kernel: list[tuple[Rule, int]]
    """The rules in progress, each with the number of its symbols that have been read."""


@dataclass(frozen=True, eq=False)
class Table:
    states: list[State]
    """Parsing starts in the first."""

    final: int
    conflicts: list[Conflict]


def lalr_table(rules: Sequence[Rule], start: str) -> Table:
    analyzer = Analyzer(ParserConf(list(rules), {}, [start]))
    analyzer.compute_lalr()  # type: ignore[no-untyped-call]
    # Lark fills its table in the order of its item sets.
    rows = dict(zip(analyzer.lr0_itemsets, analyzer.parse_table.states.values(), strict=True))
    followers: dict[str, set[str]] = defaultdict(set)
    lost: dict[Any, dict[Rule, set[str]]] = defaultdict(lambda: defaultdict(set))
    conflicts = set()
    for itemset, row in rows.items():
        for terminal, candidates in itemset.lookaheads.items():
            action, target = row[terminal.name]
            for rule in candidates:
                followers[rule.origin.name].add(terminal.name)
                if rule is not target and rule != target:
                    lost[itemset][rule].add(terminal.name)
                    conflicts.add(
                        Conflict(terminal.name, rule, None if action is Shift else target)
                    )
    follow = {origin: frozenset(names) for origin, names in followers.items()}

    def state(itemset: Any, shifts: dict[str, int], gotos: dict[str, int]) -> State:
        reductions = []
        for rule in _completed(itemset):
            allowed = follow.get(rule.origin.name, frozenset())
            if dropped := lost[itemset].get(rule):
                allowed -= dropped
            if allowed:
                reductions.append(Reduction(rule.origin.name, len(rule.expansion), allowed))
        expected = frozenset(rows[itemset].keys() - gotos.keys())
        return State(shifts, gotos, reductions, expected, _kernel(itemset))

    states = [state(*entry) for entry in _walk(analyzer, start)]
    return Table(states, states[0].gotos[start], sorted(conflicts, key=str))


def ambiguous_table(rules: Sequence[Rule], start: str) -> Table:
    """The LR(0) automaton with every conflict left open. It accepts what Earley's parser does."""
    analyzer = LALR_Analyzer(ParserConf(list(rules), {}, [start]))
    analyzer.compute_lr0_states()
    anything = frozenset([END, *(s.name for rule in rules for s in rule.expansion if s.is_term)])
    origins = {rule.origin.name for rule in rules}
    states = []
    for itemset, shifts, gotos in _walk(analyzer, start):
        completed = (rule for rule in _completed(itemset) if rule.origin.name in origins)
        reductions = [Reduction(r.origin.name, len(r.expansion), anything) for r in completed]
        states.append(State(shifts, gotos, reductions, anything, _kernel(itemset)))
    return Table(states, states[0].gotos[start], [])


def _kernel(itemset: Any) -> list[tuple[Rule, int]]:
    return [(item.rule, item.index) for item in itemset.kernel]


def _completed(itemset: Any) -> list[Rule]:
    rules = [item.rule for item in itemset.closure if item.is_satisfied]
    return sorted(rules, key=lambda rule: (rule.origin.name, len(rule.expansion)))


def _walk(analyzer: LALR_Analyzer, start: str) -> list[tuple[Any, dict[str, int], dict[str, int]]]:
    """Each item set with its shifts and gotos. Lark's own numbering differs between runs."""
    itemsets = [analyzer.lr0_start_states[start]]
    numbers = {itemsets[0]: 0}
    found = []
    for itemset in itemsets:
        shifts: dict[str, int] = {}
        gotos: dict[str, int] = {}
        for symbol, target in sorted(itemset.transitions.items(), key=lambda move: move[0].name):
            if target not in numbers:
                numbers[target] = len(itemsets)
                itemsets.append(target)
            (shifts if symbol.is_term else gotos)[symbol.name] = numbers[target]
        found.append((itemset, shifts, gotos))
    return found

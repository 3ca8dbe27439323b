"""Which terminals may follow each other, and which the lexer surely tries together.

llguidance's lexer tries the terminals that its Earley parser expects. Those depend on all the text
so far, and a lexeme here is fixed in advance. So each use of a terminal gets the *rivals* that are
expected with it in every parse, read off the LR(0) automaton. Too few rivals can only allow a text
that the rules derive but llguidance would split otherwise. They never refuse a valid one.

A set of terminals is an int, with the bits that `Terminals` gives out.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import and_

from grammarx.constraints.llguidance.productions import Embedded, Productions, Symbol, Terminal
from grammarx.constraints.rules.rule_set import Counted

END, IGNORED = 1, 2
"""The bits for the end of the grammar, and for its ignored text."""

# About a quarter of a second. A larger automaton is given up, and a terminal is its only rival.
_MAX_ITEMS = 200_000
# Each pass only adds rivals, so stopping early is safe. Real grammars settle in a few.
_MAX_PASSES = 20

Item = tuple[int, int]
"""A production's index, and a place among its symbols."""


class Terminals:
    """Numbers the terminals and embedded parts, and finds what may follow each."""

    def __init__(self, productions: Productions) -> None:
        leaves = (s for _, symbols in productions.all for s in symbols)
        self.all = list(dict.fromkeys(s for s in leaves if isinstance(s, Terminal | Embedded)))
        self.bits: dict[Symbol, int] = {leaf: 4 << index for index, leaf in enumerate(self.all)}
        self._productions = productions
        texts = {leaf: leaf.pattern.text for leaf in self.all if isinstance(leaf, Terminal)}
        self._strings = sorted((text, self.bits[leaf]) for leaf, text in texts.items() if text)
        self._patterns = sum(self.bits[leaf] for leaf, text in texts.items() if not text)

    def overlapping(self, terminal: Terminal, among: int = -1) -> list[Terminal]:
        """The other terminals that may still be running where this one matches."""
        if text := terminal.pattern.text:
            start, end = (
                bisect_left(self._strings, (text + rest, 0)) for rest in ("", "\U0010ffff")
            )
            among &= self._patterns | sum(bit for _, bit in self._strings[start:end])
        return [
            each
            for each in self.members(among)
            if isinstance(each, Terminal)
            and each is not terminal
            and each.pattern.first & terminal.pattern.first
        ]

    def members(self, bits: int) -> Iterator[Terminal | Embedded]:
        bits = bits >> 2 & (1 << len(self.all)) - 1
        while bits:
            lowest = bits & -bits
            yield self.all[lowest.bit_length() - 1]
            bits ^= lowest

    def followers(self) -> dict[Symbol, int]:
        """The textbook FOLLOW sets."""
        first: dict[Symbol, int] = defaultdict(int, self.bits)
        follow: dict[Symbol, int] = defaultdict(int, {0: END})
        rules: list[tuple[Symbol, list[Symbol]]] = list(self._productions.all)
        for counted in {s for _, symbols in rules for s in symbols if isinstance(s, Counted)}:
            rules += [(counted, [counted.rule] * n) for n in range(min(counted.least, 1), 3)]
        nullable: set[Symbol] = set()
        for _ in range(_MAX_PASSES):
            before = list(first.values()), list(follow.values()), len(nullable)
            rules.reverse()  # FIRST flows up the grammar, and FOLLOW down.
            for rule, symbols in rules:
                starts, rest_is_nullable = 0, True
                for symbol in reversed(symbols):
                    follow[symbol] |= starts | follow[rule] * rest_is_nullable
                    starts = first[symbol] | starts * (symbol in nullable)
                    rest_is_nullable &= symbol in nullable
                first[rule] |= starts
                if rest_is_nullable:
                    nullable.add(rule)
            if before == (list(first.values()), list(follow.values()), len(nullable)):
                return follow
        return defaultdict(lambda: ~IGNORED)


@dataclass(eq=False)
class _State:
    items: list[Item]
    entered_by: Symbol | None
    moves: dict[Symbol, _State] = field(default_factory=dict)
    shifts: int = 0
    completes: list[int] = field(default_factory=list)
    """The rules that end here after at least one symbol."""

    passes: list[_State] = field(default_factory=list)
    """Where the rules that match nothing lead from here."""

    ahead: int = 0
    """What is surely expected from here on, without reading anything."""

    expected: int = 0
    """That, and what would have continued the rules that ended to get here."""


class Contexts:
    """For each use of a terminal: its rivals, and whether the text may end in ignored text."""

    def __init__(self, productions: Productions, terminals: Terminals) -> None:
        self._productions, self._bits = productions.all, terminals.bits
        self.rivals: dict[Item, int] = {}
        self.never_trailed: set[Item] = set()
        """Uses that can be the last, but only where nothing could follow them."""

        if states := self._automaton():
            self._entered: dict[Symbol | None, list[_State]] = defaultdict(list)
            for state in states:
                self._entered[state.entered_by].append(state)
            self._find_rivals(states)
            self._find_last_uses(states)

    def _automaton(self) -> list[_State]:
        productions, starts = self._productions, defaultdict(list)
        for index, (rule, _) in enumerate(productions):
            starts[rule].append((index, 0))
        counted = {s.rule for _, symbols in productions for s in symbols if isinstance(s, Counted)}
        # What surrounds a counted rule depends on the count, so it starts afresh.
        states = [_State(list(starts[rule]), None) for rule in (0, *sorted(counted))]
        known: dict[frozenset[Item], _State] = {}
        size = 0
        for state in states:
            kernels: dict[Symbol, list[Item]] = {}
            empty: list[int] = []
            for index, dot in state.items:
                rule, symbols = productions[index]
                if dot == len(symbols):
                    (state.completes if dot else empty).append(rule)
                    continue
                symbol = symbols[dot]
                if symbol not in kernels and isinstance(symbol, int):
                    state.items += starts[symbol]
                kernels.setdefault(symbol, []).append((index, dot + 1))
            for symbol, kernel in kernels.items():
                key = frozenset(kernel)
                if key not in known:
                    known[key] = _State(kernel, symbol)
                    states.append(known[key])
                state.moves[symbol] = known[key]
                state.shifts |= self._bits.get(symbol, 0)
            state.passes = [state.moves[rule] for rule in empty if rule in state.moves]
            if (size := size + len(state.items)) > _MAX_ITEMS:
                return []
        return states

    def _find_rivals(self, states: list[_State]) -> None:
        ending: dict[Symbol | None, list[_State]] = defaultdict(list)
        for state in states:
            for index, dot in state.items:
                if dot == len(self._productions[index].symbols):
                    ending[self._productions[index].rule].append(state)
        for _ in range(_MAX_PASSES):
            before = [state.expected for state in states]
            after = {s: reduce(and_, (e.ahead for e in each)) for s, each in self._entered.items()}
            continuing = {s: reduce(and_, (e.expected for e in each)) for s, each in ending.items()}
            for state in states:
                state.ahead = state.shifts
                for rule in state.completes:
                    state.ahead |= after.get(rule, 0)
                for passed in state.passes:
                    state.ahead |= passed.ahead
                is_after_text = isinstance(state.entered_by, Terminal)
                behind = IGNORED if is_after_text else continuing.get(state.entered_by, 0)
                state.expected = state.ahead | behind
            if before == [state.expected for state in states]:
                break
        for state in states:
            for item in state.items:
                self.rivals[item] = self.rivals.get(item, state.expected) & state.expected

    def _find_last_uses(self, states: list[_State]) -> None:
        sources: dict[_State | int, list[_State | int]] = defaultdict(list)
        for state in states:
            targets: list[_State | int] = [*state.completes, *state.passes]
            for target in targets:
                sources[target].append(state)
            if isinstance(state.entered_by, int):
                sources[state].append(state.entered_by)

        def leading_to(targets: list[_State | int]) -> set[_State | int]:
            found = set(targets)
            for target in targets:
                fresh = set(sources[target]) - found
                found |= fresh
                targets += fresh
            return found

        last = leading_to([0])
        goes_on = leading_to([s for s in states if s in last and _reads_on(s)])
        uses = {
            state: {(index, dot - 1) for index, dot in state.items if dot}
            for state in states
            if state in last and not isinstance(state.entered_by, int)
        }
        self.never_trailed.update(*uses.values())
        self.never_trailed.difference_update(*(uses[state] for state in uses if state in goes_on))


def _reads_on(state: _State) -> bool:
    return not all(isinstance(symbol, int) for symbol in state.moves)

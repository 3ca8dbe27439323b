"""The texts of a `RuleSet`'s captured rules, found by parsing a finished text again.

The kernel keeps no parse tree, so this is a plain Earley parser. Where a text has several parses,
earlier symbols take as much as they can.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from grammarx.constraints.rules.rule_set import Capture, Counted, RuleSet, Symbol
from grammarx.constraints.spelling import ANY_BYTE
from grammarx.engine import ir
from grammarx.engine.compiler import Lowerable, byte_automaton
from grammarx.engine.matcher import Automaton
from grammarx.errors import InvalidInputError

Found = tuple[str, str]
"""A capture's name, and its text."""

_END_MARK = 0xC0  # It occurs in no text.


class _Item(NamedTuple):
    rule: int
    alternative: int
    dot: int
    origin: int


class _Span(NamedTuple):
    symbol: Symbol
    start: int
    end: int


@dataclass(frozen=True)
class _AndOneByte:
    """A symbol and the byte after it, which decides a greedy lexeme's condition."""

    symbol: ir.Expr | Lowerable

    def _lower(self, target: ir.Target) -> int:
        symbol = self.symbol
        return target.rule(
            [symbol if isinstance(symbol, ir.Expr) else symbol._lower(target), ANY_BYTE]
        )


class _Parse:
    """Places are counted in bytes."""

    def __init__(self, rules: RuleSet, text: bytes) -> None:
        self._rules, self._text = rules, text + bytes([_END_MARK])
        self._automata: dict[Symbol, Automaton] = {}
        self._splits: dict[int, dict[_Item, list[int]]] = defaultdict(dict)
        """By place: its items, each with the places where the symbol before its dot can start."""

        self._waiting: dict[tuple[int, Symbol], list[_Item]] = defaultdict(list)
        self.done: dict[_Span, tuple[int, _Item]] = {}
        """For each span of a rule: the order in which it was found, and the item that found it."""

        self._agenda: dict[int, list[_Item]] = defaultdict(list)
        self._places: list[int] = []
        self._predict(0, 0)
        while self._places:
            place = heapq.heappop(self._places)
            for item in self._agenda[place]:
                self._process(item, place)

    def _symbols(self, item: _Item) -> Sequence[Symbol]:
        return self._rules.alternatives[item.rule][item.alternative]

    def _add(self, item: _Item, place: int, split: int) -> None:
        if place not in self._agenda:
            heapq.heappush(self._places, place)
        if item not in self._splits[place]:
            self._agenda[place].append(item)
        self._splits[place].setdefault(item, []).append(split)

    def _predict(self, rule: int, place: int) -> None:
        for alternative in range(len(self._rules.alternatives[rule])):
            self._add(_Item(rule, alternative, 0, place), place, place)

    def _process(self, item: _Item, place: int) -> None:
        symbols = self._symbols(item)
        if item.dot == len(symbols):
            if (key := _Span(item.rule, item.origin, place)) not in self.done:
                self.done[key] = len(self.done), item
                for advanced in self._waiting[item.origin, item.rule]:
                    self._add(advanced, place, item.origin)
            return
        symbol, advanced = symbols[item.dot], item._replace(dot=item.dot + 1)
        if not isinstance(symbol, int):
            for end in self._ends(symbol, place):
                self._add(advanced, end, place)
            return
        if not self._waiting[place, symbol]:
            self._predict(symbol, place)
        self._waiting[place, symbol].append(advanced)
        if _Span(symbol, place, place) in self.done:
            self._add(advanced, place, place)

    def _ends(self, symbol: Symbol, start: int) -> Iterator[int]:
        assert not isinstance(symbol, int | Counted)
        if symbol not in self._automata:
            self._automata[symbol] = byte_automaton(_AndOneByte(symbol))
        if self._automata[symbol].is_empty:
            return
        matcher = self._automata[symbol].matcher()
        for place in range(start, len(self._text)):
            if not matcher.accept(self._text[place]):
                return
            if matcher.is_complete:
                yield place

    def children(self, span: _Span) -> list[_Span]:
        """Those of a rule, from last to first."""
        order, item = self.done[span]

        def is_progress(child: _Span) -> bool:
            """A child as long as its parent must have been found first, or it may be a cycle."""
            return child[1:] != span[1:] or child not in self.done or self.done[child][0] < order

        def split(dot: int, end: int) -> list[_Span] | None:
            symbol = self._symbols(item)[dot - 1]
            for start in sorted(self._splits[end][item._replace(dot=dot)], reverse=True):
                child = _Span(symbol, start, end)
                # Only an empty last child leaves the others the whole span, and so a way to fail.
                before = split(dot - 1, start) if dot > 1 and start == span.end else []
                if is_progress(child) and before is not None:
                    return [child, *before]
            return None

        children: list[_Span] = []
        while len(children) < item.dot:
            end = children[-1].start if children else span.end
            children += split(item.dot - len(children), end) or []
        return children


def _without_counters(rules: RuleSet, text: bytes) -> RuleSet:
    """A copy with each counted repeat written out by halves, which takes few rules."""
    plain = RuleSet()
    plain.alternatives = [[] for _ in rules.alternatives]

    @cache
    def rounds(rule: int, count: int, optional: bool) -> int:
        if count <= 1:
            return plain.rule([rule] * count, *[[]] * optional)
        if optional:  # Each number of rounds has one parse: pairs of them, then perhaps one more.
            pairs = rounds(rounds(rule, 2, False), (count - 1) // 2, True)
            full = [[rounds(rule, count, False)]] * (count % 2 == 0)
            return plain.rule([pairs], [pairs, rule], *full)
        return plain.rule([rounds(rule, count // 2, False)] * 2 + [rule] * (count % 2))

    def written_out(symbol: Symbol) -> list[Symbol]:
        if not isinstance(symbol, Counted):
            return [symbol]
        rule, least, most = symbol
        return [rounds(rule, least, False), rounds(rule, min(most - least, len(text)), True)]

    for rule, alternatives in enumerate(rules.alternatives):
        for symbols in alternatives:
            plain.add(rule, [each for symbol in symbols for each in written_out(symbol)])
    return plain


def find_captures(
    rules: RuleSet, text: str, within_part: Callable[[Lowerable, str], Iterable[Found]]
) -> Iterator[Found]:
    """The captures in a valid text, in the order in which they end."""
    data = text.encode()
    parse = _Parse(_without_counters(rules, data), data)
    pieces: list[tuple[bytes, bool]] = []
    """What the captures may hold so far, and whether each piece is ignored text."""

    # Spans still to visit, and captures still to close, each with the index of its first piece.
    pending: list[_Span | tuple[Capture, int]] = [_Span(0, 0, len(data))]
    if pending[0] not in parse.done:
        raise InvalidInputError(f"the text {text[:60]!r} does not satisfy the constraint")
    while pending:
        step = pending.pop()
        if not isinstance(step, _Span):
            yield from _close(*step, pieces)
        elif isinstance(step.symbol, int):
            if step.symbol in rules.captures:
                pending.append((rules.captures[step.symbol], len(pieces)))
            pending += parse.children(step)
        else:
            piece = data[step.start : step.end]
            pieces.append((piece, step.symbol in rules.ignored))
            if not isinstance(step.symbol, ir.Expr | Counted):
                yield from within_part(step.symbol, piece.decode(errors="replace"))


def _close(capture: Capture, first: int, pieces: list[tuple[bytes, bool]]) -> Iterator[Found]:
    solid = [index for index in range(first, len(pieces)) if not pieces[index][1]]
    text = b"".join(piece for piece, _ in pieces[solid[0] : solid[-1] + 1]) if solid else b""
    ending = capture.next_text.encode()
    if capture.body and capture.ending:
        # A lexeme that `max_tokens` cut off has no ending.
        for size in range(len(text), -1, -1):
            if ir.accepts(capture.ending, text[size:]) and ir.accepts(capture.body, text[:size]):
                text, ending = text[:size], text[size:]
                break
        if capture.hides_ending and solid:
            pieces[solid[0] : solid[-1] + 1] = [(text, False)]
    for name, value in ((capture.ending_name, ending), (capture.name, text)):
        if name is not None:
            yield name, value.decode(errors="replace")

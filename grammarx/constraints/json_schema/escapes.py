"""A constraint on what a string decodes to: the same rules, with each lexeme behind a decoder.

A decoder is the table of a transducer, which reads a string's body and writes its value as UTF-8.
The kernel's lexemes/decoded.h says how it runs.
"""

from __future__ import annotations

from functools import cache, partial
from itertools import groupby
from typing import Any

from grammarx.constraints.json_schema.text import Spelling
from grammarx.constraints.lr_table import LrTable
from grammarx.engine import ir

_Move = tuple[int, bytes, int]
"""The byte that is read, the bytes that are written, and the next state."""

_START = 0
_NOT_IN_UTF8 = bytes([0xC0, 0xC1, *range(0xF5, 0x100)])
_FIRST_PAIR, _LAST_PAIR = "d800dc00", "dbffdfff"


def decoded(lexeme: ir.Expr, spelling: Spelling, canonical: bool = False) -> ir.Expr:
    """The bodies that spell a text of `lexeme`. They may hold one of the spelling's `ends`."""
    if spelling.escapes is None:
        return lexeme
    return ir.decoded(lexeme, _decoder(spelling._replace(ends=()), canonical))


@cache
def _decoder(spelling: Spelling, canonical: bool) -> ir.Decoder:
    assert spelling.escapes is not None
    plain = spelling.escapes.plain.translate(None, _NOT_IN_UTF8)
    values = {bytes([byte]): bytes([byte]) for byte in plain}
    table = _Table()
    if canonical:
        values |= {spelling.body(chr(code)): bytes([code]) for code in range(0x80)}
        return table.finish(table.trie(sorted(values.items())))
    escapes = [(letter, bytes([code]), _START) for letter, code in spelling.escapes.short]
    escapes.append((ord("u"), b"", table.after_digits("", 0)))
    return table.finish([*table.trie(list(values.items())), (ord("\\"), b"", table.add(escapes))])


class _Table:
    """Until it is finished, states have negative numbers, and come after those they lead to."""

    def __init__(self) -> None:
        self._states: list[list[_Move]] = []
        self._by_rest: dict[tuple[int, bytes, bytes], int] = {}

    def add(self, moves: list[_Move]) -> int:
        self._states.append(moves)
        return -len(self._states)

    def finish(self, start: list[_Move]) -> ir.Decoder:
        states = [start, *reversed(self._states)]
        return ir.Decoder(
            [[(byte, output, to % len(states)) for byte, output, to in moves] for moves in states]
        )

    def trie(self, values: list[tuple[bytes, bytes]]) -> list[_Move]:
        """The first moves for these spellings and their values, in order of spelling."""
        moves = []
        for byte, group in groupby(values, lambda entry: entry[0][0]):
            rests = [(spelled[1:], value) for spelled, value in group]
            rest, value = rests[0]
            moves.append((byte, b"", self.add(self.trie(rests))) if rest else (byte, value, _START))
        return moves

    def after_digits(self, digits: str, written: int) -> int:
        """The state after these digits of a `\\u` escape, or of the two for a surrogate pair.

        Each byte is written as soon as the digits settle it. Few bits are then left to remember,
        so that the table has about a hundred states.
        """
        moves = []
        for digit in "0123456789abcdef":
            if (span := _span(digits + digit)) is None:
                continue
            low, high = span
            settled = next((i for i in range(len(low)) if low[i] != high[i]), len(low))
            state = _START
            if low != high:
                rest = len(digits), low[settled:], high[settled:]
                if rest not in self._by_rest:
                    self._by_rest[rest] = self.after_digits(digits + digit, settled)
                state = self._by_rest[rest]
            moves += [(ord(case), low[written:settled], state) for case in {digit, digit.upper()}]
        if len(digits) == 4:
            moves = [(ord("\\"), b"", self.add([(ord("u"), b"", self.add(moves))]))]
        return self.add(moves)


def _span(digits: str) -> tuple[bytes, bytes] | None:
    """The first and last character whose escape starts with these digits, in UTF-8."""
    low, high = digits.ljust(4, "0"), digits.ljust(4, "f")
    if digits == "d":
        high = _LAST_PAIR
    elif _FIRST_PAIR[:2] <= digits[:2] <= _LAST_PAIR[:2]:
        low, high = digits + _FIRST_PAIR[len(digits) :], digits + _LAST_PAIR[len(digits) :]
    try:
        first, last = (bytes.fromhex(units).decode("utf-16-be").encode() for units in (low, high))
    except UnicodeDecodeError:
        return None
    return first, last


class DecodedGrammar:
    """Stands in for a `Grammar`, and adds each rule to it with its lexemes decoded."""

    def __init__(self, grammar: ir.Grammar, spelling: Spelling, canonical: bool) -> None:
        self._grammar = grammar
        self._spelling = spelling
        self._lexeme = cache(partial(decoded, spelling=spelling, canonical=canonical))

    def __getattr__(self, name: str) -> Any:
        def method(*arguments: Any, **named: Any) -> Any:
            named = {key: self._argument(value) for key, value in named.items()}
            return getattr(self._grammar, name)(*map(self._argument, arguments), **named)

        return method

    def _argument(self, value: Any) -> Any:
        """Lexemes are given to a grammar alone, in a flat list, or in an LR table."""
        if isinstance(value, LrTable):
            return value._replace(lexemes=self._argument(value.lexemes))
        if isinstance(value, list | tuple) and any(isinstance(item, ir.Expr) for item in value):
            return list(map(self._argument, value))
        return self._lexeme(value) if isinstance(value, ir.Expr) else value

    def collection(self, *arguments: Any) -> int:
        """Keys compare as bytes, so they keep to one spelling."""
        *punctuation, members, others, least, most = arguments
        spelling = self._spelling
        return self._grammar.collection(  # type: ignore[call-arg]
            *self._argument(punctuation),
            [(spelling.body(key.decode()), *rest) for key, *rest in members],
            [(decoded(keys, spelling, canonical=True), *rest) for keys, *rest in others],
            least,
            most,
        )

"""Reads llama.cpp's grammar format.

A rule is a flat list of nodes, each after its parts and the whole body last, so that nothing
which walks a rule needs recursion.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from grammarx.constraints.places import line_and_column
from grammarx.engine import charset
from grammarx.errors import InvalidConstraintError, UnsupportedError

_MAX_COUNT = (1 << 31) - 1

_BLANK = r"(?:\s|\#[^\r\n]*+)*+"
_PIECE = re.compile(
    rf"""
      (?P<space> [ \t]+ | \#[^\r\n]* )
    | (?P<bar> {_BLANK} \| {_BLANK} )
    | (?P<newline> [\r\n] {_BLANK} )
    | (?P<head> (?P<defined> [\w-]++ ) [ \t]*+ ::= {_BLANK} )
    | (?P<name> [\w-]+ )
    | (?P<text> " (?: [^"\\] | \\. )*+ " )
    | (?P<chars> \[ (?: [^\]\\] | \\. )*+ \] )
    | (?P<count> [*+?] | \{{ \s*+ (?P<least> \d++ ) \s*+ (?: (?P<comma> , ) \s*+ (?P<most> \d*+ ) )?
                         \s*+ \}} )
    | (?P<other> . )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_CHARACTER = rf"{_ESCAPE.pattern}|."
_RANGE = re.compile(rf"({_CHARACTER})(?:-({_CHARACTER}))?", re.DOTALL)
_ESCAPED = {"t": "\t", "r": "\r", "n": "\n"} | {character: character for character in '\\"[]-'}
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_ADVICE = {
    '"': 'this string is never closed; add a "',
    "[": "this character class is never closed; add a ]",
    "{": "this count is malformed; write {m}, {m,} or {m,n}",
    ")": "this ) closes nothing; remove it or add a (",
    "'": "strings take double quotes",
}


class Text(NamedTuple):
    text: str


class Chars(NamedTuple):
    chars: charset.CharSet


class Reference(NamedTuple):
    name: str
    offset: int


class Sequence(NamedTuple):
    parts: tuple[int, ...]


class Options(NamedTuple):
    parts: tuple[int, ...]


class Repeat(NamedTuple):
    body: int
    least: int
    most: int | None


Node = Text | Chars | Reference | Sequence | Options | Repeat


@dataclass
class Rule:
    name: str
    offset: int
    nodes: list[Node] = field(default_factory=list)
    depth: int = 0
    """The deepest nesting of parentheses."""

    def add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def references(self) -> Iterator[Reference]:
        return (node for node in self.nodes if isinstance(node, Reference))


def invalid(text: str, offset: int, problem: str) -> InvalidConstraintError:
    line, column = line_and_column(text, offset)
    message = f"line {line}, column {column}: {problem}"
    return InvalidConstraintError(message, line=line, column=column)


def parse(text: str) -> list[Rule]:
    """The rules in the order written. Their references are not checked."""
    reader = _Reader(text)
    for piece in _PIECE.finditer(text):
        reader.read(piece)
    reader.end_rule()
    return reader.rules


@dataclass
class _Group:
    offset: int
    options: list[list[int]] = field(default_factory=lambda: [[]])


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.rules: list[Rule] = []
        self.groups: list[_Group] = []
        """The open rule's body and its open parentheses; empty between rules."""

    def read(self, piece: re.Match[str]) -> None:
        kind = piece.lastgroup
        if kind == "newline" and len(self.groups) == 1:
            self.end_rule()
        elif kind == "head":
            self._start_rule(piece)
        elif kind not in ("space", "newline"):
            self._read_body(piece)

    def end_rule(self) -> None:
        if len(self.groups) > 1:
            raise invalid(self.text, self.groups[-1].offset, "this ( is never closed; add a )")
        if self.groups:
            self._close_group()

    def _start_rule(self, piece: re.Match[str]) -> None:
        if len(self.groups) == 1:
            problem = (
                f"rule {piece['defined']!r} starts inside rule {self.rules[-1].name!r}; start a "
                'new line, and write an empty last alternative as ""'
            )
            raise invalid(self.text, piece.start(), problem)
        self.end_rule()
        self.rules.append(Rule(piece["defined"], piece.start()))
        self.groups.append(_Group(piece.start()))

    def _read_body(self, piece: re.Match[str]) -> None:
        if not self.groups:
            problem = (
                "expected a rule, as in `name ::= ...`; "
                "to continue one on another line, put its body in parentheses"
            )
            raise invalid(self.text, piece.start(), problem)
        rule, sequence = self.rules[-1], self.groups[-1].options[-1]
        if piece.lastgroup == "bar":
            self.groups[-1].options.append([])
        elif piece.lastgroup == "count":
            if not sequence:
                problem = f"{piece[0]!r} has nothing to repeat; put it after an item"
                raise invalid(self.text, piece.start(), problem)
            sequence[-1] = rule.add(Repeat(sequence[-1], *self._count(piece)))
        elif piece[0] == "(":
            rule.depth = max(rule.depth, len(self.groups))
            self.groups.append(_Group(piece.start()))
        elif piece[0] == ")" and len(self.groups) > 1:
            group = self._close_group()
            self.groups[-1].options[-1].append(group)
        else:
            sequence.append(rule.add(self._item(piece)))

    def _close_group(self) -> int:
        rule = self.rules[-1]
        options = [
            parts[0] if len(parts) == 1 else rule.add(Sequence(tuple(parts)))
            for parts in self.groups.pop().options
        ]
        return options[0] if len(options) == 1 else rule.add(Options(tuple(options)))

    def _item(self, piece: re.Match[str]) -> Node:
        written, offset = piece[0], piece.start()
        if piece.lastgroup == "name":
            return Reference(written, offset)
        if piece.lastgroup == "text":
            body = written[1:-1]
            return Text(_ESCAPE.sub(lambda m: self._character(m[0], offset + 1 + m.start()), body))
        if piece.lastgroup == "chars":
            return Chars(self._chars(piece))
        if written == ".":
            return Chars(charset.ALL)
        if self.text.startswith(("<", "!<"), offset):
            problem = (
                "token references such as <think> and <[1000]> are not supported; "
                "join Token(...) or Until(...) to the grammar with +"
            )
            raise self._unsupported(offset, problem, "token reference")
        advice = _ADVICE.get(written, f"unexpected {written!r}; put literal text in double quotes")
        raise invalid(self.text, offset, advice)

    def _character(self, written: str, offset: int) -> str:
        if len(written) == 1:
            return written
        if written[1] in _ESCAPED:
            return _ESCAPED[written[1]]
        if len(written) > 2 and int(written[2:], 16) <= charset.MAX_CODE_POINT:
            return chr(int(written[2:], 16))
        problem = (
            f"bad escape {written}; the escapes are "
            r"\xHH, \uHHHH, \UHHHHHHHH up to \U0010FFFF, \t, \r, \n, \\, \", \[, \] and \-"
        )
        raise invalid(self.text, offset, problem)

    def _chars(self, piece: re.Match[str]) -> charset.CharSet:
        negated = piece[0][1] == "^"
        ranges = []
        for span in _RANGE.finditer(self.text, piece.start() + 1 + negated, piece.end() - 1):
            low = self._character(span[1], span.start())
            high = self._character(span[2], span.start(2)) if span[2] else low
            if high < low:
                problem = f"the range {span[0]!r} runs backwards; swap its ends"
                raise invalid(self.text, span.start(), problem)
            ranges.append((ord(low), ord(high)))
        if not ranges:
            problem = r"this character class is empty; write \] for a bracket, or . for anything"
            raise invalid(self.text, piece.start(), problem)
        chars = charset.from_ranges(ranges)
        return charset.invert(chars) if negated else chars

    def _count(self, piece: re.Match[str]) -> tuple[int, int | None]:
        if piece[0] in _COUNTS:
            return _COUNTS[piece[0]]
        # float() reads any number of digits, which int() refuses to.
        if max(float(piece["least"]), float(piece["most"] or 0)) > _MAX_COUNT:
            problem = f"counts above {_MAX_COUNT:,} are not supported; use * or +"
            raise self._unsupported(piece.start(), problem, "huge count")
        least = int(float(piece["least"]))
        most = int(float(piece["most"])) if piece["most"] else None if piece["comma"] else least
        if most is not None and most < least:
            raise invalid(self.text, piece.start(), "this count runs backwards; swap its numbers")
        return least, most

    def _unsupported(self, offset: int, problem: str, feature: str) -> UnsupportedError:
        place = invalid(self.text, offset, problem)
        return UnsupportedError(str(place), feature=feature, line=place.line, column=place.column)

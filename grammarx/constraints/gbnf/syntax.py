"""Reads llama.cpp's grammar format, with XGrammar's additions.

The two read a few texts differently, and the dialect decides those. In XGrammar's, a line break
ends no rule, a name may hold dots, and `\\x` takes every hex digit that follows it.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import cache

from grammarx.constraints.gbnf.additions import MACROS, Arguments
from grammarx.constraints.gbnf.nodes import (
    Chars,
    Node,
    Options,
    Reference,
    Repeat,
    Rule,
    Sequence,
    Text,
    Tokens,
)
from grammarx.constraints.rules.errors import invalid, unsupported
from grammarx.constraints.rules.tokens import by_id
from grammarx.engine import charset
from grammarx.engine.limits import DEFAULT_LIMITS, Limits

DIALECTS = ("llama.cpp", "xgrammar")

_MAX_COUNT = (1 << 31) - 1
_BLANK = r"(?:\s|\#[^\r\n]*+)*+"
_STRING = r'" (?: [^"\\] | \\. )*+ "'


@cache
def _syntax(is_xgrammar: bool) -> tuple[re.Pattern[str], re.Pattern[str], re.Pattern[str]]:
    """The patterns of a piece of grammar, an escape, and a range in a class."""
    name = r"[\w-][\w.-]*+" if is_xgrammar else r"[\w-]++"
    gap = _BLANK if is_xgrammar else r"[ \t]*+"
    piece = rf"""
      (?P<space> [ \t]+ | \#[^\r\n]* )
    | (?P<bar> {_BLANK} \| {_BLANK} )
    | (?P<newline> [\r\n] {_BLANK} )
    | (?P<head> (?P<defined> {name} ) (?P<options> \[ (?: [\w\s=,.+-] | {_STRING} )*+ \] )?
                {gap} ::= {_BLANK} )
    | (?P<name> {name} )
    | (?P<text> {_STRING} )
    | (?P<chars> \[ (?: [^\]\\] | \\. )*+ \] )
    | (?P<token> !? (?: <\[ (?P<id> \d{{1,10}} ) \]> | < [^<>\s\[] [^<>\s]*+ > ) )
    | (?P<count> [*+?] | \{{ \s*+ (?P<least> \d++ ) \s*+ (?: (?P<comma> , ) \s*+
                         (?: -1 | (?P<most> \d*+ ) ) )? \s*+ \}} )
    | (?P<other> \(= | . )
    """
    digits = "+" if is_xgrammar else "{2}"
    escape = rf"\\(?:x[0-9a-fA-F]{digits}|u[0-9a-fA-F]{{4}}|U[0-9a-fA-F]{{8}}|.)"
    return (
        re.compile(piece, re.VERBOSE | re.DOTALL | re.ASCII),
        re.compile(escape, re.DOTALL),
        re.compile(rf"({escape}|.)(?:-({escape}|.))?", re.DOTALL),
    )


_OPENS_ARGUMENTS = re.compile(r"\s*+\(")
_ESCAPED = dict(zip("trnbfav0e", "\t\r\n\b\f\a\v\0\x1b", strict=True))
_ESCAPED |= {character: character for character in "\\\"'[]-/?^$.*+(){}|"}
_COUNTS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_ADVICE = {
    '"': 'this string is never closed; add a "',
    "[": "this character class is never closed; add a ]",
    "{": "this count is malformed; write {m}, {m,} or {m,n}",
    ")": "this ) closes nothing; remove it or add a (",
    "'": "strings take double quotes",
    "<": "this token is malformed; write <name> or <[id]>",
}


def parse(text: str, dialect: str = DIALECTS[0], limits: Limits = DEFAULT_LIMITS) -> list[Rule]:
    """The rules in the order written. Their references are not checked."""
    return _Reader(text, dialect == "xgrammar", limits).read()


@dataclass
class _Group:
    offset: int
    options: list[list[int]] = field(default_factory=lambda: [[]])
    lookahead_from: int | None = None
    """For `(= ...)`, how many nodes its rule had before it."""


class _Reader:
    def __init__(self, text: str, is_xgrammar: bool, limits: Limits) -> None:
        self.text, self._is_xgrammar, self._limits = text, is_xgrammar, limits
        self._piece, self._escape, self._range = _syntax(is_xgrammar)
        self._position = 0
        # A grammar for llama.cpp may have a rule of its own called Token.
        self._macros = [
            name
            for name in MACROS
            if name in text and not re.search(rf"(?<![\w-]){name}[ \t]*::=", text)
        ]
        self.rules: list[Rule] = []
        self.groups: list[_Group] = []
        """The open rule's body and its open parentheses; empty between rules."""

    def read(self) -> list[Rule]:
        while piece := self._piece.match(self.text, self._position):
            self._position, kind = piece.end(), piece.lastgroup
            if kind == "newline" and len(self.groups) == 1 and not self._is_xgrammar:
                self.end_rule()
            elif kind == "head":
                self._start_rule(piece)
            elif kind not in ("space", "newline"):
                self._read_body(piece)
        self.end_rule()
        return self.rules

    def end_rule(self) -> None:
        if len(self.groups) > 1:
            raise invalid(self.text, self.groups[-1].offset, "this ( is never closed; add a )")
        if self.groups:
            self._close_group()

    def _start_rule(self, piece: re.Match[str]) -> None:
        if len(self.groups) == 1 and not self._is_xgrammar:
            problem = (
                f"rule {piece['defined']!r} starts inside rule {self.rules[-1].name!r}; start a "
                'new line, and write an empty last alternative as ""'
            )
            raise invalid(self.text, piece.start(), problem)
        self.end_rule()
        self.rules.append(Rule(piece["defined"], piece.start()))
        self.groups.append(_Group(piece.start()))
        if piece["options"]:
            Arguments(self.text, piece.start("options"), self._unescape).set_options(self.rules[-1])

    def _read_body(self, piece: re.Match[str]) -> None:
        if not self.groups:
            problem = (
                "expected a rule, as in `name ::= ...`; "
                "to continue one on another line, put its body in parentheses, "
                'or pass dialect="xgrammar"'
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
        elif piece[0] in ("(", "(="):
            rule.depth = max(rule.depth, len(self.groups))
            lookahead_from = len(rule.nodes) if piece[0] == "(=" else None
            self.groups.append(_Group(piece.start(), lookahead_from=lookahead_from))
        elif piece[0] == ")" and len(self.groups) > 1:
            if (first := self.groups[-1].lookahead_from) is not None:
                # It tells XGrammar what follows the rule anyway, and never changes the language.
                del rule.nodes[first:], self.groups[-1]
            else:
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
        if written in self._macros and (opening := _OPENS_ARGUMENTS.match(self.text, piece.end())):
            arguments = Arguments(self.text, opening.end() - 1, self._unescape)
            self._position = arguments.end
            return arguments.macro(written, self.rules[-1], self._limits)
        if piece.lastgroup == "name":
            return Reference(written, offset)
        if piece.lastgroup == "text":
            return Text(self._unescape(offset + 1, piece.end() - 1))
        if piece.lastgroup == "token":
            token = by_id(int(piece["id"])) if piece["id"] else written.removeprefix("!")
            return Tokens((token,), negated=written[0] == "!")
        if piece.lastgroup == "chars":
            return Chars(self._chars(piece))
        if written == ".":
            return Chars(charset.ALL)
        advice = _ADVICE.get(written, f"unexpected {written!r}; put literal text in double quotes")
        raise invalid(self.text, offset, advice)

    def _unescape(self, start: int, end: int) -> str:
        written = self.text[start:end]
        return self._escape.sub(lambda m: self._character(m[0], start + m.start()), written)

    def _character(self, written: str, offset: int) -> str:
        if len(written) == 1:
            return written
        if written[1] in _ESCAPED:
            return _ESCAPED[written[1]]
        if len(written) > 2 and int(written[2:], 16) <= charset.MAX_CODE_POINT:
            return chr(int(written[2:], 16))
        problem = (
            f"bad escape {written}; the escapes are "
            r"\xHH, \uHHHH, \UHHHHHHHH up to \U0010FFFF, \t, \r, \n, and \ before a symbol"
        )
        raise invalid(self.text, offset, problem)

    def _chars(self, piece: re.Match[str]) -> charset.CharSet:
        negated = piece[0][1] == "^"
        ranges = []
        for span in self._range.finditer(self.text, piece.start() + 1 + negated, piece.end() - 1):
            low = self._character(span[1], span.start())
            high = self._character(span[2], span.start(2)) if span[2] else low
            if high < low:
                problem = f"the range {span[0]!r} runs backwards; swap its ends"
                raise invalid(self.text, span.start(), problem)
            ranges.append((ord(low), ord(high)))
        if not ranges and not negated:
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
            raise unsupported(self.text, piece.start(), problem, "huge count")
        least = int(float(piece["least"]))
        most = int(float(piece["most"])) if piece["most"] else None if piece["comma"] else least
        if most is not None and most < least:
            raise invalid(self.text, piece.start(), "this count runs backwards; swap its numbers")
        return least, most

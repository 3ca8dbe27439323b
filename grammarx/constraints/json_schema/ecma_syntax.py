"""The parser for ECMA-262 patterns, read as with the `u` flag: a character is a code point.

Like browsers without that flag, it takes a stray brace or bracket, or an escaped punctuation mark,
as itself. An unknown escaped letter is an error, since `\\A` or `\\z` would silently mean a letter.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from grammarx.engine import charset
from grammarx.engine.charset import CharSet
from grammarx.errors import InvalidConstraintError, UnsupportedError


class Chars(NamedTuple):
    members: CharSet


class Sequence(NamedTuple):
    parts: tuple[Tree, ...]


class Options(NamedTuple):
    parts: tuple[Tree, ...]


class Repeat(NamedTuple):
    body: Tree
    least: int
    most: int | None


class Look(NamedTuple):
    body: Tree
    behind: bool
    negated: bool


class Anchor(NamedTuple):
    at_start: bool


Tree = Chars | Sequence | Options | Repeat | Look | Anchor

_WORD = charset.from_ranges([(48, 57), (65, 90), (95, 95), (97, 122)])
_LINE_ENDS = charset.from_text("\n\r\u2028\u2029")
_SPACES = charset.from_text("\t\v\f \xa0\u1680\u202f\u205f\u3000\ufeff")
_CLASSES: dict[str, CharSet] = {
    "d": ((48, 57),),
    "w": _WORD,
    "s": charset.from_ranges([*_SPACES, *_LINE_ENDS, (0x2000, 0x200A)]),
}
_CLASSES |= {letter.upper(): charset.invert(chars) for letter, chars in _CLASSES.items()}
_CONTROLS = {"b": 8, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
_DOT = Chars(charset.invert(_LINE_ENDS))

_QUANTIFIER = re.compile(r"(?:([*+?])|\{([0-9]{1,99})(,([0-9]{1,99})?)?\})\??")
_GROUP = re.compile(r"\((?:\?(?::|(<?)([=!])|P?<[\w$]+>)|(?!\?))")
_FLAGS = re.compile(r"\(\?[a-z-]+[:)]")
_PROPERTY = re.compile(r"([pP])\{(\w+(?:=\w+)?)\}", re.ASCII)
_CODE = re.compile(
    r"u([dD][89abAB]..)\\u([dD][c-fC-F]..)|u(....)|x(..)|u\{(.+)\}|c([A-Za-z])|0(?![0-9])".replace(
        ".", "[0-9a-fA-F]"
    )
)


def _word_boundary(negated: bool) -> Tree:
    word = Chars(_WORD)
    return Options(
        tuple(
            Sequence((Look(word, True, outside), Look(word, False, outside == negated)))
            for outside in (False, True)
        )
    )


@lru_cache(maxsize=256)
def _property(name: str) -> CharSet | None:
    import regex  # Unlike unicodedata, it knows scripts and binary properties.

    try:
        runs = regex.finditer(rf"\p{{{name}}}+", charset.first_planes())
    except regex.error:
        return None
    return tuple((run.start(), run.end() - 1) for run in runs)


@dataclass
class _Group:
    look: tuple[bool, bool] | None = None
    options: list[list[Tree]] = field(default_factory=lambda: [[]])

    def tree(self) -> Tree:
        options = [
            parts[0] if len(parts) == 1 else Sequence(tuple(parts)) for parts in self.options
        ]
        body = options[0] if len(options) == 1 else Options(tuple(options))
        return body if self.look is None else Look(body, *self.look)


class _Parser:
    def __init__(self, source: str) -> None:
        self.source = source
        self.position = 0
        self.depth = 0

    def parse(self) -> Tree:
        groups = [_Group()]
        repeatable = False
        while self.position < len(self.source):
            parts = groups[-1].options[-1]
            character = self.source[self.position]
            if character in "*+?{" and (quantifier := self._take(_QUANTIFIER)):
                if not repeatable:
                    raise self._error("nothing to repeat")
                parts[-1] = Repeat(parts[-1], *self._bounds(quantifier))
                repeatable = False
                continue
            repeatable = character not in "(|^$"
            if character == "(":
                groups.append(self._open_group())
                self.depth = max(self.depth, len(groups) - 1)
                continue
            self.position += 1
            if character == "|":
                groups[-1].options.append([])
            elif character != ")":
                parts.append(self._atom(character))
            elif len(groups) > 1:
                inner = groups.pop().tree()
                groups[-1].options[-1].append(inner)
            else:
                raise self._error("a ) that closes nothing")
        if len(groups) > 1:
            raise self._error("a ( that is never closed")
        return groups[0].tree()

    def _take(self, syntax: re.Pattern[str]) -> re.Match[str] | None:
        if match := syntax.match(self.source, self.position):
            self.position = match.end()
        return match

    def _skip(self, text: str) -> bool:
        found = self.source.startswith(text, self.position)
        self.position += found
        return found

    def _next(self, unfinished: str) -> str:
        if self.position == len(self.source):
            raise self._error(unfinished)
        self.position += 1
        return self.source[self.position - 1]

    def _error(self, problem: str) -> InvalidConstraintError:
        return InvalidConstraintError(f"{problem}, near character {max(self.position, 1)}")

    def _bounds(self, quantifier: re.Match[str]) -> tuple[int, int | None]:
        symbol, least, comma, most = quantifier.groups()
        if symbol:
            return int(symbol == "+"), 1 if symbol == "?" else None
        if most and int(most) < int(least):
            raise self._error("repeat bounds in the wrong order")
        if int(most or least) >= 2**31:
            raise UnsupportedError("it counts to 2**31 or more; use a smaller count, or none")
        return int(least), int(most) if most else None if comma else int(least)

    def _open_group(self) -> _Group:
        if opening := self._take(_GROUP):
            return _Group((opening[1] == "<", opening[2] == "!") if opening[2] else None)
        if self._take(_FLAGS):
            raise UnsupportedError("it has inline flags; spell out the cases instead, as in [Aa]")
        raise self._error("an unknown kind of group")

    def _atom(self, character: str) -> Tree:
        if character in "^$":
            return Anchor(character == "^")
        if character == ".":
            return _DOT
        if character == "[":
            return Chars(self._class())
        if character != "\\":
            return Chars(_members(ord(character)))
        if self._skip("b"):
            return _word_boundary(negated=False)
        if self._skip("B"):
            return _word_boundary(negated=True)
        if self.source.startswith((*"123456789", "k<"), self.position):
            raise UnsupportedError("it has a backreference; list the alternatives instead")
        return Chars(_members(self._escape()))

    def _class(self) -> CharSet:
        negated = self._skip("^")
        ranges: list[tuple[int, int]] = []
        while not self._skip("]"):
            low = self._class_atom()
            if self.source.startswith("-]", self.position) or not self._skip("-"):
                ranges += _members(low)
                continue
            high = self._class_atom()
            if isinstance(low, tuple) or isinstance(high, tuple):
                ranges += _members(low) + _members(ord("-")) + _members(high)
            elif low <= high:
                ranges.append((low, high))
            else:
                raise self._error("a range in the wrong order")
        chars = charset.from_ranges(ranges)
        return charset.invert(chars) if negated else chars

    def _class_atom(self) -> int | CharSet:
        character = self._next("a [ that is never closed")
        return self._escape() if character == "\\" else ord(character)

    def _escape(self) -> int | CharSet:
        if code := self._take(_CODE):
            if code[1]:
                return 0x10000 + (int(code[1], 16) % 1024 << 10) + int(code[2], 16) % 1024
            if code[6]:
                return ord(code[6]) % 32
            value = int(code[3] or code[4] or code[5] or "0", 16)
            if value > charset.MAX_CODE_POINT:
                raise self._error("a code point beyond Unicode")
            return value
        if named := self._take(_PROPERTY):
            chars = _property(named[2])
            if chars is None:
                raise self._error(f"the unknown Unicode property {named[2]}")
            return chars if named[1] == "p" else charset.invert(chars)
        character = self._next("a \\ with nothing after it")
        if character in _CLASSES:
            return _CLASSES[character]
        if character in _CONTROLS:
            return _CONTROLS[character]
        if character.isascii() and character.isalnum():
            raise self._error(f"the unknown escape \\{character}")
        return ord(character)


def _members(atom: int | CharSet) -> CharSet:
    return ((atom, atom),) if isinstance(atom, int) else atom


def parse(source: str) -> tuple[Tree, int]:
    """A pattern's tree, and how deeply its groups nest."""
    parser = _Parser(source)
    return parser.parse(), parser.depth

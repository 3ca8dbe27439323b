"""Reads ECMA-262 patterns as with the `u` flag: a character is a code point.

Like browsers without that flag, it takes a stray brace or bracket, or an escaped punctuation mark,
as itself. An unknown escaped letter is an error, since `\\A` or `\\z` would silently mean a letter.
Besides the standard's `(?i:...)` it takes `(?i)` and the flag `x`, which schemas borrow from other
engines.
"""

from __future__ import annotations

import re

from grammarx.constraints.places import line_and_column
from grammarx.constraints.regex import faults, tree
from grammarx.constraints.regex.properties import unicode_property
from grammarx.constraints.regex.scanner import Scanner, flag_letters
from grammarx.constraints.regex.tree import Chars, Parsed, Tree
from grammarx.engine import charset
from grammarx.engine.charset import CharSet
from grammarx.errors import InvalidConstraintError

_WORD = charset.from_ranges([(48, 57), (65, 90), (95, 95), (97, 122)])
_LINE_ENDS = charset.from_text("\n\r\u2028\u2029")
_SPACES = charset.from_text("\t\v\f \xa0\u1680\u202f\u205f\u3000\ufeff")
_CLASSES: dict[str, CharSet] = {
    "d": ((48, 57),),
    "w": _WORD,
    "s": charset.from_ranges([*_SPACES, *_LINE_ENDS, (0x2000, 0x200A)]),
}
_CONTROLS = {"b": 8, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
_DOT = Chars(charset.invert(_LINE_ENDS))

_GROUP = re.compile(r"\((?:\?(?::|(<?)([=!])|P?<[\w$]+>)|(?!\?))")
_PROPERTY = re.compile(r"([pP])\{(\w+(?:=\w+)?)\}", re.ASCII)
_CODE = re.compile(
    r"u([dD][89abAB]..)\\u([dD][c-fC-F]..)|u(....)|x(..)|u\{(.+)\}|c([A-Za-z])|0(?![0-9])".replace(
        ".", "[0-9a-fA-F]"
    )
)


def parse(source: str, flags: int = 0) -> Parsed:
    return _Parser(source, flag_letters(flags)).parse()


class _Parser(Scanner):
    known_flags = "imsux"
    quantifier = re.compile(r"(?:([*+?])|\{([0-9]{1,99})(,([0-9]{1,99})?)?\})\??")
    repeats_anything = False

    def error(self, problem: str, position: int | None = None) -> InvalidConstraintError:
        position = max(self.position - 1, 0) if position is None else position
        line, column = line_and_column(self.source, position)
        message = f"{problem}, near character {position + 1}"
        return InvalidConstraintError(message, line=line, column=column)

    def open_group(self) -> tuple[bool, bool] | None:
        if opening := self.take(_GROUP):
            return (opening[1] == "<", opening[2] == "!") if opening[2] else None
        raise self.error("an unknown kind of group", self.position)

    def atom(self, character: str) -> Tree:
        if character in "^$":
            if "m" in self.flags:
                return tree.line_edge(character == "^", _LINE_ENDS)
            return tree.TEXT_START if character == "^" else tree.TEXT_END
        if character == ".":
            return Chars(charset.ALL) if "s" in self.flags else _DOT
        if character == "[":
            return Chars(self._class())
        if character != "\\":
            return Chars(self.members(ord(character)))
        if (wanted := self.skip("b")) or self.skip("B"):
            return tree.word_boundary(self.members(_WORD), wanted)
        if self.source.startswith((*"123456789", "k<"), self.position):
            raise faults.uses_a_group(self.source, self.position - 1)
        return Chars(self.members(self._escape()))

    def _class(self) -> CharSet:
        negated = self.skip("^")
        ranges: list[tuple[int, int]] = []
        while not self.skip("]"):
            low = self._class_atom()
            if self.source.startswith("-]", self.position) or not self.skip("-"):
                ranges += self.members(low)
                continue
            high = self._class_atom()
            if isinstance(low, tuple) or isinstance(high, tuple):
                ranges += self.members(low) + self.members(ord("-")) + self.members(high)
            elif low <= high:
                ranges += self.members(((low, high),))
            else:
                raise self.error("a range in the wrong order")
        chars = charset.from_ranges(ranges)
        return charset.invert(chars) if negated else chars

    def _class_atom(self) -> int | CharSet:
        character = self.next_character("a [ that is never closed")
        return self._escape() if character == "\\" else ord(character)

    def _escape(self) -> int | CharSet:
        if code := self.take(_CODE):
            if code[1]:
                return 0x10000 + (int(code[1], 16) % 1024 << 10) + int(code[2], 16) % 1024
            if code[6]:
                return ord(code[6]) % 32
            value = int(code[3] or code[4] or code[5] or "0", 16)
            if value > charset.MAX_CODE_POINT:
                raise self.error("a code point beyond Unicode")
            return value
        if named := self.take(_PROPERTY):
            chars = unicode_property(named[2])
            if chars is None:
                raise self.error(f"the unknown Unicode property {named[2]}")
            return chars if named[1] == "p" else charset.invert(chars)
        character = self.next_character("a \\ with nothing after it")
        if character in "dsw":
            return _CLASSES[character]
        if character in "DSW":
            return charset.invert(self.members(_CLASSES[character.lower()]))
        if character in _CONTROLS:
            return _CONTROLS[character]
        if character.isascii() and character.isalnum():
            raise self.error(f"the unknown escape \\{character}")
        return ord(character)

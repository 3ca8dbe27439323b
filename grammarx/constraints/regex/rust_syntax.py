r"""Reads the syntax of Rust's `regex` crate, which pydantic and llguidance use.

The crate's Unicode version is not known here. So a character newer than this Python's Unicode is
in neither `\w` nor `\W`, and likewise for `\d` and `\p{...}`. No version then refuses a match.
"""

from __future__ import annotations

import re

from grammarx.constraints.regex import faults, tree
from grammarx.constraints.regex.properties import (
    newer_than_python,
    unicode_property,
    word_characters,
)
from grammarx.constraints.regex.scanner import Scanner, flag_letters
from grammarx.constraints.regex.tree import Chars, Look, Parsed, Tree
from grammarx.constraints.regex.unicode_sets import category
from grammarx.engine import charset
from grammarx.engine.charset import CharSet
from grammarx.errors import InvalidConstraintError


def _ranges(ends: str) -> CharSet:
    return charset.from_ranges(zip(map(ord, ends[::2]), map(ord, ends[1::2]), strict=True))


_POSIX = {
    "alnum": _ranges("09AZaz"),
    "alpha": _ranges("AZaz"),
    "ascii": _ranges("\0\x7f"),
    "blank": _ranges("\t\t  "),
    "cntrl": _ranges("\0\x1f\x7f\x7f"),
    "digit": _ranges("09"),
    "graph": _ranges("!~"),
    "lower": _ranges("az"),
    "print": _ranges(" ~"),
    "punct": _ranges("!/:@[`{~"),
    "space": _ranges("\t\r  "),
    "upper": _ranges("AZ"),
    "word": _ranges("09AZ__az"),
    "xdigit": _ranges("09AFaf"),
}
_ASCII_CLASSES = {"d": _POSIX["digit"], "s": _POSIX["space"], "w": _POSIX["word"]}
_WHITE_SPACE = charset.from_ranges(
    _ranges("\t\r\u2000\u200a") + charset.from_text(" \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000")
)
_CONTROLS = {"a": 7, "t": 9, "n": 10, "v": 11, "f": 12, "r": 13}
_LF, _CR, _CRLF = map(charset.from_text, ("\n", "\r", "\r\n"))
_NOT_INSIDE_CRLF = tree.Options([Look(Chars(_CR), True, True), Look(Chars(_LF), False, True)])

_GROUP = re.compile(r"\((?:\?(?::|P?<[^\W\d][\w.\[\]]*>)|(?!\?))")
_LOOKAROUND = re.compile(r"\(\?<?[=!]")
_POSIX_CLASS = re.compile(rf"\[:(\^?)({'|'.join(_POSIX)}):\]")
_OPERATOR = re.compile(r"&&|--|~~")
_WORD_EDGE = re.compile(r"[<>]|b\{(start|end)(-half)?\}")
_PROPERTY = re.compile(r"([pP])(?:\{([\w .&-]+)(?:(!=|[=:])([\w .&-]+))?\}|(\w))", re.ASCII)
_CODE = re.compile(r"x(..)|u(....)|U(.{8})|[xuU]\{(.+)\}".replace(".", "[0-9a-fA-F]"))


def parse(source: str, flags: int = 0) -> Parsed:
    """`re.ASCII` turns the flag `u` off."""
    letters = flag_letters(flags)
    return _Parser(source, letters if flags & re.ASCII.value else letters | {"u"}).parse()


class _Parser(Scanner):
    known_flags = "imsuxRU"
    quantifier = re.compile(r"(?:([*+?])|\{\s*([0-9]{1,99})\s*(,\s*([0-9]{1,99})?\s*)?\})\??")
    repeats_anything = True

    _uses_unicode_data = False
    """Whether the class being read depends on the version of Unicode."""

    def error(self, problem: str, position: int | None = None) -> InvalidConstraintError:
        position = max(self.position - 1, 0) if position is None else position
        advice = "the syntax is that of Rust's regex crate"
        return faults.malformed(self.source, position, f"{problem}; {advice}")

    def open_group(self) -> None:
        if _LOOKAROUND.match(self.source, self.position):
            raise self.error("there are no lookarounds", self.position)
        if not self.take(_GROUP):
            raise self.error("an unknown kind of group", self.position)

    def members(self, atom: int | CharSet) -> CharSet:
        chars = super().members(atom)
        if "u" in self.flags or "i" not in self.flags:
            return chars
        exact = ((atom, atom),) if isinstance(atom, int) else atom
        letters = super().members(charset.intersect(exact, _POSIX["alpha"]))
        return charset.from_ranges(exact + charset.intersect(letters, _POSIX["alpha"]))

    def atom(self, character: str) -> Tree:
        self._uses_unicode_data = False
        if character in "^$":
            return self._anchor(character == "^")
        if character == ".":
            line_ends = () if "s" in self.flags else _CRLF if "R" in self.flags else _LF
            return Chars(charset.invert(line_ends))
        if character == "[":
            return Chars(self._class())
        if character == "{":
            raise self.error(r"a malformed count; write {m}, {m,} or {m,n}, or \{ for a brace")
        if character != "\\":
            return Chars(self.members(ord(character)))
        return self._assertion() or Chars(self.members(self._escape()))

    def _anchor(self, at_start: bool) -> Tree:
        if "m" not in self.flags:
            return tree.TEXT_START if at_start else tree.TEXT_END
        if "R" not in self.flags:
            return tree.line_edge(at_start, _LF)
        return tree.Sequence([tree.line_edge(at_start, _CRLF), _NOT_INSIDE_CRLF])

    def _assertion(self) -> Tree | None:
        if (at_start := self.skip("A")) or self.skip("z"):
            return tree.TEXT_START if at_start else tree.TEXT_END
        if edge := self.take(_WORD_EDGE):
            starts = edge[0] == "<" or edge[1] == "start"
            if edge[2]:
                return Look(Chars(self._perl_class("w")), behind=starts, negated=True)
            return tree.word_edge(self._perl_class("w"), not starts, starts)
        if (wanted := self.skip("b")) or self.skip("B"):
            return tree.word_boundary(self._perl_class("w"), wanted)
        return None

    def _class(self) -> CharSet:
        """The rest of a class. The set operators have equal precedence, below that of a union."""
        start = self.position - 1
        self.skip_blanks()
        negated = self.skip("^")
        chars = self._union(start, opens_class=True)
        while operator := self.take(_OPERATOR):
            other = self._union(start, opens_class=False)
            if operator[0] == "&&":
                chars = charset.intersect(chars, other)
            else:
                gained = charset.intersect(other, self._invert(chars)) * (operator[0] == "~~")
                chars = charset.from_ranges(charset.intersect(chars, self._invert(other)) + gained)
        self.position += 1
        return self._invert(chars) if negated else chars

    def _union(self, start: int, opens_class: bool) -> CharSet:
        """The members up to the next operator or the closing bracket."""
        ranges: list[tuple[int, int]] = []
        self.skip_blanks()
        while opens_class and self.skip("-"):
            ranges += charset.from_text("-")
            self.skip_blanks()
        if opens_class and not ranges and self.skip("]"):
            ranges += charset.from_text("]")
        while not self.source.startswith(("]", "&&", "--", "~~"), self.skip_blanks()):
            if self.position == len(self.source):
                raise self.error("a [ that is never closed", start)
            if posix := self.take(_POSIX_CLASS):
                chars = self.members(_POSIX[posix[2]])
                ranges += charset.invert(chars) if posix[1] else chars
            else:
                ranges += self._class() if self.skip("[") else self.members(self._range())
        return charset.from_ranges(ranges)

    def _range(self) -> int | CharSet:
        start = self.position
        low = self._class_atom()
        dash = self.skip_blanks()
        if not self.skip("-") or self.source.startswith(("]", "-"), self.skip_blanks()):
            self.position = dash
            return low
        high = self._class_atom()
        if isinstance(low, tuple) or isinstance(high, tuple):
            raise self.error(r"a range must run between two characters; write \- for a dash", start)
        if low > high:
            raise self.error("a range in the wrong order", start)
        return ((low, high),)

    def _class_atom(self) -> int | CharSet:
        character = self.next_character("a [ that is never closed")
        return self._escape() if character == "\\" else ord(character)

    def _escape(self) -> int | CharSet:
        start = self.position - 1
        if code := self.take(_CODE):
            value = int(code[code.lastindex or 0], 16)
            if value > charset.MAX_CODE_POINT or 0xD800 <= value <= 0xDFFF:
                raise self.error("a number that is no Unicode character", start)
            if code[1] and value > 0x7F and "u" not in self.flags:
                problem = "it names a byte that is no UTF-8 by itself; write the whole character"
                raise faults.unsupported(self.source, start, problem, "raw byte")
            return value
        if named := self.take(_PROPERTY):
            return self._property(named)
        character = self.next_character("a \\ with nothing after it")
        if character in "dsw":
            return self._perl_class(character)
        if character in "DSW":
            return self._invert(self._perl_class(character.lower()))
        if character in _CONTROLS:
            return _CONTROLS[character]
        if character in "0123456789":
            raise self.error("there are no backreferences or octal escapes", start)
        if character.isalnum() or not character.isascii() or character in "<>":
            raise self.error(f"the unknown escape \\{character}", start)
        return ord(character)

    def _perl_class(self, letter: str) -> CharSet:
        if "u" not in self.flags:
            return _ASCII_CLASSES[letter]
        if letter == "s":
            return _WHITE_SPACE
        self._uses_unicode_data = True
        if letter == "d":
            return category("d")
        return charset.subtract(word_characters(), newer_than_python())

    def _property(self, named: re.Match[str]) -> CharSet:
        sign, key, relation, value, letter = named.groups()
        name = letter or (f"{key}={value}" if relation else key)
        chars = unicode_property(name)
        if chars is None:
            raise self.error(f"the unknown Unicode property {name}", named.start() - 1)
        self._uses_unicode_data = True
        chars = self.members(charset.subtract(chars, newer_than_python()))
        return self._invert(chars) if (sign == "P") != (relation == "!=") else chars

    def _invert(self, chars: CharSet) -> CharSet:
        others = charset.invert(chars)
        return charset.subtract(others, newer_than_python()) if self._uses_unicode_data else others

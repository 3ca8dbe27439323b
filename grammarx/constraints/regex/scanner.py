"""What the parsers of ECMA's and Rust's patterns share: groups, alternatives, repeats and flags.

Open groups are kept on a list, so nesting costs no stack.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from grammarx.constraints.regex import faults, tree
from grammarx.constraints.regex.properties import fold_case
from grammarx.constraints.regex.tree import Parsed, Tree
from grammarx.engine.charset import CharSet
from grammarx.errors import InvalidConstraintError

_FLAG_LETTERS = {"i": re.I.value, "m": re.M.value, "s": re.S.value, "x": re.X.value}
_FLAG_GROUP = re.compile(r"\(\?(?=[-A-Za-z])([A-Za-z]*)(?:-([A-Za-z]+))?([:)])")
_BLANKS = re.compile(r"(?:\s|#[^\n]*+)*+")
# It leaves out a last character that is repeated.
_PLAIN_TEXT = re.compile(r"[^\\^$.|?*+()\[\]{}]{2,}(?![*+?{])")


def flag_letters(flags: int) -> frozenset[str]:
    return frozenset(letter for letter, bit in _FLAG_LETTERS.items() if flags & bit)


@dataclass
class Group:
    start: int
    outer_flags: frozenset[str]
    look: tuple[bool, bool] | None = None
    """Whether it looks behind, and whether it is negated."""

    options: list[list[Tree]] = field(default_factory=lambda: [[]])

    def closed(self) -> Tree:
        options = list(map(tree.sequence, self.options))
        body = options[0] if len(options) == 1 else tree.Options(options)
        return body if self.look is None else tree.Look(body, *self.look)


class Scanner(ABC):
    known_flags: ClassVar[str]
    quantifier: ClassVar[re.Pattern[str]]
    """Its groups are the sign, the least count, the comma and the greatest count."""

    repeats_anything: ClassVar[bool]
    """Whether an anchor or a repeat can itself be repeated."""

    def __init__(self, source: str, flags: frozenset[str]) -> None:
        self.source = source
        self.flags = flags
        self.position = 0

    @abstractmethod
    def error(self, problem: str, position: int | None = None) -> InvalidConstraintError:
        """The error at `position`, or else at the character that was read last."""

    @abstractmethod
    def open_group(self) -> tuple[bool, bool] | None:
        """Read the opening of a group that sets no flags. Gives its `Group.look`."""

    @abstractmethod
    def atom(self, character: str) -> Tree:
        """Read the rest of the item that starts with this character."""

    def parse(self) -> Parsed:
        groups = [Group(0, self.flags)]
        depth = stacked = 0
        repeatable = False
        while self.skip_blanks() < len(self.source):
            parts = groups[-1].options[-1]
            start, character = self.position, self.source[self.position]
            if character in "*+?{" and (count := self.take(self.quantifier)):
                if not repeatable:
                    raise self.error("nothing to repeat", start)
                stacked = stacked + 1 if isinstance(parts[-1], tree.Repeat) else 0
                depth = max(depth, len(groups) - 1 + stacked * self.repeats_anything)
                parts[-1] = tree.Repeat(parts[-1], *self._bounds(count))
                repeatable = self.repeats_anything
                continue
            repeatable = character not in ("(|" if self.repeats_anything else "(|^$")
            if character == "(":
                self._open(groups)
                depth = max(depth, len(groups) - 1)
            elif self.flags.isdisjoint("ix") and (text := self.take(_PLAIN_TEXT)):
                parts.append(tree.Text(text[0]))
            else:
                self.position += 1
                if character == "|":
                    groups[-1].options.append([])
                elif character == ")":
                    self._close(groups)
                else:
                    parts.append(self.atom(character))
        if len(groups) > 1:
            raise self.error("a ( that is never closed", groups[-1].start)
        return Parsed(groups[0].closed(), depth)

    def _open(self, groups: list[Group]) -> None:
        group = Group(self.position, self.flags)
        setting = self.take(_FLAG_GROUP)
        if not setting:
            group.look = self.open_group()
        elif unknown := set(setting[1] + (setting[2] or "")) - set(self.known_flags):
            raise self.error(f"the unknown flag {min(unknown)}", group.start)
        else:
            self.flags = self.flags.union(setting[1]).difference(setting[2] or "")
        if not setting or setting[3] == ":":
            groups.append(group)

    def _close(self, groups: list[Group]) -> None:
        if len(groups) == 1:
            raise self.error("a ) that closes nothing")
        group = groups.pop()
        self.flags = group.outer_flags
        groups[-1].options[-1].append(group.closed())

    def _bounds(self, count: re.Match[str]) -> tuple[int, int | None]:
        sign, least, comma, most = count.groups()
        if sign:
            return int(sign == "+"), 1 if sign == "?" else None
        if most and int(most) < int(least):
            raise self.error("repeat bounds in the wrong order", count.start())
        if int(most or least) >= 2**31:
            problem = "it counts to 2**31 or more; use a smaller count, or none"
            raise faults.unsupported(self.source, count.start(), problem, "huge count")
        return int(least), int(most) if most else None if comma else int(least)

    def skip_blanks(self) -> int:
        """Pass any whitespace and comments that the flag `x` allows. Gives the new position."""
        if "x" in self.flags:
            self.take(_BLANKS)
        return self.position

    def take(self, syntax: re.Pattern[str]) -> re.Match[str] | None:
        if match := syntax.match(self.source, self.position):
            self.position = match.end()
        return match

    def skip(self, text: str) -> bool:
        found = self.source.startswith(text, self.position)
        self.position += found * len(text)
        return found

    def next_character(self, unfinished: str) -> str:
        if self.position == len(self.source):
            raise self.error(unfinished)
        self.position += 1
        return self.source[self.position - 1]

    def members(self, atom: int | CharSet) -> CharSet:
        """A code point or a set, with its other cases if the flag `i` is on."""
        chars = ((atom, atom),) if isinstance(atom, int) else atom
        return fold_case(chars) if "i" in self.flags else chars

"""The tree that every regex syntax is read into.

The parsers settle all flags, so a node means the same wherever it stands. Nodes compare by
identity, and are never changed once built.
"""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from grammarx.engine import charset
from grammarx.engine.charset import CharSet

UNBOUNDED = sys.maxsize
"""The width of a pattern that can match texts of any length."""


@dataclass(slots=True, eq=False)
class Text:
    text: str


@dataclass(slots=True, eq=False)
class Chars:
    members: CharSet


@dataclass(slots=True, eq=False)
class Sequence:
    parts: list[Tree]


@dataclass(slots=True, eq=False)
class Options:
    parts: list[Tree]


@dataclass(slots=True, eq=False)
class Repeat:
    body: Tree
    least: int
    most: int | None
    lazy: bool = False


@dataclass(slots=True, eq=False)
class Atomic:
    """Only the match of `body` that a backtracking engine finds first."""

    body: Tree


@dataclass(slots=True, eq=False)
class Look:
    body: Tree
    behind: bool = False
    negated: bool = False


@dataclass(slots=True, eq=False)
class Anchor:
    """The start or the end of the text."""

    at_start: bool
    wider: Tree | None = None
    """For an anchor that also holds elsewhere, such as at line ends: the whole condition."""


Tree = Text | Chars | Sequence | Options | Repeat | Atomic | Look | Anchor

EMPTY = Sequence([])
TEXT_START = Anchor(at_start=True)
TEXT_END = Anchor(at_start=False)


class Parsed(NamedTuple):
    tree: Tree
    depth: int
    """How deeply the pattern nests. Check it against the limits before walking the tree."""


def sequence(parts: list[Tree]) -> Tree:
    return parts[0] if len(parts) == 1 else Sequence(parts)


def line_edge(at_start: bool, line_ends: CharSet) -> Anchor:
    """`^` or `$` in multi-line mode."""
    return Anchor(at_start, Look(Chars(charset.invert(line_ends)), behind=at_start, negated=True))


def word_edge(word: CharSet, after_word: bool, before_word: bool) -> Tree:
    """A place that has a word character, or has none, on each side."""
    chars = Chars(word)
    return Sequence([Look(chars, True, not after_word), Look(chars, False, not before_word)])


@lru_cache(maxsize=8)
def word_boundary(word: CharSet, wanted: bool) -> Tree:
    r"""`\b` if a boundary is `wanted`, or else `\B`."""
    return Options([word_edge(word, after, after != wanted) for after in (True, False)])


def width(tree: Tree) -> tuple[int, int]:
    """The fewest and the most characters in a match."""
    if isinstance(tree, Chars):
        return 1, 1
    if isinstance(tree, Text):
        return len(tree.text), len(tree.text)
    if isinstance(tree, Atomic):
        return width(tree.body)
    if isinstance(tree, Repeat):
        least, most = width(tree.body)
        rounds = UNBOUNDED if tree.most is None else tree.most
        return min(least * tree.least, UNBOUNDED - 1), min(most * rounds, UNBOUNDED)
    if isinstance(tree, Look | Anchor) or not tree.parts:
        return 0, 0
    leasts, mosts = zip(*map(width, tree.parts), strict=True)
    if isinstance(tree, Options):
        return min(leasts), max(mosts)
    return min(sum(leasts), UNBOUNDED - 1), min(sum(mosts), UNBOUNDED)


def first_ranges(tree: Tree) -> Iterator[tuple[int, int]]:
    """A superset of the characters that a match can start with."""
    if isinstance(tree, Chars):
        yield from tree.members
    elif isinstance(tree, Text):
        yield from charset.from_text(tree.text[:1])
    elif isinstance(tree, Repeat | Atomic):
        yield from first_ranges(tree.body)
    elif isinstance(tree, Sequence | Options):
        for part in tree.parts:
            yield from first_ranges(part)
            if isinstance(tree, Sequence) and width(part)[0]:
                return

"""Reads Python's patterns. No other module touches the private parser of `re`."""

from __future__ import annotations

import re
from itertools import groupby, islice
from re import _compiler, _parser  # type: ignore[attr-defined]
from re import _constants as op
from typing import Any

from grammarx.constraints.regex import faults, tree
from grammarx.constraints.regex.tree import Parsed, Tree
from grammarx.constraints.regex.unicode_sets import case_variants, category, ignoring_case
from grammarx.engine import charset
from grammarx.engine.charset import CharSet
from grammarx.engine.memo import memoize
from grammarx.errors import InvalidConstraintError, UnsupportedError

_Item = tuple[Any, Any]
"""An operator of the parser, and its argument."""

_CHARACTERS = (op.LITERAL, op.NOT_LITERAL, op.ANY, op.IN)
_REPEATS = (op.MAX_REPEAT, op.MIN_REPEAT, op.POSSESSIVE_REPEAT)
_REFERENCES = (op.GROUPREF, op.GROUPREF_EXISTS)
_CATEGORY_LETTERS = {
    op.CATEGORY_DIGIT: "d",
    op.CATEGORY_NOT_DIGIT: "D",
    op.CATEGORY_SPACE: "s",
    op.CATEGORY_NOT_SPACE: "S",
    op.CATEGORY_WORD: "w",
    op.CATEGORY_NOT_WORD: "W",
}
# Escapes, classes and comments are matched only to be skipped.
_LOOKBEHIND_OPENER = r"(?s)\\.|\[\^?\]?(?:\\.|[^]\\])*+\]|\(\?#[^)]*\)|(\(\?<[=!])"

# Before Python 3.14, \B fails on the empty text.
_EMPTY_TEXT_HAS_NON_BOUNDARY = re.fullmatch(r"\B", "") is not None
_NOT_EMPTY_TEXT = tree.Look(tree.Sequence([tree.TEXT_START, tree.TEXT_END]), negated=True)

_NEWLINE = charset.from_text("\n")
_LINE_START = tree.line_edge(True, _NEWLINE)
_LINE_END = tree.line_edge(False, _NEWLINE)
_LAST_LINE_END = tree.Anchor(
    False, tree.Look(tree.Sequence([tree.Repeat(tree.Text("\n"), 0, 1), tree.TEXT_END]))
)


def parse(pattern: str, flags: int, loosely: bool = False) -> Parsed:
    """With `loosely`, a pattern that uses what a group captured gives a superset of its matches."""
    state = _State()
    try:
        items = _parser.parse(pattern, flags, state)
    except re.error as cause:
        raise _malformed(pattern, cause.pos, cause.msg) from None
    except (OverflowError, ValueError) as cause:
        raise _malformed(pattern, None, str(cause)) from None
    if not loosely and (end := state.first_reference_end) is not None:
        start = max(pattern.rfind("\\", 0, end), pattern.rfind("(?", 0, end))
        feature = "conditional" if pattern.startswith("(?(", start) else "backreference"
        raise faults.uses_a_group(pattern, start, feature)
    converter = _Converter(pattern)
    return Parsed(converter.sequence(items, state.flags, 0), converter.depth)


def _malformed(pattern: str, position: int | None, problem: str) -> InvalidConstraintError:
    advice = "the syntax is that of Python's re module"
    return faults.malformed(pattern, position, f"{problem}; {advice}")


class _State(_parser.State):  # type: ignore[misc]
    """The tree holds no positions, but the parser calls this hook after each use of a group."""

    first_reference_end: int | None = None

    def checklookbehindgroup(self, group: int, source: Any) -> None:
        if self.first_reference_end is None:
            self.first_reference_end = source.tell()
        super().checklookbehindgroup(group, source)


@memoize
def _class_members(members: tuple[_Item, ...], ascii_only: bool, ignore_case: bool) -> CharSet:
    ranges: list[tuple[int, int]] = []
    for kind, value in members:
        if kind is op.LITERAL:
            ranges.append((value, value))
        elif kind is op.RANGE:
            ranges.append(value)
        elif kind is op.CATEGORY:
            ranges += category(_CATEGORY_LETTERS[value], ascii_only)
    chars = charset.from_ranges(ranges)
    if members[0][0] is op.NEGATE:
        chars = charset.invert(chars)
    if not ignore_case:
        return chars
    tree = _parser.SubPattern(_parser.State(), [(op.IN, list(members))])
    flags = re.IGNORECASE | (re.ASCII if ascii_only else re.UNICODE)
    return ignoring_case(chars, _compiler.compile(tree, flags.value))


def _characters(item: _Item, flags: int) -> CharSet:
    """What an item of exactly one character matches."""
    kind, value = item
    ascii_only = bool(flags & op.SRE_FLAG_ASCII)
    ignore_case = bool(flags & op.SRE_FLAG_IGNORECASE)
    if kind is op.ANY:
        return charset.ALL if flags & op.SRE_FLAG_DOTALL else charset.invert(((10, 10),))
    if kind is op.IN:
        return _class_members(tuple(value), ascii_only, ignore_case)
    chars = case_variants(chr(value), ascii_only) if ignore_case else ((value, value),)
    return chars if kind is op.LITERAL else charset.invert(chars)


def _anchor(code: Any, flags: int) -> Tree:
    if code is op.AT_BOUNDARY or code is op.AT_NON_BOUNDARY:
        word = category("w", bool(flags & op.SRE_FLAG_ASCII))
        boundary = tree.word_boundary(word, code is op.AT_BOUNDARY)
        if code is op.AT_BOUNDARY or _EMPTY_TEXT_HAS_NON_BOUNDARY:
            return boundary
        return tree.Sequence([boundary, _NOT_EMPTY_TEXT])
    multiline = flags & op.SRE_FLAG_MULTILINE
    if code is op.AT_BEGINNING:
        return _LINE_START if multiline else tree.TEXT_START
    if code is op.AT_END:
        return _LINE_END if multiline else _LAST_LINE_END
    return tree.TEXT_START if code is op.AT_BEGINNING_STRING else tree.TEXT_END


class _Converter:
    """Turns the items of `re`'s parser into a tree."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self._references_seen = self._lookbehinds_seen = 0
        self.depth = 0

    def sequence(self, items: Any, flags: int, depth: int) -> Tree:
        self.depth = max(self.depth, depth)
        plain = not flags & op.SRE_FLAG_IGNORECASE
        parts: list[Tree] = []
        for is_text, run in groupby(items.data, lambda item: plain and item[0] is op.LITERAL):
            if is_text:
                parts.append(tree.Text("".join(chr(code) for _, code in run)))
                continue
            for item in run:
                parts.append(self._item(item, flags, depth + 1))
        return tree.sequence(parts)

    def _item(self, item: _Item, flags: int, depth: int) -> Tree:
        kind, value = item
        references = self._references_seen
        if kind in _CHARACTERS:
            return tree.Chars(_characters(item, flags))
        if kind is op.BRANCH:
            return tree.Options([self.sequence(option, flags, depth) for option in value[1]])
        if kind is op.SUBPATTERN:
            _, added, removed, body = value
            return self.sequence(body, _compiler._combine_flags(flags, added, removed), depth)
        if kind in _REPEATS:
            least, most = value[0], None if value[1] == op.MAXREPEAT else value[1]
            body = self.sequence(value[2], flags, depth)
            if kind is not op.POSSESSIVE_REPEAT:
                return tree.Repeat(body, least, most, kind is op.MIN_REPEAT)
            # `re` never revisits an earlier round, even to make a required one match.
            once = self._atomic(body, references) if least > 1 else body
            return self._atomic(tree.Repeat(once, least, most), references)
        if kind is op.ATOMIC_GROUP:
            return self._atomic(self.sequence(value, flags, depth), references)
        if kind is op.AT:
            return _anchor(value, flags)
        if kind is op.ASSERT or kind is op.ASSERT_NOT:
            direction, body = value
            if direction < 0:
                self._check_lookbehind(body)
            look = tree.Look(self.sequence(body, flags, depth), direction < 0, kind != op.ASSERT)
            return tree.EMPTY if self._references_seen > references else look
        if kind in _REFERENCES:
            self._references_seen += 1
            return tree.Repeat(tree.Chars(charset.ALL), 0, None)
        if kind is op.FAILURE:
            return tree.Options([])
        raise UnsupportedError(
            f"the pattern uses {kind}, which is newer than this grammarx; rewrite that part",
            feature=str(kind),
        )

    def _atomic(self, body: Tree, references_before: int) -> Tree:
        # The first match of a superset need not be the true first match.
        return body if self._references_seen > references_before else tree.Atomic(body)

    def _check_lookbehind(self, body: Any) -> None:
        least, most = body.getwidth()
        if least != most:
            openers = (m.start() for m in re.finditer(_LOOKBEHIND_OPENER, self._pattern) if m[1])
            position = next(islice(openers, self._lookbehinds_seen, None), None)
            raise _malformed(self._pattern, position, "a lookbehind must have a fixed width")
        self._lookbehinds_seen += 1

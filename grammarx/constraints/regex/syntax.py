"""From a Python pattern to an `Expr`. No other module touches the private parser of `re`.

A pattern is read in one of two ways. As a whole text, only the set of its matches counts. As a
lexer's terminal, the order of its alternatives counts too, and its conditions see the text around.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, islice
from re import _compiler, _parser  # type: ignore[attr-defined]
from re import _constants as op
from typing import Any, NamedTuple

from grammarx.constraints.places import line_and_column
from grammarx.constraints.regex import anchors
from grammarx.constraints.regex.unicode_sets import case_variants, category, ignoring_case
from grammarx.constraints.spelling import check_size, literal_text
from grammarx.engine import charset, ir
from grammarx.engine.charset import CharSet
from grammarx.engine.limits import Limits, depth_as_limit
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


@dataclass(frozen=True)
class Terminal:
    """A pattern for a lexer: ordered, ready for `first_match`, with its conditions left open."""

    expr: ir.Expr
    min_width: int
    max_width: int
    """In characters, as `re` counts them: huge when there is no bound."""

    lookbehinds: tuple[ir.Expr, ...]
    """The `behind` conditions that can look before the pattern's own start."""

    has_conditions: bool
    looks_ahead: bool
    """Whether a match can depend on the text after it."""

    first_chars: CharSet
    """A superset of the characters that a match can start with."""


@lru_cache(maxsize=1024)
def translate_terminal(pattern: str, flags: int, limits: Limits, loosely: bool = False) -> Terminal:
    """With `loosely`, a pattern that uses what a group captured gives a superset of its matches."""
    translator = _Translator(pattern, flags, limits, loosely)
    expr = translator.translate(whole_text=False)
    tree = translator.tree
    least, most = tree.getwidth()
    return Terminal(
        expr,
        least,
        most,
        tuple(dict.fromkeys(translator.lookbehinds)),
        translator.has_conditions,
        translator.looks_ahead,
        charset.from_ranges(_first_ranges(tree, tree.state.flags)),
    )


@lru_cache(maxsize=256)
def translate_whole(pattern: str, flags: int, limits: Limits) -> ir.Expr:
    """The texts that `re.fullmatch` accepts."""
    translator = _Translator(pattern, flags, limits)
    expr = translator.translate(whole_text=True)
    return ir.closed(expr) if translator.has_conditions else expr


def _point_at(pattern: str, position: int) -> str:
    line, column = line_and_column(pattern, position)
    near = f", at {pattern[position : position + 20]!r}" if position < len(pattern) else ""
    return f"line {line}, column {column} of the pattern{near}"


def _malformed(pattern: str, position: int | None, problem: str) -> InvalidConstraintError:
    advice = "the syntax is that of Python's re module"
    if position is None:
        return InvalidConstraintError(f"in the pattern {pattern[:40]!r}: {problem}; {advice}")
    line, column = line_and_column(pattern, position)
    message = f"{_point_at(pattern, position)}: {problem}; {advice}"
    return InvalidConstraintError(message, line=line, column=column)


class _State(_parser.State):  # type: ignore[misc]
    """The tree holds no positions, but the parser calls this hook after each use of a group."""

    first_reference_end: int | None = None

    def checklookbehindgroup(self, group: int, source: Any) -> None:
        if self.first_reference_end is None:
            self.first_reference_end = source.tell()
        super().checklookbehindgroup(group, source)


def _parse(pattern: str, flags: int, loosely: bool) -> Any:
    state = _State()
    try:
        tree = _parser.parse(pattern, flags, state)
    except re.error as cause:
        raise _malformed(pattern, cause.pos, cause.msg) from None
    except (OverflowError, ValueError) as cause:
        raise _malformed(pattern, None, str(cause)) from None
    if not loosely and (end := state.first_reference_end) is not None:
        start = max(pattern.rfind("\\", 0, end), pattern.rfind("(?", 0, end))
        feature = "conditional" if pattern.startswith("(?(", start) else "backreference"
        line, column = line_and_column(pattern, start)
        raise UnsupportedError(
            f"{_point_at(pattern, start)}: a {feature} depends on what a group captured, which "
            "cannot be enforced; write the possible cases out as alternatives",
            feature=feature,
            line=line,
            column=column,
        )
    return tree


@lru_cache(maxsize=1024)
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


def _min_width(item: _Item, tree: Any) -> int:
    return int(_parser.SubPattern(tree.state, [item]).getwidth()[0])


def _first_ranges(tree: Any, flags: int) -> Iterator[tuple[int, int]]:
    for item in tree.data:
        kind, value = item
        if kind in _CHARACTERS:
            yield from _characters(item, flags)
        elif kind is op.BRANCH:
            for option in value[1]:
                yield from _first_ranges(option, flags)
        elif kind is op.SUBPATTERN:
            yield from _first_ranges(value[3], _compiler._combine_flags(flags, *value[1:3]))
        elif kind in _REPEATS or kind is op.ATOMIC_GROUP:
            yield from _first_ranges(value[2] if kind in _REPEATS else value, flags)
        elif kind in _REFERENCES:
            yield from charset.ALL
        if _min_width(item, tree):
            return


def _anchor(code: Any, flags: int) -> anchors.Anchor:
    if code is op.AT_BOUNDARY or code is op.AT_NON_BOUNDARY:
        return anchors.word_boundary(code is op.AT_BOUNDARY, bool(flags & op.SRE_FLAG_ASCII))
    multiline = flags & op.SRE_FLAG_MULTILINE
    if code is op.AT_BEGINNING:
        return anchors.LINE_START if multiline else anchors.TEXT_START
    if code is op.AT_END:
        return anchors.LINE_END if multiline else anchors.LAST_LINE_END
    return anchors.TEXT_START if code is op.AT_BEGINNING_STRING else anchors.TEXT_END


class _Context(NamedTuple):
    """What is known of the place where a part of the pattern stands."""

    flags: int
    ordered: bool
    at_start: bool
    """Certainly at the start of the text, so `^` holds and needs no condition."""

    at_end: bool
    offset: int = 0
    """The fewest characters since the pattern's start; negative inside some lookbehinds."""

    depth: int = 0


class _Translator:
    def __init__(self, pattern: str, flags: int, limits: Limits, loosely: bool = False) -> None:
        check_size([pattern], limits)
        self.pattern, self.flags, self.limits = pattern, int(flags), limits
        self.tree: Any = None
        self.loosely = loosely
        self.references_seen = 0
        self.has_conditions = self.looks_ahead = False
        self.lookbehinds: list[ir.Expr] = []
        self.lookbehinds_seen = 0

    def translate(self, whole_text: bool) -> ir.Expr:
        with depth_as_limit("the pattern", "use fewer nested groups"):
            self.tree = _parse(self.pattern, self.flags, self.loosely)
            context = _Context(self.tree.state.flags, not whole_text, whole_text, whole_text)
            return self._sequence(self.tree, context)

    def _sequence(self, tree: Any, outer: _Context) -> ir.Expr:
        self.limits._check("max_depth", outer.depth, "the pattern's nesting")
        flags, ordered, at_start, at_end, offset, depth = outer
        plain = not flags & op.SRE_FLAG_IGNORECASE
        consumers = [index for index, (kind, _) in enumerate(tree.data) if kind is not op.AT]
        first, last = (consumers[0], consumers[-1]) if consumers else (len(tree), -1)
        parts = []
        for is_text, run in groupby(
            enumerate(tree.data), lambda entry: plain and entry[1][0] is op.LITERAL
        ):
            if is_text:
                text = "".join(chr(code) for _, (_, code) in run)
                parts.append(literal_text(text))
                offset += len(text)
                continue
            for index, item in run:
                starts, ends = at_start and index <= first, at_end and index >= last
                context = _Context(flags, ordered, starts, ends, offset, depth + 1)
                parts.append(self._item(item, context))
                offset += _min_width(item, tree)
        return parts[0] if len(parts) == 1 else ir.concat(parts)

    def _item(self, item: _Item, context: _Context) -> ir.Expr:
        kind, value = item
        if kind in _CHARACTERS:
            return charset.utf8(_characters(item, context.flags))
        if kind is op.BRANCH:
            options = [self._sequence(option, context) for option in value[1]]
            return ir.prefer(options) if context.ordered else ir.either(options)
        if kind is op.SUBPATTERN:
            _, added, removed, body = value
            flags = _compiler._combine_flags(context.flags, added, removed)
            return self._sequence(body, context._replace(flags=flags))
        if kind in _REPEATS:
            return self._repeat(kind, value, context)
        if kind is op.ATOMIC_GROUP:
            return self._atomic(value, context)
        if kind is op.AT:
            return self._anchor(value, context)
        if kind is op.ASSERT or kind is op.ASSERT_NOT:
            references = self.references_seen
            condition = self._lookaround(value, context)
            if self.references_seen > references:
                return ir.EMPTY
            return condition if kind is op.ASSERT else ir.negate(condition)
        if kind in _REFERENCES:
            self.references_seen += 1
            return charset.ANY_TEXT
        if kind is op.FAILURE:
            return ir.NOTHING
        raise UnsupportedError(
            f"the pattern uses {kind}, which is newer than this grammarx; rewrite that part",
            feature=str(kind),
        )

    def _repeat(self, kind: Any, value: Any, context: _Context) -> ir.Expr:
        least, most, body = value
        if most > 1:
            context = context._replace(at_start=False, at_end=False)
        if most == op.MAXREPEAT:
            most = None
        if kind is not op.POSSESSIVE_REPEAT:
            lazy = context.ordered and kind is op.MIN_REPEAT
            return ir.repeat(self._sequence(body, context), least, most, lazy)
        references = self.references_seen
        # `re` never revisits an earlier round, even to make a required one match.
        translate = self._atomic if least > 1 else self._sequence
        once = translate(body, context._replace(ordered=True, at_end=False))
        return self._commit(ir.repeat(once, least, most), references)

    def _atomic(self, body: Any, context: _Context) -> ir.Expr:
        references = self.references_seen
        expr = self._sequence(body, context._replace(ordered=True, at_end=False))
        least, most = body.getwidth()
        return expr if least == most else self._commit(expr, references)

    def _commit(self, expr: ir.Expr, references_before: int) -> ir.Expr:
        self.has_conditions = self.looks_ahead = True
        # The first match of a superset need not be the true first match.
        return expr if self.references_seen > references_before else ir.first_match(expr)

    def _anchor(self, code: Any, context: _Context) -> ir.Expr:
        if context.at_start and code in (op.AT_BEGINNING, op.AT_BEGINNING_STRING):
            return ir.EMPTY
        if context.at_end and code in (op.AT_END, op.AT_END_STRING):
            return ir.EMPTY
        anchor = _anchor(code, context.flags)
        self.has_conditions = True
        self.looks_ahead |= code not in (op.AT_BEGINNING, op.AT_BEGINNING_STRING)
        if context.offset < 1:
            self.lookbehinds += anchor.lookbehinds
        return anchor.condition

    def _lookaround(self, value: Any, context: _Context) -> ir.Expr:
        direction, body = value
        self.has_conditions = True
        context = context._replace(ordered=False, at_end=False)
        if direction > 0:
            self.looks_ahead = True
            return ir.ahead(self._sequence(body, context))
        width, most = body.getwidth()
        if width != most:
            openers = (m.start() for m in re.finditer(_LOOKBEHIND_OPENER, self.pattern) if m[1])
            position = next(islice(openers, self.lookbehinds_seen, None), None)
            raise _malformed(self.pattern, position, "a lookbehind must have a fixed width")
        self.lookbehinds_seen += 1
        known = len(self.lookbehinds)
        context = context._replace(at_start=False, offset=context.offset - width)
        condition = ir.behind(self._sequence(body, context))
        if context.offset < 0 or len(self.lookbehinds) > known:
            self.lookbehinds.append(condition)
        return condition

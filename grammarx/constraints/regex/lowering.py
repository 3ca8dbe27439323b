"""From a regex tree to an `Expr`, in any spelling of characters.

A pattern is used in one of three ways. It matches a whole text (`whole`), or somewhere inside one
(`search`); for these only the set of its matches counts. As a lexer's terminal the order of its
alternatives counts too, and its conditions see the text around it (`Lowering`).
"""

from __future__ import annotations

from collections.abc import Callable

from grammarx.constraints.regex.tree import (
    Anchor,
    Atomic,
    Chars,
    Look,
    Options,
    Repeat,
    Sequence,
    Text,
    Tree,
    width,
)
from grammarx.constraints.spelling import ANY_BYTE, ANY_BYTES, literal_text
from grammarx.engine import charset, ir
from grammarx.engine.charset import CharSet
from grammarx.engine.memo import memoize

_AFTER_ANYTHING = ir.behind(ANY_BYTE)
_AT_START = ir.negate(_AFTER_ANYTHING)
_AT_END = ir.at_end()


class Spelling:
    """How characters are written as bytes. No character's bytes may start another's."""

    def __init__(self, char: Callable[[CharSet], ir.Expr]) -> None:
        self.char = char
        self.any_text = ir.repeat(char(charset.ALL))

    def text(self, text: str) -> ir.Expr:
        return ir.concat([self.char(((code, code),)) for code in map(ord, text)])

    def behind(self, body: ir.Expr) -> ir.Expr:
        # Reading from the start keeps a lookbehind from taking the `n` of `\n` for a letter.
        return ir.behind(ir.concat([_AT_START, self.any_text, body]))

    def neighbour(self, chars: CharSet) -> ir.Expr:
        """Enough of one of these characters for a lookaround to tell it from the others."""
        return self.char(chars)


class _Utf8(Spelling):
    def text(self, text: str) -> ir.Expr:
        return literal_text(text)

    def behind(self, body: ir.Expr) -> ir.Expr:
        return ir.behind(body)

    def neighbour(self, chars: CharSet) -> ir.Expr:
        others = charset.invert(chars)
        if others and others[-1][1] > 0x7F:
            return self.char(chars)
        # Every character beyond ASCII is a member, so the nearest byte decides.
        left_out = {code for low, high in others for code in range(low, high + 1)}
        return ir.byte_set(bytes(byte for byte in range(256) if byte not in left_out))


UTF8: Spelling = _Utf8(charset.utf8)


@memoize
def _look_at_character(chars: CharSet, behind: bool, spelling: Spelling) -> ir.Expr:
    r"""Kept, so that every `\b` of a grammar shares one lookbehind."""
    body = spelling.neighbour(chars)
    return spelling.behind(body) if behind else ir.ahead(body)


class Lowering:
    """Lowers trees with their conditions left open, and notes which conditions it met."""

    def __init__(self, spelling: Spelling) -> None:
        self._spelling = spelling
        self.looks_ahead = False
        self.lookbehinds: dict[Tree, ir.Expr] = {}

    @property
    def has_conditions(self) -> bool:
        return self.looks_ahead or bool(self.lookbehinds)

    def lower(
        self, tree: Tree, ordered: bool = False, at_start: bool = False, at_end: bool = False
    ) -> ir.Expr:
        """With `ordered`, the result is fit for `first_match`.

        `at_start` says that the tree certainly stands at the start of the text, where `^` needs no
        condition. `at_end` says the same of `$`.
        """
        if isinstance(tree, Chars):
            return self._spelling.char(tree.members)
        if isinstance(tree, Text):
            return self._spelling.text(tree.text)
        # Loops, since comprehensions would double the frames that deep nesting takes.
        parts = []
        if isinstance(tree, Sequence):
            first, last = _outer_consumers(tree) if at_start or at_end else (0, 0)
            for index, part in enumerate(tree.parts):
                starts, ends = at_start and index <= first, at_end and index >= last
                parts.append(self.lower(part, ordered, starts, ends))
            return ir.concat(parts)
        if isinstance(tree, Options):
            for part in tree.parts:
                parts.append(self.lower(part, ordered, at_start, at_end))
            return ir.prefer(parts) if ordered else ir.either(parts)
        if isinstance(tree, Repeat):
            once = tree.most is not None and tree.most <= 1
            body = self.lower(tree.body, ordered, at_start and once, at_end and once)
            return ir.repeat(body, tree.least, tree.most, ordered and tree.lazy)
        if isinstance(tree, Atomic):
            return self._atomic(tree, at_start)
        if isinstance(tree, Look):
            return self._look(tree, at_start)
        return ir.EMPTY if (at_start if tree.at_start else at_end) else self._anchor(tree)

    def _atomic(self, tree: Atomic, at_start: bool) -> ir.Expr:
        body = self.lower(tree.body, ordered=True, at_start=at_start)
        least, most = width(tree.body)
        if least == most:
            return body
        self.looks_ahead = True
        return ir.first_match(body)

    def _look(self, tree: Look, at_start: bool) -> ir.Expr:
        if isinstance(tree.body, Chars):
            look = _look_at_character(tree.body.members, tree.behind, self._spelling)
        elif tree.behind:
            look = self._spelling.behind(self.lower(tree.body))
        else:
            look = ir.ahead(self.lower(tree.body, at_start=at_start))
        if tree.behind:
            self.lookbehinds[tree] = look
        else:
            self.looks_ahead = True
        return ir.negate(look) if tree.negated else look

    def _anchor(self, tree: Anchor) -> ir.Expr:
        if tree.wider:
            return self.lower(tree.wider)
        if tree.at_start:
            self.lookbehinds[tree] = _AFTER_ANYTHING
            return _AT_START
        self.looks_ahead = True
        return _AT_END


def _outer_consumers(tree: Sequence) -> tuple[int, int]:
    """The places of the first and the last part that is no anchor."""
    places = [index for index, part in enumerate(tree.parts) if not isinstance(part, Anchor)]
    return (places[0], places[-1]) if places else (len(tree.parts), -1)


def whole(tree: Tree, spelling: Spelling = UTF8) -> ir.Expr:
    """The texts that the pattern matches from start to end."""
    lowering = Lowering(spelling)
    expr = lowering.lower(tree, at_start=True, at_end=True)
    return ir.closed(expr) if lowering.has_conditions else expr


def search(tree: Tree, spelling: Spelling = UTF8) -> ir.Expr:
    """The texts in which the pattern finds a match."""
    lowering = _Search(spelling, isinstance(tree, Options) or not _has_edge_anchor(tree, True))
    expr = lowering.within(tree, True, True)
    if lowering.has_loose_end:
        expr = ir.both([spelling.any_text, expr])
    return ir.closed(expr) if lowering.has_conditions else expr


def _has_edge_anchor(tree: Tree, at_start: bool) -> bool:
    pending = [tree]
    while pending:
        tree = pending.pop()
        if isinstance(tree, Anchor) and tree.at_start == at_start and not tree.wider:
            return True
        if isinstance(tree, Options):
            pending += tree.parts
        elif isinstance(tree, Sequence) and tree.parts:
            pending.append(tree.parts[0 if at_start else -1])
    return False


class _Search(Lowering):
    def __init__(self, spelling: Spelling, restarts: bool) -> None:
        super().__init__(spelling)
        self._restarts = restarts
        self.has_loose_end = False

    def within(self, tree: Tree, open_start: bool, open_end: bool) -> ir.Expr:
        """`tree`, with any text allowed on each open side.

        An anchor on an open side just closes it, which spares the kernel a condition.
        """
        anything = self._spelling.any_text
        if (
            isinstance(tree, Anchor)
            and not tree.wider
            and (open_start if tree.at_start else open_end)
        ):
            return anything if open_start and open_end else ir.EMPTY
        if isinstance(tree, Sequence) and tree.parts and (open_start or open_end):
            first, *middle, last = tree.parts
            return ir.concat(
                [
                    self.within(first, open_start, False),
                    *map(self.lower, middle),
                    self.within(last, False, open_end),
                ]
            )
        if isinstance(tree, Options) and (
            (open_start and _has_edge_anchor(tree, True))
            or (open_end and _has_edge_anchor(tree, False))
        ):
            return ir.either([self.within(part, open_start, open_end) for part in tree.parts])
        if isinstance(tree, Repeat) and (open_start or open_end):
            # The open side absorbs further repeats, so they need not be counted.
            tree = Repeat(tree.body, tree.least, tree.least)
        rest = [anything] * open_end
        if open_end and self._restarts:
            # Once a match is found, "any bytes" absorbs the other attempts, and what is left is
            # the state of any string. `search` keeps the bytes well-formed.
            rest, self.has_loose_end = [ANY_BYTES], True
        return ir.concat([anything] * open_start + [self.lower(tree)] + rest)

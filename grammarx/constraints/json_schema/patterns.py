"""ECMA-262 patterns as expressions over the escaped text between a JSON string's quotes."""

from __future__ import annotations

from functools import lru_cache
from typing import Protocol

from grammarx.constraints.json_schema import ecma_syntax
from grammarx.constraints.json_schema.ecma_syntax import (
    Anchor,
    Chars,
    Options,
    Repeat,
    Sequence,
    Tree,
)
from grammarx.constraints.json_schema.text import json_char
from grammarx.constraints.spelling import ANY_BYTE, ANY_BYTES
from grammarx.engine import charset, ir

_AT_START = ir.negate(ir.behind(ANY_BYTE))

ANY_BODY = {canonical: ir.repeat(json_char(charset.ALL, canonical)) for canonical in (False, True)}


class Language(Protocol):
    """A set of strings, which may only be known to lie between two regular sets."""

    def __hash__(self) -> int: ...
    @property
    def plainly_spelled(self) -> bool:
        """Whether its strings are only generated in the canonical spelling."""

    def body(self, canonical: bool, sure: bool) -> ir.Expr:
        """The strings that are surely in it or, without `sure`, all that may be."""


class Pattern:
    """The strings in which a pattern finds a match."""

    plainly_spelled = False

    def __init__(self, source: str) -> None:
        self._tree, self.depth = ecma_syntax.parse(source)
        self._bodies: dict[bool, ir.Expr] = {}

    def body(self, canonical: bool, sure: bool = True) -> ir.Expr:
        if canonical not in self._bodies:
            restarts = isinstance(self._tree, Options) or not _has_edge_anchor(self._tree, True)
            builder = _Builder(canonical, restarts)
            body = builder.search(self._tree, True, True)
            if builder.has_loose_end:
                body = ir.both([ANY_BODY[canonical], body])
            self._bodies[canonical] = ir.closed(body) if builder.has_conditions else body
        return self._bodies[canonical]


pattern = lru_cache(maxsize=1024)(Pattern)


def _has_edge_anchor(tree: Tree, at_start: bool) -> bool:
    pending = [tree]
    while pending:
        tree = pending.pop()
        if isinstance(tree, Anchor) and tree.at_start == at_start:
            return True
        if isinstance(tree, Options):
            pending += tree.parts
        elif isinstance(tree, Sequence) and tree.parts:
            pending.append(tree.parts[0 if at_start else -1])
    return False


class _Builder:
    def __init__(self, canonical: bool, restarts: bool) -> None:
        self._canonical = canonical
        self._any = ANY_BODY[canonical]
        self._restarts = restarts
        self.has_conditions = self.has_loose_end = False

    def search(self, tree: Tree, open_start: bool, open_end: bool) -> ir.Expr:
        """`tree`, with any text allowed on each open side.

        An anchor on an open side just closes it, which spares the kernel a condition.
        """
        if isinstance(tree, Anchor) and (open_start if tree.at_start else open_end):
            return self._any if open_start and open_end else ir.EMPTY
        if isinstance(tree, Sequence) and tree.parts and (open_start or open_end):
            first, *middle, last = tree.parts
            return ir.concat(
                [
                    self.search(first, open_start, False),
                    *map(self._match, middle),
                    self.search(last, False, open_end),
                ]
            )
        if isinstance(tree, Options) and (
            (open_start and _has_edge_anchor(tree, True))
            or (open_end and _has_edge_anchor(tree, False))
        ):
            return ir.either([self.search(part, open_start, open_end) for part in tree.parts])
        if isinstance(tree, Repeat) and (open_start or open_end):
            # The open side absorbs further repeats, so they need not be counted.
            tree = tree._replace(most=tree.least)
        rest = [self._any] * open_end
        if open_end and self._restarts:
            # Once a match is found, "any bytes" absorbs the other attempts, and what is left is
            # the state of any string. The caller keeps the bytes well-formed.
            rest, self.has_loose_end = [ANY_BYTES], True
        return ir.concat([self._any] * open_start + [self._match(tree)] + rest)

    def _match(self, tree: Tree) -> ir.Expr:
        if isinstance(tree, Chars):
            return json_char(tree.members, self._canonical)
        if isinstance(tree, Sequence):
            return ir.concat(list(map(self._match, tree.parts)))
        if isinstance(tree, Options):
            return ir.either(list(map(self._match, tree.parts)))
        if isinstance(tree, Repeat):
            return ir.repeat(self._match(tree.body), tree.least, tree.most)
        self.has_conditions = True
        if isinstance(tree, Anchor):
            return _AT_START if tree.at_start else ir.at_end()
        body = self._match(tree.body)
        # Reading from the start keeps a lookbehind from taking the `n` of `\n` for a letter.
        look = ir.behind(ir.concat([_AT_START, self._any, body])) if tree.behind else ir.ahead(body)
        return ir.negate(look) if tree.negated else look

"""Python patterns as the terminals of a lexer, which Lark grammars are made of."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from grammarx.constraints.regex import python_syntax, tree
from grammarx.constraints.regex.lowering import UTF8, Lowering
from grammarx.constraints.regex.reading import within_limits
from grammarx.constraints.regex.tree import Tree
from grammarx.engine import charset, ir
from grammarx.engine.charset import CharSet
from grammarx.engine.limits import Limits
from grammarx.engine.memo import memoize


@dataclass(frozen=True)
class Terminal:
    """A pattern for a lexer: ordered, ready for `first_match`, with its conditions left open."""

    expr: ir.Expr
    min_width: int
    max_width: int
    """In characters: huge when there is no bound."""

    lookbehinds: tuple[ir.Expr, ...]
    """The `behind` conditions that can look before the pattern's own start."""

    has_conditions: bool
    looks_ahead: bool
    """Whether a match can depend on the text after it."""

    first_chars: CharSet
    """A superset of the characters that a match can start with."""


@memoize
def translate_terminal(pattern: str, flags: int, limits: Limits, loosely: bool = False) -> Terminal:
    """With `loosely`, a pattern that uses what a group captured gives a superset of its matches."""
    lowering = Lowering(UTF8)
    with within_limits(pattern, limits) as checked:
        root = checked(python_syntax.parse(pattern, int(flags), loosely))
        expr = lowering.lower(root, ordered=True)
        reaching_out = _looking_before_start(root, 0) if lowering.lookbehinds else ()
        return Terminal(
            expr,
            *tree.width(root),
            tuple(dict.fromkeys(lowering.lookbehinds[node] for node in reaching_out)),
            lowering.has_conditions,
            lowering.looks_ahead,
            charset.from_ranges(tree.first_ranges(root)),
        )


def _looking_before_start(node: Tree, offset: int) -> Iterator[Tree]:
    """The lookbehinds and anchors that can see before the pattern's start, inner ones first.

    `offset` is the fewest characters since that start. It is negative inside some lookbehinds.
    """
    if isinstance(node, tree.Sequence | tree.Options):
        for part in node.parts:
            yield from _looking_before_start(part, offset)
            if isinstance(node, tree.Sequence):
                offset += tree.width(part)[0]
    elif isinstance(node, tree.Look) and node.behind:
        offset -= tree.width(node.body)[1]
        inner = list(_looking_before_start(node.body, offset))
        if inner or offset < 0:
            yield from (*inner, node)
    elif isinstance(node, tree.Repeat | tree.Atomic | tree.Look):
        yield from _looking_before_start(node.body, offset)
    elif isinstance(node, tree.Anchor) and node.wider:
        yield from _looking_before_start(node.wider, offset)
    elif node is tree.TEXT_START and offset < 1:
        yield node

"""From a pattern in any syntax to its tree, or straight to the texts that it matches."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from grammarx.constraints.regex import ecma_syntax, python_syntax, rust_syntax
from grammarx.constraints.regex.lowering import whole
from grammarx.constraints.regex.tree import Parsed, Tree
from grammarx.constraints.spelling import check_size
from grammarx.engine import ir
from grammarx.engine.limits import Limits, depth_as_limit
from grammarx.engine.memo import memoize

PARSERS: dict[str, Callable[[str, int], Parsed]] = {
    "python": python_syntax.parse,
    "rust": rust_syntax.parse,
    "ecma": ecma_syntax.parse,
}

_TOO_DEEP = "the pattern", "use fewer nested groups"


def parse(pattern: str, syntax: str, flags: int = 0) -> Parsed:
    """`syntax` is a key of `PARSERS`, and `flags` are those of `re`."""
    with depth_as_limit(*_TOO_DEEP):
        return PARSERS[syntax](pattern, int(flags))


@contextmanager
def within_limits(pattern: str, limits: Limits) -> Iterator[Callable[[Parsed], Tree]]:
    """A block for parsing and lowering the pattern. It is given the check of a tree's depth."""

    def checked(parsed: Parsed) -> Tree:
        limits._check("max_depth", parsed.depth, "the pattern's nesting")
        return parsed.tree

    check_size([pattern], limits)
    with depth_as_limit(*_TOO_DEEP):
        yield checked


@memoize
def translate_whole(pattern: str, syntax: str, flags: int, limits: Limits) -> ir.Expr:
    """The texts that the pattern matches from start to end."""
    with within_limits(pattern, limits) as checked:
        return whole(checked(PARSERS[syntax](pattern, flags)))

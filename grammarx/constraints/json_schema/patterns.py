"""Patterns as expressions over the escaped text between a string's quotes."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Protocol

from grammarx.constraints.json_schema.text import JSON, Spelling
from grammarx.constraints.regex import lowering
from grammarx.constraints.regex.reading import parse
from grammarx.engine import ir
from grammarx.engine.memo import memoize


@memoize
def _characters(canonical: bool, spelling: Spelling) -> lowering.Spelling:
    return lowering.Spelling(partial(spelling.char, canonical=canonical))


def any_body(canonical: bool, spelling: Spelling) -> ir.Expr:
    return _characters(canonical, spelling).any_text


class Language(Protocol):
    """A set of strings, which may only be known to lie between two regular sets."""

    def __hash__(self) -> int: ...
    @property
    def plainly_spelled(self) -> bool:
        """Whether its strings are only generated in the canonical spelling."""

    def body(self, canonical: bool, sure: bool, spelling: Spelling = JSON) -> ir.Expr:
        """The strings that are surely in it or, without `sure`, all that may be."""


@dataclass(frozen=True)
class Pattern:
    """The strings in which a pattern finds a match."""

    source: str
    syntax: str = "ecma"
    flags: int = 0
    plainly_spelled = False

    def body(self, canonical: bool, sure: bool = True, spelling: Spelling = JSON) -> ir.Expr:
        return _body(self.source, self.syntax, self.flags, canonical, spelling._replace(ends=()))


parsed = memoize(parse)


@memoize
def _body(source: str, syntax: str, flags: int, canonical: bool, spelling: Spelling) -> ir.Expr:
    return lowering.search(parsed(source, syntax, flags).tree, _characters(canonical, spelling))

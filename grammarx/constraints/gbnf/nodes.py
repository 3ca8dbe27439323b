"""A GBNF grammar as it was read.

A rule is a flat list of nodes, each after its parts and the whole body last, so that nothing
which walks a rule needs recursion.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from grammarx.constraints.rules.rule_set import Capture
from grammarx.constraints.rules.tokens import TokenRef
from grammarx.engine import charset, ir


class Text(NamedTuple):
    text: str


class Chars(NamedTuple):
    chars: charset.CharSet


class Reference(NamedTuple):
    name: str
    offset: int


class Sequence(NamedTuple):
    parts: tuple[int, ...]


class Options(NamedTuple):
    parts: tuple[int, ...]


class Repeat(NamedTuple):
    body: int
    least: int
    most: int | None


class Lexeme(NamedTuple):
    expr: ir.Expr


class Tokens(NamedTuple):
    """One of these tokens or, if `negated`, one that is none of them."""

    tokens: tuple[TokenRef, ...]
    negated: bool


class TextDispatch(NamedTuple):
    branches: tuple[tuple[str, int], ...]
    excludes: tuple[str, ...]
    loop: bool


class TokenDispatch(NamedTuple):
    branches: tuple[tuple[TokenRef, int], ...]
    excludes: tuple[TokenRef, ...]
    loop: bool


Dispatch = TextDispatch | TokenDispatch
Node = Text | Chars | Reference | Sequence | Options | Repeat | Lexeme | Tokens | Dispatch


@dataclass
class Rule:
    name: str
    offset: int
    nodes: list[Node] = field(default_factory=list)
    depth: int = 0
    """The deepest nesting of parentheses."""

    lazy: bool = False
    max_chars: int | None = None
    max_tokens: int | None = None
    capture: Capture | None = None
    has_temperature: bool = False

    def add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def references(self) -> Iterator[Reference]:
        return (node for node in self.nodes if isinstance(node, Reference))

"""A grammar as it was read. An `offset` is a place in its text."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from grammarx.constraints.rules.tokens import TokenRef

Argument = Callable[[int], int]
"""From a parametric rule's own parameter to the one that it passes on."""

Condition = Callable[[int], bool]


@dataclass(slots=True, eq=False)
class Name:
    offset: int
    name: str
    argument: Argument | None = None


@dataclass(slots=True, eq=False)
class Literal:
    offset: int
    text: str
    ignores_case: bool = False


@dataclass(slots=True, eq=False)
class Regex:
    offset: int
    pattern: str
    flags: str = ""


@dataclass(slots=True, eq=False)
class Substrings:
    offset: int
    chunks: list[str]


@dataclass(slots=True, eq=False)
class Tokens:
    offset: int
    tokens: tuple[TokenRef, ...]
    negated: bool = False


@dataclass(slots=True, eq=False)
class Json:
    offset: int
    schema: Any


@dataclass(slots=True, eq=False)
class Sequence:
    offset: int
    parts: list[Node]


@dataclass(slots=True, eq=False)
class Options:
    offset: int
    parts: list[Node]


@dataclass(slots=True, eq=False)
class Both:
    offset: int
    parts: list[Node]


@dataclass(slots=True, eq=False)
class Not:
    offset: int
    body: Node


@dataclass(slots=True, eq=False)
class Repeat:
    offset: int
    body: Node
    least: int
    most: int | None


@dataclass(slots=True, eq=False)
class Conditional:
    offset: int
    body: Node
    condition: Condition


@dataclass(slots=True, eq=False)
class Definition:
    """A rule or a terminal. Only a rule has attributes."""

    offset: int
    name: str
    body: Node
    is_rule: bool = False
    is_parametric: bool = False
    attributes: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Grammar:
    offset: int
    definitions: dict[str, Definition] = field(default_factory=dict)
    ignored: list[Node] = field(default_factory=list)
    options: dict[str, bool] = field(default_factory=dict)


_Leaf = Name | Literal | Regex | Substrings | Tokens | Json | Grammar
Node = _Leaf | Sequence | Options | Both | Not | Repeat | Conditional

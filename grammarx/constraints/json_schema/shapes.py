"""The normal form of a schema: a union of *shapes*, each a conjunction of facts about one type.

A shape refers to the schemas of its items and values as `Node`s, whose own shapes are worked out
on demand. That keeps recursive schemas finite. Shapes are never changed once they are shared.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from fractions import Fraction
from typing import NamedTuple

from grammarx.constraints.json_schema.document import Site
from grammarx.constraints.json_schema.patterns import Language

Exact = int | Fraction
Cut = tuple[Exact, bool]
"""A place between numbers: just after the number if the flag is set, else just before it."""


class Node:
    """A schema. It is given by its shapes, or by `expand`, `parts` or `negates`."""

    __slots__ = ("expand", "is_flat", "negates", "parts", "shapes")

    def __init__(self, shapes: Shapes | None = None) -> None:
        self.shapes = shapes
        self.expand: Callable[[], Shapes] | None = None
        self.parts: tuple[Node, ...] = ()
        """The nodes that it is the intersection of."""
        self.negates: Node | None = None
        self.is_flat = True
        """Whether `expand` needs no other node's shapes."""


ANYTHING = Node()
NOTHING = Node(())


class Constant(Enum):
    NULL = b"null"
    TRUE = b"true"
    FALSE = b"false"


class Number(NamedTuple):
    low: Cut | None = None
    high: Cut | None = None
    whole: bool | None = None
    """Whether it must, or must not, have the type `integer`."""
    step: Exact | None = None
    off_steps: frozenset[Exact] = frozenset()
    """What it must not be a multiple of."""
    values: frozenset[Exact] | None = None
    excluded: frozenset[Exact] = frozenset()
    step_site: Site | None = None
    finite: bool = False
    """Whether to leave out the texts that Python cannot read. A negation does not see it."""


class String(NamedTuple):
    least: int = 0
    most: int | None = None
    wanted: tuple[Language, ...] = ()
    unwanted: tuple[Language, ...] = ()
    values: frozenset[str] | None = None
    excluded: frozenset[str] = frozenset()
    plain: bool = False
    """Whether to write it in the canonical spelling. Only lowering sets this, after all logic."""


class Count(NamedTuple):
    """From index `start` on, between `least` and `most` items satisfy `node`."""

    node: Node
    start: int
    least: int
    most: int | None


@dataclass(slots=True, eq=False)
class Array:
    prefix: tuple[Node, ...] = ()
    rest: Node = ANYTHING
    least: int = 0
    most: int | None = None
    counts: tuple[Count, ...] = ()
    unique: Site | None = None
    repeating: Site | None = None
    """Set by a negated `uniqueItems`."""
    evaluated: int | None = 0
    """For `unevaluatedItems`: how many leading items are evaluated. None is all."""
    evaluated_by: tuple[Node, ...] = ()

    @property
    def longest(self) -> int | None:
        return smaller(self.most, len(self.prefix) if self.rest is NOTHING else None)

    def item(self, index: int) -> Node:
        return self.prefix[index] if index < len(self.prefix) else self.rest


class Entries(NamedTuple):
    """A fact about the entries whose key satisfies `keys` and is not in `skipped`."""

    keys: Node
    skipped: Mapping[str, object]
    value: Node
    site: Site
    declares: bool = False
    """Whether such keys count as declared, for `extra_keys=False`."""


@dataclass(slots=True, eq=False)
class Object:
    members: Mapping[str, Node] = field(default_factory=dict)
    required: frozenset[str] = frozenset()
    declared: Mapping[str, bool] = field(default_factory=dict)
    """The keys that the schema asks for, and whether each keeps its place in this order."""
    every: tuple[Entries, ...] = ()
    """All such entries have such a value."""
    some: tuple[Entries, ...] = ()
    """At least one such entry has such a value."""
    least: int = 0
    most: int | None = None
    lists_keys: bool = False
    """Whether `extra_keys=False` applies, as it does not to a free-form object."""
    evaluated: tuple[String, ...] = ()
    """For `unevaluatedProperties`: the keys that are evaluated."""


Shape = Constant | Number | String | Array | Object
Shapes = Sequence[Shape]

ANY_NUMBER = Number()
ANY_INTEGER = Number(whole=True)
ANY_STRING = String()
ANY_ARRAY = Array()
ANY_OBJECT = Object()
ANY_SHAPES: Shapes = (*Constant, ANY_NUMBER, ANY_STRING, ANY_ARRAY, ANY_OBJECT)
ANYTHING.shapes = ANY_SHAPES


def smaller(first: int | None, second: int | None) -> int | None:
    """The tighter of two upper bounds, where None is no bound."""
    return second if first is None else first if second is None else min(first, second)


def lengths_outside(least: int, most: int | None) -> list[tuple[int, int | None]]:
    """The ranges of counts below `least` and above `most`."""
    below: list[tuple[int, int | None]] = [(0, least - 1)] if least else []
    return below if most is None else [*below, (most + 1, None)]

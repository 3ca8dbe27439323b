"""What the lowering of an array or object is given."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from grammarx.constraints.json_schema.layout import Layout, Whitespace
from grammarx.constraints.json_schema.logic import Logic
from grammarx.constraints.json_schema.notation import Notation
from grammarx.constraints.json_schema.shapes import Node
from grammarx.engine import ir


class Options(NamedTuple):
    whitespace: Whitespace
    any_order: bool
    extra_keys: bool
    plain_strings: bool = False
    """Whether a string with a pattern or a constraint is kept from needless escapes."""


class Context(NamedTuple):
    logic: Logic
    grammar: ir.Grammar
    options: Options
    level: int
    """How many containers are around this one, where the whitespace depends on it."""
    notation: Notation
    layout: Layout
    rule: Callable[[Node], int]
    """The rule for an item of this container."""
    value_rule: Callable[[Node, str | None], int]
    """The rule for the value of a named key, or of any other key."""
    canonical_rule: Callable[[Node, Whitespace], int]
    """The rule for an item in brackets, with canonical scalars and this whitespace throughout."""

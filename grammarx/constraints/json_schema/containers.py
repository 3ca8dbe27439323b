"""What the lowering of an array or object is given."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from grammarx.constraints.json_schema.layout import Layout, Whitespace
from grammarx.constraints.json_schema.logic import Logic
from grammarx.constraints.json_schema.shapes import Node
from grammarx.engine import ir


class Options(NamedTuple):
    whitespace: Whitespace
    any_order: bool
    extra_keys: bool


class Context(NamedTuple):
    logic: Logic
    grammar: ir.Grammar
    options: Options
    level: int
    """How many containers are around this one, where the whitespace depends on it."""
    layout: Layout
    rule: Callable[[Node], int]
    """The rule for a value directly inside this container."""

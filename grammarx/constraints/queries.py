"""What the packages above ask of a constraint. These are functions, so that users see few names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from grammarx.constraints.base import Concatenation, Constraint, Intersection, Requirements, Union
from grammarx.constraints.json_schema import JsonSchema
from grammarx.constraints.lark import Lark
from grammarx.constraints.markers import Until
from grammarx.errors import InvalidInputError

if TYPE_CHECKING:
    from grammarx.constraints.lark.analysis import Analysis


def for_generation(value: Any) -> Constraint:
    """What a model writes under, given a constraint, a type or a schema's dict."""
    if value is None or isinstance(value, str | bytes | int | float | list | tuple):
        raise InvalidInputError(
            f"expected a constraint or a type, not {type(value).__name__}; wrap it in Regex(...), "
            "Choice([...]), Lark(...) or JsonSchema(...)"
        )
    return (value if isinstance(value, Constraint) else JsonSchema(value))._for_generation()


def has_own_thinking(constraint: Constraint) -> bool:
    """Whether it starts with an `Until`, and so says itself where any thinking ends."""
    if isinstance(constraint, Concatenation):
        return has_own_thinking(constraint.parts[0])
    if isinstance(constraint, Union | Intersection):
        return any(map(has_own_thinking, constraint.parts))
    return isinstance(constraint, Until)


def lark_analysis(grammar: Lark) -> Analysis:
    return grammar._analysis()


def with_max_ignored(grammar: Lark, max_ignored: int) -> Lark:
    return Lark._from_data(grammar._to_data() | {"max_ignored": max_ignored})


def value_of(constraint: Constraint, text: str) -> Any:
    return constraint._value(text)


def is_typed(constraint: Constraint) -> bool:
    return constraint._is_typed


def required_phrases(constraint: Constraint) -> Requirements:
    return constraint._requirements()

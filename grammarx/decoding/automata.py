"""From what a caller passes as a constraint to an automaton, compiled once and then reused."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from grammarx._kernel import Automaton
from grammarx.constraints.base import Constraint
from grammarx.constraints.json_schema import JsonSchema
from grammarx.engine.compiler import compile
from grammarx.engine.limits import DEFAULT_LIMITS, Limits, checked_limits
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import InvalidInputError


def as_constraint(value: Any) -> Constraint:
    """A constraint as it is; a type or a schema's dict as `JsonSchema`."""
    if isinstance(value, Constraint):
        return value
    if value is None or isinstance(value, str | bytes | int | float | list | tuple):
        raise InvalidInputError(
            f"expected a constraint or a type, not {type(value).__name__}; wrap it in Regex(...), "
            "Choice([...]), Lark(...) or JsonSchema(...)"
        )
    return JsonSchema(value)


def limits_or_default(limits: Limits | None) -> Limits:
    return DEFAULT_LIMITS if limits is None else checked_limits(limits)


# Few entries, as each may hold `Limits.cache_bytes` and keeps its vocabulary alive.
@lru_cache(maxsize=16)
def compiled(constraint: Constraint, vocabulary: Vocabulary, limits: Limits) -> Automaton:
    return compile(constraint, vocabulary, limits)

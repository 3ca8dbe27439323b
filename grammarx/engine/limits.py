"""Every limit in one place. They count work, not seconds, so a verdict is the same anywhere."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields

from grammarx.engine.brief import brief
from grammarx.errors import InvalidInputError, LimitError


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds on the work and memory that one constraint may take."""

    max_source_bytes: int = 16 << 20
    """Bytes of pattern, grammar or schema text. Parsing is linear, but runs in Python."""

    max_depth: int = 200
    """Levels of nesting in a pattern, a schema or a combination of constraints."""

    max_grammar_symbols: int = 500_000
    """Symbols in a Lark grammar once Lark has written out its optional parts and templates."""

    max_schema_work: int = 1_500_000
    """Steps of JSON Schema logic, of about a microsecond each. Stops exponentially many cases."""

    max_work: int = 30_000_000
    """Kernel steps for one compilation, mask or accepted token. Stops exponential automata."""

    cache_bytes: int = 192 << 20
    """Bytes cached for a vocabulary, all automata together. No mask depends on it."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if type(value) is not int or not 0 <= value < 1 << 63:
                raise InvalidInputError(
                    f"Limits.{field.name} must be a whole number from 0 up, not {brief(value)}"
                )

    def _check(self, name: str, amount: int, what: str) -> None:
        """Raise `LimitError` if `amount`, which measures `what`, is over the limit `name`."""
        limit = getattr(self, name)
        if amount > limit:
            raise LimitError(
                f"{what} passes Limits.{name} ({limit:,}); simplify it or raise that limit",
                limit=name,
            )


DEFAULT_LIMITS = Limits()


def checked_limits(limits: object) -> Limits:
    if not isinstance(limits, Limits):
        raise InvalidInputError(f"limits must be a Limits, not {type(limits).__name__}")
    return limits


def limits_or_default(limits: Limits | None) -> Limits:
    return DEFAULT_LIMITS if limits is None else checked_limits(limits)


@contextmanager
def depth_as_limit(owner: str, remedy: str = "flatten it") -> Iterator[None]:
    """Report nesting that is too deep even to be measured as the limit that it passes."""
    try:
        yield
    except RecursionError:
        raise LimitError(
            f"{owner}'s nesting passes Limits.max_depth, or the room on Python's stack; {remedy}",
            limit="max_depth",
        ) from None

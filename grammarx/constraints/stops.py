"""A request's stop strings, made part of its constraint so that none can cut a valid text short."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from grammarx.constraints.base import Constraint
from grammarx.constraints.choice import Choice
from grammarx.constraints.spelling import ANY_BYTES, any_of, checked_text
from grammarx.engine import ir


class _WithoutStops(Constraint):
    """Unlike `Avoid`, it reads the bytes as a server's search for stop strings does, undecoded."""

    _is_regular = _has_words = True

    def __init__(self, stops: tuple[str, ...]) -> None:
        self._stops = stops

    def _key(self) -> Hashable:
        return self._stops

    def _lower(self, target: ir.Target) -> ir.Expr:
        return ir.minus(ANY_BYTES, ir.concat([ANY_BYTES, any_of(self._stops), ANY_BYTES]))

    def __repr__(self) -> str:
        return f"<text without {list(self._stops)!r}>"


def without_stops(constraint: Constraint, stops: Iterable[str]) -> Constraint:
    texts = tuple(checked_text(stop, "a stop string") for stop in stops)
    return constraint & _WithoutStops(texts) if texts else constraint


def up_to_stops(constraint: Constraint, stops: Iterable[str]) -> Constraint:
    """A stop string may be written only after a whole valid text, which is what a server keeps."""
    stops = list(stops)
    # After "a", the stop "aa" would be found one character early, so such a stop cannot end a text.
    endings = [stop for stop in stops if not any(_runs_into(other, stop) for other in stops)]
    free = without_stops(constraint, stops)
    return free + Choice(["", *endings]) if endings else free


def _runs_into(first: str, second: str) -> bool:
    """Whether `first` could begin before `second` and end inside it."""
    return any(second.startswith(first[start:]) for start in range(1, len(first)))

"""What all constraints share. A subclass gives its identity (`_key`) and its lowering."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable
from typing import Any

from grammarx.engine import ir
from grammarx.engine.compiler import matches


class Constraint(ABC):
    """A set of texts. It is immutable and knows no model; it compares, hashes and pickles."""

    @abstractmethod
    def _key(self) -> Hashable:
        """Everything that tells this constraint from another of its class."""

    @abstractmethod
    def _lower(self, target: ir.Target) -> ir.Symbol:
        """A symbol for exactly these texts, which leaves no condition open at either end.

        A regular constraint gives an `Expr` and adds no rule; any other gives a rule.
        """

    def _value(self, text: str) -> Any:
        """What `Result.value` holds for a valid text."""
        return text

    def _for_generation(self) -> Constraint:
        """This constraint with the defaults that keep a model from stalling."""
        return self

    def matches(self, text: str) -> bool:
        """Whether the whole text satisfies the constraint."""
        return matches(self, text)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash((type(self), self._key()))

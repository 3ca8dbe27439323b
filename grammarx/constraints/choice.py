"""`Choice`: one of a list of strings."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from grammarx.constraints.base import Constraint
from grammarx.constraints.spelling import any_of, check_size, checked_text
from grammarx.engine import ir
from grammarx.errors import InvalidConstraintError


class Choice(Constraint):
    """Exactly one of the strings."""

    _is_regular = True

    def __init__(self, options: Iterable[str]) -> None:
        if isinstance(options, str | bytes) or not isinstance(options, Iterable):
            raise InvalidConstraintError(
                f"Choice takes a list of strings, such as ['yes', 'no'], not {options!r:.60}"
            )
        if isinstance(options, set | frozenset):
            options = sorted(options, key=str)
        texts = (checked_text(option, "an option of Choice", empty=True) for option in options)
        self._options = tuple(dict.fromkeys(texts))

    @property
    def options(self) -> tuple[str, ...]:
        return self._options

    def _key(self) -> Hashable:
        return self._options

    def _lower(self, target: ir.Target) -> ir.Expr:
        check_size(self._options, target.limits)
        return any_of(self._options)

    def __repr__(self) -> str:
        return f"Choice({list(self._options)!r})"

"""`Regex` and `Choice`."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable
from contextlib import suppress

from grammarx.constraints.base import Constraint
from grammarx.constraints.regex_syntax import translate_whole
from grammarx.constraints.spelling import any_of, check_size, checked_text
from grammarx.engine import ir
from grammarx.engine.limits import Limits
from grammarx.errors import InvalidConstraintError, LimitError

_KNOWN_FLAGS = int(re.ASCII | re.IGNORECASE | re.MULTILINE | re.DOTALL | re.UNICODE | re.VERBOSE)
_DEFAULT_LIMITS = Limits()


class Regex(Constraint):
    """The texts that `re.fullmatch(pattern, text, flags)` accepts."""

    _is_regular = True

    def __init__(self, pattern: str | re.Pattern[str], flags: int = 0) -> None:
        if not isinstance(flags, int) or int(flags) & ~_KNOWN_FLAGS:
            raise InvalidConstraintError(
                f"flags must be a union of re.A, re.I, re.M, re.S, re.U and re.X, not {flags!r}"
            )
        if isinstance(pattern, re.Pattern):
            flags |= pattern.flags & _KNOWN_FLAGS & ~re.UNICODE.value
            pattern = pattern.pattern
        if not isinstance(pattern, str):
            raise InvalidConstraintError(f"a pattern must be a str, not {type(pattern).__name__}")
        self._pattern, self._flags = pattern, int(flags)
        # Faults show where the pattern is written; limits are for `compile`, which may raise them.
        with suppress(LimitError):
            translate_whole(pattern, self._flags, _DEFAULT_LIMITS)

    @property
    def pattern(self) -> str:
        return self._pattern

    @property
    def flags(self) -> int:
        return self._flags

    def _key(self) -> Hashable:
        return self._pattern, self._flags

    def _lower(self, target: ir.Target) -> ir.Expr:
        return translate_whole(self._pattern, self._flags, target.limits)

    def __repr__(self) -> str:
        flags = f", {re.RegexFlag(self._flags)!r}" if self._flags else ""
        return f"Regex({self._pattern!r}{flags})"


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

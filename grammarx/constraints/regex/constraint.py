"""The `Regex` constraint."""

from __future__ import annotations

import re
from collections.abc import Hashable
from contextlib import suppress

from grammarx.constraints.base import Constraint
from grammarx.constraints.regex.syntax import translate_whole
from grammarx.engine import ir
from grammarx.engine.limits import DEFAULT_LIMITS
from grammarx.errors import InvalidConstraintError, LimitError

_KNOWN_FLAGS = int(re.ASCII | re.IGNORECASE | re.MULTILINE | re.DOTALL | re.UNICODE | re.VERBOSE)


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
            translate_whole(pattern, self._flags, DEFAULT_LIMITS)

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

"""The `Regex` constraint."""

from __future__ import annotations

import re
from collections.abc import Hashable
from contextlib import suppress

from grammarx.constraints.base import Constraint
from grammarx.constraints.regex.reading import PARSERS, translate_whole
from grammarx.constraints.stored import StoredForm
from grammarx.engine import ir
from grammarx.engine.brief import brief
from grammarx.engine.limits import DEFAULT_LIMITS
from grammarx.errors import InvalidConstraintError, LimitError

_KNOWN_FLAGS = int(re.ASCII | re.IGNORECASE | re.MULTILINE | re.DOTALL | re.UNICODE | re.VERBOSE)


class Regex(Constraint):
    """The texts that `re.fullmatch(pattern, text, flags)` accepts.

    With `dialect` "rust" or "ecma", the pattern is read as by Rust's regex crate or by JavaScript.
    """

    _is_regular = True
    _stored = StoredForm(
        "regex", {"pattern": str, "flags": int, "dialect": str}, added={"dialect": "python"}
    )

    def __init__(
        self, pattern: str | re.Pattern[str], flags: int = 0, *, dialect: str = "python"
    ) -> None:
        if not isinstance(flags, int) or int(flags) & ~_KNOWN_FLAGS:
            raise InvalidConstraintError(
                f"flags must be a union of re.A, re.I, re.M, re.S, re.U and re.X: {brief(flags)}"
            )
        dialects = ["python"] if isinstance(pattern, re.Pattern) else list(PARSERS)
        if dialect not in dialects:
            raise InvalidConstraintError(
                f"the dialect of this pattern must be {' or '.join(map(repr, dialects))}, "
                f"not {brief(dialect)}"
            )
        if isinstance(pattern, re.Pattern):
            flags |= pattern.flags & _KNOWN_FLAGS & ~re.UNICODE.value
            pattern = pattern.pattern
        if not isinstance(pattern, str):
            raise InvalidConstraintError(f"a pattern must be a str, not {type(pattern).__name__}")
        self._pattern, self._flags, self._dialect = pattern, int(flags), dialect
        # Faults show where the pattern is written; limits are for `compile`, which may raise them.
        with suppress(LimitError):
            translate_whole(pattern, dialect, self._flags, DEFAULT_LIMITS)

    @property
    def pattern(self) -> str:
        return self._pattern

    @property
    def flags(self) -> int:
        return self._flags

    @property
    def dialect(self) -> str:
        return self._dialect

    def _key(self) -> Hashable:
        return self._pattern, self._flags, self._dialect

    def _lower(self, target: ir.Target) -> ir.Expr:
        return translate_whole(self._pattern, self._dialect, self._flags, target.limits)

    def __repr__(self) -> str:
        flags = f", {re.RegexFlag(self._flags)!r}" if self._flags else ""
        dialect = "" if self._dialect == "python" else f", dialect={self._dialect!r}"
        return f"Regex({self._pattern!r}{flags}{dialect})"

"""Every error that grammarx raises on purpose.

A message says where, what, and what to do. The fields hold the same facts for programs, and
survive pickling, so an error can cross from a worker process.
"""

from __future__ import annotations


class GrammarxError(Exception):
    """The root of all grammarx errors."""


class _PlacedError(GrammarxError):
    """An error at a line and column (both from 1) or a JSON pointer, where one is known."""

    def __init__(
        self,
        message: str,
        *,
        line: int | None = None,
        column: int | None = None,
        pointer: str | None = None,
    ) -> None:
        super().__init__(message)
        self.line = line
        self.column = column
        self.pointer = pointer


class InvalidConstraintError(_PlacedError):
    """The pattern, grammar or schema is malformed."""


class UnsupportedError(_PlacedError):
    """The constraint is well-formed, but `feature` cannot be enforced exactly."""

    def __init__(
        self,
        message: str,
        *,
        feature: str = "",
        line: int | None = None,
        column: int | None = None,
        pointer: str | None = None,
    ) -> None:
        super().__init__(message, line=line, column=column, pointer=pointer)
        self.feature = feature


class EmptyLanguageError(GrammarxError):
    """Nothing satisfies the constraint, or the vocabulary cannot spell anything that does."""


class BudgetError(GrammarxError):
    """No valid output was found that fits. `needed` is a budget that works."""

    def __init__(self, message: str, *, needed: int = 0) -> None:
        super().__init__(message)
        self.needed = needed


class LimitError(GrammarxError):
    """The field of `Limits` that `limit` names was passed."""

    def __init__(self, message: str, *, limit: str = "") -> None:
        super().__init__(message)
        self.limit = limit


class NoValidOutputError(GrammarxError):
    """`check`, or another logits processor, left no way to go on. `text` is the best attempt."""

    def __init__(self, message: str, *, text: str = "") -> None:
        super().__init__(message)
        self.text = text


class VocabularyError(GrammarxError, ValueError):
    """The tokenizer's bytes cannot be read exactly, or the vocabulary is malformed."""


class InvalidInputError(GrammarxError, ValueError):
    """An argument other than a constraint is malformed: a buffer, a token id, an option."""


class QueueFullError(GrammarxError):
    """Too many calls are waiting for the model. Try again later."""


class OutputError(GrammarxError):
    """A result could not be written, as on a full disk."""


class BudgetWarning(UserWarning):
    """The budget, and not the model, decided the values at the JSON pointers in `fields`."""

    def __init__(self, message: str, *, fields: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.fields = fields

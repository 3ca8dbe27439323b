"""Saying which part of a larger constraint an error is about."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from grammarx.errors import GrammarxError


@contextmanager
def errors_within(part: str) -> Iterator[None]:
    """Put `part` before the message of any error, which keeps its type and fields."""
    try:
        yield
    except GrammarxError as error:
        error.args = (f"{part}: {error}",)
        raise

"""Places in a text, as errors report them."""

from __future__ import annotations

Place = tuple[int, int]
"""A line and a column, both from 1."""


def line_and_column(text: str, offset: int) -> Place:
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)

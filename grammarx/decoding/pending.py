"""A read that is being answered, and the cached row that it goes on from."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from grammarx.decoding.reads import Read


class Row(NamedTuple):
    """The model's state after `ids`: one row of some batch's cache."""

    ids: tuple[int, ...]
    batch: Any
    number: int


class Pending:
    """A read may take several passes. `row` is as far as it has come."""

    def __init__(self, read: Read) -> None:
        self.context = read.context
        self.ids = (*read.context.ids, *read.tokens)
        self.answered = len(self.ids) - read.keep
        """How many tokens have no logits still to come. Only those can be taken from a cache."""
        self.row: Row | None = None
        self.cached = 0
        """How many tokens are taken from `row`."""
        self._logits: list[torch.Tensor] = []

    @property
    def unread(self) -> int:
        return len(self.ids) - self.cached

    @property
    def is_done(self) -> bool:
        return self.answered == len(self.ids)

    def usable(self, ids: Sequence[int]) -> int:
        """How many tokens a cache of `ids` would save."""
        return min(shared_length(self.ids, ids), self.answered)

    def start_from(self, row: Row | None) -> None:
        self.row, self.cached = row, 0 if row is None else self.usable(row.ids)

    def follow(self, previous: Sequence[Pending]) -> None:
        """Start from the best row of `previous`. Of equally good ones, the first wins."""
        for other in previous:
            if other.context is self.context and other.row is not None:
                if self.row is None or self.usable(other.row.ids) > self.cached:
                    self.start_from(other.row)
                if self.cached == self.answered:
                    return

    def advance(self, row: Row, logits: torch.Tensor) -> None:
        """Take a pass's row, and its logits for the row's last few tokens."""
        if (wanted := len(row.ids) - self.answered) > 0:
            self._logits.append(logits[-wanted:])
            self.answered += wanted
        self.row, self.cached = row, len(row.ids)

    def logits(self) -> torch.Tensor:
        return self._logits[0] if len(self._logits) == 1 else torch.cat(self._logits)


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    """The length of the common prefix. Comparing slices is far quicker than a loop over tokens."""
    low, high = 0, min(len(first), len(second))
    if first[:high] == second[:high]:
        return high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if first[low:middle] == second[low:middle] else (low, middle)
    return low

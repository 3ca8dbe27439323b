"""Following one call of transformers' `generate` from nothing but the ids that it shows.

A processor is not told when a call starts, how beams were reordered, or that a draft was rejected.
But within one call, every row is the prompt, then a prefix of a row of the step before, then one
more token. `Generation.follow` finds that parent row and forks its matcher. Ids that have no parent
belong to another call.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from grammarx.engine.batch import MatcherBatch
from grammarx.engine.matcher import Matcher

Ids: TypeAlias = NDArray[np.int64]


class Generation:
    """`starts` has a matcher for each prompt, which owns an equal share of adjacent rows."""

    def __init__(self, prompts: Ids, starts: Sequence[Matcher]) -> None:
        rows, self.prompt_length = prompts.shape
        self._rows_per_start = rows // len(starts)
        self._eos_ids = frozenset(starts[0].vocabulary.eos_ids)
        self._ids = prompts.copy()  # Grown by doubling; only `_length` columns count.
        self._length = self.prompt_length
        self.batch = MatcherBatch(starts[row // self._rows_per_start] for row in range(rows))
        self.beams = 1
        """The fewest adjacent rows that explain every reordering so far."""
        self._ever_finished: set[int] = set()

    def follow(self, ids: Ids) -> bool:
        """Move to `ids` if they are a step of this call. If not, change nothing."""
        rows, length = ids.shape
        if rows != len(self.batch.live) or not self.prompt_length < length <= self._length + 1:
            return False
        known = length - 1
        if known == self._length and (ids[:, :known] == self._ids[:, :known]).all():
            self._remember(ids, known)
        elif parents := self._parents(ids):
            self.batch.reorder(parents)
            self.batch.truncate(known - self.prompt_length)
            self._remember(ids, self.prompt_length)
        else:
            return False
        for row, token in enumerate(ids[:, -1].tolist()):
            may_finish = token in self._eos_ids and self.batch.live[row] is not None
            if self.batch.advance(row, token) and may_finish:
                self._ever_finished.add(row)
        return True

    def is_at_prompt(self, ids: Ids) -> bool:
        """Whether `ids` are this call's prompts, and it has taken no step yet."""
        at_start = self._length == self.prompt_length
        return at_start and np.array_equal(ids, self._ids[:, : self._length])

    def generated(self, row: int) -> list[int]:
        return list(self._ids[row, self.prompt_length : self._length].tolist())

    def could_be_prompts(self) -> bool:
        """Whether no row can go on, and the rows could be a new call's, each beam a copy."""
        if any(self.batch.live):
            return False
        ids = self._ids[:, : self._length]
        return bool((ids == ids[:: self.beams].repeat(self.beams, axis=0)).all())

    def has_other_beams(self, row: int, starved: set[int]) -> bool:
        """Whether a beam search has a way on, or a finished output, for this row's prompt."""
        sizes = [size for size in self._group_sizes() if size > 1]
        if not sizes:
            return False
        # An encoder-decoder's prompts all look alike, so only the smallest group is certain.
        size = sizes[-1] if self.prompt_length > 2 else sizes[0]
        group = range(row - row % size, row - row % size + size)
        return any(
            other in self._ever_finished or (self.batch.live[other] and other not in starved)
            for other in group
        )

    def _group_sizes(self) -> list[int]:
        """Each number of adjacent rows that might be one prompt's beams, from `beams` up."""
        prompts = self._ids[:, : self.prompt_length]
        changes = np.flatnonzero((prompts[1:] != prompts[:-1]).any(axis=1)) + 1
        largest = int(np.gcd.reduce([self._rows_per_start, *changes]))
        return [size for size in range(self.beams, largest + 1) if largest % size == 0]

    def _parents(self, ids: Ids) -> list[int] | None:
        start, known = self.prompt_length, ids.shape[1] - 1
        if not (ids[:, :start] == self._ids[:, :start]).all():
            return None
        before = [row.tobytes() for row in self._ids[:, start:known]]
        now = [row.tobytes() for row in ids[:, start:known]]
        if parents := _matching_rows(before, now, self.beams):
            return parents
        for size in self._group_sizes():
            if parents := _matching_rows(before, now, size):
                self.beams = size
                return parents
        return None

    def _remember(self, ids: Ids, start: int) -> None:
        rows, self._length = ids.shape
        if self._length > self._ids.shape[1]:
            self._ids = np.hstack([self._ids, np.empty((rows, self._length), dtype=np.int64)])
        self._ids[:, start : self._length] = ids[:, start:]


def _matching_rows(before: list[bytes], now: list[bytes], size: int) -> list[int] | None:
    """For each row of `now`, an equal row of `before` within the same `size` adjacent rows."""
    index = {(row // size, key): row for row, key in enumerate(before)}
    try:
        return [index[row // size, key] for row, key in enumerate(now)]
    except KeyError:
        return None

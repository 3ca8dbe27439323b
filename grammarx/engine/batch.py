"""Matchers that follow a batch of token sequences, for any decoding loop. It needs no torch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from grammarx.engine.matcher import Matcher, fill_bitmasks


class MatcherBatch:
    """A row is *live* until it takes EOS or an illegal token. A row of None has no constraint.

    Engines run ahead and take tokens back, so a row counts the tokens that come after its end,
    and `truncate` brings it back to life.
    """

    def __init__(self, starts: Iterable[Matcher | None]) -> None:
        """The batch moves forks of `starts`."""
        self._matchers = [start and start.fork() for start in starts]
        self._surplus = [0] * len(self._matchers)  # Tokens that a row's matcher did not take.
        self.live = list(self._matchers)
        """Each live row's matcher, and None for the others."""

    def advance(self, row: int, token: int) -> bool:
        """Give a row its next token. False if that token ends it by being illegal."""
        matcher = self.live[row]
        if matcher is None:
            self._surplus[row] += 1
            return True
        # Logits can be wider than the vocabulary, and a dead beam may take any of them.
        is_legal = 0 <= token < matcher.vocabulary.size and matcher.accept(token)
        self._surplus[row] = int(not is_legal)
        if not is_legal or matcher.is_finished:
            self.live[row] = None
        return is_legal

    def reorder(self, parents: Sequence[int]) -> None:
        """Make row i a copy of row `parents[i]`. Rows may be repeated or left out."""
        matchers = (self._matchers[parent] for parent in parents)
        self._matchers = [matcher and matcher.fork() for matcher in matchers]
        self._surplus = [self._surplus[parent] for parent in parents]
        self.live = [self.live[p] and m for p, m in zip(parents, self._matchers, strict=True)]

    def truncate(self, length: int) -> None:
        """Take back each row's tokens after the first `length` that its matcher was given."""
        for row, matcher in enumerate(self._matchers):
            if matcher is not None:
                matcher.rollback(max(matcher.length - length, 0))
                self._surplus[row] = min(self._surplus[row], length - matcher.length)
                self.live[row] = None if self._surplus[row] or matcher.is_finished else matcher

    def fill(self, bitmask: Any) -> None:
        """Write each row's mask, less its `Bans`. A row that is not live allows every token."""
        fill_bitmasks(self.live, bitmask)
        for row, matcher in enumerate(self.live):
            if matcher is not None and matcher.bans is not None:
                matcher.bans.narrow(matcher, np.asarray(bitmask)[row])

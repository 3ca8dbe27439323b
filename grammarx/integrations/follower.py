"""One sequence's matcher inside an engine that cannot take an exception while it samples.

vLLM would stop serving everyone, and llama.cpp would go on with no constraint. So a sequence that
fails is given only a filler token until its length limit: one that ends with EOS is always valid.
"""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from grammarx._kernel import Automaton, Matcher
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import BudgetError, GrammarxError, NoValidOutputError

_log = logging.getLogger("grammarx")


class Follower:
    """Follows the tokens that an engine generates, and masks the next."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.tokens: list[int] = []
        self._vocabulary = vocabulary
        self._matcher: Matcher | None = None
        self._filler = 0

    def start(self, automaton: Automaton, max_tokens: int) -> None:
        try:
            self._matcher = automaton.matcher(max_tokens)
        except BudgetError as error:
            _log.error("an output may be cut off at its length limit: %s", error)
            self._matcher = automaton.matcher()

    def fail(self, error: Exception) -> None:
        _log.error("an output cannot be completed, and will run to its length limit: %s", error)
        self._matcher = None
        vocabulary = self._vocabulary
        blank = [*vocabulary.special.values(), *(vocabulary._tokens.split(b" ") or ()), 0, 1]
        self._filler = next(token for token in blank if token not in vocabulary.eos_ids)

    def extend(self, tokens: Sequence[int]) -> None:
        for token in tokens:
            self.tokens.append(token)
            # An engine that schedules ahead runs a step or two past EOS, and drops them.
            if self._matcher is None or self._matcher.is_finished:
                continue
            try:
                if not self._matcher.accept(token):
                    raise NoValidOutputError(f"the engine chose token {token}, which was masked")
            except (GrammarxError, MemoryError) as error:
                self.fail(error)

    def allows(self, token: int) -> bool:
        """Whether the output could go on with this token. An EOS token ends it instead."""
        if self._matcher is None:
            return token == self._filler
        try:
            return token not in self._vocabulary.eos_ids and self._matcher.fork().accept(token)
        except (GrammarxError, MemoryError):
            return True  # `extend` meets the same error, and deals with it.

    def truncate(self, length: int) -> None:
        """Take back the tokens after the first `length`."""
        del self.tokens[length:]
        if self._matcher is not None and self._matcher._length > length:
            self._matcher.rollback(self._matcher._length - length)

    def fill(self, bitmask: NDArray[np.int32], row: int, drafts: Sequence[int] = ()) -> None:
        """Mask the token after `drafts`. The row is left alone if the engine will discard it."""
        if self._matcher is not None:
            matcher = self._matcher.fork() if drafts else self._matcher
            try:
                if all(t >= 0 and matcher.accept(t) for t in drafts) and not matcher.is_finished:
                    matcher.fill_bitmask(bitmask, row)
                return
            except (GrammarxError, MemoryError) as error:
                self.fail(error)
        bitmask[row] = 0
        bitmask.view(np.uint32)[row, self._filler // 32] = 1 << self._filler % 32

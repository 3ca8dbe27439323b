"""One reply inside an engine that cannot take an exception while it samples.

vLLM would stop serving everyone, and llama.cpp would go on with no constraint. So a reply that
fails is given only a filler token until its length limit: one that ends with EOS is always valid.
"""

from __future__ import annotations

import logging
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from grammarx.engine.matcher import Automaton
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import BudgetError, GrammarxError, NoValidOutputError
from grammarx.integrations.reply import Reply, Thinking, allow_only

_log = logging.getLogger("grammarx")


class Follower:
    """Follows the tokens that an engine generates, and masks the next."""

    def __init__(self, vocabulary: Vocabulary, reply: Reply | None = None) -> None:
        self.tokens: list[int] = []
        self.reply = reply
        """None until it is started, and once it has failed."""
        self._vocabulary = vocabulary

    @property
    def is_finished(self) -> bool:
        return self.reply is not None and self.reply.is_finished

    def start(
        self,
        automaton: Automaton,
        max_tokens: int | None,
        thinking: Thinking | None = None,
        blocked: Collection[int] = (),
    ) -> None:
        try:
            self.reply = Reply(automaton, max_tokens, thinking, blocked)
        except BudgetError as error:
            _log.error("an output may be cut off at its length limit: %s", error)
            self.reply = Reply(automaton, None, thinking, blocked)

    def fail(self, error: Exception) -> None:
        _log.error("an output cannot be completed: %s", error)
        self.reply = None

    def extend(self, tokens: Sequence[int]) -> None:
        """Follow tokens that the engine has chosen."""
        if not self.try_extend(tokens):
            self.tokens += tokens
            if self.reply is not None:
                self.fail(NoValidOutputError(f"the engine chose a masked token among {tokens}"))

    def try_extend(self, tokens: Sequence[int]) -> bool:
        """Take all of the tokens, or else none."""
        known = len(self.tokens)
        try:
            if self.reply is not None and self.reply.accept_all(tokens) == len(tokens):
                self.tokens += tokens
                return True
            self.truncate(known)
        except (GrammarxError, MemoryError) as error:
            self.fail(error)
        return False

    def legal_count(self, tokens: Sequence[int]) -> int:
        """How many of these tokens the output could go on with. None follows EOS."""
        reply = self.reply
        if reply is None:
            return 0
        count = 0
        try:
            while count < len(tokens) and not reply.is_finished and reply.accept(tokens[count]):
                count += 1
            reply.truncate(len(self.tokens))
        except (GrammarxError, MemoryError) as error:
            self.fail(error)
        return count

    def allows(self, token: int) -> bool:
        """Whether the output could go on with this token. An EOS token ends it instead."""
        if self.reply is None:
            return token == self._filler()
        return token not in self._vocabulary.eos_ids and self.legal_count([token]) == 1

    def truncate(self, length: int) -> None:
        """Take back the tokens after the first `length`."""
        del self.tokens[length:]
        if self.reply is not None:
            self.reply.truncate(length)

    def fill(self, bitmask: NDArray[np.int32], row: int, drafts: Sequence[int] = ()) -> None:
        """Mask the token after `drafts`. All are allowed if the engine will discard it."""
        if self.reply is not None:
            try:
                if self.reply.accept_all(drafts) == len(drafts):
                    self.reply.fill(bitmask, row)
                else:
                    bitmask[row] = -1
                if drafts:
                    self.reply.truncate(len(self.tokens))
                return
            except (GrammarxError, MemoryError) as error:
                self.fail(error)
        allow_only(bitmask[row : row + 1], self._filler())

    def _filler(self) -> int:
        vocabulary = self._vocabulary
        blank = [*vocabulary.special.values(), *(vocabulary.split(b" ") or ()), 0, 1]
        return next(token for token in blank if token not in vocabulary.eos_ids)

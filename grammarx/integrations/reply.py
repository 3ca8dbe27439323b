"""One reply inside another engine: any thinking, then an answer that ends within the budget."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grammarx.engine.batch import MatcherBatch
from grammarx.engine.matcher import Automaton
from grammarx.errors import BudgetError

# Thinking leaves the answer half of the budget, up to this. Few structured answers are longer.
_MOST_KEPT_FOR_ANSWER = 1024


@dataclass(frozen=True)
class Thinking:
    """How an engine's reasoning parser tells that the thinking is over."""

    closing: Sequence[int]
    """The tokens that are forced when the thinking has run out of room."""
    has_ended: Callable[[Sequence[int]], bool]
    """Whether the last of a reply's tokens ends it."""
    answer_openers: Collection[int] = ()
    """Tokens that end it by beginning the answer, as some formats' tool calls do."""
    max_tokens: int | None = None


class Reply:
    """Raises `BudgetError` if `max_tokens` has no room for closing the thinking and an answer."""

    def __init__(
        self,
        automaton: Automaton,
        max_tokens: int | None,
        thinking: Thinking | None = None,
        blocked: Collection[int] = (),
    ) -> None:
        """`blocked` are tokens at which the engine would stop, although they are not EOS."""
        self.tokens: list[int] = []
        self._automaton, self._max_tokens, self._blocked = automaton, max_tokens, blocked
        self._thinking = thinking
        self._answer: MatcherBatch | None = None
        self._answer_start = self._thinking_end = 0
        self._closing_start: int | None = None
        if thinking is None:
            self._answer = self._new_answer()
        else:
            self._closing_start = self._room_for_thinking(thinking)

    @property
    def is_finished(self) -> bool:
        return self._answer is not None and self._answer.live[0] is None

    @property
    def is_complete(self) -> bool:
        """Whether the answer so far is valid."""
        if self._answer is None:
            return False
        matcher = self._answer.live[0]
        return matcher is None or matcher.is_complete

    def accept(self, token: int) -> bool:
        """An illegal token gives False and changes nothing. After EOS, any token is taken."""
        if self._answer is None:
            return self._think(token)
        if not self._answer.advance(0, token):
            self._answer.truncate(len(self.tokens) - self._answer_start)
            return False
        self.tokens.append(token)
        return True

    def accept_all(self, tokens: Sequence[int]) -> int:
        """Accept tokens up to the first illegal one, and say how many."""
        return next((i for i, token in enumerate(tokens) if not self.accept(token)), len(tokens))

    def truncate(self, length: int) -> None:
        """Take back the tokens after the first `length`."""
        del self.tokens[length:]
        if length < self._thinking_end:
            self._answer, self._thinking_end = None, 0
        elif self._answer is not None:
            self._answer.truncate(length - self._answer_start)

    def fill(self, bitmask: NDArray[np.int32], row: int) -> None:
        words = bitmask[row : row + 1]
        if self._answer is not None:
            self._answer.fill(words)
            _block(words, self._blocked)
        elif (token := self._forced_token()) is not None:
            allow_only(words, token)
        else:
            words.fill(-1)
            _block(words, [*self._blocked, *self._not_in_thinking()])

    def _new_answer(self) -> MatcherBatch:
        left = None if self._max_tokens is None else self._max_tokens - len(self.tokens)
        return MatcherBatch([self._automaton.matcher(left)])

    def _room_for_thinking(self, thinking: Thinking) -> int | None:
        if self._max_tokens is None:
            return thinking.max_tokens
        left = self._max_tokens - len(thinking.closing)
        kept = max(min(left // 2, _MOST_KEPT_FOR_ANSWER), 1)
        try:
            self._automaton.matcher(kept)
        except BudgetError as error:
            kept = error.needed
        if kept > left:
            needed = kept + len(thinking.closing)
            raise BudgetError(
                f"closing the thinking and giving a valid answer do not fit in {self._max_tokens} "
                f"tokens, counting EOS; allow at least {needed}",
                needed=needed,
            )
        return min(left - kept, left if thinking.max_tokens is None else thinking.max_tokens)

    def _forced_token(self) -> int | None:
        assert self._thinking is not None
        if self._closing_start is None or len(self.tokens) < self._closing_start:
            return None
        return self._thinking.closing[len(self.tokens) - self._closing_start]

    def _not_in_thinking(self) -> list[int]:
        """EOS would leave no answer, and an opener must be one that the constraint takes."""
        assert self._thinking is not None
        openers = self._thinking.answer_openers
        refused = [token for token in openers if not self._new_answer().advance(0, token)]
        return [*self._automaton.vocabulary.eos_ids, *refused]

    def _think(self, token: int) -> bool:
        thinking, forced = self._thinking, self._forced_token()
        assert thinking is not None
        if token in self._not_in_thinking() if forced is None else token != forced:
            return False
        if token in thinking.answer_openers:
            self._start_answer(len(self.tokens) + 1)
            return self.accept(token)
        self.tokens.append(token)
        is_closed = len(self.tokens) - len(thinking.closing) == self._closing_start
        if is_closed or thinking.has_ended(self.tokens):
            self._start_answer(len(self.tokens))
        return True

    def _start_answer(self, thinking_end: int) -> None:
        self._answer = self._new_answer()
        self._answer_start, self._thinking_end = len(self.tokens), thinking_end


def allow_only(words: NDArray[np.int32], token: int) -> None:
    words.fill(0)
    words.view(np.uint32)[0, token // 32] = 1 << token % 32


def _block(words: NDArray[np.int32], tokens: Collection[int]) -> None:
    for token in tokens:
        words.view(np.uint32)[0, token // 32] &= 0xFFFF_FFFF ^ (1 << token % 32)

"""Finished tokens, walked through the masks again beside the model's probabilities."""

from __future__ import annotations

import codecs

import numpy as np
from numpy.typing import NDArray

from grammarx._kernel import Matcher
from grammarx.engine.ir import special_token_bytes
from grammarx.engine.vocabulary import Vocabulary
from grammarx.explanation.expectation import expected, why_refused
from grammarx.explanation.steps import Rejected, Step

_REJECTED_SHOWN = 3


class Replay:
    """Two matchers in step, with and without the budget, so that their masks can be compared."""

    def __init__(self, budgeted: Matcher, unbudgeted: Matcher) -> None:
        self._budgeted = budgeted
        self._unbudgeted = unbudgeted
        self._vocabulary: Vocabulary = budgeted.vocabulary
        self._characters = codecs.getincrementaldecoder("utf-8")()
        self._at_start = True

    def step(self, token_id: int, probabilities: NDArray[np.float32]) -> Step:
        """Describe the choice of a token, and move past it."""
        allowed, legal = _mask(self._budgeted), _mask(self._unbudgeted)
        refused = np.where(allowed, 0, probabilities)
        likeliest = np.argsort(-refused, kind="stable")[:_REJECTED_SHOWN].tolist()
        rejected = tuple(self._rejected(i, refused[i]) for i in likeliest if refused[i] > 0)
        expectation, forced = expected(self._unbudgeted), self._is_forced(token_id)
        return Step(
            token_id=token_id,
            token=self._vocabulary._label(token_id),
            text=self.advance(token_id),
            probability=float(probabilities[token_id]),
            allowed=int(allowed.sum()),
            removed=min(1.0, float(refused.sum())),
            rejected=rejected,
            expected=expectation,
            forced=forced,
            budget_intervened=bool(probabilities[allowed].max() < probabilities[legal].max()),
        )

    def advance(self, token_id: int) -> str:
        """Move past a token, and give the whole characters that it adds."""
        text = self._characters.decode(self._piece(token_id))
        self._at_start = False
        self._budgeted.accept(token_id)
        self._unbudgeted.accept(token_id)
        return text

    def _piece(self, token_id: int) -> bytes:
        vocabulary = self._vocabulary
        return vocabulary._spell([token_id]) if self._at_start else vocabulary._piece(token_id)

    def _rejected(self, token_id: int, probability: float) -> Rejected:
        reason = why_refused(self._unbudgeted, token_id)
        return Rejected(token_id, self._vocabulary._label(token_id), float(probability), reason)

    def _is_forced(self, token_id: int) -> bool:
        """Several tokens may be allowed and still all spell the start of one fixed text."""
        if token_id in self._vocabulary.eos_ids:
            return not self._unbudgeted._next_bytes()
        is_text = self._vocabulary._texts[token_id] is not None
        piece = self._piece(token_id) if is_text else special_token_bytes(token_id)
        forced = self._unbudgeted._forced_bytes()
        return bool(forced) and forced.startswith(piece)


def _mask(matcher: Matcher) -> NDArray[np.bool_]:
    size = matcher.vocabulary.size
    words = np.empty((1, (size + 31) // 32), dtype=np.int32)
    matcher.fill_bitmask(words, 0)
    return np.unpackbits(words.view(np.uint8), count=size, bitorder="little").astype(bool)

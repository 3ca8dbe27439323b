"""Finished tokens, walked through the masks again beside the model's probabilities."""

from __future__ import annotations

import codecs
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from grammarx.engine.mask_buffers import new_bitmask, unpacked
from grammarx.engine.matcher import Automaton, Matcher
from grammarx.engine.vocabulary import Vocabulary, special_token_bytes
from grammarx.explanation.expectation import expected, why_refused
from grammarx.explanation.steps import Beam, Rejected, Step

_REJECTED_KEPT = 3


class Replay:
    """Two matchers in step, with and without the budget, so that their masks can be compared."""

    def __init__(self, budgeted: Matcher, automaton: Automaton, lead: Sequence[int] = ()) -> None:
        """`budgeted` is one of the automaton's matchers, at its start."""
        self._budgeted = budgeted
        self._unbudgeted = automaton.matcher()
        self._vocabulary: Vocabulary = budgeted.vocabulary
        self._characters = codecs.getincrementaldecoder("utf-8")()
        self._at_start = True
        for token_id in lead:
            self._advance(token_id)

    def step(
        self, token_id: int, probabilities: NDArray[np.float32], beams: tuple[Beam, ...] = ()
    ) -> Step:
        """Describe the choice of a token, and move past it."""
        allowed, legal = _mask(self._budgeted), _mask(self._unbudgeted)
        lost = ~allowed
        if beams:  # Banks steer towards a phrase by ranking, while the mask allows nearly all.
            lost |= probabilities > probabilities[token_id]
        candidates = np.flatnonzero(lost)
        likeliest = candidates[np.argsort(-probabilities[candidates])[:_REJECTED_KEPT]].tolist()
        rejected = tuple(self._rejected(i, float(probabilities[i]), allowed[i]) for i in likeliest)
        expectation, forced = expected(self._unbudgeted), self._is_forced(token_id)
        return Step(
            token_id=token_id,
            token=self._vocabulary.label(token_id),
            text=self._advance(token_id),
            probability=float(probabilities[token_id]),
            allowed=int(allowed.sum()),
            removed=min(1.0, float(probabilities[~allowed].sum())),
            push=min(1.0, float(probabilities[lost].sum())),
            rejected=rejected,
            expected=expectation,
            forced=forced,
            budget_intervened=bool(probabilities[allowed].max() < probabilities[legal].max()),
            beams=beams,
        )

    def _advance(self, token_id: int) -> str:
        """Move past a token, and give the whole characters that it adds."""
        text = self._characters.decode(self._piece(token_id))
        self._at_start = False
        self._budgeted.accept(token_id)
        self._unbudgeted.accept(token_id)
        return text

    def _piece(self, token_id: int) -> bytes:
        vocabulary = self._vocabulary
        return vocabulary.decode_bytes([token_id]) if self._at_start else vocabulary.piece(token_id)

    def _rejected(self, token_id: int, probability: float, is_allowed: bool) -> Rejected:
        reason = (
            "allowed, but passed over" if is_allowed else why_refused(self._unbudgeted, token_id)
        )
        return Rejected(token_id, self._vocabulary.label(token_id), probability, reason)

    def _is_forced(self, token_id: int) -> bool:
        """Several tokens may be allowed and still all spell the start of one fixed text."""
        if token_id in self._vocabulary.eos_ids:
            return not self._unbudgeted.next_bytes()
        is_text = self._vocabulary.token_bytes[token_id] is not None
        piece = self._piece(token_id) if is_text else special_token_bytes(token_id)
        forced = self._unbudgeted.forced_bytes()
        return bool(forced) and forced.startswith(piece)


def _mask(matcher: Matcher) -> NDArray[np.bool_]:
    size = matcher.vocabulary.size
    words = new_bitmask(1, size)
    matcher.fill_bitmask(words, 0)
    return unpacked(words[0], size)

"""Matchers' masks applied to torch scores, which are never changed in place."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch

from grammarx._kernel import Matcher, fill_bitmasks
from grammarx.engine.bitmask import apply_bitmask
from grammarx.engine.mask_buffers import new_bitmask
from grammarx.errors import NoValidOutputError


def masked(scores: torch.Tensor, matchers: Sequence[Matcher | None]) -> torch.Tensor:
    """A copy of `scores` with each row's illegal tokens at -inf. None leaves its row as it is."""
    copy = scores.clone(memory_format=torch.contiguous_format)
    if any(matcher is not None for matcher in matchers):
        bitmask = new_bitmask(*scores.shape)
        fill_bitmasks(matchers, bitmask)
        apply_bitmask(copy, bitmask)
    return copy


def budget_overrules(matcher: Matcher, scores: torch.Tensor) -> bool:
    """Whether the budget forbids the best of one row's tokens that the constraint allows."""
    bitmask = new_bitmask(2, len(scores))
    matcher.fill_bitmask(bitmask, 0)
    matcher._fill(bitmask, 1, "unbudgeted")
    if np.array_equal(bitmask[0], bitmask[1]):
        return False
    both = scores.repeat(2, 1)
    apply_bitmask(both, bitmask)
    best_in_time, best = both.amax(dim=1).tolist()
    return bool(best_in_time < best)


def starved_error(text: str) -> NoValidOutputError:
    return NoValidOutputError(
        f"after {text[-60:]!r}, another logits processor removed every token that the constraint "
        "allows; drop or relax no_repeat_ngram_size, min_new_tokens, min_length, bad_words_ids, "
        "suppress_tokens, forced_eos_token_id or your own processor",
        text=text,
    )

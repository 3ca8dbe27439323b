"""Matchers' masks applied to scores, and what they cost the model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from grammarx.engine.bans import Bans
from grammarx.engine.batch import MatcherBatch
from grammarx.engine.bitmask import apply_bitmask
from grammarx.engine.mask_buffers import new_bitmask
from grammarx.engine.matcher import Matcher
from grammarx.errors import NoValidOutputError

Refusals = tuple[int | None, int | None]
"""The `refused` and `over_budget` of a `Step`."""


def masked(scores: torch.Tensor, matchers: Sequence[Matcher | None]) -> torch.Tensor:
    """A copy of `scores` with each row's illegal tokens at -inf. None leaves its row as it is."""
    copy = scores.clone(memory_format=torch.contiguous_format)
    if any(matcher is not None for matcher in matchers):
        bitmask = new_bitmask(*scores.shape)
        MatcherBatch(matchers).fill(bitmask)
        apply_bitmask(copy, bitmask)
    return copy


def restrict(scores: Any, matcher: Matcher, bans: Bans | None) -> list[Any]:
    """Mask one row, a tensor or an array, in place. `refusals` reads the scalars that this gives.

    They stay on the row's device, so that a caller can fetch them along with other values.
    """
    bitmask = new_bitmask(2, len(scores))
    affordable, legal = bitmask[:1], bitmask[1:]
    matcher.fill_bitmask(affordable)
    matcher.fill_unbudgeted(legal)
    if bans is not None:
        bans.narrow(matcher, affordable[0])
        bans.narrow(matcher, legal[0])
        legal |= affordable
    scalars = [scores.argmax(), scores.max()]
    apply_bitmask(scores, legal)
    scalars += [scores.argmax(), scores.max()]
    if np.array_equal(affordable, legal):
        return [*scalars, scalars[-1]]
    apply_bitmask(scores, affordable)
    return [*scalars, scores.max()]


def refusals(scalars: Sequence[float]) -> Refusals:
    """No scalars mean that nothing was refused."""
    if not scalars:
        return None, None
    best, best_score, legal, legal_score, affordable_score = scalars
    return (
        int(best) if legal_score < best_score else None,
        int(legal) if affordable_score < legal_score else None,
    )


def draw(scores: torch.Tensor, generator: torch.Generator | None) -> torch.Tensor:
    """A sample of each row's tokens, left on the device."""
    weights = scores.softmax(dim=-1)
    # A tiny temperature overflows to NaN, where the limit is the best token.
    best = torch.zeros_like(weights).scatter_(1, scores.argmax(dim=-1, keepdim=True), 1.0)
    weights = torch.where(weights.isnan().any(dim=-1, keepdim=True), best, weights)
    return torch.multinomial(weights, 1, generator=generator)[:, 0]


def best_tokens(scores: NDArray[np.float32], count: int) -> NDArray[np.int64]:
    """The ids of a row's `count` highest scores, best first. torch is faster at it than numpy."""
    return torch.from_numpy(scores).topk(min(count, len(scores))).indices.numpy()


def fetch(*tensors: torch.Tensor) -> list[list[float]]:
    """The values of small tensors, for one wait on their device. Token ids fit a float32."""
    values = iter(torch.cat([tensor.flatten().float() for tensor in tensors]).tolist())
    return [[next(values) for _ in range(tensor.numel())] for tensor in tensors]


def starved_error(text: str) -> NoValidOutputError:
    return NoValidOutputError(
        f"after {text[-60:]!r}, another logits processor removed every token that the constraint "
        "allows; drop or relax no_repeat_ngram_size, min_new_tokens, min_length, bad_words_ids, "
        "suppress_tokens, forced_eos_token_id or your own processor",
        text=text,
    )

"""The hypotheses that one step of beam search chooses from.

They are the best tokens of each bank, each beam's best, and a few that advance the constraint, so
their number does not depend on how many phrases are missing.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from grammarx.decoding.banks import Beam, assess, updated_readiness, urgency
from grammarx.decoding.masking import Refusals, best_tokens
from grammarx.decoding.output import Step
from grammarx.decoding.progress import Progress

Scores = NDArray[np.float32]

_ADVANCING_PER_BEAM = 4
_SCORED_PER_BEAM = 64  # What `score` prefers is often not among the model's first few choices.


@dataclass(frozen=True)
class Goal:
    """What one prompt's search is after."""

    start: Progress
    max_tokens: int
    eos_ids: Collection[int]
    is_constrained: bool
    length_penalty: float
    text: Callable[[Sequence[int]], Hashable] = tuple
    """Hypotheses with equal values of this are the same output."""
    vetter: Callable[[Sequence[int]], Callable[[int], bool]] | None = None
    bonus: Callable[[Sequence[int]], float] | None = None
    top_logprobs: int = 0

    def tokens_per_beam(self, width: int) -> int:
        """How many of a beam's best tokens to look at: `width` can go on, whichever others end."""
        return max(width + len(self.eos_ids), 0 if self.bonus is None else _SCORED_PER_BEAM)


@dataclass(frozen=True)
class Row:
    """A beam, and four views of what may follow it, all in the host's memory."""

    beam: Beam
    index: int
    refusals: Refusals
    logprobs: Scores
    """The model's own."""
    allowed: Scores
    """After the constraint, and the processors that ban or nudge."""
    warped: Scores
    """After temperature, top-p and the like as well."""
    drawn: Scores
    """`warped`, plus Gumbel noise when sampling: its best tokens are then a sample."""


def candidates(goal: Goal, rows: Sequence[Row], width: int) -> list[Beam]:
    per_beam = goal.tokens_per_beam(width)
    per_bank = width * (1 + len(goal.eos_ids) if goal.bonus is None else per_beam)
    expansions = [_Expansion(goal, row) for row in rows]
    offers = defaultdict(list)
    for expansion in expansions:
        beam = expansion.row.beam
        for rank, (token, drawn) in enumerate(expansion.likeliest(per_beam)):
            offers[beam.bank].append((beam.merit + drawn, rank, expansion, token))
    for bank in offers.values():
        bank.sort(key=lambda offer: -offer[0])
        for place, (_, rank, expansion, token) in enumerate(bank):
            if place < per_bank or rank == 0:
                expansion.add(token, is_best=rank == 0)
    return [child for expansion in expansions for child in expansion.children()]


class _Expansion:
    """The tokens to try after one beam."""

    def __init__(self, goal: Goal, row: Row) -> None:
        self.row = row
        self._goal = goal
        self._passes = (lambda token: True) if goal.vetter is None else goal.vetter(row.beam.tokens)
        self._is_best: dict[int, bool] = {}

    def add(self, token: int, is_best: bool) -> None:
        self._is_best[token] = is_best

    def likeliest(self, count: int) -> list[tuple[int, float]]:
        """Those of the best `count` tokens that pass the check, or else the best that does."""
        row = self.row
        first = _best(row.drawn, count)
        if passed := [offer for offer in first if self._passes(offer[0])]:
            return passed
        return list(islice((offer for offer in self._rest(count) if self._passes(offer[0])), 1))

    def _rest(self, skipped: int) -> Iterator[tuple[int, float]]:
        row = self.row
        yield from _best(row.drawn, len(row.drawn))[skipped:]
        yield from _best(np.where(row.drawn > -math.inf, -math.inf, row.allowed), len(row.drawn))

    def children(self) -> Iterator[Beam]:
        """The added tokens and the advancing ones, as hypotheses."""
        goal, row, parent = self._goal, self.row, self.row.beam
        readiness = updated_readiness(parent, self._add_advancing())
        length = len(parent.tokens) + 1
        index, top = list(self._is_best), tuple(_best(row.logprobs, goal.top_logprobs))
        views = (row.logprobs, row.allowed, row.warped, row.drawn)
        values = np.stack([view[index] for view in views], axis=1).tolist()
        for token, (logprob, allowed, warped, drawn) in zip(self._is_best, values, strict=True):
            progress = parent.progress.after(token)
            tokens = (*parent.tokens, token)
            bonus = 0.0 if progress is None or goal.bonus is None else goal.bonus(tokens)
            if progress is None or bonus == -math.inf:
                continue
            # Top-k and top-p may not keep a phrase out, nor leave a check with nothing.
            score, noise = (warped, drawn - warped) if warped > -math.inf else (allowed, 0.0)
            cut_off = length >= goal.max_tokens and token not in goal.eos_ids
            child = Beam(
                progress,
                tokens,
                steps=(*parent.steps, Step(token, logprob, *row.refusals, top)),
                rows=(*parent.rows, row.index),
                logprob=parent.logprob + logprob,
                score=parent.score + score,
                bonus=bonus,
                bank=parent.bank + parent.progress.steps_left - progress.steps_left,
                ended=cut_off or token in goal.eos_ids,
                is_parents_best=self._is_best[token],
                cut_off=cut_off,
                debt=parent.debt,
                readiness=readiness,
            )
            assess(child, parent, urgency(length, goal.max_tokens), noise)
            yield child

    def _add_advancing(self) -> dict[int, float]:
        """Add the likeliest advancing tokens, and give each phrase's best log-probability."""
        groups = self.row.beam.progress.advancing()
        tokens = list(chain.from_iterable(groups.values()))
        if not tokens:
            return {}
        scores = zip(tokens, self.row.allowed[tokens].tolist(), strict=True)
        legal = {token: score for token, score in scores if score > -math.inf}
        surest = (token for token in next(iter(groups.values())) if token in legal)
        for token in chain(
            heapq.nlargest(1, surest, key=legal.__getitem__),
            heapq.nlargest(_ADVANCING_PER_BEAM, legal, key=legal.__getitem__),
        ):
            if token not in self._is_best and self._passes(token):
                self.add(token, is_best=False)
        best = {
            phrase: max((legal[token] for token in group if token in legal), default=None)
            for phrase, group in groups.items()
        }
        return {phrase: score for phrase, score in best.items() if score is not None}


def _best(scores: Scores, count: int) -> list[tuple[int, float]]:
    """Up to `count` tokens that are not ruled out, with their scores, best first."""
    tokens = best_tokens(scores, count)
    tokens = tokens[scores[tokens] > -math.inf]
    return list(zip(tokens.tolist(), scores[tokens].tolist(), strict=True))

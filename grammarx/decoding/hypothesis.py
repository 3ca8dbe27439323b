"""One output in the making, and the three moves that greedy search, repair and particles share.

`Decoder.offers` picks tokens to follow a hypothesis. `extended` adds one, with the tokens that the
constraint forces after it (jump-forward). `read` then has the model score them all in one pass.
"""

from __future__ import annotations

import codecs
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from transformers import RepetitionPenaltyLogitsProcessor

from grammarx.decoding.masking import draw, fetch, refusals, starved_error
from grammarx.decoding.options import Options
from grammarx.decoding.output import Output, Step
from grammarx.decoding.progress import Progress, joining_tokens, start_of
from grammarx.decoding.reads import Policy
from grammarx.decoding.run import Run


@dataclass(frozen=True)
class Hypothesis:
    """It is immutable, so to step back is to take up an earlier one."""

    progress: Progress
    data: bytes
    """The output so far, with any text that healing wrote."""
    tokens: tuple[int, ...] = ()
    steps: tuple[Step, ...] = ()
    """One for each token, but for forced ones that the model has yet to read."""
    logprob: float = 0.0
    logits: torch.Tensor | None = None
    """For the next token. None until the model has read the others."""
    ended: bool = False
    cut_off: bool = False

    @property
    def text(self) -> str:
        """Without an unfinished last character."""
        return codecs.utf_8_decode(self.data, "replace", False)[0]

    @property
    def output(self) -> Output:
        return Output(self.steps, self.cut_off)


class Decoder:
    """Moves the hypotheses of a run's one task."""

    def __init__(self, run: Run, options: Options) -> None:
        [self.task] = run.tasks
        self.run = run
        self.options = options
        # A processor that can ban a token has to see every step. Particles have to weigh every
        # way to split the forced text.
        only_nudged = all(type(p) is RepetitionPenaltyLogitsProcessor for p in run.before)
        self._jumps = options.jump_forward and only_nudged and options.particles == 1

    def start(self) -> Hypothesis:
        progress = start_of(self.task, self.options)
        return self._jumped(Hypothesis(progress, self.task.vocabulary.decode_bytes(self.task.lead)))

    def offers(self, parent: Hypothesis, count: int = 1, ends_word: bool = False) -> list[Step]:
        """Up to `count` of the best allowed tokens, or else one sample. It waits once.

        `ends_word` leaves out those that start with a letter or digit, which may leave none.
        """
        assert parent.logits is not None
        scores = self.processed(parent.tokens, parent.logits)
        scalars = parent.progress.restrict(scores, None)
        if ends_word:
            scores[np.flatnonzero(joining_tokens(self.task.vocabulary))] = -math.inf
        warped = self.warped(parent.tokens, scores.clone() if self.run.after else scores)
        if self.run.config.do_sample:
            tokens = draw(warped[None], self.run.generator)
        else:
            tokens = warped.argmax()[None] if count == 1 else _top(warped, count).indices
        logprobs = parent.logits.log_softmax(dim=-1)
        top = _top(logprobs, self.options.logprobs or 0)
        ids, allowed, values, top_ids, top_values, *rest = fetch(
            tokens, scores[tokens], logprobs[tokens], top.indices, top.values, *scalars
        )
        if allowed[0] == -math.inf and not ends_word:
            raise starved_error(parent.text)
        shared = *refusals([value for [value] in rest]), _paired(top_ids, top_values)
        offers = zip(ids, allowed, values, strict=True)
        return [Step(int(t), logprob, *shared) for t, score, logprob in offers if score > -math.inf]

    def processed(self, tokens: Sequence[int], logits: torch.Tensor) -> Any:
        """A copy of one row's logits, after the processors that ban or nudge."""
        if not self.run.before:
            return logits.clone()
        # Some processors are built for a row for each beam.
        rows = self.run.config.num_beams
        copies: Any = logits.repeat(rows, 1)
        return self.run.before(self.run.ids([tokens] * rows), copies)[0]

    def warped(self, tokens: Sequence[int], scores: Any) -> Any:
        """One row's masked scores, after temperature, top-p and the like."""
        after = self.run.after
        return after(self.run.ids([tokens]), scores[None])[0] if after else scores

    def extended(self, parent: Hypothesis, step: Step) -> Hypothesis:
        child = self._with(parent, step.token)
        child = replace(child, steps=(*parent.steps, step), logprob=parent.logprob + step.logprob)
        return self._jumped(child)

    def read(self, hypotheses: Sequence[Hypothesis]) -> Policy[list[Hypothesis]]:
        """The same hypotheses, each either ended or with its logits. It takes one pass at most."""
        done = list(hypotheses)
        unread = {i: one for i, one in enumerate(done) if one.logits is None and not one.ended}
        if unread:
            answers = yield [
                self.run.read(one.tokens, len(one.tokens) - len(one.steps) + 1)
                for one in unread.values()
            ]
            for (index, one), logits in zip(unread.items(), answers, strict=True):
                forced = forced_steps(one.tokens[len(one.steps) :], logits[:-1], self.options)
                logprob = one.logprob + sum(step.logprob for step in forced)
                steps = (*one.steps, *forced)
                done[index] = replace(one, steps=steps, logprob=logprob, logits=logits[-1])
        return done

    def _jumped(self, hypothesis: Hypothesis) -> Hypothesis:
        matcher = hypothesis.progress.matcher
        for token in matcher.forced_tokens() if self._jumps and matcher is not None else ():
            hypothesis = self._with(hypothesis, token)
        return hypothesis

    def _with(self, parent: Hypothesis, token: int) -> Hypothesis:
        progress, vocabulary = parent.progress.after(token), self.task.vocabulary
        if progress is None:
            raise starved_error(parent.text)
        is_first = not parent.tokens and not self.task.lead
        data = (
            vocabulary.decode_bytes([token]) if is_first else parent.data + vocabulary.piece(token)
        )
        tokens, is_eos = (*parent.tokens, token), token in vocabulary.eos_ids
        cut_off = not is_eos and len(tokens) >= self.task.max_new_tokens
        ended = is_eos or cut_off
        return Hypothesis(
            progress, data, tokens, parent.steps, parent.logprob, None, ended, cut_off
        )


def forced_steps(tokens: Sequence[int], logits: torch.Tensor, options: Options) -> list[Step]:
    """Steps for tokens that the model did not choose, from the logits before each."""
    if not tokens:
        return []
    logprobs = logits.log_softmax(dim=-1)
    count = min(options.logprobs or 0, logprobs.shape[1])
    top = _top(logprobs, count)
    own = logprobs.gather(1, torch.tensor(tokens, device=logits.device)[:, None])
    values, best, top_ids, top_values = fetch(own, logprobs.argmax(dim=1), top.indices, top.values)
    pairs = _paired(top_ids, top_values)
    return [
        Step(
            token,
            values[at],
            refused=None if best[at] == token else int(best[at]),
            top=pairs[at * count : (at + 1) * count],
        )
        for at, token in enumerate(tokens)
    ]


def _top(scores: torch.Tensor, count: int) -> Any:
    return scores.topk(min(count, scores.shape[-1]))


def _paired(ids: list[float], logprobs: list[float]) -> tuple[tuple[int, float], ...]:
    return tuple(zip(map(int, ids), logprobs, strict=True))

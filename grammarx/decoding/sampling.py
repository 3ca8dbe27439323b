"""Greedy search and sampling over a batch, with jump-forward.

Each row has a queue of tokens that are decided but not yet fed to the model: the one it chose, and
those that the constraint forces after it. A pass feeds as many as the shortest queue holds, so
rows need no padding between their tokens, and a row writes in a batch what it writes alone.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import torch
from transformers import RepetitionPenaltyLogitsProcessor

from grammarx.decoding.masking import budget_overrules, masked, starved_error
from grammarx.decoding.run import Run
from grammarx.decoding.task import Output, Task


class _Row:
    def __init__(self, task: Task, output: Output, jumps: bool) -> None:
        self.task = task
        self.output = output
        self.matcher = None if task.matcher is None else task.matcher.fork()
        self.queue: list[int] = []
        self.ended = False
        self._jumps = jumps
        self._jump()

    def choose(self, token: int, scores: torch.Tensor) -> None:
        if self.matcher is not None:
            self.output.budget_shaped = self.output.budget_shaped or budget_overrules(
                self.matcher, scores
            )
        self._take(token)
        self._jump()

    def _jump(self) -> None:
        if self._jumps and self.matcher is not None and not self.ended:
            for token in self.matcher.forced_tokens():
                self._take(token)

    def _take(self, token: int) -> None:
        if self.matcher is not None and not self.matcher.accept(token):
            raise starved_error(self.task.text(self.output.tokens))
        self.queue.append(token)
        self.ended = token in self.task.vocabulary.eos_ids
        if not self.ended:
            self.output.tokens.append(token)
            if len(self.output.tokens) >= self.task.max_new_tokens:
                self.ended = self.output.budget_shaped = True


def sample_steps(run: Run, jump_forward: bool) -> Iterator[list[Output]]:
    """Yield the outputs, one per task, each time that they have grown."""
    stepper = run.stepper
    # A processor that can ban a token has to see every step. One with state for each row has to
    # see every row, so finished rows then stay in the batch.
    only_nudged = all(type(p) is RepetitionPenaltyLogitsProcessor for p in run.before)
    jumps = jump_forward and only_nudged and stepper.takes_several_tokens
    drops_rows = not run.before and not run.stoppers and not _is_static(run.config)
    outputs = [Output() for _ in run.tasks]
    rows = [_Row(task, output, jumps) for task, output in zip(run.tasks, outputs, strict=True)]
    while True:
        # All but the last token of the pass already have their successors in the queue.
        ahead = min(len(row.queue) for row in rows if not row.ended)
        if ahead:
            stepper.append(_heads(rows, ahead))
        logits = stepper.logits(ahead + 1)
        _choose(run, rows, ahead, logits[:, -1])
        tokens = _heads(rows, ahead + 1).to(logits.device)
        logprobs = logits.log_softmax(dim=-1).gather(2, tokens[:, :, None]).sum(dim=(1, 2))
        for row, logprob in zip(rows, logprobs.tolist(), strict=True):
            if row.queue:
                row.output.logprob += logprob
                del row.queue[: ahead + 1]
        stepper.append(tokens[:, -1:])
        _stop_early(run, rows)
        yield outputs
        going = [index for index, row in enumerate(rows) if not row.ended]
        if not going:
            return
        if drops_rows and len(going) < len(rows):
            stepper.select(torch.tensor(going))
            rows = [rows[index] for index in going]


def _heads(rows: list[_Row], count: int) -> torch.Tensor:
    """The first tokens of each queue. A row that has ended is fed EOS."""
    eos = rows[0].task.vocabulary.eos_ids[0]
    return torch.tensor([row.queue[:count] or [eos] * count for row in rows])


def _choose(run: Run, rows: list[_Row], ahead: int, logits: Any) -> None:
    """Pick a token for each row whose queue this pass has used up."""
    choosing = [i for i, row in enumerate(rows) if not row.ended and len(row.queue) == ahead]
    if not choosing:
        return
    ids: Any = run.stepper.ids
    scores = (run.before(ids, logits.clone()) if run.before else logits)[choosing]
    allowed = masked(scores, [rows[index].matcher for index in choosing])
    for index, best in zip(choosing, allowed.amax(dim=1).tolist(), strict=True):
        if best == -math.inf:
            raise starved_error(rows[index].task.text(rows[index].output.tokens))
    picked = run.pick(ids[choosing], allowed)
    for index, token, row_scores in zip(choosing, picked, scores, strict=True):
        rows[index].choose(token, row_scores)


def _stop_early(run: Run, rows: list[_Row]) -> None:
    for stopper in run.stoppers:
        for row, stop in zip(rows, stopper(run.stepper.ids, None).tolist(), strict=True):
            row.ended = row.ended or stop


def _is_static(config: Any) -> bool:
    """A static cache keeps the batch size that it was made with."""
    return "static" in (config.cache_implementation or "")

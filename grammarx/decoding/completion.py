"""From tasks and options to the policies that complete them, and back to one result for each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from grammarx.decoding.healing import heal
from grammarx.decoding.options import Options
from grammarx.decoding.reads import Policy
from grammarx.decoding.run import Run, start_run
from grammarx.decoding.search import search
from grammarx.decoding.task import Result, Task

_SEE_THE_BATCH = ("logits_processor", "stopping_criteria", "prefix_allowed_tokens_fn")

Retry = Callable[[int, Sequence[Result]], Task | None]
"""Given a task's position and its results so far, the task to try next, if any."""


class Completion:
    """One call's work: a policy for each task, or for each sample of it."""

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        tasks: Sequence[Task],
        options: Options,
        retry: Retry | None = None,
    ) -> None:
        options.refuse_stoppers(any(task.constraint is not None for task in tasks))
        self.tasks = tasks
        self.may_retry = retry is not None
        self._model = model
        self._tokenizer = tokenizer
        self._options = options
        self._retry = retry
        self._copies = 1 if options.searches_beams else options.num_return_sequences or 1
        rows = range(len(tasks) * self._copies)
        # The caller's own processors may keep state for each row, or tell rows apart by position.
        in_step = options.check is None and not options.think and options.particles == 1
        together = in_step and options.passed_on.keys() & _SEE_THE_BATCH
        self._groups: list[Sequence[int]] = [rows] if together and rows else [[n] for n in rows]
        # An option that transformers refuses is found now, and not when the call's turn comes.
        self._first = [self._run(group) for group in self._groups[:1]]

    def __len__(self) -> int:
        return len(self._groups)

    def __iter__(self) -> Iterator[Policy[list[Result]]]:
        for rows in self._groups:
            yield self._policy(rows, self._first.pop() if self._first else self._run(rows))

    def results(self, outcomes: Sequence[list[Result]]) -> list[Result]:
        """From what the policies returned, the result of each task."""
        found = [result for outcome in outcomes for result in outcome]
        starts = range(0, len(found), self._copies)
        return [_best_of(found[start : start + self._copies]) for start in starts]

    def _run(self, rows: Sequence[int]) -> Run:
        tasks = [self.tasks[row // self._copies] for row in rows]
        return self._start(tasks, self._generator(rows[0]))

    def _start(self, tasks: Sequence[Task], generator: torch.Generator | None) -> Run:
        return start_run(self._model, self._tokenizer, tasks, self._options, generator)

    def _generator(self, row: int) -> torch.Generator | None:
        """Each policy has its own, so that its samples do not depend on what runs beside it."""
        if self._options.seed is None:
            return None
        seed = int(self._options.seed)
        if row > 0:
            seed = int(np.random.SeedSequence([seed, row]).generate_state(1, np.uint64)[0])
        return torch.Generator(self._model.device).manual_seed(seed)

    def _policy(self, rows: Sequence[int], run: Run) -> Policy[list[Result]]:
        results = yield from self._attempt(run)
        for at, row in enumerate(rows):
            attempts = [results[at]]
            while self._retry and (task := self._retry(row // self._copies, attempts)):
                attempts += yield from self._attempt(self._start([task], run.generator))
            results[at] = attempts[-1]
        return results

    def _attempt(self, run: Run) -> Policy[list[Result]]:
        options = self._options
        if options.token_healing and not options.think:
            healed = []
            for task in run.tasks:
                healed.append((yield from heal(self._model, task, options, run.generator)))
            if any(task.lead for task in healed):
                run = self._start(healed, run.generator)
        return (yield from search(run, options))


def _best_of(samples: list[Result]) -> Result:
    best, *others = sorted(samples, key=lambda result: -result.logprob)
    return replace(best, alternatives=others) if others else best

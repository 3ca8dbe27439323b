"""Banked beam search over a batch, which steps back when `check` leaves no way on.

Each prompt owns `num_beams` adjacent rows for the whole search, because logits processors rely on
that layout. Rows that it has no beam for repeat its first. With one beam and no `score`, this is
greedy search or sampling, with backtracking.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import torch

from grammarx.constraints.choice import Choice
from grammarx.decoding.banks import Beam, pick, urgency
from grammarx.decoding.callbacks import bonus, vetter
from grammarx.decoding.candidates import Goal, Row, Scores, candidates
from grammarx.decoding.endings import closed_in_time
from grammarx.decoding.masking import refusals, starved_error
from grammarx.decoding.options import Options
from grammarx.decoding.output import Output
from grammarx.decoding.progress import start_of
from grammarx.decoding.reads import Policy
from grammarx.decoding.run import Run
from grammarx.decoding.task import Task
from grammarx.errors import NoValidOutputError


def search_beams(run: Run, options: Options) -> Policy[list[list[Output]]]:
    """Each task's distinct outputs, best first. With a `check`, the run has one task."""
    goals = [_goal(task, options, run.config.length_penalty) for task in run.tasks]
    batch = Batch(run, goals)
    max_steps_back = options.max_attempts if options.check is not None else 0
    while not options.is_late:
        width = run.config.num_beams
        reads = [run.read(tokens, index=row // width) for row, tokens in enumerate(batch.rows)]
        batch.step(run.ids(batch.rows), torch.cat((yield reads)))
        if options._on_beams is not None:
            for search in batch.searches:
                options._on_beams(search.picked)
        if not batch.is_live and not batch.step_back(max_steps_back):
            break
    outputs = []
    for index, (task, search) in enumerate(zip(run.tasks, batch.searches, strict=True)):
        if search.finished:
            outputs.append([Output(beam.steps, beam.cut_off) for beam in search.finished])
        elif search.live:
            outputs.append([(yield from closed_in_time(run, options, search.live[0].steps, index))])
        else:
            raise _no_output(task.text(search.furthest.tokens), options, batch.steps_back)
    return outputs


def _goal(task: Task, options: Options, length_penalty: float) -> Goal:
    # The penalty is for open-ended text. Among fixed labels it would only favour the long ones.
    if isinstance(task.constraint, Choice) and options.repair:
        length_penalty = options.passed_on.get("length_penalty", 0.0)
    return Goal(
        start_of(task, options),
        task.max_new_tokens,
        task.vocabulary.eos_ids,
        is_constrained=task.constraint is not None,
        length_penalty=length_penalty,
        text=task.vocabulary.decode_bytes,
        vetter=None if options.check is None else partial(vetter, task, options.check),
        bonus=None if options.score is None else partial(bonus, task, options.score),
        top_logprobs=options.logprobs or 0,
    )


def _no_output(text: str, options: Options, steps_back: int) -> NoValidOutputError:
    if options.check is not None:
        remedy = "raise max_attempts, or " if steps_back == options.max_attempts else ""
        return NoValidOutputError(
            f"check left no way to go on, after {steps_back} steps back; the furthest text ends "
            f"in {text[-60:]!r}; {remedy}loosen the check or make it fail sooner",
            text=text,
        )
    if options.score is not None:
        return NoValidOutputError(
            f"after {text[-60:]!r}, score or a logits processor ruled out every candidate; to rule "
            "texts out, use check, which can step back",
            text=text,
        )
    return starved_error(text)


class Search:
    """One prompt's beams."""

    def __init__(self, goal: Goal, config: Any) -> None:
        self.goal = goal
        self.live = [Beam(goal.start)]
        self.finished: list[Beam] = []
        self.picked: list[Beam] = []
        self.furthest = self.live[0]
        self.dead_ends: dict[tuple[int, ...], list[int]] = defaultdict(list)
        """For a hypothesis, the tokens that are known to lead nowhere."""
        self._config = config
        self._trail: list[list[Beam]] = []

    def final_score(self, beam: Beam, length: int | None = None) -> float:
        penalty = self.goal.length_penalty
        return float((beam.score + beam.bonus) / (length or len(beam.tokens)) ** penalty)

    def advance(self, candidates: list[Beam]) -> None:
        width = self._config.num_beams
        pressure = urgency(len(self._trail) + 1, self.goal.max_tokens)
        ended = [beam for beam in pick(candidates, width, pressure) if beam.ended]
        going = [beam for beam in candidates if not beam.ended]
        if self.goal.is_constrained and width > 1:
            # Banks leave few places for finished text, and masks invite odd splits of one text.
            ended += [beam for beam in candidates if beam.ended and beam.is_parents_best]
            going = self._distinct(going, lambda beam: beam.merit)
        self._trail.append(self.live)
        self.live = pick(going, width, pressure)
        self.picked = self.live + self._distinct(ended, self.final_score)
        self.finished = self._distinct(self.finished + ended, self.final_score)[:width]
        self.furthest = max([self.furthest, *self.live], key=lambda b: (len(b.tokens), b.score))
        if len(self.finished) == width and not self._may_improve():
            self.live = []

    def step_back(self) -> bool:
        """Return to the step before a dead end, never to take it again. False at the start."""
        if len(self._trail) < 2:
            return False
        for beam in self._trail.pop():
            self.dead_ends[beam.tokens[:-1]].append(beam.tokens[-1])
        self.live = self._trail.pop()
        return True

    def _distinct(self, beams: list[Beam], key: Callable[[Beam], float]) -> list[Beam]:
        by_text: dict[Hashable, Beam] = {}
        for beam in sorted(beams, key=key, reverse=True):
            by_text.setdefault(self.goal.text(beam.tokens), beam)
        return list(by_text.values())

    def _may_improve(self) -> bool:
        """Whether to go on with a full list of results; `early_stopping` is as in transformers."""
        config = self._config
        if config.early_stopping is True or config.num_beams == 1:
            return False
        hopeful = config.early_stopping == "never" and self.goal.length_penalty > 0
        length = self.goal.max_tokens if hopeful else None
        worst = self.final_score(self.finished[-1])
        return any(self.final_score(beam, length) > worst for beam in self.live)


class Batch:
    """Searches whose rows the logits processors see together."""

    def __init__(self, run: Run, goals: Sequence[Goal]) -> None:
        self.searches = [Search(goal, run.config) for goal in goals]
        self.steps_back = 0
        self._run = run
        self._width: int = run.config.num_beams
        self.rows: list[tuple[int, ...]] = [()] * (len(goals) * self._width)
        """The tokens of each row, whose logits the next step needs."""
        self.parents: list[int] = []
        """For each row, the row of the last step that it continues."""

    @property
    def is_live(self) -> bool:
        return any(search.live for search in self.searches)

    def step(self, ids: Any, logits: torch.Tensor) -> Scores:
        """Pick the next beams, and give the processed scores. It waits for the device once.

        With a temperature it waits again, since transformers warps the scores after the mask.
        """
        run = self._run
        on_device = logits.log_softmax(dim=-1)
        # As in transformers, processors see log-probabilities only if there are several beams.
        unprocessed: Any = (on_device if self._width > 1 else logits).clone()
        processed = _without_nan(run.before(ids, unprocessed))
        if self._width == 1:
            processed -= logits.logsumexp(dim=-1, keepdim=True)
        logprobs, allowed = torch.stack([on_device, processed]).numpy(force=True)
        refused = {}
        for search, beam, row in self._live_rows():
            reads_all = run.after or run.config.do_sample or search.goal.vetter is not None
            depth = None if reads_all else search.goal.tokens_per_beam(self._width)
            refused[row] = refusals(beam.progress.restrict(allowed[row], depth))
            if dead_ends := search.dead_ends.get(beam.tokens):
                allowed[row, dead_ends] = -math.inf
        warped, drawn = self._warped(ids, allowed)
        rows = defaultdict(list)
        for search, beam, row in self._live_rows():
            views = logprobs[row], allowed[row], warped[row], drawn[row]
            rows[search].append(Row(beam, row, refused[row], *views))
        for search, its_rows in rows.items():
            found = candidates(search.goal, its_rows, self._width)
            self._apply_stoppers(ids, found)
            search.advance(found)
        self._place_beams()
        return warped

    def step_back(self, max_steps_back: int) -> bool:
        """Leave a dead end, if that is possible and allowed. Only a batch of one can."""
        search = self.searches[0]
        if search.finished or self.steps_back == max_steps_back or not search.step_back():
            return False
        self.steps_back += 1
        self.rows = [beam.tokens for beam in self._padded(search.live)]
        return True

    def _warped(self, ids: Any, allowed: Scores) -> tuple[Scores, Scores]:
        """A `Row`'s `warped` and `drawn`."""
        run = self._run
        if not run.after and not run.config.do_sample:
            return allowed, allowed
        scores: Any = torch.tensor(allowed, device=ids.device)
        drawn = warped = _without_nan(run.after(ids, scores))
        if run.config.do_sample:
            waits = torch.empty_like(warped).exponential_(generator=run.generator)
            drawn = warped - waits.clamp_(min=torch.finfo(waits.dtype).tiny).log_()
        both = torch.stack([warped, drawn]).numpy(force=True)
        return both[0], both[1]

    def _live_rows(self) -> Iterator[tuple[Search, Beam, int]]:
        for number, search in enumerate(self.searches):
            for row, beam in enumerate(search.live, number * self._width):
                yield search, beam, row

    def _apply_stoppers(self, ids: Any, found: list[Beam]) -> None:
        """Stopping criteria end only those hypotheses that satisfy their constraint."""
        satisfied = [beam for beam in found if beam.progress.steps_left == 0]
        if not self._run.stoppers or not satisfied:
            return
        ids = ids[[beam.rows[-1] for beam in satisfied]]
        ids = torch.cat([ids, ids.new_tensor([beam.tokens[-1:] for beam in satisfied])], dim=1)
        for stopper in self._run.stoppers:
            stops = torch.as_tensor(stopper(ids, None)).expand(len(ids)).tolist()
            for beam, stop in zip(satisfied, stops, strict=True):
                beam.ended = beam.ended or bool(stop)

    def _place_beams(self) -> None:
        """A search that has ended is fed EOS, to keep the rows equally long."""
        rows, self.parents = [], []
        for number, search in enumerate(self.searches):
            if search.live:
                rows += [beam.tokens for beam in self._padded(search.live)]
                self.parents += [beam.rows[-1] for beam in self._padded(search.live)]
            else:
                first = number * self._width
                rows += [(*self.rows[first], next(iter(search.goal.eos_ids), 0))] * self._width
                self.parents += [first] * self._width
        self.rows = rows

    def _padded(self, beams: list[Beam]) -> list[Beam]:
        return beams + beams[:1] * (self._width - len(beams))


def _without_nan(scores: torch.Tensor) -> torch.Tensor:
    """Normalising a row with no legal token gives NaN, which would sort first."""
    return scores.nan_to_num_(nan=-math.inf, neginf=-math.inf)

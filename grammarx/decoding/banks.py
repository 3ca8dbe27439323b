"""Which hypotheses survive a step.

Bank n holds those with n steps of progress, and beams are picked round-robin from the highest bank
down. On its own that postpones phrases: one written last never pays for the awkward text that
follows it. So a bank is ordered by *merit*, the score corrected for what a hypothesis has yet to
pay, and banks that have fallen behind are closed. Merit only steers; results keep their true score.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice, zip_longest

from grammarx.decoding.output import Step
from grammarx.decoding.progress import Progress

# The weights are in nats, and were chosen with benchmarks/phrases.py.
_AWKWARDNESS = 1.0  # A step's surprise counts again: the text after a misfit is unlikely too.
_READINESS = 1.0  # The weight of how likely the missing phrases have lately been to come next.
_READINESS_MEMORY = 0.7
_USUAL_READINESS = -10.0
_WAITING_COST = 1.0  # Per step left and token, at the end of the budget.
_CATCH_UP_COST = 12.0  # Per step left, at the end of the budget.
_USUAL_STEP_COST = 12.0  # What a phrase's token takes from merit where it fits tolerably.
_LEAST_HORIZON = 16  # In a shorter budget there is no room to postpone anything.


@dataclass(slots=True)
class Beam:
    """One hypothesis."""

    progress: Progress
    tokens: tuple[int, ...] = ()
    steps: tuple[Step, ...] = ()
    rows: tuple[int, ...] = ()
    """For each token, the row of the batch whose logits it came from."""
    logprob: float = 0.0
    """The model's own."""
    score: float = 0.0
    """`logprob` as the logits processors changed it."""
    bonus: float = 0.0
    """What the caller's `score` function gives the text."""
    bank: int = 0
    ended: bool = False
    is_parents_best: bool = False
    cut_off: bool = False
    debt: float = 0.0
    readiness: Mapping[int, float] = field(default_factory=dict)
    merit: float = 0.0


def urgency(length: int, max_tokens: int) -> float:
    """From 0 at the start, slowly at first, to 1 at the end of the budget."""
    return (length / max(max_tokens, _LEAST_HORIZON)) ** 2


def updated_readiness(beam: Beam, logprobs: Mapping[int, float]) -> dict[int, float]:
    """A running mean of each missing phrase's log-probability of being next."""
    readiness = dict(beam.readiness)
    for phrase, logprob in logprobs.items():
        now = max(logprob, 2 * _USUAL_READINESS)
        readiness[phrase] = now + _READINESS_MEMORY * (readiness.get(phrase, now) - now)
    return readiness


def assess(child: Beam, parent: Beam, urgency: float, noise: float) -> None:
    """Set the debt and merit of `child`, which is `parent` and one token."""
    steps_left = child.progress.steps_left
    child.debt = parent.debt + _WAITING_COST * urgency * steps_left
    if steps_left < parent.progress.steps_left:
        child.debt += _AWKWARDNESS * (parent.logprob - child.logprob)
    ready = sum(
        child.readiness.get(phrase, _USUAL_READINESS) - _USUAL_READINESS
        for phrase in child.progress.missing
    )
    child.merit = child.score + child.bonus - child.debt + _READINESS * ready + noise


def pick(candidates: Iterable[Beam], count: int, urgency: float) -> list[Beam]:
    """Up to `count` candidates: each open bank's best from the highest down, then the seconds..."""
    banks = defaultdict(list)
    for beam in sorted(candidates, key=lambda beam: -beam.merit):
        banks[beam.progress.steps_left].append(beam)

    def outlook(steps_left: int, step_cost: float) -> float:
        return banks[steps_left][0].merit - step_cost * steps_left

    catch_up = _CATCH_UP_COST * urgency
    open_banks, to_beat = [], -math.inf
    for steps_left in sorted(banks):
        if outlook(steps_left, catch_up) >= to_beat:
            open_banks.append(steps_left)
            to_beat = outlook(steps_left, catch_up)
    if len(open_banks) > count:
        # The highest banks alone would write phrase after phrase with no text between them.
        has_phrases = any(banks[steps_left][0].progress.missing for steps_left in open_banks)
        step_cost = catch_up + _USUAL_STEP_COST * has_phrases
        open_banks.sort(key=lambda steps_left: -outlook(steps_left, step_cost))
        open_banks = sorted(open_banks[:count])
    rounds = zip_longest(*(banks[steps_left] for steps_left in open_banks))
    return list(islice((beam for round_ in rounds for beam in round_ if beam is not None), count))

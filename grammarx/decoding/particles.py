"""Sampling from the model's own distribution over valid outputs, by sequential Monte Carlo.

Masked sampling gives a prefix all its probability, however little of what the model would write
after it is valid. Here each hypothesis, a *particle*, is weighted by the probability that its masks
kept. Each step weighs every allowed token after every particle, and keeps at most `particles` of
them by Fearnhead and Clifford's resampling: heavy ones for certain, light ones by lot. No weight
changes in expectation, and no two particles are alike, so a small language is summed exactly.
"""

from __future__ import annotations

import math

import numpy as np
import torch
from numpy.typing import NDArray

from grammarx.decoding.endings import closed_in_time
from grammarx.decoding.hypothesis import Decoder, Hypothesis, forced_steps
from grammarx.decoding.masking import fetch, refusals, starved_error
from grammarx.decoding.output import Output
from grammarx.decoding.reads import Policy

Weights = NDArray[np.float64]

# Particles that are lighter than this share of the finished outputs survive only by lot.
_NEGLIGIBLE = math.log(0.01)


def sample_particles(decoder: Decoder) -> Policy[Output]:
    """One output. Weights are logarithms, but inside `_resample`."""
    task, options = decoder.task, decoder.options
    live, weights = [decoder.start()], np.zeros(1)
    drawn, finished_weight = None, -math.inf
    while live:
        live = yield from decoder.read(live)
        if options.is_late:
            break
        children, scalars = _weighed(decoder, live)
        children += weights[:, None]
        at_limit = len(live[0].tokens) + 1 >= task.max_new_tokens
        enders = np.arange(children.shape[1]) if at_limit else np.array(task.vocabulary.eos_ids)
        ending = children[:, enders]
        children[:, enders] = -math.inf
        # One finished output is kept: each takes its place with its share of the weight so far.
        rows, columns, [weight, *_] = _resample(ending, 1, -math.inf, _uniform(decoder))
        finished_weight = float(np.logaddexp(finished_weight, weight))
        if rows and _uniform(decoder) < math.exp(weight - finished_weight):
            drawn = _child(decoder, live[rows[0]], int(enders[columns[0]]), scalars[rows[0]])
        floor = finished_weight + _NEGLIGIBLE
        rows, tokens, kept = _resample(children, options.particles, floor, _uniform(decoder))
        if not rows and drawn is None:
            raise starved_error(live[0].text)
        weights = np.array(kept[: len(rows)])
        live = [_child(decoder, live[r], t, scalars[r]) for r, t in zip(rows, tokens, strict=True)]
    if drawn is not None:
        return drawn.output
    return (yield from closed_in_time(decoder.run, options, live[int(weights.argmax())].steps))


def _weighed(decoder: Decoder, live: list[Hypothesis]) -> tuple[Weights, list[list[float]]]:
    """Each next token's log-probability at the temperature, and each row's `restrict` scalars."""
    temperature = decoder.options.temperature
    rows, scalars = [], []
    for particle in live:
        assert particle.logits is not None
        scores = decoder.processed(particle.tokens, particle.logits)
        scores -= scores.max()
        total = (scores / temperature).logsumexp(dim=0)
        scalars.append(particle.progress.restrict(scores, None))
        kept = (scores / temperature).logsumexp(dim=0) - total
        rows.append(decoder.warped(particle.tokens, scores).log_softmax(dim=0) + kept)
    weights = torch.stack(rows).nan_to_num(nan=-math.inf, neginf=-math.inf)
    stacked = (torch.stack([s.float() for s in row]) if row else weights[0, :0] for row in scalars)
    return weights.numpy(force=True).astype(np.float64), fetch(*stacked)


def _child(decoder: Decoder, parent: Hypothesis, token: int, scalars: list[float]) -> Hypothesis:
    assert parent.logits is not None
    [step] = forced_steps([token], parent.logits[None], decoder.options)
    refused, over_budget = refusals(scalars)
    return decoder.extended(parent, step._replace(refused=refused, over_budget=over_budget))


def _resample(
    logs: Weights, count: int, floor: float, uniform: float
) -> tuple[list[int], list[int], list[float]]:
    """The rows, columns and new weights of at most `count` entries. With none, one weight of zero.

    An entry above a threshold is kept as it is. One below is kept with probability weight over
    threshold, and then weighs the threshold, which is the least that leaves `count` and not less
    than `floor`.
    """
    scale = logs.max()
    if scale == -math.inf:
        return [], [], [-math.inf]
    weights = np.exp(logs.ravel() - scale)
    places = np.flatnonzero(weights)
    weights = weights[places]
    threshold = max(math.exp(min(floor - scale, 700)), _threshold(weights, count))
    chances = np.minimum(weights / threshold, 1.0)
    totals = chances.cumsum()
    chosen = np.unique(totals.searchsorted(np.arange(uniform, totals[-1], 1.0), "right"))[:count]
    rows, columns = np.divmod(places[chosen], logs.shape[1])
    kept = np.log(np.maximum(weights[chosen], threshold)) + scale
    return rows.tolist(), columns.tolist(), kept.tolist() or [-math.inf]


def _threshold(weights: Weights, count: int) -> float:
    """The t for which the sum of min(1, weight / t) is `count`, or all are kept."""
    if len(weights) <= count:
        return float(weights.min())
    parted = np.partition(weights, -count)
    heaviest = np.sort(parted[-count:])
    # With the k heaviest kept for certain, the others share the remaining places.
    shares = (parted[:-count].sum() + heaviest.cumsum()) / np.arange(1, count + 1)
    return float(shares.min())


def _uniform(decoder: Decoder) -> float:
    generator = decoder.run.generator
    device = None if generator is None else generator.device
    return float(torch.rand((), generator=generator, device=device))

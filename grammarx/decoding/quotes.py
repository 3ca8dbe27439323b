"""Repair for an output that is one quote: the likeliest piece of the source, chosen as a whole.

Asked who the first geologist was, a model starts a sentence of its own. Under the mask its first
words tie it to one place in the source, which it then copies on and on. Copying costs a model
almost no probability, and each refusal costs much. So, unlike free text, the likeliest quote is not
the emptiest. It is one that the model can both start and end.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from grammarx.decoding.hypothesis import Decoder, Hypothesis
from grammarx.decoding.masking import fetch
from grammarx.decoding.output import Step
from grammarx.decoding.reads import Policy
from grammarx.decoding.repair import MAX_TOKENS, WIDTH, likeliest, marked


class _Candidate(NamedTuple):
    score: float
    hypothesis: Hypothesis


def likeliest_quote(decoder: Decoder) -> Policy[Hypothesis]:
    """A whole quote, or the start of a long one. It is the greedy one if the mask left that be."""
    [start] = yield from decoder.read([decoder.start()])
    greedy = yield from _greedy(decoder, start)
    if all(step.refused is None for step in greedy.hypothesis.steps):
        return greedy.hypothesis
    best = yield from _search(decoder, start, greedy)
    if best.tokens == greedy.hypothesis.tokens:
        return best
    return marked(best, greedy.hypothesis, overruled=True)


def _greedy(decoder: Decoder, current: Hypothesis) -> Policy[_Candidate]:
    while not (_is_long(decoder, current) or decoder.options.is_late):
        [step] = decoder.offers(current)
        if step.token in decoder.task.vocabulary.eos_ids:
            return _ended(decoder, current, step)
        [current] = yield from decoder.read([decoder.extended(current, step)])
    return _Candidate(current.logprob, current)


def _search(decoder: Decoder, start: Hypothesis, best: _Candidate) -> Policy[Hypothesis]:
    """Beam search. Each beam is also tried as it stands, which takes no row of a pass."""
    live, eos_ids = [start], decoder.task.vocabulary.eos_ids
    while live and not decoder.options.is_late:
        candidates, moves = [best], []
        for one in live:
            if _is_long(decoder, one):
                candidates.append(_Candidate(one.logprob, one))
                continue
            offers = decoder.offers(one, WIDTH)
            moves += [(one, step) for step in offers if step.token not in eos_ids]
            if eos := _eos(decoder, one, offers[0]):
                candidates.append(_ended(decoder, one, eos))
        best = max(candidates, key=lambda candidate: candidate.score)
        children = [decoder.extended(*move) for move in likeliest(moves, best.score, WIDTH)]
        live = yield from decoder.read(children)
    return best.hypothesis


def _is_long(decoder: Decoder, hypothesis: Hypothesis) -> bool:
    """Such a quote is not charged for its end: that is out of sight, or the budget's doing."""
    return len(hypothesis.tokens) >= min(MAX_TOKENS, decoder.task.max_new_tokens - 1)


def _eos(decoder: Decoder, parent: Hypothesis, sibling: Step) -> Step | None:
    """The likeliest EOS, if the mask and the processors allow one. `sibling` is any offer."""
    matcher, eos_ids = parent.progress.matcher, list(decoder.task.vocabulary.eos_ids)
    assert matcher is not None
    assert parent.logits is not None
    if not matcher.is_complete:
        return None
    scores, logprobs = fetch(
        decoder.processed(parent.tokens, parent.logits)[eos_ids],
        parent.logits.log_softmax(dim=-1)[eos_ids],
    )
    score, logprob, token = max(zip(scores, logprobs, eos_ids, strict=True))
    return sibling._replace(token=token, logprob=logprob) if score > -math.inf else None


def _ended(decoder: Decoder, parent: Hypothesis, eos: Step) -> _Candidate:
    """A model ends its answer with a full stop. Where the source has none, that counts as EOS."""
    assert parent.logits is not None
    ended, stop = decoder.extended(parent, eos), decoder.task.vocabulary.split(b".")
    if not stop or parent.progress.after(stop[0]) is not None:
        return _Candidate(ended.logprob, ended)
    chances = parent.logits.log_softmax(dim=-1)[[eos.token, stop[0]]]
    return _Candidate(parent.logprob + float(chances.logsumexp(dim=0)), ended)

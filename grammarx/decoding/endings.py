"""Ending an output that the model did not get to end: at a deadline, or after a whole sentence."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np

from grammarx.decoding.hypothesis import Decoder, forced_steps
from grammarx.decoding.options import Options
from grammarx.decoding.output import Output, Step
from grammarx.decoding.reads import Policy
from grammarx.decoding.run import Run
from grammarx.decoding.task import Task
from grammarx.engine.mask_buffers import new_bitmask, unpacked
from grammarx.engine.matcher import Matcher

# The word before the stop rules out "Mr.", "U.S." and the "2." of a list.
_SENTENCE_END = re.compile(r"""(([^\W\d]{3}|\b[a-z]{2}|\d{3})["”')]*[.!?]|[。！？])["”')」]*\Z""")
_MAX_TAKEN_BACK = 40  # Tokens: a long sentence. A stream holds back this much of the budget's end.
_PLAUSIBLE_STOP = math.log(0.01)


def closed_in_time(
    run: Run, options: Options, steps: Sequence[Step], index: int = 0
) -> Policy[Output]:
    """`steps` and a short valid ending, for one more pass. Time counts as a budget."""
    task, tokens = run.tasks[index], [step.token for step in steps]
    if task.matcher is None:
        return Output(tuple(steps), cut_off=True)
    matcher = task.matcher.after(tokens)
    assert matcher is not None
    ending = [*_completion(matcher), task.vocabulary.eos_ids[0]]
    [logits] = yield [run.read([*tokens, *ending[:-1]], len(ending), index)]
    added = forced_steps(ending, logits, options)
    hurried = (step._replace(refused=None, over_budget=step.refused) for step in added)
    return Output((*steps, *hurried), cut_off=True)


def _completion(matcher: Matcher) -> Iterator[int]:
    vocabulary = matcher.vocabulary
    while not matcher.is_complete:
        tokens = list(takewhile(matcher.accept, vocabulary.split(matcher.completion()) or ()))
        if not tokens:
            # The budget counts on another ending, and every token that it allows leads to one.
            bitmask = new_bitmask(1, vocabulary.size)
            matcher.fill_bitmask(bitmask)
            tokens = [int(np.argmax(unpacked(bitmask[0], vocabulary.size)))]
            matcher.accept(tokens[0])
        yield from tokens


def first_unsettled(task: Task, options: Options) -> int:
    """How many tokens `at_sentence_end` is sure to keep."""
    steers_itself = options.score is not None or options.particles > 1
    if not (task.is_prose and options.revises) or steers_itself:
        return sys.maxsize
    return max(task.max_new_tokens - _MAX_TAKEN_BACK, task.max_new_tokens // 3)


def at_sentence_end(decoder: Decoder, output: Output) -> Policy[Output]:
    """Prose that the budget cut in mid-sentence, taken back to where a sentence ends or could."""
    task, options, tokens = decoder.task, decoder.options, output.tokens[:-1]
    first = first_unsettled(task, options)
    is_cut = first < len(tokens) and output.steps[-1].over_budget is not None
    if not is_cut or options.is_late or ends_a_sentence(task.text(tokens)):
        return output
    stop = task.vocabulary.split(b".")
    lengths = range(len(tokens), max(first, 1) - 1, -1)
    whole = [tokens[:length] for length in lengths if _may_end(decoder, tokens[:length])][:1]
    closable = [n for n in lengths if stop and _may_end(decoder, (*tokens[:n], *stop))]
    if not whole and stop and closable:
        [logits] = yield [decoder.run.read(tokens, len(lengths))]
        chances = logits.log_softmax(dim=-1)[:, stop[0]].flip(0).tolist()
        chance, length = max((chances[lengths.index(n)], n) for n in closable)
        whole = [(*tokens[:length], *stop)] if chance >= _PLAUSIBLE_STOP else []
    if not whole:
        return output
    return (yield from _ended_after(decoder, output, whole[0]))


def ends_a_sentence(text: str) -> bool:
    return _SENTENCE_END.search(text.rstrip()[-20:]) is not None


def _may_end(decoder: Decoder, tokens: Sequence[int]) -> bool:
    task, check = decoder.task, decoder.options.check
    assert task.matcher is not None
    text = task.text(tokens)
    return (
        not text[-1:].isspace()
        and ends_a_sentence(text)
        and task.matcher.after([*tokens, task.vocabulary.eos_ids[0]]) is not None
        and (check is None or bool(check(text, True)))
    )


def _ended_after(decoder: Decoder, output: Output, tokens: Sequence[int]) -> Policy[Output]:
    """`output` cut down to `tokens`, whose last may be new, unless a logits processor objects."""
    ending = [tokens[-1], output.tokens[-1]]
    [logits] = yield [decoder.run.read(tokens, 2)]
    for before, token, row in zip([tokens[:-1], tokens], ending, logits, strict=True):
        if decoder.processed(before, row)[token] == -math.inf:
            return output
    last, eos = (s._replace(refused=None) for s in forced_steps(ending, logits, decoder.options))
    eos = eos._replace(over_budget=output.steps[-1].over_budget)
    return Output((*output.steps[: len(tokens) - 1], last, eos))

"""Token healing: a raw prompt's last tokens are chosen again, with the output in view.

`"http:"` ends in the token `:`, which tells the model that `//` does not follow, or the token would
have been `://`. So each longer token that starts with the prompt's last bytes competes with the
prompt as it stands. The winner's extra bytes are the output's *lead*: the constraint and the budget
see only those, and searches start after them.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, islice
from typing import Any

import torch
from transformers import TopPLogitsWarper

from grammarx.decoding.masking import draw, masked
from grammarx.decoding.options import Options
from grammarx.decoding.reads import Policy
from grammarx.decoding.run import Run, start_run
from grammarx.decoding.task import Task

_MAX_DEPTH = 3  # Tokens taken back. A tokenizer seldom splits part of one token into more.
_MAX_RIVALS = 64  # The likeliest legal longer tokens at each depth; a space has tens of thousands.
_BANS = ("bad_words_ids", "suppress_tokens", "no_repeat_ngram_size", "sequence_bias")
_KEPT = (*_BANS, "prefill_chunk_size")
_RELY_ON_THE_PROMPT = ("logits_processor", "prefix_allowed_tokens_fn", "begin_suppress_tokens")
_WORD_BYTE = re.compile(rb"[\w\x80-\xff]")
# People seldom stop inside a word. For GPT-2, "The child" is about as likely as "The children" and
# stays; "San Fran" is 400 times less likely than "San Francisco" and is healed.
_WHOLE_WORD_LOG_ODDS = 5.0


def heal(
    model: Any, task: Task, options: Options, generator: torch.Generator | None
) -> Policy[Task]:
    """The task with a better last token, if there is one. It costs at most one forward pass."""
    ends = _extendable_ends(task)
    if not ends or options.passed_on.keys() & _RELY_ON_THE_PROMPT:
        return task
    depth = max(ends)
    kept_options = {name: options.passed_on[name] for name in options.passed_on.keys() & _KEPT}
    run = start_run(model, None, [task], Options(passed_on=kept_options))
    [logits] = yield [run.read(keep=depth + 1)]
    logprobs = logits.log_softmax(dim=-1)
    # Each rival is weighed from the same point: `depth` tokens before the prompt's end.
    kept = [0.0]
    for position, token in enumerate(task.prompt_ids[-depth:]):
        kept.append(kept[-1] + float(logprobs[position, token]))
    rivals, weights = [task], [kept[-1] + _weight_as_written(task, logprobs[-1], options)]
    for back, tokens in ends.items():
        there = logprobs[depth - back]
        healed = _healed(task, back, _unbanned(run, back, tokens, there), there, options)
        for rival, logprob in islice(healed, _MAX_RIVALS):
            rivals.append(rival)
            weights.append(kept[depth - back] + logprob)
    scores: Any = torch.tensor([weights], device=logprobs.device)
    winner = int(scores.argmax())
    if options.temperature > 0:
        nucleus = TopPLogitsWarper(options.top_p)(scores, scores / options.temperature)
        winner = int(draw(nucleus, generator)[0])
    if winner == 0:
        return task
    # The lead's probability, given that the text starts with the prompt.
    given = torch.tensor([kept[-1], *weights[1:]]).logsumexp(dim=0)
    return replace(rivals[winner], lead_logprob=weights[winner] - float(given))


def _extendable_ends(task: Task) -> dict[int, list[int]]:
    """For each number of last tokens, the longer tokens that start with their bytes."""
    vocabulary = task.vocabulary
    ends, tail = {}, b""
    for back in range(1, min(_MAX_DEPTH, len(task.prompt_ids) - 1) + 1):
        piece = vocabulary.token_bytes[task.prompt_ids[-back]]
        if piece is None or not task.raw_text.endswith(piece + tail):
            break
        tail = piece + tail
        starts = [tail]
        if task.matcher is not None:
            starts = [tail + bytes([byte]) for byte in task.matcher.next_bytes()]
        tokens = [t for start in starts for t in vocabulary.starting_with(start)]
        if longer := [
            token for token in tokens if vocabulary.token_bytes[token] not in (None, tail)
        ]:
            ends[back] = longer
    return ends


def _unbanned(run: Run, back: int, tokens: list[int], logprobs: torch.Tensor) -> list[int]:
    ids: Any = run.prompts[:, :-back]
    scores: Any = logprobs[None].clone()
    return list(compress(tokens, run.before(ids, scores)[0, tokens].isfinite().tolist()))


def _weight_as_written(task: Task, logprobs: torch.Tensor, options: Options) -> float:
    """What the prompt as it stands adds to its own log-probability, against the longer tokens."""
    legal = masked(logprobs[None], [task.matcher])[0]
    # A longer token already writes some output, so greedy search weighs it against one next token.
    weight = float(legal.logsumexp(dim=0) if options.temperature > 0 else legal.max())
    ends_in_a_word = _WORD_BYTE.match(task.raw_text[-1:])
    return weight + _WHOLE_WORD_LOG_ODDS if ends_in_a_word else weight


def _healed(
    task: Task, back: int, tokens: list[int], logprobs: torch.Tensor, options: Options
) -> Iterator[tuple[Task, float]]:
    """The task with its last `back` tokens replaced by each legal one of `tokens`, best first."""
    vocabulary = task.vocabulary
    tail_length = len(vocabulary.decode_bytes(task.prompt_ids[-back:]))
    ranked = logprobs[tokens].sort(descending=True)
    for index, logprob in zip(ranked.indices.tolist(), ranked.values.tolist(), strict=True):
        lead = vocabulary.split(vocabulary.piece(tokens[index])[tail_length:])
        if lead is None or len(lead) >= task.max_new_tokens:
            continue
        matcher = task.matcher and task.matcher.after(lead)
        if task.matcher is not None and matcher is None:
            continue
        if options.check is not None and not options.check(task.text(lead), False):
            continue
        rival = replace(
            task,
            prompt_ids=[*task.prompt_ids[:-back], tokens[index]],
            matcher=matcher,
            max_new_tokens=task.max_new_tokens - len(lead),
            lead=tuple(lead),
        )
        yield rival, logprob

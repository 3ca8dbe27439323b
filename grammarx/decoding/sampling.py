"""Greedy search and sampling: one hypothesis, followed to its end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from grammarx.constraints.quote import Quote
from grammarx.decoding.endings import closed_in_time, first_unsettled
from grammarx.decoding.hypothesis import Decoder, Hypothesis
from grammarx.decoding.output import Output
from grammarx.decoding.quotes import likeliest_quote
from grammarx.decoding.reads import Policy, Settled
from grammarx.decoding.repair import Repairer


def sample(decoder: Decoder, settled: Callable[[str], Settled] = Settled) -> Policy[Output]:
    """`settled` is given the text that is final, each time that it has grown."""
    options, run = decoder.options, decoder.run
    held_from = first_unsettled(decoder.task, options)
    if options.repairs and isinstance(decoder.task.constraint, Quote):
        repairer, current = None, (yield from likeliest_quote(decoder))
    else:
        repairer = Repairer(decoder) if options.repairs and decoder.task.matcher else None
        current = decoder.start()
    while not current.ended:
        [current] = yield from decoder.read([current])
        if options.is_late:
            return (yield from closed_in_time(run, options, current.steps))
        if repairer is None:
            current = decoder.extended(current, decoder.offers(current)[0])
        else:
            current = yield from repairer.after_next_value(current)
        if (length := _before_stop(current, options.stop)) is not None:
            return Output(current.steps, text_length=length)
        if any(bool(stopper(run.ids([current.tokens]), None)) for stopper in run.stoppers):
            current = replace(current, ended=True)
        if len(current.tokens) <= held_from:
            yield settled(_without_start_of_stop(current.text, options.stop))
    return current.output


def _before_stop(hypothesis: Hypothesis, stops: Sequence[str]) -> int | None:
    """The number of bytes before the first stop string, if there is one."""
    found = (hypothesis.data.find(stop.encode()) for stop in stops)
    return min((offset for offset in found if offset >= 0), default=None)


def _without_start_of_stop(text: str, stops: Sequence[str]) -> str:
    starts = (stop[:size] for stop in stops for size in range(1, min(len(stop), len(text) + 1)))
    return text.removesuffix(max(filter(text.endswith, starts), key=len, default=""))

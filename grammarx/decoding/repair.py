"""Repair: greedy decoding that chooses a formatted value as a whole.

A mask resists too late. A model that copies 03/14/2024 into a date writes `03`, is refused `/`, and
ends at 0314-02-20, although it finds 2024-03-14 far likelier. So where the mask overrules the model
inside a value, a beam search writes that value again from its start.

Digits go wrong without any refusal: in 2019, the model may give `202` a shade more than `201`, and
then find no good digit. So where only a digit can follow, close runners-up are read in the same
forward passes as the greedy choice, and the likeliest whole value wins.

Free text is never searched, because its likeliest value is the emptiest.
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from grammarx.constraints.choice import Choice
from grammarx.constraints.traits import holds_json, is_regular
from grammarx.decoding.hypothesis import Decoder, Hypothesis
from grammarx.decoding.output import Step
from grammarx.decoding.reads import Policy
from grammarx.decoding.values import Span, departure, scalars

WIDTH = 4  # Hypotheses in a pass. Dates need three: the day, the month or the year may come first.
MAX_TOKENS = 24  # In one value: a date and time at a token a digit. A stream lags by no more.
_CLOSE = math.log(10)  # A runner-up is followed while it has a tenth of the greedy probability.
_MOST_OF_ASCII = 90  # Where this many characters may follow, the text is free.


class Repairer:
    """Writes one output, value by value.

    Under a short pattern the value is the whole output. In JSON and other grammars it is a quoted
    string, a number or a word.
    """

    def __init__(self, decoder: Decoder) -> None:
        constraint = decoder.task.constraint
        assert constraint is not None
        self._decoder = decoder
        self._vocabulary = decoder.task.vocabulary
        self._is_whole = is_regular(constraint) and not holds_json(constraint)
        # On topics, the likeliest whole label is right less often than the greedy one.
        self._first_token_counts = not isinstance(constraint, Choice)
        self._scan_from = 0
        """An offset that is inside no value, and not after the start of the present one."""

    def after_next_value(self, start: Hypothesis) -> Policy[Hypothesis]:
        """`start`, which the model has read, and then a value or at least a token."""
        if _is_free(start):
            self._is_whole = False
            return self._decoder.extended(start, self._decoder.offers(start)[0])
        greedy, *runners_up = yield from self._follow(start)
        best = greedy
        # A value that the budget cut is unlikely for that alone, so 1525 would beat 15.2.
        if self._is_finished(start, greedy) and not self._is_cut(start, greedy):
            overruled = self._is_overruled(start, greedy)
            best = self._best(start, greedy, runners_up)
            if self._is_overruled(start, best):
                best = self._best(start, greedy, [best, *(yield from self._search(start, best))])
            if best.tokens != greedy.tokens:
                best = marked(best, greedy, overruled)
        self._is_whole = False
        for span in scalars(best.data, self._scan_from):
            self._scan_from = span.start
        return best

    def _follow(self, start: Hypothesis) -> Policy[list[Hypothesis]]:
        """The greedy value, then the runners-up that were still close when it ended."""
        decoder = self._decoder
        live = [start]
        while True:
            moves = [
                (parent, step)
                for parent in live
                if not self._is_finished(start, parent) or parent is start
                for step in self._offers(parent, WIDTH if _takes_a_digit(parent) else 1)
            ]
            floor = _logprob(moves[0]) - _CLOSE
            moves[1:] = likeliest(moves[1:], floor, WIDTH - 1)
            live = [decoder.extended(*move) for move in moves]
            if self._value(start, live[0]) is None and not _is_only_space(start, live[0]):
                return live[:1]
            live = yield from decoder.read(live)
            if self._is_finished(start, live[0]) or self._is_hopeless(start, live[0]):
                return live

    def _search(self, start: Hypothesis, to_beat: Hypothesis) -> Policy[list[Hypothesis]]:
        """Beam search. A token only lowers a probability, so it ends once no beam can win."""
        decoder = self._decoder
        live, finished, floor = [start], [], to_beat.logprob
        meant = self._too_short(start, to_beat)
        while live:
            # A digit may stand in for a refused comma here, so that 54,000 does not end as 54.
            moves = [(one, step) for one in live for step in self._offers(one, WIDTH, b",")]
            children = [decoder.extended(*move) for move in likeliest(moves, floor, 2 * WIDTH)]
            children = [child for child in children if self._is_alike(start, child, to_beat)]
            live = []
            for child in (yield from decoder.read(children[:WIDTH])):
                if not self._is_finished(start, child):
                    live += [] if self._is_hopeless(start, child) else [child]
                elif self._keeps(start, child, meant):
                    finished.append(child)
                    floor = max(floor, self._best(start, to_beat, finished).logprob)
        return finished

    def _too_short(self, start: Hypothesis, later: Hypothesis) -> bytes:
        """What the model wrote of a string, if all that it was first refused was to close it."""
        value = self._value(start, later)
        assert value is not None
        for offset, step in reversed(list(self._placed(start, later))):
            if step.refused is not None and offset > value.start:
                written = later.data[value.start : offset]
                closes = self._vocabulary.piece(step.refused).startswith(b'"')
                return written[1:] if closes and written.startswith(b'"') else b""
        return b""

    def _keeps(self, start: Hypothesis, later: Hypothesis, meant: bytes) -> bool:
        """Whether the value only adds to `meant`.

        If "left" is no unique quote, "turn left" mends it. Some other unique word does not.
        """
        value = self._value(start, later)
        assert value is not None
        rest = iter(later.data[value.start : value.end])
        return all(byte in rest for byte in meant)

    def _offers(self, parent: Hypothesis, count: int, joiner: bytes | None = None) -> list[Step]:
        """Where the model wants to end a word or number, it ends if it can, but for a `joiner`.

        Otherwise a refused full stop would turn 57 into 5777, since a digit is likelier than EOS.
        """
        offers = self._decoder.offers(parent, count)
        if offers[0].refused is not None and parent.data[-1:].isalnum():
            wanted, offered = map(self._vocabulary.piece, (offers[0].refused, offers[0].token))
            ends = wanted[:1].isascii() and not wanted[:1].isalnum() and wanted != joiner
            if ends and offered[:1].isalnum():
                return self._decoder.offers(parent, count, ends_word=True) or offers
        return offers

    def _best(
        self, start: Hypothesis, greedy: Hypothesis, others: Sequence[Hypothesis]
    ) -> Hypothesis:
        """The likeliest value, among those that do not owe it to being short."""

        def per_token(one: Hypothesis) -> float:
            return (one.logprob - start.logprob) / (len(one.tokens) - len(start.tokens))

        fit = [
            other
            for other in others
            if self._is_finished(start, other) and per_token(other) >= per_token(greedy)
        ]
        return max([greedy, *fit], key=lambda one: one.logprob)

    def _value(self, start: Hypothesis, later: Hypothesis) -> Span | None:
        """The first value of `later` that `start` had not finished."""
        if self._is_whole:
            return Span(0, len(later.data), is_open=True)
        was_open = any(span.is_open for span in scalars(start.data, self._scan_from))
        first_end = len(start.data) + (not was_open)
        spans = scalars(later.data, self._scan_from)
        return next((span for span in spans if span.end >= first_end), None)

    def _is_finished(self, start: Hypothesis, later: Hypothesis) -> bool:
        value = self._value(start, later)
        return value is not None and (later.ended or not value.is_open)

    def _is_hopeless(self, start: Hypothesis, later: Hypothesis) -> bool:
        """Whether an unfinished value is not to be searched after all."""
        is_long = len(later.tokens) - len(start.tokens) >= MAX_TOKENS
        return is_long or _is_free(later) or self._decoder.options.is_late

    def _is_alike(self, start: Hypothesis, one: Hypothesis, other: Hypothesis) -> bool:
        """Whether both write a string, or a number, or a word. `null` is likely, but no repair."""

        def kind(later: Hypothesis) -> tuple[bool, bool] | None:
            value = self._value(start, later)
            first = b"" if value is None else later.data[value.start : value.start + 1]
            return (first == b'"', first.isalpha()) if first else None

        return self._is_whole or _is_only_space(start, one) or kind(one) == kind(other)

    def _is_overruled(self, start: Hypothesis, later: Hypothesis) -> bool:
        return self._would_differ(start, later, lambda step: step.refused)

    def _is_cut(self, start: Hypothesis, later: Hypothesis) -> bool:
        return self._would_differ(start, later, lambda step: step.over_budget)

    def _would_differ(
        self, start: Hypothesis, later: Hypothesis, denied: Callable[[Step], int | None]
    ) -> bool:
        """Whether a token that the model was denied would have changed the value."""
        value = self._value(start, later)
        assert value is not None
        for offset, step in self._placed(start, later):
            token = denied(step)
            if token is not None and (self._first_token_counts or offset > value.start):
                wanted = self._vocabulary.piece(token)
                at = departure(later.data, offset, wanted, lambda at: value.start < at < value.end)
                if at is not None and value.start <= at < value.end:
                    return True
        return False

    def _placed(self, start: Hypothesis, later: Hypothesis) -> Iterator[tuple[int, Step]]:
        """The steps since `start`, from the last, each with the offset of its text."""
        offset = len(later.data)
        for step in reversed(later.steps[len(start.steps) :]):
            offset = max(0, offset - len(self._vocabulary.piece(step.token)))
            yield offset, step


def _logprob(move: tuple[Hypothesis, Step]) -> float:
    return move[0].logprob + move[1].logprob


def likeliest(
    moves: Sequence[tuple[Hypothesis, Step]], floor: float, count: int
) -> list[tuple[Hypothesis, Step]]:
    above = (move for move in moves if _logprob(move) > floor)
    return sorted(above, key=_logprob, reverse=True)[:count]


def _next_bytes(hypothesis: Hypothesis) -> bytes:
    matcher = hypothesis.progress.matcher
    return b"" if matcher is None else matcher.next_bytes()


def _is_free(hypothesis: Hypothesis) -> bool:
    return bisect_left(_next_bytes(hypothesis), 0x80) >= _MOST_OF_ASCII


def _is_only_space(start: Hypothesis, later: Hypothesis) -> bool:
    """A lone space is part of a value's choice: in many vocabularies, it announces a digit."""
    return not later.ended and later.data[len(start.data) :].isspace()


def _takes_a_digit(hypothesis: Hypothesis) -> bool:
    return _next_bytes(hypothesis).isdigit()


def marked(repaired: Hypothesis, greedy: Hypothesis, overruled: bool) -> Hypothesis:
    """Note what was replaced. A token that led only to a refusal counts as refused itself."""
    at = next(at for at, token in enumerate(repaired.tokens) if token != greedy.tokens[at])
    step = repaired.steps[at]._replace(replaces=greedy.tokens[at:])
    if overruled and step.refused is None:
        step = step._replace(refused=greedy.tokens[at])
    return replace(repaired, steps=(*repaired.steps[:at], step, *repaired.steps[at + 1 :]))

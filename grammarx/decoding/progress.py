"""How far a hypothesis is from satisfying its constraint, in steps of about one token.

The automaton is the judge: steps are read off its shortest completion, so a broken phrase falls
back by itself. Every `Progress` is immutable, and `after` gives the next one.
"""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import torch

from grammarx._kernel import Matcher
from grammarx.decoding.masking import budget_overrules, masked
from grammarx.decoding.task import Task
from grammarx.engine.mask_buffers import new_bitmask, unpacked
from grammarx.engine.vocabulary import Vocabulary


class Progress:
    """A hypothesis with no constraint, and the interface of those that have one."""

    steps_left = 0
    missing: Collection[int] = ()
    """The required phrases that are not yet written, by number."""

    def restrict(self, scores: torch.Tensor, depth: int | None) -> bool:
        """Put one row's illegal tokens at -inf. True if the budget alone took the best one.

        With a `depth`, those that rank below so many legal tokens may be left.
        """
        return False

    def advancing(self) -> Mapping[int, Sequence[int]]:
        """Tokens that may be a step, by phrase. The first entry is the surest."""
        return {}

    def after(self, token: int) -> Progress | None:
        """The progress with one more token, or None if that is illegal."""
        return self


def start_of(task: Task, banked: bool) -> Progress:
    """Without `banked`, the constraint only masks tokens, and all hypotheses share one bank."""
    if task.matcher is None or task.constraint is None:
        return Progress()
    if not banked:
        return _Masked(task.matcher)
    if requirements := task.constraint._requirements():
        phrases = _phrases(requirements, task.vocabulary)
        start = _PhraseProgress(task.matcher, phrases, task.vocabulary._spell(task.lead))
        if not task.lead and task.raw_text[-1:].isalnum():
            start.keep_apart_from_prompt()
        return start
    # A structure leads the model to its end unaided, and banks would only crowd out good beams
    # with hasty ones. They are for free text, and for outputs that have used half their budget.
    is_free_text = len(_tokens_of(task.matcher, "unbudgeted")) > task.vocabulary.size // 4
    return _CompletionProgress(task.matcher, task.max_new_tokens // (1 if is_free_text else 2))


class _Masked(Progress):
    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher

    def restrict(self, scores: torch.Tensor, depth: int | None) -> bool:
        overruled = budget_overrules(self._matcher, scores)
        scores.copy_(masked(scores[None], [self._matcher])[0])
        return overruled

    def after(self, token: int) -> Progress | None:
        matcher = self._matcher.fork()
        if not matcher.accept(token):
            return None
        return Progress() if matcher.is_finished else self._moved(matcher, token)

    def _moved(self, matcher: Matcher, token: int) -> Progress:
        return _Masked(matcher)


class _CompletionProgress(_Masked):
    """Once `counts_from` tokens of budget are left, a step is a token of the completion."""

    def __init__(self, matcher: Matcher, counts_from: int) -> None:
        super().__init__(matcher)
        self._counts_from = counts_from
        self._plans: list[list[int]] = []
        if (matcher.tokens_left or 0) <= counts_from and not matcher.is_complete:
            completion = matcher._completion()
            splits = map(matcher.vocabulary._tokens.split, (completion, b" " + completion))
            self._plans = [split for split in splits if split]
            self.steps_left = min(map(len, self._plans), default=len(completion))

    def advancing(self) -> Mapping[int, Sequence[int]]:
        if not self.steps_left:
            return {}
        return {0: [plan[0] for plan in self._plans], 1: _tokens_of(self._matcher, "closer")}

    def _moved(self, matcher: Matcher, token: int) -> Progress:
        return _CompletionProgress(matcher, self._counts_from)


class _PhraseProgress(_Masked):
    """A step is a token of a required phrase. The structure around the phrases does not count."""

    def __init__(self, matcher: Matcher, phrases: _Phrases, text: bytes) -> None:
        super().__init__(matcher)
        self._phrases = phrases
        self._tail = text[-phrases.longest :]
        self._next_tokens: dict[int, Sequence[int]] = {}
        for owed in phrases.owed(self._tail, matcher._completion()):
            self.steps_left += owed.steps
            self._next_tokens.setdefault(owed.phrase, owed.next_tokens)
        self.missing = self._next_tokens.keys()

    def restrict(self, scores: torch.Tensor, depth: int | None) -> bool:
        # With many phrases nearly every beam is in a new state, whose whole mask would cost a walk
        # of the vocabulary. In free text, trying the best few tokens is enough.
        if depth is not None and 2 * depth < len(scores):
            best = scores.topk(2 * depth).indices.tolist()
            illegal = [token for token in best if not self._matcher.fork().accept(token)]
            if len(illegal) <= depth and best[0] not in illegal:
                scores[illegal] = -math.inf
                return False
        return super().restrict(scores, depth)

    def keep_apart_from_prompt(self) -> None:
        """The automaton cannot see the prompt, so it would take "beach" + "ball" for a word."""
        piece = self._matcher.vocabulary._piece
        for phrase, tokens in self._next_tokens.items():
            self._next_tokens[phrase] = [t for t in tokens if not piece(t)[:1].isalnum()]

    def advancing(self) -> Mapping[int, Sequence[int]]:
        return self._next_tokens

    def _moved(self, matcher: Matcher, token: int) -> Progress:
        text = self._tail + matcher.vocabulary._piece(token)
        return _PhraseProgress(matcher, self._phrases, text)


class _Owed(NamedTuple):
    phrase: int
    steps: int
    next_tokens: list[int]


class _Phrases:
    """Finds required phrases in a completion. Letter case is the automaton's business."""

    def __init__(self, requirements: Sequence[Sequence[str]], vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._unstarted: dict[bytes, _Owed] = {}
        self._spelling: dict[bytes, bytes] = {}
        for phrase, alternatives in enumerate(requirements):
            first_tokens: list[int] = []
            for text in (alternative.encode() for alternative in alternatives):
                splits = [split for split in map(self._split, (b" " + text, text)) if split]
                first_tokens += [split[0] for split in splits]
                steps = min(map(len, splits), default=1)
                self._unstarted.setdefault(_lower(text), _Owed(phrase, steps, first_tokens))
                self._spelling.setdefault(_lower(text), text)
            first_tokens[:] = dict.fromkeys(first_tokens)
        longest_first = sorted(self._unstarted, key=len, reverse=True)
        self.longest = len(longest_first[0])
        self._pattern = re.compile(b"|".join(map(re.escape, longest_first)))

    def owed(self, tail: bytes, completion: bytes) -> list[_Owed]:
        """What `completion` still has to write of each phrase, after text that ends in `tail`."""
        text = _lower(tail + completion)
        written = len(text) - len(completion)
        owed = []
        for match in self._pattern.finditer(text):
            whole = self._unstarted[match[0]]
            if match.start() >= written:
                owed.append(whole)
            elif match.end() > written:
                rest = self._split(self._spelling[match[0]][written - match.start() :])
                owed.append(_Owed(whole.phrase, min(len(rest) or 1, whole.steps), rest[:1]))
        return owed

    def _split(self, text: bytes) -> list[int]:
        split = self._vocabulary._encode or self._vocabulary._tokens.split
        # In some vocabularies a word's token ends with its space.
        return split(text) or split(text + b" ") or []


_phrases = lru_cache(maxsize=16)(_Phrases)


def _lower(text: bytes) -> bytes:
    return text.decode(errors="surrogateescape").lower().encode(errors="surrogateescape")


def _tokens_of(matcher: Matcher, kind: Literal["unbudgeted", "closer"]) -> list[int]:
    bitmask = new_bitmask(1, matcher.vocabulary.size)
    matcher._fill(bitmask, 0, kind)
    return list(np.flatnonzero(unpacked(bitmask[0], matcher.vocabulary.size)).tolist())

"""How far a hypothesis is from satisfying its constraint, in steps of about one token.

The automaton is the judge: steps are read off its shortest completion, so a broken phrase falls
back by itself. Every `Progress` is immutable, and `after` gives the next one.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from grammarx.constraints.queries import required_phrases
from grammarx.decoding.masking import best_tokens, restrict
from grammarx.decoding.options import Options
from grammarx.decoding.task import Task
from grammarx.engine.bans import Bans
from grammarx.engine.mask_buffers import new_bitmask, unpacked
from grammarx.engine.matcher import Matcher
from grammarx.engine.vocabulary import Vocabulary

# Greedy search adds a bonus, in nats, to the tokens of missing phrases. With one token of room for
# each missing step it is about the usual gap between such a token and the best. It falls with the
# logarithm of the room, as does the gap that one may hope for by waiting. Once overdue, it grows by
# a nat with each token.
_LAST_CHANCE_BONUS = 10.0
_PATIENCE = 1.7
_RESERVE = 0.4  # The share of the budget that is kept for ending the sentence.


class Progress:
    """A hypothesis with no constraint, and the interface of those that have one."""

    matcher: Matcher | None = None
    steps_left = 0
    missing: Collection[int] = ()
    """The required phrases that are not yet written, by number."""

    def restrict(self, scores: Any, depth: int | None) -> list[Any]:
        """Put one row's illegal tokens at -inf, as `masking.restrict` does.

        With a `depth`, the row is an array, and tokens below so many legal ones may be left.
        """
        return []

    def advancing(self) -> Mapping[int, Sequence[int]]:
        """Tokens that may be a step, by phrase. The first entry is the surest."""
        return {}

    def after(self, token: int) -> Progress | None:
        """The progress with one more token, or None if that is illegal."""
        return self


def start_of(task: Task, options: Options) -> Progress:
    """Only beams count steps in banks. Greedy search is drawn towards its missing phrases."""
    if task.matcher is None or task.constraint is None:
        return Progress()
    bans = task.matcher.bans if options.repair else None
    steers = options.repair and options.temperature == 0 and not options.searches_beams
    requirements = required_phrases(task.constraint)
    if requirements and (steers or options.searches_beams):
        phrases = _Phrases(requirements, task.vocabulary)
        lead = task.vocabulary.decode_bytes(task.lead)
        reserve = int(_RESERVE * task.max_new_tokens) if steers else None
        start = _PhraseProgress(task.matcher, bans, phrases, lead, reserve)
        if not task.lead and task.raw_text[-1:].isalnum():
            start.keep_apart_from_prompt()
        return start
    if not options.searches_beams:
        return _Masked(task.matcher, bans)
    # A structure leads the model to its end unaided, and banks would only crowd out good beams
    # with hasty ones. They are for free text, and for outputs that have used half their budget.
    is_free_text = (
        len(_tokens_in(task.matcher, Matcher.fill_unbudgeted)) > task.vocabulary.size // 4
    )
    return _CompletionProgress(
        task.matcher, bans, task.max_new_tokens // (1 if is_free_text else 2)
    )


class _Masked(Progress):
    matcher: Matcher

    def __init__(self, matcher: Matcher, bans: Bans | None) -> None:
        self.matcher = matcher
        self._bans = bans

    def restrict(self, scores: Any, depth: int | None) -> list[Any]:
        return restrict(scores, self.matcher, self._bans)

    def after(self, token: int) -> Progress | None:
        matcher = self.matcher.after([token])
        if matcher is None:
            return None
        return Progress() if matcher.is_finished else self._moved(matcher, token)

    def _moved(self, matcher: Matcher, token: int) -> Progress:
        return _Masked(matcher, self._bans)


class _CompletionProgress(_Masked):
    """Once `counts_from` tokens of budget are left, a step is a token of the completion."""

    def __init__(self, matcher: Matcher, bans: Bans | None, counts_from: int) -> None:
        super().__init__(matcher, bans)
        self._counts_from = counts_from
        self._plans: list[list[int]] = []
        if (matcher.tokens_left or 0) <= counts_from and not matcher.is_complete:
            completion = matcher.completion()
            splits = map(matcher.vocabulary.split, (completion, b" " + completion))
            self._plans = [split for split in splits if split]
            self.steps_left = min(map(len, self._plans), default=len(completion))

    def advancing(self) -> Mapping[int, Sequence[int]]:
        if not self.steps_left:
            return {}
        closer = _tokens_in(self.matcher, Matcher.fill_closer)
        return {0: [plan[0] for plan in self._plans], 1: closer}

    def _moved(self, matcher: Matcher, token: int) -> Progress:
        return _CompletionProgress(matcher, self._bans, self._counts_from)


class _PhraseProgress(_Masked):
    """A step is a token of a required phrase. The structure around the phrases does not count."""

    def __init__(
        self,
        matcher: Matcher,
        bans: Bans | None,
        phrases: _Phrases,
        text: bytes,
        reserve: int | None,
    ) -> None:
        """With a `reserve`, `restrict` steers so as to write the phrases that many tokens early."""
        super().__init__(matcher, bans)
        self._phrases = phrases
        self._reserve = reserve
        self._tail = text[-phrases.longest :]
        self._next_tokens: dict[int, Sequence[int]] = {}
        self._begun: set[int] = set()
        self._has_met_a_phrase = False
        for owed in phrases.owed(self._tail, matcher.completion()):
            self.steps_left += owed.steps
            self._next_tokens.setdefault(owed.phrase, owed.next_tokens)
            if owed.is_begun:
                self._begun.update(owed.next_tokens)
        self.missing = self._next_tokens.keys()

    def restrict(self, scores: Any, depth: int | None) -> list[Any]:
        if self._reserve is not None:
            scalars = super().restrict(scores, depth)
            self._steer(scores, self._reserve)
            return scalars
        # With many phrases nearly every beam is in a new state, whose whole mask would cost a walk
        # of the vocabulary. In free text, trying the best few tokens is enough.
        if depth is not None and 2 * depth < len(scores):
            best = best_tokens(scores, 2 * depth).tolist()
            banned = () if self._bans is None else self._bans.ending_tokens(self.matcher)
            illegal = [t for t in best if t in banned or self.matcher.after([t]) is None]
            if len(illegal) <= depth and best[0] not in illegal:
                scores[illegal] = -math.inf
                return []
        return super().restrict(scores, depth)

    def _steer(self, scores: Any, reserve: int) -> None:
        """Favour the tokens that begin or continue a phrase, and those that leave it whole."""
        vocabulary = self.matcher.vocabulary
        joins = joining_tokens(vocabulary)
        if self._has_met_a_phrase:
            scores[np.flatnonzero(joins)] -= _LAST_CHANCE_BONUS
        if self.steps_left:
            room = (self.matcher.tokens_left or 0) - reserve
            bonus = _LAST_CHANCE_BONUS - _PATIENCE * math.log(max(room, 1) / self.steps_left)
            in_a_word = self._tail[-1:].isalnum()
            tokens = {
                token
                for group in self._next_tokens.values()
                for token in group
                if token in self._begun or not (in_a_word and joins[token])
            }
            scores[list(tokens)] += max(bonus, 0.0) + max(-room, 0)

    def keep_apart_from_prompt(self) -> None:
        """The automaton cannot see the prompt, so it would take "beach" + "ball" for a word."""
        piece = self.matcher.vocabulary.piece
        for phrase, tokens in self._next_tokens.items():
            self._next_tokens[phrase] = [t for t in tokens if not piece(t)[:1].isalnum()]

    def advancing(self) -> Mapping[int, Sequence[int]]:
        return self._next_tokens

    def _moved(self, matcher: Matcher, token: int) -> Progress:
        text = self._tail + matcher.vocabulary.piece(token)
        moved = _PhraseProgress(matcher, self._bans, self._phrases, text, self._reserve)
        moved._has_met_a_phrase = len(moved.missing) < len(self.missing) and text[-1:].isalnum()
        return moved


class _Owed(NamedTuple):
    phrase: int
    steps: int
    next_tokens: list[int]
    is_begun: bool = False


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
                owed.append(_Owed(whole.phrase, min(len(rest) or 1, whole.steps), rest[:1], True))
        return owed

    def _split(self, text: bytes) -> list[int]:
        split = self._vocabulary.encode
        # In some vocabularies a word's token ends with its space.
        return split(text) or split(text + b" ") or []


def _lower(text: bytes) -> bytes:
    return text.decode(errors="surrogateescape").lower().encode(errors="surrogateescape")


_joining: WeakKeyDictionary[Vocabulary, NDArray[np.bool_]] = WeakKeyDictionary()


def joining_tokens(vocabulary: Vocabulary) -> NDArray[np.bool_]:
    """Whether each token would go on with a word before it."""
    if vocabulary not in _joining:
        texts = vocabulary.token_bytes
        _joining[vocabulary] = np.array([bool(text and text[:1].isalnum()) for text in texts])
    return _joining[vocabulary]


def _tokens_in(matcher: Matcher, fill: Callable[[Matcher, Any], None]) -> list[int]:
    bitmask = new_bitmask(1, matcher.vocabulary.size)
    fill(matcher, bitmask)
    return list(np.flatnonzero(unpacked(bitmask[0], matcher.vocabulary.size)).tolist())

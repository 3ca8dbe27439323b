"""Keeping a model from committing to a banned word.

A ban on the whole word "Paris" allows "Parisian", so an exact mask lets the model write `Paris`
and then forces letters onto it: "Parisis". A decoding loop therefore also refuses each token that
would end exactly where a banned word does. A longer word can still be written with other tokens.

This only narrows a mask, and never to nothing, so what is written is valid and ends in its budget.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from grammarx._kernel import Matcher
from grammarx.engine.vocabulary import Vocabulary

_WORD_START = re.compile(r"(?<!\w)|(?<=\\[nrt])")  # The letter of a JSON escape is no letter.
_BOUNDARIES = b' ".,'


class BannedWords(NamedTuple):
    """Those words of one ban that a following letter would make legal."""

    words: tuple[str, ...]
    ignore_case: bool


class Bans:
    """The bans of one automaton."""

    def __init__(self, lists: Collection[BannedWords], vocabulary: Vocabulary) -> None:
        self._lists = [_WordList(banned, vocabulary) for banned in lists]

    def ending_tokens(self, matcher: Matcher) -> set[int]:
        """The tokens that would end a banned word next, wherever its ban may apply."""
        return {int(token) for words in self._lists for token in words.ending_tokens(matcher)}

    def narrow(self, matcher: Matcher, row: NDArray[np.int32]) -> None:
        """Clear those tokens in `row`, the matcher's mask, if their ban applies here."""
        bits = row.view(np.uint32)
        for words in self._lists:
            tokens = words.ending_tokens(matcher)
            tokens = tokens[(bits[tokens >> 5] >> (tokens & 31)) & 1 == 1]
            if len(tokens) and _must_go_on(matcher, int(tokens[0])):
                narrowed = bits.copy()
                np.bitwise_and.at(narrowed, tokens >> 5, ~(np.uint32(1) << (tokens & 31)))
                if narrowed.any():
                    bits[:] = narrowed


def _must_go_on(matcher: Matcher, token: int) -> bool:
    """A ban may govern only a part of the text. Where it does, no word can end after the token."""
    after = matcher.fork()
    after.accept(token)
    return not after.is_complete and not any(byte in _BOUNDARIES for byte in after.next_bytes())


class _WordList:
    def __init__(self, banned: BannedWords, vocabulary: Vocabulary) -> None:
        self._ignore_case = banned.ignore_case
        self._words = sorted({_folded(word, banned.ignore_case) for word in banned.words})
        self._longest = max(map(len, self._words))
        self._vocabulary = vocabulary
        self._finishing = lru_cache(maxsize=4096)(self._find_finishing)

    def ending_tokens(self, matcher: Matcher) -> NDArray[np.uint32]:
        recent = matcher._recent_tokens(min(matcher.length, self._longest + 2))
        tail = _text(b"".join(map(self._vocabulary.piece, recent))[-self._longest - 4 :])
        begun = (_folded(tail[start:], self._ignore_case) for start in _word_starts(tail))
        found = [self._holding, *map(self._finishing, begun)]
        if tail[-1:].islower():  # The letters can be glued on in front too: "isParis".
            found.append(self._capitalised)
        return np.concatenate(found)

    @cached_property
    def _holding(self) -> NDArray[np.uint32]:
        """The tokens that end in a banned word, and hold the boundary before it too."""
        by_last_words = _index(self._vocabulary, self._ignore_case).by_last_words
        return _array([token for word in self._words for token in by_last_words.get(word, ())])

    @cached_property
    def _capitalised(self) -> NDArray[np.uint32]:
        piece = self._vocabulary.piece
        return _array([token for token in self._finishing(b"") if piece(int(token))[:1].isupper()])

    def _find_finishing(self, begun: bytes) -> NDArray[np.uint32]:
        """The tokens that spell the rest of a word that starts with `begun`."""
        by_text = _index(self._vocabulary, self._ignore_case).by_text
        first, last = (bisect_left(self._words, text) for text in (begun, begun + b"\xff"))
        rests = (word[len(begun) :] for word in self._words[first:last])
        return _array([token for rest in rests for token in by_text.get(rest, ())])


class _Index(NamedTuple):
    by_text: dict[bytes, list[int]]
    by_last_words: dict[bytes, list[int]]
    """By each end of its text that starts a word, other than the whole text."""


_indexes: WeakKeyDictionary[Vocabulary, dict[bool, _Index]] = WeakKeyDictionary()


def _index(vocabulary: Vocabulary, ignore_case: bool) -> _Index:
    built = _indexes.setdefault(vocabulary, {})
    if ignore_case not in built:
        built[ignore_case] = _build_index(vocabulary, ignore_case)
    return built[ignore_case]


def _build_index(vocabulary: Vocabulary, ignore_case: bool) -> _Index:
    index = _Index(defaultdict(list), defaultdict(list))
    for token, data in enumerate(vocabulary.token_bytes):
        if data:
            text = _text(data)
            index.by_text[_folded(text, ignore_case)].append(token)
            for start in _word_starts(text):
                if 0 < start < len(text):
                    index.by_last_words[_folded(text[start:], ignore_case)].append(token)
    return index


def _word_starts(text: str) -> Iterator[int]:
    return (match.start() for match in _WORD_START.finditer(text))


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _folded(text: str, ignore_case: bool) -> bytes:
    return (text.lower() if ignore_case else text).encode(errors="surrogateescape")


def _array(tokens: Sequence[int]) -> NDArray[np.uint32]:
    return np.array(tokens, np.uint32)

"""Random valid texts, with no model.

A uniform walk over bytes writes noise, and never finds a keyword where any name may stand. So we
walk in *pieces*: everyday words, numbers, the grammar's own words and single characters. Pieces
with the same *effect* on what may follow form one group, and a step picks a group first. `WHERE`
is then as likely as all names together, and a closing quote as likely as all words.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import NamedTuple

from grammarx.authoring.keywords import can_end_a_word, keywords_of
from grammarx.constraints.base import Constraint
from grammarx.engine.matcher import Automaton, Matcher

_WORDS = (
    "apple bird city cloud door garden house kite lamp lemon moon ocean paper piano river road "
    "stone sugar tiger train violet water year zebra"
)
_SPACES = b" \t\r\n"
_BREAKS = [b"\t", b"\r\n", *(b"\n" + b" " * width for width in (0, 2, 4, 6, 8, 12))]
# Two bytes of text and the first of a piece: an operator, or an operand after a mark.
_SPACED = re.compile(rb""".[\w)\]][-+*/=<>|&%]|(?:.[,:;)\]}]|[- +*/=<>|&%][-+*/=<>|&%])[\w(\[{]""")
_FREE_TEXT = 80
"""Where more bytes than this may come next, anything goes."""

_KEYWORDS_TRIED = 150
_ATTEMPTS_AT_A_NEW_TEXT = 10

# A group is as likely as its best piece. Within it, poorer pieces are rare.
_WORD, _NUMBER, _KEYWORD, _MARK, _CHARACTER, _ODDITY = 1.0, 0.9, 0.6, 0.4, 0.02, 0.0001
_ENDING = 0.002
"""The odds of ending early. They count only where there is little else to do."""

_STAYING = 0.3
"""The discount on pieces that change nothing, such as one more word in a string."""


class _Effect(NamedTuple):
    """What may follow, spacing and comments aside."""

    distance: int
    upcoming: bytes

    @classmethod
    def of(cls, matcher: Matcher) -> _Effect:
        return cls(matcher.distance, matcher.next_bytes().translate(None, _SPACES + b"#"))

    def opens(self, before: _Effect) -> bool:
        """It comes closer to the end, allows something new, or ends free text."""
        ends_free_text = len(before.upcoming) > _FREE_TEXT and self.upcoming != before.upcoming
        is_new = not set(self.upcoming) <= set(before.upcoming)
        return self.distance < before.distance or is_new or (ends_free_text and bool(self.upcoming))


class _Move(NamedTuple):
    text: bytes
    weight: float
    matcher: Matcher


def samples(
    constraint: Constraint, automaton: Automaton, rng: Random, length: int
) -> Iterator[str]:
    """Valid texts without end, at most about `length` bytes longer than the shortest.

    `automaton` is the constraint's, over bytes. Texts repeat only when new ones are hard to find.
    """
    keywords = keywords_of(constraint)
    seen = set()
    while True:
        for _ in range(_ATTEMPTS_AT_A_NEW_TEXT):
            text = _Walk(automaton, keywords, rng).run(rng.randint(length // 4, length))
            if text not in seen:
                break
        seen.add(text)
        yield text


def _effect(matcher: Matcher, piece: bytes) -> _Effect:
    """A word is judged once it has ended."""
    return _Effect.of((piece[-1:].isalnum() and matcher.after(b" ")) or matcher)


def _weight(character: bytes, upcoming: bytes, last: bytes) -> float:
    """Where few letters may come, each starts a word of the grammar's own."""
    if character.isalnum():
        if len(re.findall(rb"[A-Za-z]", upcoming)) >= 20:
            return _ODDITY if last.isalnum() else _CHARACTER
        return _KEYWORD if character.isalpha() and not last.isdigit() else _CHARACTER
    if not character.isascii():
        return _KEYWORD if len(re.findall(rb"[\xc0-\xff]", upcoming)) < 5 else _ODDITY
    is_punctuation = b"!" <= character <= b"~" and character not in b"\\#`_"
    return _MARK if is_punctuation else _ODDITY


class _Walk:
    def __init__(self, automaton: Automaton, keywords: list[bytes], rng: Random) -> None:
        self._matcher = automaton.matcher()
        self._keywords, self._rng = keywords, rng
        self._text = bytearray()

    def run(self, spare: int) -> str:
        """Ends, since past the goal every move shortens the way to the end."""
        goal = self._matcher.distance + spare
        while True:
            self._take(self._matcher.forced_bytes())
            room, distance = goal - len(self._text), self._matcher.distance
            moves = [m for m in self._moves() if m.matcher.distance < max(room, distance)]
            move = self._choose(moves) if moves else None
            if move is None:
                return (self._text + self._matcher.completion()).decode()
            self._take(move.text)

    @property
    def _last(self) -> bytes:
        return bytes(self._text[-1:])

    def _take(self, text: bytes) -> None:
        for byte in text:
            self._matcher.accept(byte)
        self._text += text

    def _choose(self, moves: list[_Move]) -> _Move | None:
        """None ends the text."""
        groups: dict[_Effect, list[_Move]] = defaultdict(list)
        for move in moves:
            groups[_effect(move.matcher, move.text)].append(move)
        here = _effect(self._matcher, self._last) if self._last.isalnum() else None
        odds = [
            max(move.weight for move in group) * (_STAYING if effect == here else 1)
            for effect, group in groups.items()
        ]
        ending = _ENDING if self._matcher.is_complete and self._text else 0
        (group,) = self._rng.choices([*groups.values(), []], [*odds, ending])
        return self._rng.choices(group, [move.weight**16 for move in group])[0] if group else None

    def _moves(self) -> list[_Move]:
        tried = self._rng.sample(self._keywords, min(len(self._keywords), _KEYWORDS_TRIED))
        legal = (move for keyword in tried for move in self._word(keyword, _KEYWORD))
        # A reserved word is legal where a name may stand, but only as the start of a longer name.
        keywords = [move for move in legal if can_end_a_word(move.matcher)]
        initials = {move.text.lstrip()[:1].lower() for move in keywords}
        return [*self._everyday(), *keywords, *self._characters(initials), *self._spacing()]

    def _everyday(self) -> Iterator[_Move]:
        word = self._rng.choice(_WORDS.split()).encode()
        styles = (word, word.title(), word.upper())
        yield from islice((move for styled in styles for move in self._word(styled, _WORD)), 1)
        yield from self._word(b"%d" % self._rng.randrange(10 ** self._rng.randint(1, 3)), _NUMBER)

    def _word(self, word: bytes, weight: float) -> Iterator[_Move]:
        """Words run together only as single letters."""
        if self._last.isalnum():
            return self._first_legal([b" " + word], weight)
        return self._spaced(word, weight)

    def _characters(self, initials: set[bytes]) -> Iterator[_Move]:
        """Letters that may start a keyword, if only by case folding, are left to it."""
        upcoming = self._matcher.next_bytes().translate(None, _SPACES)
        for character in (bytes([byte]) for byte in upcoming):
            is_left = character.lower() in initials or (initials and not character.isascii())
            weight = _ODDITY if is_left else _weight(character, upcoming, self._last)
            yield from self._spaced(character, weight)

    def _spacing(self) -> Iterator[_Move]:
        """Only whitespace that leads somewhere, so that a text is one line if it can be."""
        matcher = self._matcher
        spaced = matcher.after(b" ") or matcher
        if _Effect.of(spaced).opens(_Effect.of(matcher)):
            yield _Move(b" ", _MARK, spaced)
        for text in _BREAKS:
            if (after := matcher.after(text)) and _Effect.of(after).opens(_Effect.of(spaced)):
                yield _Move(text, _MARK if len(text) == 1 else _MARK / 2, after)

    def _spaced(self, piece: bytes, weight: float) -> Iterator[_Move]:
        """With a space before it if people write one there, and it is legal."""
        is_usual = _SPACED.fullmatch(b"%2s%c" % (self._text[-2:], piece[0]))
        return self._first_legal([b" " + piece, piece] if is_usual else [piece], weight)

    def _first_legal(self, spellings: list[bytes], weight: float) -> Iterator[_Move]:
        legal = ((text, self._matcher.after(text)) for text in spellings)
        return islice((_Move(text, weight, after) for text, after in legal if after), 1)

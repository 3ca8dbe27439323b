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

from grammarx._kernel import Automaton, Matcher
from grammarx.constraints.base import Constraint
from grammarx.constraints.gbnf import Gbnf, syntax
from grammarx.constraints.lark import Lark

_WORDS = (
    "apple bird city cloud door garden house kite lamp lemon moon ocean paper piano river road "
    "stone sugar tiger train violet water year zebra"
)
_LINE_BREAKS = [b"\n" + b" " * width for width in (0, 2, 4, 6, 8, 12)]
_KEYWORDS_TRIED = 80
_ATTEMPTS_AT_A_NEW_TEXT = 10

# A group is as likely as its best piece. Within it, poorer pieces are rare.
_WORD, _KEYWORD, _MARK, _CHARACTER, _ODDITY = 1.0, 0.7, 0.4, 0.05, 0.002

_Effect = tuple[int, bool, bytes]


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
    keywords = _keywords(constraint)
    seen = set()
    while True:
        for _ in range(_ATTEMPTS_AT_A_NEW_TEXT):
            text = _Walk(automaton, keywords, rng).run(rng.randint(length // 4, length))
            if text not in seen:
                break
        seen.add(text)
        yield text


def _keywords(constraint: Constraint) -> list[bytes]:
    sources = []
    if isinstance(constraint, Lark):
        terminals = constraint._analysis().terminals.values()
        sources = [terminal.definition.pattern.value for terminal in terminals]
    elif isinstance(constraint, Gbnf):
        nodes = (node for rule in syntax.parse(constraint.text) for node in rule.nodes)
        sources = [node.text for node in nodes if isinstance(node, syntax.Text)]
    # Escapes, character classes and flags are matched only to be skipped.
    words = re.findall(r"\\.|\[[^]\n]*\]|\(\?\w+:|([A-Za-z][A-Za-z_]+)", "\n".join(sources))
    return sorted({word.encode() for word in words if word})


def _after(matcher: Matcher, text: bytes) -> Matcher | None:
    probe = matcher.fork()
    return probe if all(map(probe.accept, text)) else None


def _effect(matcher: Matcher) -> _Effect:
    """What may follow once the word has ended, spacing aside."""
    settled = _after(matcher, b" ") or matcher
    return settled._distance, settled.is_complete, settled._next_bytes().translate(None, b" \t\r\n")


class _Walk:
    def __init__(self, automaton: Automaton, keywords: list[bytes], rng: Random) -> None:
        self._matcher = automaton.matcher()
        self._keywords, self._rng = keywords, rng
        self._text = bytearray()

    def run(self, spare: int) -> str:
        """Ends, since past the goal every move shortens the way to the end."""
        goal = self._matcher._distance + spare
        while True:
            self._take(self._matcher._forced_bytes())
            room = goal - len(self._text)
            if self._matcher.is_complete and self._rng.random() * spare >= 4 * room:
                break
            moves = [move for move in self._moves() if self._fits(move, room)]
            if not moves:
                self._take(self._matcher._completion())
                break
            self._take(self._choose(moves).text)
        return self._text.decode()

    def _take(self, text: bytes) -> None:
        for byte in text:
            self._matcher.accept(byte)
        self._text += text

    def _fits(self, move: _Move, room: int) -> bool:
        distance = move.matcher._distance
        return len(move.text) + distance <= room or distance < self._matcher._distance

    def _choose(self, moves: list[_Move]) -> _Move:
        groups: dict[_Effect, list[_Move]] = defaultdict(list)
        for move in moves:
            groups[_effect(move.matcher)].append(move)
        best = {effect: max(move.weight for move in group) for effect, group in groups.items()}
        (effect,) = self._rng.choices(list(best), list(best.values()))
        if self._rng.random() < 0.02:
            return self._rng.choices(groups[effect], [move.weight for move in groups[effect]])[0]
        return self._rng.choice([move for move in groups[effect] if move.weight == best[effect]])

    def _moves(self) -> Iterator[_Move]:
        rng, matcher = self._rng, self._matcher
        last = bytes(self._text[-1:])
        words = [word.encode() for word in rng.sample(_WORDS.split(), 3)]
        for styled in (words, map(bytes.title, words), map(bytes.upper, words)):
            if usable := [move for word in styled for move in self._word(word, _WORD)]:
                yield from usable
                break
        yield from self._word(b"%d" % rng.randrange(10 ** rng.randint(1, 3)), _WORD)
        for keyword in rng.sample(self._keywords, min(len(self._keywords), _KEYWORDS_TRIED)):
            yield from self._word(keyword, _KEYWORD)
        for byte in matcher._next_bytes():
            yield from self._character(bytes([byte]), last)
        if last and not last.isspace():
            here = _effect(matcher)
            for text in _LINE_BREAKS:
                if (after := _after(matcher, text)) and _effect(after) != here:
                    yield _Move(text, _WORD, after)

    def _word(self, word: bytes, weight: float) -> Iterator[_Move]:
        """With a space before it where people write one. Words run together only as letters."""
        last = bytes(self._text[-1:])
        spellings = [] if last.isalnum() else [word]
        if last.isalnum() or (last and last in b",:;)]}") or re.search(rb" \W$", self._text[-2:]):
            spellings.insert(0, b" " + word)
        yield from self._first_legal(spellings, weight)

    def _character(self, character: bytes, last: bytes) -> Iterator[_Move]:
        is_mark = b"!" <= character <= b"~" and not character.isalnum()
        weight = _CHARACTER if character.isalnum() or character == b" " else _ODDITY
        if is_mark and character not in b"\\#`_":
            weight = _MARK
        spaced = character in b"=+-*/<>|&%" and (last.isalnum() or last == b")")
        yield from self._first_legal([b" " + character] * spaced + [character], weight)

    def _first_legal(self, spellings: list[bytes], weight: float) -> Iterator[_Move]:
        legal = ((text, _after(self._matcher, text)) for text in spellings)
        return islice((_Move(text, weight, after) for text, after in legal if after), 1)

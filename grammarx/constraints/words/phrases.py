"""Constraints on what a text contains: `Phrase`, `Ordered` and `Avoid`."""

from __future__ import annotations

import os
import re
from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from pathlib import Path

from grammarx.constraints.base import Requirements
from grammarx.constraints.files import read_text
from grammarx.constraints.spelling import any_of, checked_text
from grammarx.constraints.stored import CONSTRAINT, StoredForm, spread
from grammarx.constraints.words.alphabet import PLAIN, Alphabet, Edge, edge
from grammarx.constraints.words.base import Piece, WordConstraint, containing
from grammarx.engine import ir
from grammarx.engine.bans import BannedWords
from grammarx.errors import InvalidConstraintError

Words = str | os.PathLike[str] | Iterable[str]

_SURROGATE = re.compile(r"[\ud800-\udfff]")  # No text holds one.


def _read_words(sources: Iterable[Words], role: str) -> Iterator[str]:
    for source in sources:
        if isinstance(source, os.PathLike):
            lines = read_text(Path(source)).strip()
            if not lines:
                raise InvalidConstraintError(f"{source} is empty; put one phrase on each line")
            yield from filter(None, map(str.strip, lines.split("\n")))
        elif isinstance(source, str | bytes) or not isinstance(source, Iterable):
            yield checked_text(source, role)
        else:
            texts = [checked_text(word, role) for word in source]
            yield from sorted(texts) if isinstance(source, set | frozenset) else texts


class _WordList(WordConstraint):
    def __init__(self, sources: Iterable[Words], whole_word: bool, ignore_case: bool) -> None:
        role = f"each phrase of {type(self).__name__}"
        self._words = tuple(dict.fromkeys(_read_words(sources, role)))
        self._whole_word, self._ignore_case = bool(whole_word), bool(ignore_case)

    @property
    def whole_word(self) -> bool:
        return self._whole_word

    @property
    def ignore_case(self) -> bool:
        return self._ignore_case

    def _key(self) -> Hashable:
        return self._words, self._whole_word, self._ignore_case

    def _texts(self) -> Iterable[str]:
        return self._words

    def _piece(self, units: Alphabet) -> Piece:
        groups: dict[tuple[Edge, Edge], list[str]] = {}
        for word in self._words:
            ends = edge(word[0], self._whole_word), edge(word[-1], self._whole_word)
            groups.setdefault(ends, []).append(word)
        spell = partial(units.text, ignore_case=self._ignore_case)
        return {ends: any_of(words, spell) for ends, words in groups.items()}

    def __repr__(self) -> str:
        options = [f"whole_word={self._whole_word}", f"ignore_case={self._ignore_case}"]
        return f"{type(self).__name__}({', '.join([*map(repr, self._words), *options])})"


class Phrase(_WordList):
    """Any text that contains at least one of the alternatives.

    Each argument is a string, a list of them, or the `Path` of a file with one on each line.
    """

    _stored = StoredForm(
        "phrase",
        {"alternatives": [str], "whole_word": bool, "ignore_case": bool},
        spread("alternatives"),
    )

    def __init__(
        self, *alternatives: Words, whole_word: bool = True, ignore_case: bool = False
    ) -> None:
        super().__init__(alternatives, whole_word, ignore_case)
        if not self._words:
            raise InvalidConstraintError("Phrase needs at least one phrase, such as Phrase('whey')")

    @property
    def alternatives(self) -> tuple[str, ...]:
        return self._words

    def _over(self, units: Alphabet) -> ir.Expr:
        return containing([self._piece(units)], units)

    def _requirements(self) -> Requirements:
        return (self._words,)


class Avoid(_WordList):
    """Any text that contains none of the words or phrases.

    Each argument is a string, a list of them, or the `Path` of a file with one on each line.
    """

    _bans = True
    _stored = StoredForm(
        "avoid", {"words": [str], "whole_word": bool, "ignore_case": bool}, spread("words")
    )

    def __init__(self, *words: Words, whole_word: bool = True, ignore_case: bool = True) -> None:
        super().__init__(words, whole_word, ignore_case)

    @property
    def words(self) -> tuple[str, ...]:
        return self._words

    def _over(self, units: Alphabet) -> ir.Expr:
        return ir.minus(units.anything, containing([self._piece(units)], units))

    def _lower(self, target: ir.Target) -> ir.Expr:
        return self._lower_as_side(target)

    def _lower_as_side(self, target: ir.Target) -> ir.Expr:
        writable = (word for word in self._words if not _SURROGATE.search(word))
        if words := tuple(w for w in writable if edge(w[-1], self._whole_word).guarded):
            target.banned_words.add(BannedWords(words, self._ignore_case))
        return super()._lower_as_side(target)

    def _admits(self, name: str) -> bool:
        # A banned phrase could lie inside the name, or reach into it from the text beside it.
        marker = name.casefold()
        touching = [w for w in map(str.casefold, self._words) if marker[0] in w or marker[-1] in w]
        heads = tuple(marker[:size] for size in range(1, len(marker)))
        tails = tuple(marker[size:] for size in range(1, len(marker)))
        if any(marker in w or w.endswith(heads) or w.startswith(tails) for w in touching):
            return False
        inside = [word for word in self._words if word.casefold() in marker]
        suspects = Avoid(inside, whole_word=self._whole_word, ignore_case=self._ignore_case)
        return super()._admits(name) and ir.accepts(suspects._over(PLAIN), name.encode())


class Ordered(WordConstraint):
    """Any text that contains the parts in this order. A string means `Phrase(string)`."""

    _stored = StoredForm("ordered", {"parts": [CONSTRAINT]}, spread("parts"))

    def __init__(self, *parts: Phrase | Words) -> None:
        if not parts:
            raise InvalidConstraintError("Ordered needs at least one phrase")
        self._parts = tuple(part if isinstance(part, Phrase) else Phrase(part) for part in parts)

    @property
    def parts(self) -> tuple[Phrase, ...]:
        return self._parts

    def _key(self) -> Hashable:
        return self._parts

    def _texts(self) -> Iterable[str]:
        return (text for part in self._parts for text in part.alternatives)

    def _over(self, units: Alphabet) -> ir.Expr:
        return containing([part._piece(units) for part in self._parts], units)

    def _requirements(self) -> Requirements:
        return tuple(part.alternatives for part in self._parts)

    def __repr__(self) -> str:
        return f"Ordered({', '.join(map(repr, self._parts))})"

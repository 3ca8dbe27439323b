"""Where a text first goes wrong, and what could have come there."""

from __future__ import annotations

from typing import NamedTuple

from grammarx.authoring.keywords import can_end_a_word, keywords_of
from grammarx.constraints.base import Constraint
from grammarx.engine.matcher import Automaton, Matcher
from grammarx.explanation.expectation import expected

_MOST_LISTED = 12
_LONGEST_LISTED = 24


class Mismatch(NamedTuple):
    offset: int
    """The first character that no valid text has there; the text's length if it stops short."""

    expected: str
    keywords: list[str]
    """The grammar's words that could come, where `expected` shows only their first letters."""

    ending: str
    """A shortest text that is valid in place of everything from `offset` on."""


def first_mismatch(constraint: Constraint, automaton: Automaton, text: str) -> Mismatch | None:
    """`automaton` is the constraint's, over bytes. It never enters a dead end, so the first
    character that it refuses is the first that is wrong."""
    matcher = automaton.matcher()
    for offset, character in enumerate(text):
        for taken, byte in enumerate(character.encode(errors="surrogatepass")):
            if not matcher.accept(byte):
                if taken:
                    matcher.rollback(taken)
                return _mismatch(constraint, matcher, offset)
    return None if matcher.is_complete else _mismatch(constraint, matcher, len(text))


def _mismatch(constraint: Constraint, matcher: Matcher, offset: int) -> Mismatch:
    choices = _choices(matcher) or expected(matcher)
    # Where any name may come, so may most words, which says nothing.
    words = [] if matcher.after(b"anyname") else keywords_of(constraint)
    keywords = [
        word.decode()
        for word in words
        if word.decode() not in choices and (after := matcher.after(word)) and can_end_a_word(after)
    ]
    return Mismatch(offset, choices, keywords, matcher.completion().decode())


def _choices(matcher: Matcher) -> str | None:
    """Each way to go on, up to the next choice, if there are few enough to list."""
    branches = [(b"", matcher)]
    choices = []
    for start, state in branches:
        for byte in state.next_bytes():
            probe = state.fork()
            probe.accept(byte)
            text = start + bytes([byte])
            if whole := (text + probe.forced_bytes()).decode(errors="ignore"):
                choices.append(repr(whole[:_LONGEST_LISTED]) + "…" * bool(whole[_LONGEST_LISTED:]))
            else:  # still inside a character
                branches.append((text, probe))
            if max(len(choices), len(branches)) > _MOST_LISTED:
                return None
    *others, last = choices + ["the end"] * matcher.is_complete
    return f"{', '.join(others)} or {last}" if others else last

"""Automata and matchers: the kernel's classes, with the methods that are written in Python.

They are subclasses and not wrappers, so that a mask or a token costs one native call.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Self

from grammarx._kernel import Automaton as KernelAutomaton
from grammarx._kernel import Matcher as KernelMatcher
from grammarx._kernel import fill_bitmasks
from grammarx.engine.bans import Bans
from grammarx.engine.forced import forced_tokens

__all__ = ["Automaton", "Matcher", "fill_bitmasks"]


class Matcher(KernelMatcher):
    """One sequence's place in an automaton. Use it from one thread at a time."""

    __slots__ = ()

    bans: Bans | None = None
    """What a decoding loop also refuses. The matcher's own masks stay exact."""

    def forced_tokens(self) -> list[int]:
        """The tokens that every valid output goes on with, in the tokenizer's usual split.

        A last piece that could merge with what follows is held back. `accept` takes them all.
        """
        return forced_tokens(self)

    def after(self, tokens: Iterable[int]) -> Matcher | None:
        """A fork that has taken these tokens, or None if one of them is illegal."""
        fork = self.fork()
        return fork if all(map(fork.accept, tokens)) else None

    _completion = KernelMatcher.completion  # Its name in the first release.


class _BanningMatcher(Matcher):
    """Apart, so that other matchers fork in one native call."""

    __slots__ = ("bans",)

    def fork(self) -> Self:
        fork = super().fork()
        fork.bans = self.bans
        return fork

    __copy__ = fork


class Automaton(KernelAutomaton):
    """A constraint compiled for one vocabulary. Threads may share it."""

    __slots__ = ("bans",)

    bans: Bans | None

    def matcher(self, max_tokens: int | None = None) -> Matcher:
        """A matcher at the start. `max_tokens` counts the EOS token."""
        if self.bans is None:
            return Matcher(self, max_tokens)
        matcher = _BanningMatcher(self, max_tokens)
        matcher.bans = self.bans
        return matcher

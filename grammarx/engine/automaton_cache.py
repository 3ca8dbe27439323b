"""The automata that `Compiler` keeps for one vocabulary.

The kernel bounds what an automaton works out. This bounds the rest, its constraint and its grammar,
and sets those bytes aside from the same bound.

It takes no lock: each step is one operation on a dict, so a race at worst compiles something twice.
"""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from time import monotonic_ns
from typing import Any

from grammarx._kernel import Vocabulary as KernelVocabulary

_SHARE = 1 / 4  # Of the bound. Tables and masks take far more room than the grammars behind them.
_LOW_WATER = 7 / 8  # Evicting sorts the entries, so it makes room for many at once.


@dataclass(slots=True)
class _Entry:
    automaton: Any
    size: int
    last_used: int


class AutomatonCache:
    def __init__(self, tokens: KernelVocabulary) -> None:
        self._tokens = tokens
        self._entries: dict[Hashable, _Entry] = {}
        self._size = 0

    def get(self, key: Hashable) -> Any:
        """The automaton, or None."""
        if (entry := self._entries.get(key)) is None:
            return None
        entry.last_used = monotonic_ns()
        return entry.automaton

    def add(self, key: Hashable, automaton: Any, size: int) -> Any:
        """Keep `automaton` and give it back, unless another thread was first with an equal key."""
        entry = self._entries.setdefault(key, _Entry(automaton, size, monotonic_ns()))
        self._size += size
        room = int(self._tokens.bound * _SHARE)
        if self._size > room:
            self._evict(int(room * _LOW_WATER), spared=entry)
        self._tokens.reserve(min(self._size, room))
        return entry.automaton

    def _evict(self, room: int, spared: _Entry) -> None:
        """Drop the least recently used. The newest stays, however large it is."""
        entries = sorted(self._entries.copy().items(), key=lambda item: item[1].last_used)
        size = sum(entry.size for _, entry in entries)
        for key, entry in entries:
            if size > room and entry is not spared:
                self._entries.pop(key, None)
                size -= entry.size
        self._size = size

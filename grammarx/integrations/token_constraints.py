"""Constraints on token ids, with the interface that transformers 4 gave them."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Self

from grammarx.errors import InvalidConstraintError


class DisjunctiveConstraint:
    """The generated ids must contain at least one of these runs of ids."""

    def __init__(self, nested_token_ids: Sequence[Sequence[int]]) -> None:
        self.token_ids: list[Any] = [_ids(run) for run in as_list(nested_token_ids, "lists of ids")]
        self._runs = self.token_ids
        self.seqlen = max(map(len, self._runs))
        self.current_seq: list[int] = []
        self.completed = False

    def advance(self) -> Any:
        """The ids that would be a step, or None if the constraint is met."""
        return None if self.completed else list(dict.fromkeys(rest[0] for rest in self._rests()))

    def does_advance(self, token_id: int) -> bool:
        return not self.completed and any(rest[0] == token_id for rest in self._rests())

    def update(self, token_id: int) -> tuple[bool, bool, bool]:
        """Read an id, and tell whether it was a step, met the constraint, or undid the progress."""
        if not self.does_advance(token_id):
            self.reset()
            return False, False, True
        self.current_seq = [*self.current_seq, token_id]
        self.completed = self.current_seq in self._runs
        return True, self.completed, False

    def reset(self) -> None:
        self.current_seq = []
        self.completed = False

    def remaining(self) -> int:
        """The fewest steps that would meet the constraint."""
        return min(map(len, self._rests()))

    def copy(self, stateful: bool = False) -> Self:
        twin = copy.copy(self)
        if not stateful:
            twin.reset()
        return twin

    def _rests(self) -> list[list[int]]:
        done = len(self.current_seq)
        return [run[done:] for run in self._runs if run[:done] == self.current_seq]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.token_ids})"


class PhrasalConstraint(DisjunctiveConstraint):
    """The generated ids must contain this run of ids."""

    def __init__(self, token_ids: Sequence[int]) -> None:
        super().__init__([token_ids])
        self.token_ids = self._runs[0]

    @property
    def fulfilled_idx(self) -> int:
        """The index of the last id that was matched, or -1."""
        return len(self.current_seq) - 1

    def advance(self) -> Any:
        """The id that would be a step, or None if the constraint is met."""
        return None if self.completed else self.token_ids[len(self.current_seq)]


def from_force_words_ids(force_words_ids: Any) -> list[DisjunctiveConstraint]:
    """Each entry is a run of ids, or a list of runs of which one is enough."""
    entries = [as_list(entry, "ids") for entry in as_list(force_words_ids, "lists of ids")]
    return [
        PhrasalConstraint(entry) if _is_id(entry[0]) else DisjunctiveConstraint(entry)
        for entry in entries
    ]


def as_list(value: Any, of_what: str) -> list[Any]:
    items = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(items, list | tuple) or not items:
        raise InvalidConstraintError(
            f"expected a non-empty list of {of_what}, not {value!r}; a word's ids are "
            "tokenizer(word, add_special_tokens=False).input_ids"
        )
    return list(items)


def _is_id(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _ids(run: Any) -> list[int]:
    ids = as_list(run, "ids")
    for value in ids:
        if not _is_id(value) or value < 0:
            raise InvalidConstraintError(
                f"{value!r} in {ids} is not a token id; use whole numbers from 0 up"
            )
    return [int(value) for value in ids]

"""The progress of a hypothesis through constraints that have transformers 4's interface.

Such a constraint is mutable, and its stateful copies cannot be trusted to be deep. So its state is
named by the ids that it has read since it was last reset, and rebuilt from them once.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from grammarx.decoding.progress import Progress
from grammarx.errors import BudgetError, InvalidConstraintError

_METHODS = ("advance", "does_advance", "update", "remaining", "copy")


class _State:
    """A constraint that has read `run`, all of it without a reset, and is not yet met."""

    def __init__(self, constraint: Any, run: tuple[int, ...], start: _State | None) -> None:
        self._constraint = constraint
        self._run = run
        self.start = start or self
        self._moves: dict[int, _State | None] = {}
        self.steps_left = max(1, int(constraint.remaining()))
        advance = constraint.advance()
        self.advancing: list[int] = (
            [] if advance is None else torch.as_tensor(advance).flatten().tolist()
        )

    def after(self, token: int) -> _State | None:
        """The next state, or None once the constraint is met."""
        if not self._run and not self._constraint.does_advance(token):
            return self
        if token not in self._moves:
            self._moves[token] = self._read((*self._run, token))
        return self._moves[token]

    def _read(self, run: tuple[int, ...]) -> _State | None:
        """After a reset, the end of the run may still be a start: `a a b` occurs in `a a a b`."""
        for suffix in (run[skipped:] for skipped in range(len(run))):
            if not self.start._constraint.does_advance(suffix[0]):
                continue
            constraint = self.start._constraint.copy(stateful=False)
            for token in suffix:
                _, completed, reset = constraint.update(token)
                if completed:
                    return None
                if reset:
                    break
            else:
                return _State(constraint, suffix, self.start)
        return self.start


@dataclass
class _TokenProgress(Progress):
    states: Mapping[int, _State]
    """The constraints that are not yet met, by number."""
    tokens_left: int
    eos_ids: Collection[int]
    _steps_from_scratch: int = field(init=False)

    def __post_init__(self) -> None:
        self.missing = self.states.keys()
        self._steps_from_scratch = sum(state.start.steps_left for state in self.states.values())
        # Finishing one constraint may break another, so only one head start is sure to count.
        head_start = max(map(_head_start, self.states.values()), default=0)
        self.steps_left = self._steps_from_scratch - head_start

    def restrict(self, scores: Any, depth: int | None) -> list[Any]:
        if self.states and self._steps_from_scratch >= self.tokens_left:
            states = [*self.states.values(), *(state.start for state in self.states.values())]
            advancing = {token for state in states for token in state.advancing}
            fitting = [token for token in advancing if self.after(token) is not None]
            kept = scores[fitting]
            scores.fill(-math.inf)
            scores[fitting] = kept
        elif self.states:
            scores[list(self.eos_ids)] = -math.inf
        return []

    def advancing(self) -> Mapping[int, Sequence[int]]:
        ahead_first = sorted(self.states.items(), key=lambda item: -_head_start(item[1]))
        return {number: state.advancing for number, state in ahead_first}

    def after(self, token: int) -> Progress | None:
        moved = ((number, state.after(token)) for number, state in self.states.items())
        states = {number: state for number, state in moved if state is not None}
        progress = _TokenProgress(states, self.tokens_left - 1, self.eos_ids)
        room = 0 if token in self.eos_ids else progress.tokens_left
        return progress if not states or progress.steps_left <= room else None


def _head_start(state: _State) -> int:
    return state.start.steps_left - state.steps_left


def start_of(
    constraints: Sequence[Any],
    max_tokens: int,
    forces_first: bool,
    forces_last: bool,
    eos_ids: Collection[int],
    size: int,
) -> Progress:
    """The progress before any token. A first or last token that the model forces is no step."""
    states = {}
    for number, constraint in enumerate(constraints):
        _check(constraint, eos_ids, size)
        states[number] = _State(constraint.copy(stateful=False), (), None)
    progress = _TokenProgress(states, max_tokens - forces_last, eos_ids)
    needed = progress.steps_left + forces_first + forces_last
    if states and needed > max_tokens:
        raise BudgetError(
            f"the forced words need {needed} new tokens, but only {max_tokens} are allowed; "
            f"pass max_new_tokens={needed} or more",
            needed=needed,
        )
    return progress


def _check(constraint: Any, eos_ids: Collection[int], size: int) -> None:
    if lacking := [name for name in _METHODS if not callable(getattr(constraint, name, None))]:
        raise InvalidConstraintError(
            f"{type(constraint).__name__} is not a constraint on token ids: it lacks "
            f"{', '.join(lacking)}; use PhrasalConstraint or DisjunctiveConstraint here, and "
            "grammarx.Model for constraints on text"
        )
    for token in (token for run in getattr(constraint, "_runs", ()) for token in run):
        if token >= size or token in eos_ids:
            what = "ends the output" if token in eos_ids else f"is not one of the model's {size:,}"
            raise InvalidConstraintError(
                f"id {token} in {constraint!r} {what}; encode the words with the model's own "
                "tokenizer and add_special_tokens=False"
            )

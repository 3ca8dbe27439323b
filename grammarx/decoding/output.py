"""What a search finds: its tokens, each with what the model thought of it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple


class Step(NamedTuple):
    """One token of an output, or the EOS that ends it."""

    token: int
    logprob: float
    """The model's own, before any mask or temperature."""
    refused: int | None = None
    """The model's best token, if the constraint ruled it out."""
    over_budget: int | None = None
    """The best token that the constraint allowed, if the budget ruled it out."""
    top: tuple[tuple[int, float], ...] = ()
    """The model's likeliest tokens and their log-probabilities, if the caller asked for them."""
    replaces: tuple[int, ...] = ()
    """Where a repair begins: the tokens that greedy decoding wrote from here on."""


@dataclass(frozen=True)
class Output:
    steps: tuple[Step, ...]
    cut_off: bool = False
    """It ran out of tokens or time before the model chose to end."""
    text_length: int | None = None
    """The number of bytes before a stop string."""

    @property
    def tokens(self) -> tuple[int, ...]:
        """With the EOS, if there is one."""
        return tuple(step.token for step in self.steps)

    @property
    def logprob(self) -> float:
        return sum(step.logprob for step in self.steps)

    @property
    def budget_shaped(self) -> bool:
        return self.cut_off or any(step.over_budget is not None for step in self.steps)

"""One prompt's work, and what comes of it."""

from __future__ import annotations

import codecs
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from grammarx._kernel import Matcher
from grammarx.constraints.base import Constraint
from grammarx.engine.vocabulary import Vocabulary


@dataclass(frozen=True)
class Task:
    """A prompt that is ready to run. A search forks `matcher`, and never moves it."""

    prompt_ids: list[int]
    constraint: Constraint | None
    matcher: Matcher | None
    vocabulary: Vocabulary
    max_new_tokens: int
    raw_text: bytes = b""
    """The caller's own text, where the output continues it. Healing may redo its last tokens."""
    lead: tuple[int, ...] = ()
    """Output that healing wrote into the prompt's last token. `matcher` is already past it."""
    lead_logprob: float = 0.0

    def text(self, tokens: Sequence[int]) -> str:
        """The output that `tokens` make, less an unfinished last character."""
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        return decoder.decode(self.vocabulary._spell([*self.lead, *tokens]))


@dataclass
class Output:
    """What a search found: its tokens, without EOS, and their log-probability, with it."""

    tokens: list[int] = field(default_factory=list)
    logprob: float = 0.0
    budget_shaped: bool = False


@dataclass(frozen=True)
class Result:
    """One generated output."""

    text: str
    tokens: list[int]
    """The generated ids, without EOS."""
    logprob: float
    """The model's own log-probability of the tokens and EOS, before any mask or temperature."""
    budget_shaped: bool
    """Whether the token budget overruled the model, or cut off an unconstrained output."""
    alternatives: list[Result] = field(default_factory=list)
    """The other finished beams or samples, best first."""
    _constraint: Constraint | None = field(default=None, repr=False, compare=False)
    _prompt_ids: list[int] = field(default_factory=list, repr=False, compare=False)
    _lead_length: int = field(default=0, repr=False, compare=False)

    @cached_property
    def value(self) -> Any:
        """The text as its constraint reads it: an instance of a type, JSON, tool calls, or text.

        It is parsed on first use, so a type's own validator cannot cost the text or the batch.
        """
        return self.text if self._constraint is None else self._constraint._value(self.text)

    def __str__(self) -> str:
        return self.text


def result_of(task: Task, outputs: Sequence[Output]) -> Result:
    """The first output, with the others as its alternatives."""
    best, *others = outputs
    return Result(
        text=task.text(best.tokens),
        tokens=[*task.lead, *best.tokens],
        logprob=task.lead_logprob + best.logprob,
        budget_shaped=best.budget_shaped,
        alternatives=[result_of(task, [other]) for other in others],
        _constraint=task.constraint,
        _prompt_ids=task.prompt_ids,
        _lead_length=len(task.lead),
    )

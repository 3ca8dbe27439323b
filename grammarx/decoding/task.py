"""One prompt's work, and what comes of it."""

from __future__ import annotations

import codecs
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from grammarx.chat import Thinking as Markers
from grammarx.chat import assistant_message
from grammarx.constraints.base import Constraint
from grammarx.constraints.captures import Captures, captures_of
from grammarx.constraints.queries import is_typed, value_of
from grammarx.constraints.traits import is_prose
from grammarx.decoding.fields import Field, Piece, fields_of, innermost_shaped
from grammarx.decoding.output import Output, Step
from grammarx.engine.matcher import Matcher
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import BudgetWarning

_MAX_NAMED_FIELDS = 10
# On a new line, a model starts by writing the sum again. After a space, words would be split oddly.
_ANSWER_CUE, _NUMBER_CUE = "\n\nThe answer is:\n", "\n\nThe answer is "


@dataclass(frozen=True)
class Thinking:
    """How free reasoning ends."""

    max_tokens: int
    stop: str
    """The model's marker for the end of its thinking, or "" if it has none."""
    closing: tuple[int, ...]
    """All that stands between the reasoning and the answer."""
    after_stop: tuple[int, ...]
    """The part of `closing` that is left when the model writes the marker itself."""
    before_number: tuple[int, ...]
    """What stands for `closing` if the answer is a number. It is no longer."""

    @classmethod
    def of(cls, tokenizer: Any, max_tokens: int, markers: Markers | None = None) -> Thinking:
        """`markers` are a chat template's. Without them, plain words lead into the answer."""

        def encode(text: str) -> tuple[int, ...]:
            return tuple(tokenizer.encode(text, add_special_tokens=False))

        if markers is None:
            closing = encode(_ANSWER_CUE)
            return cls(max_tokens, "", closing, (), min(encode(_NUMBER_CUE), closing, key=len))
        closing, after_stop = encode(markers.closing), markers.closing.partition(markers.stop)[2]
        return cls(max_tokens, markers.stop, closing, encode(after_stop), closing)


class Thought(NamedTuple):
    """The reasoning before an answer."""

    text: str | None = None
    length: int = 0
    """How many tokens the model wrote."""
    tokens: tuple[int, ...] = ()
    """Those, and the ones that closed them."""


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
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """Tensors for the prompt's images and sound."""
    thinking: Thinking | None = None

    @property
    def max_tokens(self) -> int:
        """The most that can follow the prompt, reasoning included."""
        if self.thinking is None:
            return self.max_new_tokens
        return self.max_new_tokens + self.thinking.max_tokens + len(self.thinking.closing)

    @property
    def is_prose(self) -> bool:
        """The constraint requires or bans words, and leaves the rest of the text free."""
        return self.constraint is not None and is_prose(self.constraint)

    def text(self, tokens: Sequence[int]) -> str:
        """The output that `tokens` make, less an unfinished last character."""
        return _decoded(self.vocabulary.decode_bytes([*self.lead, *tokens]))


@dataclass(frozen=True)
class TokenLogprob:
    """A token, and the model's own log-probability for it, before any mask or temperature."""

    token_id: int
    data: bytes
    """What it adds to the text, which may be part of a character."""
    logprob: float
    top: tuple[TokenLogprob, ...] = ()
    """The model's likeliest tokens at its place, allowed or not."""


class Path(NamedTuple):
    """All that the model read on its way to a result, for `explain`."""

    prompt_ids: list[int]
    """As healing left them."""
    thought: tuple[int, ...]
    lead: tuple[int, ...]
    steps: tuple[Step, ...]


@dataclass(frozen=True)
class Result:
    """One generated output."""

    text: str
    tokens: list[int]
    """The generated ids, without EOS."""
    logprob: float = field(compare=False)
    """The model's own log-probability of the tokens and EOS, before any mask or temperature."""
    budget_shaped: bool
    """Whether the token budget overruled the model, or cut off an unconstrained output."""
    alternatives: list[Result] = field(default_factory=list)
    """The other finished beams or samples, best first."""
    thinking: str | None = None
    """With `think`, the reasoning. It is no part of `text`."""
    logprobs: list[TokenLogprob] = field(default_factory=list, repr=False, compare=False)
    """One for each of `tokens`."""
    prompt_tokens: int = field(default=0, repr=False, compare=False)
    thinking_tokens: int = field(default=0, repr=False, compare=False)
    _constraint: Constraint | None = field(default=None, repr=False, compare=False)
    _pieces: tuple[Piece, ...] = field(default=(), repr=False, compare=False)
    _path: Path | None = field(default=None, repr=False, compare=False)

    @cached_property
    def value(self) -> Any:
        """The text as its constraint reads it: an instance of a type, JSON, tool calls, or text.

        It is parsed on first use, so a type's own validator cannot cost the text or the batch.
        That use gives a `BudgetWarning` if the budget decided any part of it.
        """
        if self.budget_shaped and (pointers := innermost_shaped(self.fields)):
            # The third frame is the caller's, after this one and the property's.
            warnings.warn(_budget_warning(pointers), stacklevel=3)
        return self.text if self._constraint is None else value_of(self._constraint, self.text)

    @property
    def _prompt_ids(self) -> list[int]:
        return [] if self._path is None else self._path.prompt_ids

    @property
    def is_typed(self) -> bool:
        """Whether `value` is more than the text."""
        return self._constraint is not None and is_typed(self._constraint)

    @cached_property
    def fields(self) -> dict[str, Field]:
        """How each value came about, by JSON pointer. The whole output is ""."""
        if self._constraint is None:
            return {"": Field((0, len(self.text)), self.logprob, False, self.budget_shaped)}
        return fields_of(self._constraint, self._pieces)

    @cached_property
    def captures(self) -> Captures:
        """What a grammar's `[capture]` rules matched, by name. It is found on first use."""
        return Captures() if self._constraint is None else captures_of(self._constraint, self.text)

    @cached_property
    def message(self) -> dict[str, Any]:
        """The assistant's turn, with any tool calls, to append to the chat."""
        return assistant_message(self._constraint, self.text, self.thinking)

    def __str__(self) -> str:
        return self.text


def result_of(task: Task, outputs: Sequence[Output], thought: Thought | None = None) -> Result:
    """The first output, with the others as its alternatives."""
    best, *others = outputs
    vocabulary, thought = task.vocabulary, thought or Thought()
    # Healing chose the lead as one token, so its probability goes to the first of its parts.
    lead = [Step(token, 0.0 if at else task.lead_logprob) for at, token in enumerate(task.lead)]
    steps = [*lead, *best.steps]
    written = [step for step in steps if step.token not in vocabulary.eos_ids]
    tokens = [step.token for step in written]
    pieces = tuple(_piece(vocabulary, step, is_first=not at) for at, step in enumerate(steps))
    return Result(
        text=_decoded(vocabulary.decode_bytes(tokens)[: best.text_length]),
        tokens=tokens,
        logprob=task.lead_logprob + best.logprob,
        budget_shaped=best.budget_shaped,
        alternatives=[result_of(task, [other], thought) for other in others],
        thinking=thought.text,
        logprobs=[_token_logprob(vocabulary, *two) for two in zip(written, pieces, strict=False)],
        prompt_tokens=len(task.prompt_ids),
        thinking_tokens=thought.length,
        _constraint=task.constraint,
        _pieces=pieces,
        _path=Path(task.prompt_ids, thought.tokens, task.lead, best.steps),
    )


def _piece(vocabulary: Vocabulary, step: Step, is_first: bool) -> Piece:
    def spell(token: int | None) -> bytes | None:
        return None if token is None else vocabulary.piece(token)

    text = vocabulary.decode_bytes([step.token]) if is_first else vocabulary.piece(step.token)
    return Piece(text, step.logprob, spell(step.refused), spell(step.over_budget))


def _token_logprob(vocabulary: Vocabulary, step: Step, piece: Piece) -> TokenLogprob:
    top = tuple(TokenLogprob(token, vocabulary.piece(token), value) for token, value in step.top)
    return TokenLogprob(step.token, piece.text, step.logprob, top)


def _budget_warning(pointers: list[str]) -> BudgetWarning:
    named = ", ".join(map(repr, pointers[:_MAX_NAMED_FIELDS]))
    if pointers == [""]:
        named = "how the output ends"
    elif len(pointers) > _MAX_NAMED_FIELDS:
        named += f" and {len(pointers) - _MAX_NAMED_FIELDS} more"
    return BudgetWarning(
        f"the budget, and not the model, decided {named}; raise max_new_tokens or max_time",
        fields=tuple(pointers),
    )


def _decoded(data: bytes) -> str:
    return codecs.utf_8_decode(data, "replace", False)[0]

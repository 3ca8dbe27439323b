"""From one prompt and its constraint to a task. All that can be wrong with them is found here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from grammarx.chat import ChatTemplate, RenderedChat
from grammarx.chat.messages import read_messages
from grammarx.constraints.base import Constraint
from grammarx.constraints.description import describe
from grammarx.constraints.queries import for_generation
from grammarx.constraints.quote import with_prompt
from grammarx.decoding.loading import context_window, vocabulary_of
from grammarx.decoding.media import Part, text_of, with_plain_parts
from grammarx.decoding.media_prompts import encode_chat_with_media, encode_for_decoder
from grammarx.decoding.options import Options, check_count
from grammarx.decoding.preparation import encodes_media, encodes_prompt
from grammarx.decoding.prompts import encode_chat, encode_prompt, is_raw
from grammarx.decoding.task import Task, Thinking
from grammarx.defaults import DEFAULT_MAX_NEW_TOKENS
from grammarx.engine.compiler import Compiler
from grammarx.engine.limits import Limits
from grammarx.engine.matcher import Matcher
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import BudgetError, InvalidInputError

PROMPT_OPTIONS = ("chat", "system", "chat_template_kwargs")


@dataclass(frozen=True)
class Request:
    """One prompt as the caller gave it, with the options that decide what the model is shown."""

    prompt: Any
    constraint: Any = None
    max_new_tokens: Any = DEFAULT_MAX_NEW_TOKENS
    chat: bool = True
    system: str | None = None
    chat_template_kwargs: Mapping[str, Any] | None = None
    describe: bool = True
    think: int = 0


def split_options(given: Mapping[str, Any]) -> tuple[dict[str, Any], Options]:
    """A call's options: those for its requests, and those for the search."""
    shown = {name: given[name] for name in given.keys() & PROMPT_OPTIONS}
    options = Options.read(**{name: given[name] for name in given.keys() - PROMPT_OPTIONS})
    return shown | {"describe": options.describe, "think": options.think}, options


@dataclass(frozen=True)
class _Encoded:
    """A prompt as the model reads it."""

    ids: list[int]
    constraint: Constraint | None
    inputs: Mapping[str, Any] = field(default_factory=dict)
    raw_text: str = ""
    """The caller's own text, if the output continues it."""
    thinking_marks: Any = None
    awaits_space: bool = False
    """The model starts its answer with a space, which the prompt leaves out."""


class TaskBuilder:
    def __init__(self, model: Any, tokenizer: Any, processor: Any, limits: Limits) -> None:
        self.vocabulary = vocabulary_of(model, tokenizer)
        self.max_context: int | None = None
        self._model = model
        self._tokenizer = tokenizer
        self._processor = processor
        self._limits = limits
        self._own_template, self._processors_template = map(ChatTemplate, (tokenizer, processor))

    def is_raw(self, request: Request) -> bool:
        return is_raw(self._template_owner(has_media=False), request.prompt, request.chat)

    def build(self, request: Request) -> Task:
        check_count("max_new_tokens", request.max_new_tokens, 1)
        prompt, parts = with_plain_parts(request.prompt)
        constraint = request.constraint
        if constraint is not None:
            constraint = with_prompt(for_generation(constraint), read_messages(prompt))
        request = replace(request, prompt=prompt, constraint=constraint)
        if encodes_media(self._model):
            return self._task(request, self._for_decoder(request, parts))
        if self.is_raw(request):
            return self._task(request, self._raw(request))
        encoded = self._chat(request, parts)
        if request.describe and len(encoded.ids) + request.max_new_tokens > self._window():
            # Room for the output matters more than a description of it.
            encoded = self._chat(replace(request, describe=False), parts)
        return self._task(request, encoded)

    def _raw(self, request: Request) -> _Encoded:
        """With no template to place it, a system message is simply the first paragraph."""
        _refuse_chat_options(request, "chat_template_kwargs")
        if not isinstance(request.system, str | None):
            raise InvalidInputError(f"system must be a str, not {type(request.system).__name__}")
        text = f"{request.system}\n\n{request.prompt}" if request.system else request.prompt
        ids = encode_prompt(self._tokenizer, text, None, chat=False)
        if not ids:
            bos_id = self._model.generation_config.bos_token_id
            ids = [self.vocabulary.eos_ids[0] if bos_id is None else bos_id]
        continued = "" if self._model.config.is_encoder_decoder else text
        return _Encoded(ids, request.constraint, raw_text=continued)

    def _for_decoder(self, request: Request, parts: Sequence[Part]) -> _Encoded:
        _refuse_chat_options(request, "system", "chat_template_kwargs", "think")
        text = text_of(request.prompt)
        ids, inputs = encode_for_decoder(self._model, self._processor, text, parts)
        return _Encoded(ids, request.constraint, inputs, awaits_space=True)

    def _chat(self, request: Request, parts: Sequence[Part]) -> _Encoded:
        chat = self._render(request, bool(parts), asks_to_think=False)
        if request.think and request.describe and chat.thinking is None:
            chat = self._render(request, bool(parts), asks_to_think=True)
        if parts:
            ids, inputs = encode_chat_with_media(self._model, self._processor, chat.text, parts)
        else:
            ids, inputs = encode_chat(self._tokenizer, chat.text), {}
        # Many templates for images end in "Assistant:".
        awaits_space = self._processor is not None and chat.text.endswith(":") and not chat.prefill
        return _Encoded(ids, chat.constraint, inputs, "", chat.thinking, awaits_space)

    def _render(self, request: Request, has_media: bool, asks_to_think: bool) -> RenderedChat:
        description = None
        if request.describe and request.constraint is not None:
            shown = f"{request.system or ''}\n{text_of(request.prompt)}"
            description = describe(request.constraint, shown, thinks=asks_to_think)
        is_own = self._template_owner(has_media) is self._tokenizer
        return (self._own_template if is_own else self._processors_template).render(
            request.prompt,
            request.constraint,
            system=request.system,
            description=description,
            think=request.think > 0,
            chat_template_kwargs=request.chat_template_kwargs,
        )

    def _template_owner(self, has_media: bool) -> Any:
        """A processor's template knows where images go. A tokenizer's is surer to take strings."""
        owners = [self._tokenizer, self._processor][:: -1 if has_media else 1]
        return next((one for one in owners if getattr(one, "chat_template", None)), self._tokenizer)

    def _task(self, request: Request, encoded: _Encoded) -> Task:
        thinking = None
        if request.think:
            thinking = Thinking.of(self._tokenizer, request.think, encoded.thinking_marks)
        reserved = 0 if thinking is None else thinking.max_tokens + len(thinking.closing)
        room = self._room(len(encoded.ids), reserved)
        budget, constraint = min(int(request.max_new_tokens), room), encoded.constraint
        vocabulary = self._vocabulary(encoded)
        matcher = (
            None if constraint is None else self._matcher(constraint, vocabulary, budget, room)
        )
        return Task(
            encoded.ids,
            constraint,
            matcher,
            vocabulary,
            budget,
            encoded.raw_text.encode(),
            inputs=encoded.inputs,
            thinking=thinking,
        )

    def _vocabulary(self, encoded: _Encoded) -> Vocabulary:
        """It decides whether a first space is part of the output's text."""
        if encoded.raw_text:
            return self.vocabulary.continuing()
        if not encoded.awaits_space:
            return self.vocabulary
        if encoded.constraint is not None:
            automaton = Compiler(self.vocabulary, self._limits).compile(encoded.constraint)
            if list(automaton.matcher().next_bytes()) == [ord(" ")]:
                return self.vocabulary  # The caller has written that space into the constraint.
        return self.vocabulary.after_space()

    def _window(self) -> int:
        window = context_window(self._model)
        return min(window, self.max_context or window)

    def _room(self, prompt_length: int, thinking_length: int) -> int:
        """How many tokens the model's context leaves for the output."""
        window = self._window()
        room = window - thinking_length - (2 if encodes_prompt(self._model) else prompt_length)
        if prompt_length > window or room < 1:
            remedy = "shorten the prompt" + ", or lower think" * (thinking_length > 0)
            raise InvalidInputError(
                f"the prompt has {prompt_length:,} tokens, and the model reads at most {window:,}, "
                f"output included; {remedy}"
            )
        return room

    def _matcher(
        self, constraint: Constraint, vocabulary: Vocabulary, budget: int, room: int
    ) -> Matcher:
        try:
            return Compiler(vocabulary, self._limits).compile(constraint).matcher(budget)
        except BudgetError as error:
            if error.needed <= room:
                raise
            raise BudgetError(
                f"a valid output needs {error.needed:,} tokens, but the model's context has "
                f"room for {room:,}; shorten the prompt or the constraint",
                needed=error.needed,
            ) from error


def _refuse_chat_options(request: Request, *names: str) -> None:
    for name in names:
        if getattr(request, name):
            raise InvalidInputError(f"{name} needs a chat model and its template; leave it out")

"""From a prompt and its options to the text that a chat model continues."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from grammarx.chat.abilities import Abilities
from grammarx.chat.adapting import adapted, add_tool_guide
from grammarx.chat.messages import Message, add_to_system, read_messages
from grammarx.constraints.base import Constraint
from grammarx.constraints.tools.constraint import Tools
from grammarx.constraints.tools.formats import FORMATS, with_room_after_thinking
from grammarx.constraints.tools.learning.turn import SWITCHES
from grammarx.constraints.tools.replies import for_prompt, has_until, tools_in
from grammarx.engine.brief import brief
from grammarx.errors import InvalidInputError

_MAX_OPTION_SETS = 16
_RESERVED = re.compile(
    "conversation|messages|tools|chat_template|add_generation_prompt|continue_final_message"
    r"|tokenize|padding|truncation|max_length|\w+_kwargs|return_\w+"
)
"""The parameters of `apply_chat_template` itself, but for `documents`, which is only data."""


class Thinking(NamedTuple):
    """A model's own marks around its thinking."""

    opening: str
    """The prompt already ends with it."""
    closing: str
    """All that stands between the thinking's text and the constrained reply."""
    stop: str
    """The part of `closing` by which the model ends its thinking."""


@dataclass(frozen=True)
class RenderedChat:
    text: str
    constraint: Constraint | None
    """The constraint to generate under, in which tools have the template's format."""
    messages: list[Message]
    """The messages as the template was given them."""
    thinking: Thinking | None = None
    """None if none was asked for, or the template has no marks for it."""
    prefill: str = ""
    """The start of the reply, from a last assistant message. The text ends with it."""


class ChatTemplate:
    """A tokenizer's or processor's chat template. Threads may share it."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._known: dict[tuple[str, str], Abilities] = {}

    def render(
        self,
        prompt: Any,
        constraint: Constraint | None = None,
        *,
        system: str | None = None,
        description: str | None = None,
        think: bool = False,
        chat_template_kwargs: Mapping[str, Any] | None = None,
    ) -> RenderedChat:
        """The chat up to the reply. With `think` the thinking is open, and otherwise closed.

        A constraint with an `Until` takes care of the thinking itself, so it is left as it comes.
        """
        messages = read_messages(prompt)
        options = _checked_options(chat_template_kwargs)
        template = self._abilities(options)
        prefill = _take_prefill(messages, think)
        if system is not None:
            if not isinstance(system, str):
                raise InvalidInputError(f"system must be a str, not {type(system).__name__}")
            add_to_system(messages, system, first=True)
        if description:
            add_to_system(messages, description, first=False)
        is_left = has_until(constraint) and not think
        if not is_left:
            options = dict.fromkeys(template.turn.switches, think) | options
        offers = tools_in(constraint)
        if constraint is not None and offers:
            format = template.format if any(tools.follows_template for tools in offers) else None
            format = with_room_after_thinking(format) if format and is_left else format
            constraint = for_prompt(constraint, format or FORMATS["hermes"], repr(messages))
        text, messages = _text(template, messages, tools_in(constraint), options)
        thinking = None
        if not is_left:
            text, thinking = _start_reply(text, template, think, has_tools=bool(offers))
        return RenderedChat(text + prefill, constraint, messages, thinking, prefill)

    def _abilities(self, options: Mapping[str, Any]) -> Abilities:
        """Options may change what a template writes, so each set of them is probed apart."""
        source = getattr(self._tokenizer, "chat_template", None)
        if not source:
            raise InvalidInputError(
                "this tokenizer has no chat template; pass the prompt as a string"
            )
        own = {name: each for name, each in options.items() if name not in (*SWITCHES, "documents")}
        key = str(source), repr(own)
        if (known := self._known.get(key)) is None:
            if len(self._known) >= _MAX_OPTION_SETS:
                self._known.clear()
            known = self._known[key] = Abilities(self._tokenizer, own)
        return known


def _checked_options(given: Any) -> dict[str, Any]:
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise InvalidInputError(f"chat_template_kwargs must be a dict by name, not {brief(given)}")
    if reserved := sorted(filter(_RESERVED.fullmatch, given)):
        raise InvalidInputError(
            f"chat_template_kwargs cannot set {', '.join(reserved)}; it takes the template's own "
            "variables, such as enable_thinking"
        )
    return dict(given)


def _take_prefill(messages: list[Message], think: bool) -> str:
    last = messages[-1]
    if last["role"] != "assistant" or "tool_calls" in last or len(messages) == 1:
        return ""
    if not isinstance(last["content"], str):
        raise InvalidInputError("a last assistant message is continued, so it must be text")
    if think and last["content"]:
        raise InvalidInputError(
            "thinking comes before the reply, which the last assistant message has begun; "
            "leave out think, or that message"
        )
    return str(messages.pop()["content"])


def _text(
    template: Abilities, messages: list[Message], offers: list[Tools], options: dict[str, Any]
) -> tuple[str, list[Message]]:
    """Tools go through the template. If it ignores them, or fails on their schemas, in words."""
    by_name = {each["function"]["name"]: each for tools in offers for each in tools.definitions}
    definitions = list(by_name.values())
    has_calls = any("tool_calls" in message for message in messages)
    own = template.format if has_calls or definitions else None
    format = offers[0].format if offers else own or FORMATS["hermes"]
    # An earlier call in another format would teach the model that one.
    is_own = own is not None and (format.call, format.style) == (own.call, own.style)
    in_words = bool(offers) and not is_own and not template.tools
    is_taught = own or any(marker in template.prober.source for marker in format.markers)
    for is_listed in (True, False) if definitions and template.tools else (False,):
        chat = [dict(message) for message in messages]
        if definitions and not (is_listed and is_taught):
            add_tool_guide(chat, offers[0], [] if is_listed else definitions)
        drops_calls = has_calls and not is_listed and not template.calls_without_tools
        written_as = format if in_words else own or format
        chat = adapted(chat, template, written_as, in_words or drops_calls)
        given = options | {"tools": definitions} if is_listed else options
        try:
            return template.prober.apply(chat, add_generation_prompt=True, **given), chat
        except Exception as error:  # A template is a program, and may raise anything.
            cause = error
    raise InvalidInputError(f"the chat template refused these messages: {cause}") from cause


def _start_reply(
    text: str, template: Abilities, think: bool, has_tools: bool
) -> tuple[str, Thinking | None]:
    """The text with its thinking open, or else up to where a constraint can start."""
    turn = template.turn
    opening, closing = turn.opening.strip(), turn.closing.strip()
    # Tools choose between a call and an answer themselves.
    is_marked = turn.answer.strip() and not has_tools and not text.endswith(turn.answer)
    answer = turn.answer if is_marked else ""
    if think and turn.no_thinking:
        text = text.removesuffix(turn.no_thinking)
    is_open = bool(opening) and text.rstrip().endswith(opening)
    header_end = "".join(template.prober.solid_units(turn.header)[-1:])
    is_at_header = bool(header_end) and text.rstrip().endswith(header_end)
    is_closed = bool(closing) and text.rstrip().endswith(closing) and not is_at_header
    if think and opening and (is_open or is_at_header):
        thinking = Thinking(turn.opening, turn.closing + answer, turn.stop)
        return text if is_open else text + turn.opening, thinking
    if is_open:
        empty = turn.no_thinking.lstrip() or (turn.opening + turn.closing).lstrip()
        return text.rstrip().removesuffix(opening) + empty + answer, None
    return text + answer if is_at_header or is_closed else text, None

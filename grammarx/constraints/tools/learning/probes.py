"""Rendering made-up chats through a template, and comparing what comes out."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from grammarx.errors import InvalidInputError

Message = dict[str, Any]
Call = tuple[str, Mapping[str, Any]]

# Words that no template holds, none of which holds another.
QUESTION, CONTENT, REASONING = "Zqquestion", "Zqcontent", "Zqreasoning"
NAMES = ("zqtoola", "zqtoolb", "zqtoolc")
IDS = ("zqidaaaaa", "zqidbbbbb", "zqidccccc")
KEY, OTHER_KEY = "zqkeya", "zqkeyb"

ASK = {"role": "user", "content": QUESTION}

_MAX_TURN_END_CHARS = 200
"""More than this is an instruction, and no mere end of a turn."""

_RESTORE_NO_CONTENT = (
    "{%- set zq = namespace(chat=[]) -%}{%- for message in messages -%}"
    "{%- set zq.chat = zq.chat + [dict({'content': none}, **message)] -%}"
    "{%- endfor -%}{%- set messages = zq.chat -%}"
)
"""Transformers drops a content that is None, and some templates write calls only after one."""

_TAG = r"<[^<>\n]*>|\[[^\[\]<>\s\"'$]+\]"
_KINDS = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
}


class CallForm(NamedTuple):
    """What a template needs of a message in order to write its calls."""

    arguments_as_text: bool
    no_content: str | None


class Prober:
    def __init__(self, tokenizer: Any, options: Mapping[str, Any]) -> None:
        template = getattr(tokenizer, "chat_template", None)
        if not template or not hasattr(tokenizer, "apply_chat_template"):
            raise InvalidInputError(
                f"this {type(tokenizer).__name__} has no chat template; pass the tokenizer of a "
                'chat model, or name a format, as in Tools(..., format="hermes")'
            )
        self.tokenizer = tokenizer
        self.options = options
        self.error = ""
        """Why the template last refused a chat."""
        self.source = "\n".join(template.values()) if isinstance(template, Mapping) else template

    def apply(self, messages: Sequence[Message], /, **options: Any) -> str:
        options = {**self.options, **options}
        if options.get("tools") is None and self._needs_tools:
            options["tools"] = []
        lacks_content = any(message.get("content") is None for message in messages)
        if lacks_content and isinstance(self.tokenizer.chat_template, str):
            options["chat_template"] = _RESTORE_NO_CONTENT + self.source
        return self._applied(messages, options)

    def _applied(self, messages: Sequence[Message], options: Mapping[str, Any]) -> str:
        return str(self.tokenizer.apply_chat_template(messages, tokenize=False, **options))

    @cached_property
    def _needs_tools(self) -> bool:
        """Whether it fails unless `tools` is a list."""
        for tools in (None, list[Message]()):
            with suppress(Exception):  # A template is a program, and may raise anything.
                self._applied([ASK], {**self.options, "tools": tools})
                return tools is not None
        return False

    def render(self, messages: Sequence[Message], **options: Any) -> str | None:
        """None if the template refuses the chat."""
        try:
            return self.apply(messages, **options)
        except Exception as error:  # A template is a program, and may raise anything.
            self.error = str(error)
            return None

    @cached_property
    def needs_parts(self) -> bool:
        """Whether it shows only content that is a list of parts."""
        if QUESTION in (self.render([ASK]) or ""):
            return False
        return QUESTION in (self.render([with_parts(ASK)]) or "")

    @cached_property
    def needed_fields(self) -> Message:
        """What it wants of every reply, besides its content."""
        chat = [ASK, {"role": "assistant", "content": CONTENT}]
        fields = {"reasoning_content": ""}
        is_refused = self.render(chat) is None
        return fields if is_refused and self.render([ASK, chat[1] | fields]) else {}

    def fitted(self, messages: Sequence[Message]) -> list[Message]:
        """A made-up chat in the form that the template takes."""
        chat = [self.needed_fields | m if m["role"] == "assistant" else m for m in messages]
        return list(map(with_parts, chat)) if self.needs_parts else chat

    def _after_question(self, later: list[Message], calls: Sequence[Call], **options: Any) -> str:
        for tools in (definitions(calls), definitions(), None):
            text = self.render(self.fitted([ASK, *later]), tools=tools, **options)
            if text and QUESTION in text:
                return text.rpartition(QUESTION)[2]
        return ""

    def prompt(self, **options: Any) -> str:
        """The text after the user's, up to the reply."""
        return self._after_question([], (), add_generation_prompt=True, **options)

    @cached_property
    def _unasked_prompt(self) -> str:
        """What follows the user's text, if the template prompts for a reply after every chat."""
        text = self._after_question([], ())
        return text if text == self._usual_prompt or len(text) > _MAX_TURN_END_CHARS else ""

    def reply(self, fields: Message, calls: Sequence[Call] = (), /, **options: Any) -> str:
        """The text after the user's, to the end of this reply."""
        text = self._after_question([{"role": "assistant", **fields}], calls, **options)
        text = self._with_blanks_of_prompt(text)
        next_prompt = self.common_end(text, self._unasked_prompt)
        if next_prompt == self._unasked_prompt:  # Then it starts with what ends any turn.
            next_prompt = "".join(self.units(next_prompt.lstrip())[1:])
        return text.removesuffix(next_prompt)

    @cached_property
    def _usual_prompt(self) -> str:
        return self.prompt()

    def _with_blanks_of_prompt(self, text: str) -> str:
        """Some templates indent each branch in its own way, which would hide what they share."""
        shared = _shared([self.solid_units(text), self.solid_units(self._usual_prompt)])
        start = re.compile("".join(rf"\s*{re.escape(unit)}" for unit in shared))
        own, usual = start.match(text), start.match(self._usual_prompt)
        return usual[0] + text[own.end() :] if own and usual else text

    def after_earlier_reply(self) -> str:
        """What follows the text of a reply that is not the last message."""
        later = [{"role": "assistant", "content": CONTENT}, {"role": "user", "content": "Again"}]
        return self._after_question(later, ()).partition(CONTENT)[2]

    @cached_property
    def call_form(self) -> CallForm | None:
        """None if the template writes no calls."""
        arguments = {KEY: CONTENT}
        shown = {}
        for form in map(CallForm._make, product((False, True), ("", None))):
            text = self.reply(call_message([(NAMES[0], arguments)], form), [(NAMES[0], arguments)])
            if CONTENT in text and (NAMES[0] in text or IDS[0] in text):
                shown[form] = text
        # A template that expects JSON text prints a dict in Python's way, which no model writes.
        corrected = next(iter(shown.values()), "").replace(str(arguments), json.dumps(arguments))
        return next((form for form in shown if shown[form] == corrected), next(iter(shown), None))

    def calls(self, calls: Sequence[Call], ids: Sequence[str] = IDS, **fields: Any) -> str:
        """The text after the user's, for a reply with these calls."""
        if self.call_form is None:
            return ""
        return self.reply({**call_message(calls, self.call_form, ids), **fields}, calls)

    @cached_property
    def _unit(self) -> re.Pattern[str]:
        tokenizer = getattr(self.tokenizer, "tokenizer", self.tokenizer)
        added: Mapping[str, int] = getattr(tokenizer, "get_added_vocab", dict)()
        # Tags are kept whole anyway, and may have a smaller token inside.
        odd = [name for name in added if name.strip() and name in self.source and not is_tag(name)]
        names = map(re.escape, sorted(odd, key=len, reverse=True))
        return re.compile("|".join([*names, _TAG, r"\$?\w+", "."]), re.DOTALL)

    def units(self, text: str) -> list[str]:
        """Tags, added tokens, words and other characters. No learned boundary falls inside one."""
        return self._unit.findall(text)

    def common_start(self, *texts: str) -> str:
        return "".join(_shared([self.units(text) for text in texts]))

    def common_end(self, *texts: str) -> str:
        return "".join(reversed(_shared([self.units(text)[::-1] for text in texts])))

    def solid_units(self, text: str) -> list[str]:
        return [unit for unit in self.units(text) if unit.strip()]


def _shared(rows: list[list[str]]) -> list[str]:
    columns = list(zip(*rows, strict=False))
    size = next((at for at, column in enumerate(columns) if len(set(column)) > 1), len(columns))
    return rows[0][:size]


def is_tag(text: str) -> bool:
    return bool(re.fullmatch(_TAG, text))


def prints_parts(text: str) -> bool:
    """Whether a list of parts came out as Python or JSON would print it."""
    return bool(re.search(r"""['"](?:text|thinking)['"]: ?['"]Zq""", text))


def with_parts(message: Message) -> Message:
    content = message.get("content")
    if not isinstance(content, str):
        return message
    return {**message, "content": [{"type": "text", "text": content}]}


def call_message(calls: Sequence[Call], form: CallForm, ids: Sequence[str] = IDS) -> Message:
    written = []
    for (name, arguments), call_id in zip(calls, ids, strict=False):
        given = json.dumps(arguments, ensure_ascii=False) if form.arguments_as_text else arguments
        function = {"name": name, "arguments": given}
        written.append({"type": "function", "id": call_id, "function": function})
    return {"role": "assistant", "content": form.no_content, "tool_calls": written}


def definitions(calls: Sequence[Call] = ()) -> list[dict[str, Any]]:
    """Tools that these calls fit."""
    given = dict(calls)
    tools = []
    for name in NAMES:
        arguments = given.get(name) or {KEY: ""}
        properties = {
            key: {"type": _KINDS.get(type(value), "null"), "description": "A value."}
            for key, value in arguments.items()
        }
        parameters = {"type": "object", "properties": properties, "required": []}
        function = {"name": name, "description": "A tool.", "parameters": parameters}
        tools.append({"type": "function", "function": function})
    return tools

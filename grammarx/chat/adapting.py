"""Fitting a chat to what a template can show, so that it neither fails nor drops a part."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from grammarx.chat.abilities import Abilities
from grammarx.chat.messages import Message, add_to_system, as_parts, joined
from grammarx.constraints.tools.constraint import Tools
from grammarx.constraints.tools.formats import ToolFormat
from grammarx.constraints.tools.syntax import PATTERNS, RAW_KEY, named_id
from grammarx.constraints.tools.tool import made_up_id
from grammarx.errors import InvalidInputError


def add_tool_guide(messages: list[Message], tools: Tools, listed: list[dict[str, Any]]) -> None:
    """Say in words how to call a tool, after those that the template does not list itself."""
    lines = "".join(f"\n{json.dumps(each['function'], ensure_ascii=False)}" for each in listed)
    arguments = "ARGUMENTS" if tools.format.style.is_json else '{"KEY": "VALUE"}'
    example = tools.format.write([("NAME", arguments)])
    if tools.choice == "none" and not listed:
        return
    if tools.choice == "none":
        guide = f"You have these tools:{lines}\n\nCall none of them now. Answer in plain words."
    elif listed:
        guide = f"You can call these tools:{lines}\n\nTo call one, write:\n{example}"
    else:
        guide = f"To call a tool, write:\n{example}"
    add_to_system(messages, guide, first=False)


def adapted(
    messages: list[Message], template: Abilities, format: ToolFormat, in_words: bool
) -> list[Message]:
    """`in_words` writes earlier calls out in `format`, even if the template could write them."""
    chat = [dict(message) for message in messages]
    if any(message["role"] == "tool" or "tool_calls" in message for message in chat):
        if in_words or not template.calls:
            chat = [_result_in_words(_calls_in_words(message, format)) for message in chat]
        else:
            chat = _with_own_calls(chat, template, format)
    chat = _with_known_roles(chat, template)
    for message in chat:
        _fit_content(message, template)
    return chat


def _calls_in_words(message: Message, format: ToolFormat) -> Message:
    if "tool_calls" not in message:
        return message
    calls = [call["function"] for call in message["tool_calls"]]
    written = format.write([(call["name"], _text(call["arguments"])) for call in calls])
    content = message["content"]
    content = (
        f"{content}\n{written}".lstrip() if isinstance(content, str) else joined(content, written)
    )
    return {"role": message["role"], "content": content}


def _result_in_words(message: Message) -> Message:
    if message["role"] != "tool":
        return message
    source = f" from {message['name']}" if message.get("name") else ""
    label, content = f"Tool result{source}:", message["content"]
    content = f"{label} {content}" if isinstance(content, str) else joined(label, content)
    return {"role": "user", "content": content}


def _text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def _with_own_calls(chat: list[Message], template: Abilities, format: ToolFormat) -> list[Message]:
    if any(len(m.get("tool_calls", ())) > 1 for m in chat) and not template.parallel_calls:
        chat = list(_one_call_at_a_time(chat))
    ids: dict[str, str] = {}
    fitted = []
    for message in chat:
        if "tool_calls" in message:
            if message["content"] and not template.text_with_calls:
                fitted.append({"role": message["role"], "content": message["content"]})
                message["content"] = ""
            message["tool_calls"] = [
                _own_call(c, template, format, ids) for c in message["tool_calls"]
            ]
        elif message["role"] == "tool" and message.get("tool_call_id") in ids:
            message["tool_call_id"] = ids[message["tool_call_id"]]
        fitted.append(message if template.results else _result_in_words(message))
    return fitted


def _one_call_at_a_time(chat: list[Message]) -> Iterator[Message]:
    """Each later call of a reply becomes a turn of its own, just before its result."""
    waiting: dict[str, Message] = {}
    for message in chat:
        if message["role"] != "tool":
            yield from waiting.values()
            waiting = {}
        elif turn := waiting.pop(message.get("tool_call_id", ""), None):
            yield turn
        if "tool_calls" not in message:
            yield message
            continue
        for index, call in enumerate(message["tool_calls"]):
            turn = message if index == 0 else {"role": message["role"], "content": ""}
            waiting[call["id"]] = {**turn, "tool_calls": [call]}
    yield from waiting.values()


def _own_call(
    call: Message, template: Abilities, format: ToolFormat, ids: dict[str, str]
) -> Message:
    """A call with the kind of id and of arguments that the template takes. It adds to `ids`."""
    name, arguments, call_id = call["function"]["name"], call["function"]["arguments"], call["id"]
    if "$name" in format.id:
        call_id = named_id(name, len(ids), format.id)
    elif "$id" in "".join(format.call) and not re.fullmatch(PATTERNS[format.id], call_id):
        call_id = made_up_id(call_id)
    ids[call["id"]] = call_id
    form = template.prober.call_form
    if form and form.arguments_as_text:
        arguments = _text(arguments)
    elif isinstance(arguments, str) and not (format.style.is_json and template.raw_arguments):
        arguments = {RAW_KEY: arguments}
    return {"type": "function", "id": call_id, "function": {"name": name, "arguments": arguments}}


def _with_known_roles(chat: list[Message], template: Abilities) -> list[Message]:
    """System messages become the user's, and turns alternate, where the template needs that."""
    fitted: list[Message] = []
    follows_system = False
    for message in chat:
        is_opening = all(each["role"] == "system" for each in fitted[-1:]) and len(fitted) < 2
        is_system = message["role"] == "system"
        if is_system and not (template.system if is_opening else template.later_system):
            message = {"role": "user", "content": message["content"]}
        role = message["role"]
        repeats = fitted and role == fitted[-1]["role"] != "tool" and "tool_calls" not in fitted[-1]
        if repeats and (follows_system or not template.any_turns):
            message = {**message, "content": joined(fitted.pop()["content"], message["content"])}
        elif role == "assistant" and is_opening and not template.any_turns:
            fitted.append({"role": "user", "content": ""})
        fitted.append(message)
        follows_system = is_system
    return fitted


def _fit_content(message: Message, template: Abilities) -> None:
    content, form = (
        message["content"],
        template.prober.call_form if "tool_calls" in message else None,
    )
    if message["role"] == "assistant":
        message |= template.prober.needed_fields | message
    # One template refuses a call that has both thinking and text.
    if "reasoning_content" in message and template.turn.reasoning_field and not (form and content):
        message.setdefault(template.turn.reasoning_field, message["reasoning_content"])
    if form and not content:
        message["content"] = form.no_content
    elif template.prober.needs_parts:
        message["content"] = as_parts(content)
    elif isinstance(content, list) and not template.parts:
        kinds = sorted({str(part["type"]) for part in content} - {"text"})
        raise InvalidInputError(
            f"this chat template takes only text, not a part of type {', '.join(kinds)}; "
            "use a model that has a processor for it"
        )

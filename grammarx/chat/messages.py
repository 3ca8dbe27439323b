"""A caller's messages in one form, whether they were made for transformers or for OpenAI's API.

In that form every call has an id and a `function`, and every tool result names its call and tool.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

from grammarx.constraints.tools.tool import made_up_id
from grammarx.engine.brief import brief
from grammarx.errors import InvalidInputError

Message: TypeAlias = dict[str, Any]
Content: TypeAlias = str | list[Any]

_TEXT_PARTS = ("text", "input_text", "output_text")
_ROLES = {"developer": "system", "function": "tool"}


def read_messages(prompt: Any) -> list[Message]:
    """New messages, so the caller's stay as they are."""
    if isinstance(prompt, str):
        return [{"role": "user", "content": prompt}]
    if not isinstance(prompt, list | tuple) or not prompt:
        raise InvalidInputError(
            f"a prompt is a string or a list of chat messages, not {brief(prompt)}"
        )
    messages = [_message(given, index) for index, given in enumerate(prompt)]
    unanswered: list[Message] = []
    for message in messages:
        if message["role"] == "tool":
            _link(message, unanswered)
        else:
            unanswered = list(message.get("tool_calls", ()))
    return messages


def _message(given: Any, index: int) -> Message:
    if hasattr(given, "model_dump"):  # As OpenAI's client returns them.
        given = given.model_dump(exclude_none=True)
    if not isinstance(given, Mapping) or not isinstance(given.get("role"), str):
        raise InvalidInputError(
            f"message {index} must be a dict with a role and content, not {brief(given)}"
        )
    message = {**given, "role": _ROLES.get(given["role"], given["role"])}
    message["content"] = _content(given.get("content"), message["role"], index)
    calls = message.pop("tool_calls", None) or []
    if not isinstance(calls, list | tuple):
        raise InvalidInputError(f"the tool_calls of message {index} must be a list")
    if calls:
        message["tool_calls"] = [_call(call, index, place) for place, call in enumerate(calls)]
    return message


def _content(content: Any, role: str, index: int) -> Content:
    """Text as one string. Only content with other parts, such as images, stays a list."""
    if isinstance(content, str) or (content is None and role != "tool"):
        return content or ""
    is_list = isinstance(content, list | tuple)
    if is_list and all(isinstance(part, Mapping) and "type" in part for part in content):
        texts = [part.get("text") if part["type"] in _TEXT_PARTS else None for part in content]
        if all(isinstance(text, str) for text in texts) and (texts or role != "tool"):
            return "\n".join(map(str, texts))
        if role != "tool" or any(part["type"] in ("image", "audio") for part in content):
            return list(content)
    if role == "tool":  # Whatever its function returned.
        return json.dumps(content, ensure_ascii=False, default=_plain)
    raise InvalidInputError(
        f"the content of message {index} must be a str or a list of parts, not {brief(content)}"
    )


def _plain(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def _call(call: Any, index: int, place: int) -> Message:
    """Its arguments are a dict, or a grammar tool's text."""
    fields = call.get("custom") or call.get("function", call) if isinstance(call, Mapping) else None
    if not isinstance(fields, Mapping) or not isinstance(fields.get("name"), str):
        raise InvalidInputError(
            f"call {place} of message {index} needs a function with a name, not {brief(call)}"
        )
    arguments = fields.get("input" if "custom" in call else "arguments") or {}
    if isinstance(arguments, str) and "custom" not in call:
        with suppress(ValueError, RecursionError):
            value = json.loads(arguments)
            arguments = value if isinstance(value, dict) else arguments
    function = {"name": fields["name"], "arguments": arguments}
    call_id = call.get("id") or made_up_id(index, place)
    return {"type": "function", "id": call_id, "function": function}


def _link(result: Message, unanswered: list[Message]) -> None:
    """Tie a result to its call: by id, else by name, else in order."""
    by_id = [call for call in unanswered if call["id"] == result.get("tool_call_id")]
    by_name = [call for call in unanswered if call["function"]["name"] == result.get("name")]
    for call in (by_id or by_name or unanswered)[:1]:
        unanswered.remove(call)
        result["tool_call_id"] = call["id"]
        result.setdefault("name", call["function"]["name"])


def joined(first: Content, second: Content) -> Content:
    """One content after another, as paragraphs."""
    if not first or not second:
        return first or second
    if isinstance(first, str) and isinstance(second, str):
        return f"{first}\n\n{second}"
    return [*as_parts(first), {"type": "text", "text": "\n\n"}, *as_parts(second)]


def as_parts(content: Content) -> list[Any]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def add_to_system(messages: list[Message], text: str, first: bool) -> None:
    """Add text at the start or the end of the system message, which is made if there is none."""
    if not messages or messages[0]["role"] != "system":
        messages.insert(0, {"role": "system", "content": ""})
    own = messages[0]["content"]
    messages[0]["content"] = joined(text, own) if first else joined(own, text)

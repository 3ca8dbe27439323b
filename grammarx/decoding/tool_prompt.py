"""Showing a model its tools: through the chat template, or in words if that ignores them."""

from __future__ import annotations

import json
from typing import Any

from grammarx.constraints.base import Constraint
from grammarx.constraints.tools.constraint import Tools

_Message = dict[str, Any]


def render_chat(tokenizer: Any, messages: list[_Message], constraint: Constraint | None) -> str:
    """The chat as text, up to the assistant's turn, with the tools that `constraint` offers."""

    def render(chat: list[_Message], **options: Any) -> str:
        return str(
            tokenizer.apply_chat_template(
                chat, add_generation_prompt=True, tokenize=False, **options
            )
        )

    offers = _offers(constraint)
    definitions = list({d["function"]["name"]: d for o in offers for d in o.definitions}.values())
    if not definitions:
        return render(messages)
    probe = [{"role": "user", "content": "Hello"}]
    if render(probe, tools=definitions) != render(probe):
        return render(messages, tools=definitions)
    return render(_in_words(messages, definitions, offers[0]))


def _offers(constraint: Constraint | None) -> list[Tools]:
    if isinstance(constraint, Tools):
        return [constraint]
    parts = [part for part in getattr(constraint, "parts", ()) if isinstance(part, Constraint)]
    return [offer for part in parts for offer in _offers(part)]


def _in_words(messages: list[_Message], definitions: list[Any], tools: Tools) -> list[_Message]:
    """The same chat in the three roles that every template knows."""
    listed = "\n".join(json.dumps(d["function"], ensure_ascii=False) for d in definitions)
    example = tools.format._write([("NAME", "ARGUMENTS")])
    guide = f"You can call these tools:\n{listed}\n\nTo call one, write:\n{example}"
    if tools.choice == "none":
        guide = f"You have these tools:\n{listed}\n\nCall none of them now. Answer in plain words."
    chat = [_plain(message, tools) for message in messages]
    if chat[0]["role"] == "system" and isinstance(chat[0].get("content"), str):
        guide = f"{chat.pop(0)['content']}\n\n{guide}"
    return [{"role": "system", "content": guide}, *chat]


def _plain(message: _Message, tools: Tools) -> _Message:
    if message["role"] == "tool":
        source = f" from {message['name']}" if message.get("name") else ""
        return {"role": "user", "content": f"Tool result{source}: {message.get('content')}"}
    if not message.get("tool_calls"):
        return message
    calls = [call.get("function", call) for call in message["tool_calls"]]
    written = tools.format._write([(call["name"], _text(call["arguments"])) for call in calls])
    return {
        "role": message["role"],
        "content": f"{message.get('content') or ''}\n{written}".lstrip(),
    }


def _text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)

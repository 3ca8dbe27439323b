"""From what a caller passes as a prompt to token ids."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from jinja2 import TemplateError

from grammarx.constraints.base import Constraint
from grammarx.decoding.tool_prompt import render_chat
from grammarx.errors import InvalidInputError
from grammarx.integrations.prompts import with_embedded_prompt

Messages: TypeAlias = Sequence[Mapping[str, Any]]
Prompt: TypeAlias = str | Messages


def is_batch(prompt: Any) -> bool:
    """A list of prompts, as opposed to one conversation."""
    return isinstance(prompt, list | tuple) and not (prompt and isinstance(prompt[0], Mapping))


def is_raw(tokenizer: Any, prompt: Prompt, chat: bool) -> bool:
    """Whether the model is given the prompt as it stands, with no chat template."""
    return isinstance(prompt, str) and not (chat and getattr(tokenizer, "chat_template", None))


def encode_prompt(
    tokenizer: Any, prompt: Prompt, constraint: Constraint | None, chat: bool = True
) -> list[int]:
    if is_raw(tokenizer, prompt, chat):
        return _encode(tokenizer, str(prompt), add_special_tokens=True)
    messages = _messages(prompt)
    if not getattr(tokenizer, "chat_template", None):
        raise InvalidInputError("this tokenizer has no chat template; pass the prompt as a string")
    try:
        text = render_chat(tokenizer, messages, constraint)
    except (TemplateError, KeyError, TypeError, ValueError) as error:
        raise InvalidInputError(f"the chat template refused these messages: {error}") from error
    return with_embedded_prompt(tokenizer, _encode(tokenizer, text, add_special_tokens=False))


def _messages(prompt: Any) -> list[dict[str, Any]]:
    if isinstance(prompt, str):
        return [{"role": "user", "content": prompt}]
    if not isinstance(prompt, list | tuple) or not prompt:
        raise InvalidInputError(
            f"a prompt is a string or a list of chat messages, not {prompt!r:.60}"
        )
    for index, message in enumerate(prompt):
        if not isinstance(message, Mapping) or "role" not in message:
            raise InvalidInputError(
                f"message {index} must be a dict with a role and content, not {message!r:.60}"
            )
    return [dict(message) for message in prompt]


def _encode(tokenizer: Any, text: str, add_special_tokens: bool) -> list[int]:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InvalidInputError(
            f"the prompt holds {text[error.start]!a}, which is not a character; pass valid Unicode"
        ) from error
    return list(tokenizer(text, add_special_tokens=add_special_tokens, verbose=False)["input_ids"])

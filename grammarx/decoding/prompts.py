"""From what a caller passes as a prompt to token ids."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from grammarx.chat import ChatTemplate
from grammarx.constraints.base import Constraint
from grammarx.engine.embedded_prompt import with_embedded_prompt
from grammarx.errors import InvalidInputError

Messages: TypeAlias = Sequence[Mapping[str, Any]]
Prompt: TypeAlias = str | Messages


def is_batch(prompt: Any) -> bool:
    """A list of prompts, as opposed to one conversation."""
    if not isinstance(prompt, list | tuple):
        return False
    return not (prompt and (isinstance(prompt[0], Mapping) or hasattr(prompt[0], "role")))


def is_raw(tokenizer: Any, prompt: Prompt, chat: bool) -> bool:
    """Whether the model is given the prompt as it stands, with no chat template."""
    return isinstance(prompt, str) and not (chat and getattr(tokenizer, "chat_template", None))


def encode_prompt(
    tokenizer: Any, prompt: Prompt, constraint: Constraint | None, chat: bool = True
) -> list[int]:
    if is_raw(tokenizer, prompt, chat):
        return _encode(tokenizer, str(prompt), add_special_tokens=True)
    return encode_chat(tokenizer, ChatTemplate(tokenizer).render(prompt, constraint).text)


def encode_chat(tokenizer: Any, text: str) -> list[int]:
    """A rendered chat, which holds its own special tokens."""
    return with_embedded_prompt(tokenizer, _encode(tokenizer, text, add_special_tokens=False))


def _encode(tokenizer: Any, text: str, add_special_tokens: bool) -> list[int]:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise InvalidInputError(
            f"the prompt holds {text[error.start]!a}, which is not a character; pass valid Unicode"
        ) from error
    return list(tokenizer(text, add_special_tokens=add_special_tokens, verbose=False)["input_ids"])

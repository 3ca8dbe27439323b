"""Prompts that travel with a tokenizer.

A special token of a `TemplateProcessing` post-processor may stand for several ids. The prompt is
one such token, placed before the first sequence, and its name holds the prompt's text. The ids are
added after the input is tokenised, so no input can merge into them.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

NAME_PREFIX = "grammarx-prompt:"

Json = dict[str, Any]


def embedded_prompt(tokenizer: Any) -> str | None:
    """The prompt that `embed_prompt` stored in this tokenizer, or None."""
    found = _find_prompt(tokenizer)
    return found[1].removeprefix(NAME_PREFIX) if found else None


def with_embedded_prompt(tokenizer: Any, ids: Sequence[int]) -> list[int]:
    """Ids that skipped the post-processor, as a chat's do, with the prompt where it would go."""
    found = _find_prompt(tokenizer)
    if found is None:
        return list(ids)
    template, name = found
    names = [name_of(piece) for piece in template["single"]]
    tokens = template["special_tokens"]
    opening = [token for before in names[: names.index(name)] for token in tokens[before]["ids"]]
    place = len(opening) if list(ids[: len(opening)]) == opening else 0
    return [*ids[:place], *tokens[name]["ids"], *ids[place:]]


def backend_of(tokenizer: Any) -> Any:
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    return backend if hasattr(backend, "post_processor") else None


def steps_of(backend: Any) -> list[Json]:
    def flatten(step: Json) -> list[Json]:
        if step["type"] != "Sequence":
            return [step]
        return [inner for child in step["processors"] for inner in flatten(child)]

    if backend is None or backend.post_processor is None:
        return []
    return flatten(json.loads(backend.post_processor.__getstate__()))


def _find_prompt(tokenizer: Any) -> tuple[Json, str] | None:
    """The template that holds the prompt, and the prompt's name there."""
    for step in steps_of(backend_of(tokenizer)):
        for name in step.get("special_tokens", ()):
            if name.startswith(NAME_PREFIX):
                return step, name
    return None


def name_of(piece: Json) -> str:
    return str(piece.get("SpecialToken", {}).get("id", ""))

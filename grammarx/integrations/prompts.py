"""Storing a prompt in a tokenizer; `engine.embedded_prompt` has the format."""

from __future__ import annotations

import json
import warnings
from typing import Any

from grammarx.engine.embedded_prompt import (
    NAME_PREFIX,
    Json,
    backend_of,
    embedded_prompt,
    name_of,
    steps_of,
    with_embedded_prompt,
)
from grammarx.errors import InvalidInputError

__all__ = ["embed_prompt", "embedded_prompt", "with_embedded_prompt"]

# What a transformers tokenizer knows beside tokenizer.json and its special tokens.
_SETTINGS = (
    "add_prefix_space",
    "chat_template",
    "clean_up_tokenization_spaces",
    "model_input_names",
    "model_max_length",
    "name_or_path",
    "padding_side",
    "split_special_tokens",
    "truncation_side",
)


def embed_prompt(tokenizer: Any, prompt: str | None) -> Any:
    """A copy of the tokenizer that puts `prompt` before every input, in place of any earlier one.

    None, or an empty prompt, removes it. The tokenizer is from transformers or tokenizers.
    """
    if not isinstance(prompt, str | None):
        raise InvalidInputError(f"the prompt must be a str or None, not {type(prompt).__name__}")
    backend = backend_of(tokenizer)
    if backend is None:
        raise InvalidInputError(
            f"a {type(tokenizer).__name__} has no tokenizer.json to hold a prompt; "
            "pass a fast tokenizer from AutoTokenizer, or a tokenizers.Tokenizer"
        )
    steps = [new for step in steps_of(backend) for new in _without_prompt(step)]
    if prompt:
        steps = _with_prompt(steps, _prompt_token(backend, prompt))
    saved = json.loads(backend.to_str())
    saved["post_processor"] = (
        {"type": "Sequence", "processors": steps} if len(steps) > 1 else next(iter(steps), None)
    )
    copy = type(backend).from_str(json.dumps(saved))
    return copy if backend is tokenizer else _generic_tokenizer(tokenizer, copy)


def _template(single: str, pair: str, special: dict[str, tuple[str, int]]) -> Json:
    from tokenizers.processors import TemplateProcessing

    tokens = [{"id": name, "ids": [id_], "tokens": [text]} for name, (text, id_) in special.items()]
    template: Json = json.loads(TemplateProcessing(single, pair, tokens).__getstate__())
    return template


def _without_prompt(step: Json) -> list[Json]:
    names = [name for name in step.get("special_tokens", ()) if name.startswith(NAME_PREFIX)]
    for name in names:
        del step["special_tokens"][name]
        for kind in ("single", "pair"):
            step[kind] = [piece for piece in step[kind] if name_of(piece) != name]
    return [step]


def _as_templates(step: Json) -> list[Json]:
    """The same step, with its special tokens in a template that can take one more."""
    if step["type"] not in ("BertProcessing", "RobertaProcessing"):
        return [step]
    special = {"cls": step["cls"], "sep": step["sep"]}
    if step["type"] == "BertProcessing":
        return [_template("cls $A sep", "cls $A sep $B:1 sep:1", special)]
    offsets = {key: step[key] for key in ("trim_offsets", "add_prefix_space")}
    template = _template("cls $A sep", "cls $A sep sep $B:0 sep", special)
    return [{"type": "ByteLevel", **offsets}, template]


def _with_prompt(steps: list[Json], token: Json) -> list[Json]:
    steps = [new for step in steps for new in _as_templates(step)]
    if not any(step["type"] == "TemplateProcessing" for step in steps):
        steps.append(_template("$A", "$A $B:1", {}))
    template = next(step for step in steps if step["type"] == "TemplateProcessing")
    template["special_tokens"][token["id"]] = token
    for pieces in (template["single"], template["pair"]):
        place = next(index for index, piece in enumerate(pieces) if "Sequence" in piece)
        type_id = pieces[place]["Sequence"]["type_id"]
        pieces.insert(place, {"SpecialToken": {"id": token["id"], "type_id": type_id}})
    return steps


def _prompt_token(backend: Any, prompt: str) -> Json:
    # A copy, since transformers leaves its last call's padding and truncation switched on.
    plain = type(backend).from_str(backend.to_str())
    plain.no_padding()
    plain.no_truncation()
    try:
        encoding = plain.encode(prompt, add_special_tokens=False)
    except TypeError as cause:
        raise InvalidInputError(f"the prompt {prompt!r} is not valid Unicode text") from cause
    if not encoding.ids:
        raise InvalidInputError(f"this tokenizer makes no token of {prompt!r}; use another prompt")
    if prompt.endswith(" ") and not encoding.tokens[-1].strip(" Ġ▁"):
        warnings.warn(
            f"the space that ends {prompt!r} becomes a token of its own, which models rarely see "
            "before a word; leave it out, and start the input with it if one is needed",
            stacklevel=3,
        )
    return {"id": NAME_PREFIX + prompt, "ids": encoding.ids, "tokens": encoding.tokens}


def _generic_tokenizer(original: Any, backend: Any) -> Any:
    """BERT's and T5's own classes rebuild the post-processor on loading; this class keeps it."""
    from transformers import PreTrainedTokenizerFast

    settings = {name: getattr(original, name) for name in _SETTINGS if hasattr(original, name)}
    return PreTrainedTokenizerFast(  # type: ignore[no-untyped-call]
        tokenizer_object=backend,
        extra_special_tokens=list(original.extra_special_tokens),
        **original.special_tokens_map,
        **settings,
    )

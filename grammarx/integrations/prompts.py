"""Prompts that travel with a tokenizer.

A special token of a `TemplateProcessing` post-processor may stand for several ids. The prompt is
one such token, placed before the first sequence, and its name holds the prompt's text. The ids are
added after the input is tokenised, so no input can merge into them.
"""

from __future__ import annotations

import json
import warnings
from collections.abc import Sequence
from typing import Any

from grammarx.errors import InvalidInputError

_NAME_PREFIX = "grammarx-prompt:"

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

_Json = dict[str, Any]


def embed_prompt(tokenizer: Any, prompt: str | None) -> Any:
    """A copy of the tokenizer that puts `prompt` before every input, in place of any earlier one.

    None, or an empty prompt, removes it. The tokenizer is from transformers or tokenizers.
    """
    if not isinstance(prompt, str | None):
        raise InvalidInputError(f"the prompt must be a str or None, not {type(prompt).__name__}")
    backend = _backend(tokenizer)
    if backend is None:
        raise InvalidInputError(
            f"a {type(tokenizer).__name__} has no tokenizer.json to hold a prompt; "
            "pass a fast tokenizer from AutoTokenizer, or a tokenizers.Tokenizer"
        )
    steps = [new for step in _steps(backend) for new in _without_prompt(step)]
    if prompt:
        steps = _with_prompt(steps, _prompt_token(backend, prompt))
    saved = json.loads(backend.to_str())
    saved["post_processor"] = (
        {"type": "Sequence", "processors": steps} if len(steps) > 1 else next(iter(steps), None)
    )
    copy = type(backend).from_str(json.dumps(saved))
    return copy if backend is tokenizer else _generic_tokenizer(tokenizer, copy)


def embedded_prompt(tokenizer: Any) -> str | None:
    """The prompt that `embed_prompt` stored in this tokenizer, or None."""
    found = _find_prompt(tokenizer)
    return found[1].removeprefix(_NAME_PREFIX) if found else None


def embedded_prompt_ids(tokenizer: Any) -> list[int]:
    found = _find_prompt(tokenizer)
    return list(found[0]["special_tokens"][found[1]]["ids"]) if found else []


def with_embedded_prompt(tokenizer: Any, ids: Sequence[int]) -> list[int]:
    """Ids that skipped the post-processor, as a chat's do, with the prompt where it would go."""
    found = _find_prompt(tokenizer)
    if found is None:
        return list(ids)
    template, name = found
    names = [_name(piece) for piece in template["single"]]
    tokens = template["special_tokens"]
    opening = [token for before in names[: names.index(name)] for token in tokens[before]["ids"]]
    place = len(opening) if list(ids[: len(opening)]) == opening else 0
    return [*ids[:place], *tokens[name]["ids"], *ids[place:]]


def _backend(tokenizer: Any) -> Any:
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    return backend if hasattr(backend, "post_processor") else None


def _steps(backend: Any) -> list[_Json]:
    def flatten(step: _Json) -> list[_Json]:
        if step["type"] != "Sequence":
            return [step]
        return [inner for child in step["processors"] for inner in flatten(child)]

    if backend is None or backend.post_processor is None:
        return []
    return flatten(json.loads(backend.post_processor.__getstate__()))


def _find_prompt(tokenizer: Any) -> tuple[_Json, str] | None:
    """The template that holds the prompt, and the prompt's name there."""
    for step in _steps(_backend(tokenizer)):
        for name in step.get("special_tokens", ()):
            if name.startswith(_NAME_PREFIX):
                return step, name
    return None


def _name(piece: _Json) -> str:
    return str(piece.get("SpecialToken", {}).get("id", ""))


def _template(single: str, pair: str, special: dict[str, tuple[str, int]]) -> _Json:
    from tokenizers.processors import TemplateProcessing

    tokens = [{"id": name, "ids": [id_], "tokens": [text]} for name, (text, id_) in special.items()]
    template: _Json = json.loads(TemplateProcessing(single, pair, tokens).__getstate__())
    return template


def _without_prompt(step: _Json) -> list[_Json]:
    names = [name for name in step.get("special_tokens", ()) if name.startswith(_NAME_PREFIX)]
    for name in names:
        del step["special_tokens"][name]
        for kind in ("single", "pair"):
            step[kind] = [piece for piece in step[kind] if _name(piece) != name]
    return [step]


def _as_templates(step: _Json) -> list[_Json]:
    """The same step, with its special tokens in a template that can take one more."""
    if step["type"] not in ("BertProcessing", "RobertaProcessing"):
        return [step]
    special = {"cls": step["cls"], "sep": step["sep"]}
    if step["type"] == "BertProcessing":
        return [_template("cls $A sep", "cls $A sep $B:1 sep:1", special)]
    offsets = {key: step[key] for key in ("trim_offsets", "add_prefix_space")}
    template = _template("cls $A sep", "cls $A sep sep $B:0 sep", special)
    return [{"type": "ByteLevel", **offsets}, template]


def _with_prompt(steps: list[_Json], token: _Json) -> list[_Json]:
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


def _prompt_token(backend: Any, prompt: str) -> _Json:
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
    return {"id": _NAME_PREFIX + prompt, "ids": encoding.ids, "tokens": encoding.tokens}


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

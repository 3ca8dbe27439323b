"""Prompts with images or sound, through the model's processor."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from grammarx.decoding.media import Part, processor_arguments
from grammarx.errors import InvalidInputError

Encoded = tuple[list[int], dict[str, Any]]
"""The prompt's ids, and the model's other inputs."""


def encode_chat_with_media(model: Any, processor: Any, text: str, parts: Sequence[Part]) -> Encoded:
    """`text` has the template's mark for each part, which the processor makes into many tokens."""
    arguments = processor_arguments(processor, parts)
    if "images" in arguments:
        arguments["images"] = [arguments["images"]]  # Those of one prompt.
    start = processor.tokenizer.bos_token
    has_start = start is not None and text.startswith(start)
    inputs = _process(model, processor, text=[text], add_special_tokens=not has_start, **arguments)
    inputs.pop("attention_mask", None)
    return inputs.pop("input_ids")[0].tolist(), inputs


def encode_for_decoder(model: Any, processor: Any, text: str, parts: Sequence[Part]) -> Encoded:
    """For a model whose encoder reads one sound or image, and whose decoder writes it out."""
    if len(parts) != 1:
        raise InvalidInputError(
            f"this model takes chat messages with one sound or image in all, not {len(parts)}"
        )
    arguments = processor_arguments(processor, parts)
    most = getattr(getattr(processor, "feature_extractor", None), "n_samples", None)
    if most is not None and len(arguments["audio"][0]) > most:
        seconds = most / arguments["sampling_rate"]
        raise InvalidInputError(f"this model hears at most {seconds:g} seconds; split the sound")
    inputs = _process(model, processor, **arguments)
    config = model.generation_config
    if hasattr(config, "no_timestamps_token_id"):
        context = processor.get_prompt_ids(text).tolist() if text else []
        return [*context, *_whisper_start(model, inputs, parts[0].get("language"))], inputs
    start = config.decoder_start_token_id
    start = config.bos_token_id if start is None else start
    return [start, *processor.tokenizer.encode(text, add_special_tokens=False)], inputs


def _whisper_start(model: Any, inputs: Mapping[str, Any], language: Any) -> list[int]:
    """The tokens that ask Whisper for a transcript with no timestamps."""
    config = model.generation_config
    languages = config.lang_to_id if getattr(config, "is_multilingual", False) else {"<|en|>": None}
    if language is not None and f"<|{language}|>" not in languages:
        known = ", ".join(sorted(name.strip("<|>") for name in languages))
        raise InvalidInputError(f"the sound's language is {language!r:.40}; give one of {known}")
    task = []
    if len(languages) > 1:
        token = languages.get(f"<|{language}|>") or model.detect_language(inputs["input_features"])
        task = [int(token), config.task_to_id["transcribe"]]
    return [config.decoder_start_token_id, *task, config.no_timestamps_token_id]


def _process(model: Any, processor: Any, **arguments: Any) -> dict[str, Any]:
    try:
        inputs = processor(**arguments, return_tensors="pt")
    except (ValueError, IndexError, StopIteration) as error:
        raise InvalidInputError(f"the model's processor refused the messages: {error}") from error
    return {name: _moved(value, model) for name, value in inputs.items() if value is not None}


def _moved(value: Any, model: Any) -> Any:
    if not isinstance(value, torch.Tensor):
        return value
    return value.to(model.device, model.dtype if value.is_floating_point() else None)

"""What transformers sets up before it decodes.

`generate` is called with a decoding method that only hands back what it is given. So encoders,
caches and every generation option are prepared by the library that defines them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from transformers import GenerationMixin
from transformers.modeling_outputs import BaseModelOutput

from grammarx.errors import InvalidInputError


class Prepared(NamedTuple):
    ids: torch.Tensor
    processors: Any
    stoppers: Any
    config: Any
    model_kwargs: dict[str, Any]


def prepare(model: Any, **arguments: Any) -> Prepared:
    """`arguments` are those of `generate`."""

    def hand_back(
        model: Any,
        input_ids: torch.Tensor,
        logits_processor: Any,
        stopping_criteria: Any,
        generation_config: Any,
        **model_kwargs: Any,
    ) -> Prepared:
        return Prepared(
            input_ids, logits_processor, stopping_criteria, generation_config, model_kwargs
        )

    # A model's own ways of ending would compete with the budget's.
    endings = dict.fromkeys(("max_length", "stop_strings", "forced_eos_token_id"))
    one_row = {"num_beams": 1, "num_return_sequences": 1, "pad_token_id": pad_id(model)}
    arguments = {**endings, **one_row, **arguments, "custom_generate": hand_back}
    try:
        if encodes_media(model):  # Whisper's own `generate` is a whole transcription pipeline.
            prepared: Any = GenerationMixin.generate(model, **arguments)
        else:
            prepared = model.generate(**arguments)
    except (ValueError, TypeError) as error:
        raise InvalidInputError(f"transformers refused the generation options: {error}") from error
    if not isinstance(prepared, Prepared):
        raise InvalidInputError(f"{type(model).__name__} does not decode as language models do")
    return prepared


def encodes_media(model: Any) -> bool:
    """Whether the model's encoder reads sound or an image, so that the prompt is the decoder's."""
    return bool(model.config.is_encoder_decoder) and model.main_input_name != "input_ids"


def encodes_prompt(model: Any) -> bool:
    return bool(model.config.is_encoder_decoder) and not encodes_media(model)


def pad_id(model: Any) -> int:
    """Padding is masked, so any token will do."""
    return max(model.generation_config.pad_token_id or 0, 0)


def padded(model: Any, rows: Sequence[Sequence[int]]) -> dict[str, torch.Tensor]:
    """A causal model continues its last column, so its padding goes on the left."""
    width = max(map(len, rows))
    ids = torch.full((len(rows), width), pad_id(model))
    mask = torch.zeros_like(ids)
    for number, row in enumerate(rows):
        start = 0 if model.config.is_encoder_decoder else width - len(row)
        ids[number, start : start + len(row)] = torch.as_tensor(row)
        mask[number, start : start + len(row)] = 1
    return {"input_ids": ids.to(model.device), "attention_mask": mask.to(model.device)}


def without_encoder(model: Any, prompts: Sequence[Sequence[int]]) -> dict[str, Any]:
    """Inputs for `prepare` that do not make it run an encoder."""
    inputs: dict[str, Any] = padded(model, prompts)
    if encodes_media(model):
        inputs = {"decoder_input_ids": inputs["input_ids"]}
    if model.config.is_encoder_decoder:
        states: Any = torch.zeros(len(prompts), 1, 1, device=model.device)
        inputs["encoder_outputs"] = BaseModelOutput(states)
    return inputs

"""Loading a model by name, and reading what decoding needs to know about one."""

from __future__ import annotations

import sys
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import InvalidInputError

_HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "subfolder")
_PRECISION_OPTIONS = ("dtype", "torch_dtype", "quantization_config", "device_map")
# Many CPUs are slower in the 16-bit types that weights are saved in, but past this size twice the
# memory is the greater cost.
_MAX_FLOAT32_PARAMETERS = 1_000_000_000


def load_pretrained(
    name: str, tokenizer: Any, device: Any, options: dict[str, Any]
) -> tuple[Any, Any]:
    """The model and its tokenizer. The hub's client shows the progress of any download."""
    # Unless told, transformers stops to ask whether to run a repository's code.
    trust = {"trust_remote_code": options.get("trust_remote_code", False)}
    source = {key: options[key] for key in _HUB_OPTIONS if key in options} | trust
    try:
        device = torch.device(device or torch.accelerator.current_accelerator(True) or "cpu")
        config = AutoConfig.from_pretrained(name, **source)
        loader: Any = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
        if tokenizer is None:
            tokenizer = AutoTokenizer.from_pretrained(name, **source)
        model = loader.from_pretrained(name, **options | trust)
        if device.type == "cpu" and not options.keys() & _PRECISION_OPTIONS:
            model = model.float() if model.num_parameters() <= _MAX_FLOAT32_PARAMETERS else model
        return model if "device_map" in options else model.to(device), tokenizer
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InvalidInputError(
            f"cannot load the model {name!r}; give a language model's name on the Hugging Face "
            f"Hub, or its folder. {reason}"
        ) from error


def vocabulary_of(model: Any, tokenizer: Any) -> Vocabulary:
    """As wide as the model's logits, and ending at its generation config's EOS ids."""
    size = getattr(model.get_output_embeddings(), "out_features", None)
    size = size or getattr(model.config.get_text_config(decoder=True), "vocab_size", None)
    return Vocabulary.from_tokenizer(tokenizer, model.generation_config.eos_token_id, size)


def context_window(model: Any) -> int:
    """The most tokens that the model can read. Rotary and relative positions set no hard limit."""
    config = model.config.get_text_config(decoder=True)
    if getattr(config, "rope_parameters", None):
        return sys.maxsize
    return getattr(config, "max_position_embeddings", None) or sys.maxsize

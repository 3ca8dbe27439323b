"""Loading a model by name, and reading what decoding needs to know about one."""

from __future__ import annotations

import sys
from contextlib import suppress
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import InvalidInputError

_HUB_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "subfolder")
_POSITION_LIMITS = ("max_target_positions", "max_position_embeddings")
_PRECISION_OPTIONS = ("dtype", "torch_dtype", "quantization_config", "device_map")
# Many CPUs are slower in the 16-bit types that weights are saved in, but past this size twice the
# memory is the greater cost.
_MAX_FLOAT32_PARAMETERS = 1_000_000_000


def load_pretrained(
    name: str, tokenizer: Any, device: Any, options: dict[str, Any]
) -> tuple[Any, Any]:
    """The model, and its tokenizer or processor. The hub's client shows a download's progress."""
    # Unless told, transformers stops to ask whether to run a repository's code.
    trust = {"trust_remote_code": options.get("trust_remote_code", False)}
    source = {key: options[key] for key in _HUB_OPTIONS if key in options} | trust
    try:
        device = torch.device(device or torch.accelerator.current_accelerator(True) or "cpu")
        config = transformers.AutoConfig.from_pretrained(name, **source)
        loader = _media_loader(config) if tokenizer is None or is_processor(tokenizer) else None
        if loader is not None and tokenizer is None:
            # Without a processor, or a library that it needs, the model can still be given text.
            with suppress(ImportError, OSError):
                processors: Any = transformers.AutoProcessor
                tokenizer = processors.from_pretrained(name, **source)
        if tokenizer is None:
            tokenizer = transformers.AutoTokenizer.from_pretrained(name, **source)
        model = (loader or _text_loader(config)).from_pretrained(name, **options | trust)
        if device.type == "cpu" and not options.keys() & _PRECISION_OPTIONS:
            model = model.float() if model.num_parameters() <= _MAX_FLOAT32_PARAMETERS else model
        return model if "device_map" in options else model.to(device), tokenizer
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InvalidInputError(
            f"cannot load the model {name!r}; give a language model's name on the Hugging Face "
            f"Hub, or its folder. {reason}"
        ) from error


def _media_loader(config: Any) -> Any:
    if type(config) in transformers.MODEL_FOR_MULTIMODAL_LM_MAPPING:
        return transformers.AutoModelForMultimodalLM
    is_text_too = type(config) in transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
    if type(config) in transformers.MODEL_FOR_SPEECH_SEQ_2_SEQ_MAPPING and not is_text_too:
        return transformers.AutoModelForSpeechSeq2Seq
    return None


def _text_loader(config: Any) -> Any:
    if config.is_encoder_decoder:
        return transformers.AutoModelForSeq2SeqLM
    return transformers.AutoModelForCausalLM


def is_processor(value: Any) -> bool:
    """A processor prepares images or sound, and holds the tokenizer."""
    return isinstance(value, transformers.ProcessorMixin)


def vocabulary_of(model: Any, tokenizer: Any) -> Vocabulary:
    """As wide as the model's logits. It ends at the generation config's EOS and the tokenizer's."""
    size = getattr(model.get_output_embeddings(), "out_features", None)
    size = size or getattr(model.config.get_text_config(decoder=True), "vocab_size", None)
    declared = model.generation_config.eos_token_id
    eos_ids = [] if declared is None else torch.as_tensor(declared).flatten().tolist()
    own = getattr(tokenizer, "eos_token_id", None)
    if own is not None and own not in eos_ids and own < (size or sys.maxsize):
        eos_ids.append(own)
    return Vocabulary.from_tokenizer(tokenizer, eos_ids or None, size)


def context_window(model: Any) -> int:
    """The most tokens that the model can read. Rotary and relative positions set no hard limit."""
    config = model.config.get_text_config(decoder=True)
    if getattr(config, "rope_parameters", None):
        return sys.maxsize
    limits = (getattr(config, name, None) for name in _POSITION_LIMITS)
    return next(filter(None, limits), sys.maxsize)

"""Tiny models of many architectures, with random weights and one tokenizer of bytes."""

from copy import deepcopy

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

import grammarx as gx

EOS, PAD, START, MEDIA = 0, 1, 2, 260
_SIZES = {"vocab_size": 272, "hidden_size": 32, "num_hidden_layers": 2, "initializer_range": 0.2}
_BASE = {**_SIZES, "eos_token_id": EOS, "pad_token_id": PAD, "bos_token_id": PAD}
_HEADS = {**_BASE, "num_attention_heads": 2}
_DENSE = {**_HEADS, "num_key_value_heads": 1, "intermediate_size": 32, "head_dim": 16}
_WINDOW = {**_DENSE, "sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"]}
_EXPERTS = {**_DENSE, "num_experts_per_tok": 2}
_LINEAR = {**_DENSE, "layer_types": ["linear_attention", "full_attention"]}
_DELTA = {**_LINEAR, "linear_key_head_dim": 8, "linear_value_head_dim": 8}
_DELTA |= {"linear_num_key_heads": 2, "linear_num_value_heads": 2}
_MAMBA = {**_DENSE, "mamba_n_heads": 4, "mamba_d_head": 16, "mamba_d_state": 4}
_MAMBA |= {"mamba_chunk_size": 4}
_SEQ2SEQ = {**_BASE, "decoder_start_token_id": START, "encoder_layers": 1, "decoder_layers": 2}
_SEQ2SEQ |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "init_std": 0.2}
_SEQ2SEQ |= {"encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
_SIGHT = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2}
_SIGHT |= {"num_attention_heads": 2, "image_size": 4, "patch_size": 2}
_SOUND = {"num_mel_bins": 4, "max_source_positions": 8}
_ROPE_3D = {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 3, 3]}
_QWEN_SIGHT = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2}
_QWEN_SIGHT |= {"out_hidden_size": 32, "patch_size": 2, "temporal_patch_size": 1}
_QWEN_IDS = {"image_token_id": MEDIA, "video_token_id": 261, "vision_start_token_id": 262}

TEXT = {
    # Full attention, with each way of giving positions
    "gpt2": _HEADS,
    "llama": _DENSE,
    "opt": {**_HEADS, "ffn_dim": 8, "word_embed_proj_dim": 32, "init_std": 0.2},
    "gpt_neox": {**_HEADS, "intermediate_size": 8},
    "bloom": _HEADS,
    "mpt": _HEADS,
    # Windows
    "mistral": {**_DENSE, "sliding_window": 5},
    "gemma2": _WINDOW,
    "gemma3_text": _WINDOW,
    "llama4_text": {**_DENSE, "attention_chunk_size": 6, "intermediate_size_mlp": 8},
    # Mixtures of experts
    "mixtral": {**_EXPERTS, "num_local_experts": 4},
    "qwen3_moe": {**_EXPERTS, "num_experts": 4, "moe_intermediate_size": 8},
    "gpt_oss": {**_WINDOW, **_EXPERTS, "num_local_experts": 4},
    # Recurrent
    "mamba": {**_BASE, "state_size": 4},
    "falcon_mamba": {**_BASE, "state_size": 4},
    "mamba2": {**_BASE, "num_heads": 4, "head_dim": 16, "n_groups": 1, "chunk_size": 4},
    "rwkv": _BASE,
    # Hybrids
    "jamba": {
        **_DENSE,
        **{"attn_layer_period": 2, "attn_layer_offset": 1, "num_experts": 1},
        **{"num_experts_per_tok": 1, "mamba_d_state": 4, "use_mamba_kernels": False},
    },
    "bamba": {**_MAMBA, "attn_layer_indices": [1]},
    "falcon_h1": {**_MAMBA, "mamba_d_ssm": 64},
    "lfm2": {**_DENSE, "layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": _DELTA,
    "minimax": {**_LINEAR, **_EXPERTS, "num_local_experts": 2, "block_size": 4},
    "recurrent_gemma": {**_DENSE, "num_hidden_layers": 3, "lru_width": 32},
    # Encoder-decoders
    "t5": {**_HEADS, "num_layers": 2, "d_kv": 4, "d_ff": 8, "decoder_start_token_id": START},
    "bart": _SEQ2SEQ,
    "m2m_100": _SEQ2SEQ,
}
WITH_MEDIA = {
    "llava": {"text_config": _DENSE, "vision_config": _SIGHT, "image_token_index": MEDIA},
    "gemma3": {
        **{"text_config": _WINDOW, "vision_config": _SIGHT},
        **{"image_token_index": MEDIA, "mm_tokens_per_image": 4},
    },
    "qwen3_vl": {
        "text_config": {**_DENSE, "rope_parameters": _ROPE_3D},
        "vision_config": {**_QWEN_SIGHT, "deepstack_visual_indexes": [0]},
        **_QWEN_IDS,
    },
    "qwen3_5": {
        "text_config": {**_DELTA, "rope_parameters": {**_ROPE_3D, "partial_rotary_factor": 1.0}},
        "vision_config": _QWEN_SIGHT,
        **_QWEN_IDS,
    },
    "qwen2_audio": {
        "text_config": _DENSE,
        "audio_config": {**_SOUND, "d_model": 8, "encoder_layers": 1, "encoder_attention_heads": 2},
        "audio_token_index": MEDIA,
    },
    "whisper": {**_SEQ2SEQ, **_SOUND, "begin_suppress_tokens": None},
}


def byte_tokenizer(chat_template=None):
    pieces = ["<eos>", "<pad>", "<|end|>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    backend = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(pieces[:3])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="<eos>", pad_token="<pad>", chat_template=chat_template
    )


def tiny_weights(name):
    config = transformers.AutoConfig.for_model(name, **deepcopy((TEXT | WITH_MEDIA)[name]))
    if name == "whisper":
        loader = transformers.AutoModelForSpeechSeq2Seq
    elif name in WITH_MEDIA:
        loader = transformers.AutoModelForMultimodalLM
    elif config.is_encoder_decoder:
        loader = transformers.AutoModelForSeq2SeqLM
    else:
        loader = transformers.AutoModelForCausalLM
    with torch.random.fork_rng(), torch.no_grad():
        torch.manual_seed(0)
        model = loader.from_config(config).eval()
        # Biases and some projections start at zero, which would hide padding and images.
        for weights in model.parameters():
            if not weights.any():
                weights.normal_(std=0.1)
    model.generation_config.update(eos_token_id=EOS, pad_token_id=PAD)
    return model


def tiny_model(name, chat_template=None, **options):
    return gx.Model(tiny_weights(name), byte_tokenizer(chat_template), **options)


def with_media(name, ids):
    """What a processor would make of a text and a random image or sound: ids, and other inputs."""
    random = torch.Generator().manual_seed(len(ids))
    if name == "whisper":
        return [START, *ids], {"input_features": torch.randn(1, 4, 16, generator=random)}
    ids = [262, *[MEDIA] * 4, *ids]
    is_media = (torch.tensor([ids]) == MEDIA).long()
    if name == "qwen2_audio":
        sound = torch.randn(1, 4, 16, generator=random)
        return ids, {"input_features": sound, "feature_attention_mask": torch.ones(1, 16).long()}
    if name.startswith("qwen"):
        patches, grid = torch.randn(16, 12, generator=random), torch.tensor([[1, 4, 4]])
        return ids, {"pixel_values": patches, "image_grid_thw": grid, "mm_token_type_ids": is_media}
    inputs = {"pixel_values": torch.randn(1, 3, 4, 4, generator=random)}
    return ids, inputs | ({"token_type_ids": is_media} if name == "gemma3" else {})


@torch.no_grad()
def plain_logprob(model, prompt_ids, tokens, inputs=None):
    """The log-probability of `tokens` and EOS, from one pass with no cache and no padding."""
    inputs, ids = dict(inputs or {}), torch.tensor([prompt_ids + tokens])
    if not model.config.is_encoder_decoder:
        inputs |= {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    elif inputs:
        inputs["decoder_input_ids"] = ids
    else:
        inputs["input_ids"] = torch.tensor([prompt_ids])
        inputs["decoder_input_ids"] = torch.tensor([[START, *tokens]])
    for name in inputs.keys() & {"token_type_ids", "mm_token_type_ids"}:
        inputs[name] = torch.nn.functional.pad(inputs[name], (0, len(tokens)))
    logits = model(**inputs, use_cache=False).logits[0, -len(tokens) - 1 :]
    return float(logits.log_softmax(dim=-1)[range(len(tokens) + 1), [*tokens, EOS]].sum())

"""A model with a real vocabulary and random weights. It is quick, and helps no constraint along."""

import torch
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def random_model(source=SMOL, added_tokens=(), width=16):
    tokenizer = AutoTokenizer.from_pretrained(source)
    tokenizer.add_tokens(list(added_tokens))
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=width,
        intermediate_size=width,
        num_hidden_layers=1,
        num_attention_heads=1,
        num_key_value_heads=1,
        max_position_embeddings=2048,
        eos_token_id=tokenizer.eos_token_id,
        tie_word_embeddings=True,
    )
    return LlamaForCausalLM(config).eval(), tokenizer

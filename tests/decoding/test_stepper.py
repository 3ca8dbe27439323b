"""Whatever is done to a stepper, its logits are those of one pass over its ids with no cache."""

import pytest
import torch
import transformers

from grammarx.decoding.stepper import Stepper

SMALL = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "eos_token_id": 1}
ATTENTION = {**SMALL, "num_attention_heads": 2, "num_key_value_heads": 1, "intermediate_size": 8}
MODELS = {
    "absolute": lambda: transformers.GPT2LMHeadModel(
        transformers.GPT2Config(**SMALL, n_head=2, bos_token_id=1)
    ),
    "rotary": lambda: transformers.LlamaForCausalLM(transformers.LlamaConfig(**ATTENTION)),
    "sliding": lambda: transformers.MistralForCausalLM(
        transformers.MistralConfig(**ATTENTION, sliding_window=3)
    ),
    "encoder-decoder": lambda: transformers.T5ForConditionalGeneration(
        transformers.T5Config(**SMALL, num_layers=2, d_kv=4, d_ff=8, decoder_start_token_id=0)
    ),
}


def make_stepper(model, input_ids, logits_processor, stopping_criteria, generation_config, **rest):
    return Stepper(model, input_ids, rest)


@pytest.mark.parametrize("use_cache", [True, False])
@pytest.mark.parametrize("kind", MODELS)
def test_logits_follow_appends_selections_and_crops(kind, use_cache):
    torch.manual_seed(0)
    model = MODELS[kind]().eval()
    prompts = torch.tensor([[0, 0, 5, 6], [7, 8, 9, 10]])
    stepper = model.generate(
        prompts,
        attention_mask=(prompts != 0).long(),
        max_new_tokens=20,
        use_cache=use_cache,
        custom_generate=make_stepper,
    )
    origins = torch.arange(2)

    def check(keep):
        for ids, prompt, got in zip(
            stepper.ids, prompts[origins], stepper.logits(keep), strict=True
        ):
            if model.config.is_encoder_decoder:
                mask = (prompt != 0)[None].long()
                expected = model(prompt[None], attention_mask=mask, decoder_input_ids=ids[None])
            else:
                expected = model(ids[ids != 0][None])
            assert torch.allclose(got, expected.logits[0, -keep:], atol=1e-4)

    check(1)
    for rows, added, removed in [([1, 0, 0], 3, 2), ([2, 0], 2, 0), ([1], 1, 4)]:
        stepper.select(torch.tensor(rows))
        origins = origins[rows]
        stepper.append(torch.randint(2, 50, (len(rows), added)))
        check(added)
        stepper.crop(removed)
        check(1)

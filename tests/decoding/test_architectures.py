"""On every kind of model, each way of searching gives the numbers of one plain forward pass."""

from dataclasses import replace

import pytest
import torch
import transformers
from helpers.architectures import TEXT, WITH_MEDIA, plain_logprob, tiny_model, with_media

import grammarx as gx

JUMPS = gx.Regex("[a-z], so [0-9]")
SHORT = gx.Regex("[ab]{3}")
LONG_PROMPT = "a prompt that two rows share"


def steps_back_twice():
    refused = []

    def check(text, done):
        if done and len(refused) < 2 and text not in refused:
            refused.append(text)
        return not done or text not in refused

    return check


def assert_plain_numbers(llm, tasks, **options):
    options.setdefault("repair", False)  # Random weights are overruled at every step.
    for task, result in zip(tasks, llm._complete(tasks, **options), strict=True):
        for one in [result, *result.alternatives]:
            expected = plain_logprob(llm.model, task.prompt_ids, one.tokens, task.inputs)
            assert one.logprob == pytest.approx(expected, abs=2e-3), options


@pytest.mark.parametrize(
    ("name", "has_media"), [(name, False) for name in TEXT] + [(name, True) for name in WITH_MEDIA]
)
def test_jumps_uneven_batches_beams_and_stepping_back(name, has_media):
    llm = tiny_model(name)
    text_only = tiny_model("llama") if name == "whisper" else llm

    def task(prompt, constraint, media=has_media):
        made = text_only._task(prompt, constraint, 20)
        ids, inputs = with_media(name, made.prompt_ids) if media else (made.prompt_ids, {})
        return replace(made, prompt_ids=ids, inputs=inputs)

    uneven = [task(LONG_PROMPT, JUMPS), task("hi", SHORT), task(LONG_PROMPT + "?", SHORT)]
    uneven += [task("ho", JUMPS), task("no media", SHORT, media=name == "whisper")]
    assert_plain_numbers(llm, uneven)
    assert_plain_numbers(llm, uneven[1:3], num_beams=3)
    assert_plain_numbers(llm, uneven[1:2], repair=True)
    assert_plain_numbers(llm, uneven[2:3], check=steps_back_twice())


@pytest.mark.parametrize("name", ["llama", "t5"])
@pytest.mark.parametrize(
    "options",
    [{"cache_implementation": "static"}, {"use_cache": False}, {"prefill_chunk_size": 3}],
    ids=str,
)
def test_options_for_the_cache_keep_the_numbers(name, options):
    llm = tiny_model(name)
    tasks = [llm._task(*row, 20) for row in [("hello", JUMPS), ("howdy", SHORT), ("hi", SHORT)]]
    assert_plain_numbers(llm, tasks, **options)
    assert_plain_numbers(llm, tasks[1:], num_beams=2, **options)


@pytest.mark.parametrize("name", ["llama", "bloom"])
def test_a_prompt_is_read_in_chunks(name):
    llm, widths = tiny_model(name), []
    llm.model.register_forward_pre_hook(
        lambda _, __, inputs: widths.append(inputs["input_ids"].shape[1]), with_kwargs=True
    )
    llm.generate("x" * 40, SHORT, prefill_chunk_size=8)
    assert widths[:5] == [8] * 5


@pytest.mark.parametrize(
    ("name", "options"),
    [("mamba", {"prefill_chunk_size": 2}), ("llama", {"cache_implementation": "paged"})],
)
def test_an_option_that_cannot_be_honoured_is_named(name, options):
    with pytest.raises(gx.InvalidInputError, match=next(iter(options))):
        tiny_model(name).generate("hello", SHORT, **options)


def test_a_models_own_sampling_defaults_give_way_to_the_calls():
    llm = tiny_model("llama")
    llm.model.generation_config.update(do_sample=True, min_p=0.999)

    def first_tokens(**options):
        results = llm.generate(["hi"] * 8, None, 1, temperature=1.0, seed=0, **options)
        return {tuple(result.tokens) for result in results}

    assert len(first_tokens()) > 4
    assert len(first_tokens(min_p=0.999)) == 1


def test_a_watermark_in_a_batch_is_that_of_a_row_alone():
    llm = tiny_model("llama")
    mark = transformers.SynthIDTextWatermarkingConfig(ngram_len=2, keys=[1, 2])
    options = {"temperature": 1.0, "seed": 0, "watermarking_config": mark}
    long = gx.Regex("[a-z]{12}")
    first, _ = llm.generate(["hi", "abc"], [long, SHORT], **options)
    assert first.text == llm.generate("hi", long, **options).text
    assert first.text != llm.generate("hi", long, temperature=1.0, seed=0).text


def test_the_callers_own_processors_see_a_list_as_one_batch():
    llm = tiny_model("llama")
    letters = llm.tokenizer.encode("ab")
    results = llm.generate(
        ["hi", "hello"], None, 3, prefix_allowed_tokens_fn=lambda row, ids: [letters[row]]
    )
    assert [result.text for result in results] == ["aaa", "bbb"]


def test_output_ends_at_the_tokenizers_eos_too():
    llm = tiny_model("llama")
    llm.tokenizer.eos_token = "<|end|>"
    bias = torch.zeros(272)
    bias[llm.tokenizer.eos_token_id] = 100
    llm.model.lm_head.register_forward_hook(lambda _, __, logits: logits + bias)
    assert len(gx.Model(llm.model, llm.tokenizer).generate("hi", gx.Regex("[a-z]+")).text) == 1

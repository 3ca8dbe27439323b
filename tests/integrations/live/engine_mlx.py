import os

import mlx.core as mx
import mlx_lm
import pytest
from helpers.random_model import random_model
from integrations.live.cases import BUDGET, CASES, PERSON, PROMPT
from mlx_lm.sample_utils import make_sampler

import grammarx as gx
from grammarx.integrations.mlx import LogitsProcessor


@pytest.fixture(scope="module")
def noise(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    for part in random_model(os.environ["GRAMMARX_MODEL"], width=64):
        part.save_pretrained(folder)
    return mlx_lm.load(str(folder))


def generate(model, tokenizer, prompt, processor, max_tokens=BUDGET, **options):
    options |= {"max_tokens": max_tokens, "logits_processors": [processor]}
    steps = list(mlx_lm.stream_generate(model, tokenizer, prompt, **options))
    assert steps[-1].finish_reason == "stop"
    return "".join(step.text for step in steps)


@pytest.mark.parametrize("name", CASES)
def test_one_processor_keeps_call_after_call_valid_and_within_budget(noise, name):
    constraint, judge = CASES[name]
    processor = LogitsProcessor(constraint, noise[1], BUDGET)
    mx.random.seed(0)
    for prompt, temperature in ((PROMPT, 0), (PROMPT, 1), ("Another.", 1)):
        assert judge(generate(*noise, prompt, processor, sampler=make_sampler(temperature)))


def test_rejected_drafts_are_taken_back(noise):
    constraint, judge = CASES["schema"]
    processor = LogitsProcessor(constraint, noise[1], BUDGET)
    mx.random.seed(0)
    assert judge(generate(*noise, PROMPT, processor, draft_model=noise[0], sampler=make_sampler(1)))


def test_a_real_model_gives_its_own_answer():
    model, tokenizer = mlx_lm.load(os.environ["GRAMMARX_MODEL"])
    processor = LogitsProcessor(gx.Choice([" London", " Paris"]), tokenizer, 4)
    assert generate(model, tokenizer, "The capital of France is", processor, 4).strip() == "Paris"


def test_a_budget_that_is_too_small_is_refused_at_once(noise):
    with pytest.raises(gx.BudgetError):
        LogitsProcessor(PERSON, noise[1], 3)

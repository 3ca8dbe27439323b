import os

import pytest
from integrations.live.cases import BUDGET, CASES, PROMPT
from vllm import LLM, SamplingParams
from vllm.exceptions import VLLMValidationError

import grammarx as gx

CONTEXT = 256


@pytest.fixture(scope="module")
def llm():
    engine = LLM(
        os.environ["GRAMMARX_MODEL"],
        logits_processors=["grammarx.integrations.vllm:LogitsProcessor"],
        dtype="float32",
        enforce_eager=True,
        max_model_len=CONTEXT,
        max_num_seqs=5,  # Fewer than the requests, so rows are reused and moved.
    )
    yield engine
    engine.llm_engine.engine_core.shutdown()


def params(constraint, **options):
    extra_args = constraint and {"grammarx": constraint.to_json()}
    return SamplingParams(
        **{"max_tokens": BUDGET, "temperature": 0, **options}, extra_args=extra_args
    )


def test_a_mixed_batch(llm):
    requests = [params(None, max_tokens=8)]
    requests += [params(c, n=2, temperature=1, seed=i) for i, (c, _) in enumerate(CASES.values())]
    chat = [{"role": "user", "content": PROMPT}]
    free, *constrained = llm.chat([chat] * len(requests), requests, use_tqdm=False)
    (alone,) = llm.chat(chat, requests[0], use_tqdm=False)
    assert free.outputs[0].text == alone.outputs[0].text
    for (name, (_, judge)), result in zip(CASES.items(), constrained, strict=True):
        assert [output.finish_reason for output in result.outputs] == ["stop", "stop"], name
        assert all(judge(output.text) for output in result.outputs), name


def test_the_context_is_a_budget_too(llm):
    constraint, judge = CASES["schema"]
    prompts = [" a" * (CONTEXT - 20), " a" * (CONTEXT - 3)]
    fits, cut = llm.generate(prompts, params(constraint, max_tokens=None), use_tqdm=False)
    assert fits.outputs[0].finish_reason == "stop"
    assert judge(fits.outputs[0].text)
    assert cut.outputs[0].finish_reason == "length"


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (SamplingParams(extra_args={"grammarx": "{"}), "InvalidConstraintError"),
        (SamplingParams(extra_args={"grammarx": 7}), "to_json"),
        (params(CASES["schema"][0], max_tokens=3), "BudgetError"),
        (params(gx.Token("<|no such token|>")), "EmptyLanguageError"),
        (params(gx.Regex("a+"), stop=["a"]), "stop cannot go"),
        (params(gx.Regex("a+"), stop_token_ids=[100]), "stop_token_ids"),
    ],
)
def test_a_bad_request_fails_alone(llm, request_, message):
    with pytest.raises(VLLMValidationError, match=message):
        llm.generate("Hi", request_, use_tqdm=False)
    (result,) = llm.generate("Hi", params(gx.Choice(["ok"])), use_tqdm=False)
    assert result.outputs[0].text == "ok"

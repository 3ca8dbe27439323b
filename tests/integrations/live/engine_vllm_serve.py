import json
import os
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from integrations.live.cases import BUDGET, CASES, PROMPT
from integrations.live.server import vllm_serve

import grammarx as gx


@pytest.fixture(scope="module")
def client():
    flags = ["--logits-processors", "grammarx.integrations.vllm:LogitsProcessor"]
    with vllm_serve(os.environ["GRAMMARX_MODEL"], "--max-model-len=256", *flags) as served:
        yield served


def ask(client, source, max_tokens=BUDGET, **options):
    return client.chat.completions.create(
        model="smol",
        messages=[{"role": "user", "content": PROMPT}],
        max_tokens=max_tokens,
        extra_body={"vllm_xargs": {"grammarx": source}},
        **options,
    )


@pytest.mark.parametrize(
    "option",
    [{"use_beam_search": True}, {"repetition_detection": {"max_pattern_size": 2, "min_count": 2}}],
)
def test_what_would_drop_or_cut_the_constraint_is_refused(client, option):
    body = {"vllm_xargs": {"grammarx": gx.Regex("a+").to_json()}, **option}
    with pytest.raises(openai.BadRequestError, match="cannot go with a constraint"):
        client.completions.create(model="smol", prompt="Hi", max_tokens=4, extra_body=body)


def test_concurrent_requests_differ_and_a_bad_one_fails_alone(client):
    sources = {name: constraint.to_json() for name, (constraint, _) in CASES.items()}
    with ThreadPoolExecutor(len(CASES) + 2) as pool:
        good = {name: pool.submit(ask, client, source) for name, source in sources.items()}
        malformed = pool.submit(ask, client, gx.Regex("<a>").to_json().replace("<a>", "(a"))
        too_short = pool.submit(ask, client, sources["schema"], max_tokens=3)
    with pytest.raises(openai.BadRequestError, match="InvalidConstraintError"):
        malformed.result()
    with pytest.raises(openai.BadRequestError, match="BudgetError"):
        too_short.result()
    for name, (_, judge) in CASES.items():
        (choice,) = good[name].result().choices
        assert choice.finish_reason == "stop", name
        assert judge(choice.message.content), name


def test_streaming(client):
    constraint, judge = CASES["schema"]
    chunks = ask(client, constraint.to_json(), stream=True)
    assert judge("".join(chunk.choices[0].delta.content or "" for chunk in chunks))


def test_a_request_cannot_make_the_server_read_a_file(client, tmp_path):
    schema = tmp_path / "private.json"
    schema.write_text('{"const": "private"}')
    stored = json.loads(gx.JsonSchema({}).to_json())
    stored["constraint"]["schema"] = json.dumps({"$ref": schema.as_uri()})
    with pytest.raises(openai.BadRequestError, match=r"\$ref"):
        ask(client, json.dumps(stored))

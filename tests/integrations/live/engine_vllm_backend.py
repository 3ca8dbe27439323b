"""The stock client against `GRAMMARX_VLLM=1 vllm serve`, on a model that writes noise."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from helpers import standard_requests as standard
from helpers.random_model import random_model
from integrations.live.server import vllm_serve

# What opens a call under each parser. Each is made one token, so that a bias can pick it.
OPENERS = {"hermes": "<tool_call>", "xml": "<tool_call>\n<function="}
MARKERS = ["<think>", "</think>", "</tool_call>", *OPENERS.values()]
FIRST_MARKER = 49152
BUDGET = 64
DRAFTS = {"method": "ngram", "num_speculative_tokens": 3, "prompt_lookup_max": 2}
SET_UPS = {
    "hermes": ["--tool-call-parser=hermes"],
    "xml, reasoning": ["--tool-call-parser=qwen3_coder", "--reasoning-parser=qwen3"],
    "hermes, reasoning, speculation": [
        "--tool-call-parser=hermes",
        "--reasoning-parser=qwen3",
        f"--speculative-config={json.dumps(DRAFTS)}",
    ],
}
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("model")
    for part in random_model(os.environ["GRAMMARX_MODEL"], MARKERS, width=64):
        part.save_pretrained(path)
    return path


@pytest.fixture(scope="module", params=SET_UPS)
def set_up(request):
    return request.param


@pytest.fixture(scope="module")
def client(folder, set_up):
    flags = [*SET_UPS[set_up], "--enable-auto-tool-choice", "--max-model-len=512"]
    with vllm_serve(folder, *flags, GRAMMARX_VLLM="1") as served:
        yield served


def ask(client, fields, **options):
    body = {"max_tokens": BUDGET, "seed": 0} | fields
    return client.chat.completions.create(
        model="smol", messages=standard.ASK, extra_body=body, **options
    )


@pytest.mark.parametrize("name", standard.SHAPES)
@pytest.mark.parametrize("temperature", [0, 1])  # Greedy noise repeats itself, and so is drafted.
def test_each_standard_field_ends_validly_within_max_tokens(client, set_up, name, temperature):
    fields, judge = standard.SHAPES[name]
    reply = ask(client, fields, temperature=temperature)
    (choice,) = reply.choices
    assert choice.finish_reason == "stop"
    assert reply.usage.completion_tokens <= BUDGET
    assert judge(choice.message.content)
    assert bool(choice.message.reasoning) == ("reasoning" in set_up)


@pytest.fixture
def opening_a_call(set_up):
    """Noise would never open a call. The penalty undoes the bias after one use."""
    if "speculation" in set_up:
        pytest.skip("vLLM takes no logit_bias under speculation")
    token = FIRST_MARKER + MARKERS.index(OPENERS[set_up.partition(",")[0]])
    return {"logit_bias": {str(token): 30}, "repetition_penalty": 100} | NO_THINKING


def check_calls(client, fields, **options):
    reply = ask(client, fields | {"max_tokens": 128}, tools=standard.TOOLS, **options)
    for each in reply.choices:
        assert each.finish_reason != "length"
        assert each.message.tool_calls
        assert all(map(standard.is_valid_call, each.message.tool_calls))


@pytest.mark.parametrize("choice", ["required", standard.NAMED], ids=["required", "named"])
def test_forced_calls_follow_their_schemas(client, choice):
    check_calls(client, {}, tool_choice=choice, n=2)


def test_a_call_that_the_model_chose_follows_its_schema(client, opening_a_call):
    check_calls(client, opening_a_call, tool_choice="auto", n=2)


def test_no_tool_is_called_when_none_may_be(client):
    reply = ask(client, standard.AS_ORDER, tools=standard.TOOLS, tool_choice="none")
    assert standard.is_order(reply.choices[0].message.content)


def test_tools_beside_a_schema_that_xgrammar_cannot_read(client, opening_a_call):
    check_calls(client, standard.AS_ORDER | opening_a_call)


def test_a_stop_string_never_cuts_an_answer(client):
    for choice in ask(client, standard.AS_ORDER | NO_THINKING, stop=["a", "k"], n=4).choices:
        assert standard.is_order(choice.message.content)


def test_bad_requests_get_400_and_fail_alone(client):
    with ThreadPoolExecutor(len(standard.BAD) + 1) as pool:
        good = pool.submit(ask, client, standard.AS_ORDER)
        bad = {name: pool.submit(ask, client, fields) for name, fields in standard.BAD.items()}
    assert standard.is_order(good.result().choices[0].message.content)
    assert {name: type(reply.exception()) for name, reply in bad.items()} == dict.fromkeys(
        bad, openai.BadRequestError
    )


def test_a_slow_compilation_leaves_the_event_loop_free(client):
    hostile = standard.structured(regex=r"(?=(a|b)*a(a|b){30}$)(a|b)*b(a|b){30}")
    with ThreadPoolExecutor(1) as pool:
        slow, answered = pool.submit(ask, client, hostile), 0
        while not slow.done():
            answered += bool(client.models.list().data)
    assert "LimitError" in str(slow.exception())
    assert answered > 10  # A blocked loop answers once before the compilation, and once after.


def load_plugins(before="", **environment):
    program = (
        f"{before}\nimport sys, vllm.plugins\nvllm.plugins.load_general_plugins()\n"
        "print('grammarx' in sys.modules)"
    )
    command = [sys.executable, "-P", "-c", program]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_without_the_variable_grammarx_is_not_even_imported():
    assert load_plugins().stdout.split()[-1] == "False"


def test_a_version_that_moved_a_hook_stops():
    moved = "from vllm import SamplingParams\ndel SamplingParams.verify"
    done = load_plugins(moved, GRAMMARX_VLLM="1")
    assert done.returncode
    assert "SamplingParams.verify has changed" in done.stderr

"""The stock client against our server, on a model that writes noise."""

import json
import time

import httpx
import openai
import pytest
from helpers import standard_requests as standard
from helpers.random_model import random_model
from helpers.serving import KEY, open_request, serving
from openai.types import ErrorObject

import grammarx as gx
from grammarx.cli import main

BUDGET = 40
CUSTOM = {
    "type": "custom",
    "custom": {
        "name": "add",
        "format": {
            "type": "grammar",
            "grammar": {"syntax": "regex", "definition": "[0-9]\\+[0-9]"},
        },
    },
}


@pytest.fixture(scope="module")
def llm():
    return gx.Model(*random_model())


@pytest.fixture(scope="module")
def client(llm):
    llm.max_context = 1024
    with serving(llm) as served:
        yield served


def ask(client, fields=(), messages=standard.ASK, **options):
    body = {"max_tokens": BUDGET, "seed": 0, **dict(fields)}
    return client.chat.completions.create(
        model="smol", messages=messages, extra_body=body, **options
    )


def post(client, content, route="chat/completions", **headers):
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"} | headers
    return httpx.post(f"{client.base_url}{route}", content=content, headers=headers, timeout=60)


def status_of(response):
    ErrorObject.model_validate(response.json()["error"])
    return response.status_code


@pytest.mark.parametrize("name", standard.SHAPES)
def test_each_standard_field_ends_validly_within_max_tokens(client, name):
    fields, judge = standard.SHAPES[name]
    reply = ask(client, fields)
    assert reply.choices[0].finish_reason == "stop"
    assert reply.usage.completion_tokens < BUDGET
    assert judge(reply.choices[0].message.content)


def test_a_reply_names_the_values_that_the_budget_decided(client):
    assert "/note" in ask(client, standard.AS_ORDER).choices[0].budget_shaped
    assert ask(client, standard.SHAPES["choice"][0]).choices[0].budget_shaped == []


def test_a_stream_adds_up_to_the_whole_reply(client):
    options = {"n": 2, "logprobs": True, "top_logprobs": 2}
    whole = ask(client, standard.AS_ORDER, **options)
    options |= {"stream": True, "stream_options": {"include_usage": True}}
    *chunks, last = ask(client, standard.AS_ORDER, **options)
    assert last.usage == whole.usage
    assert whole.choices[0].message.content != whole.choices[1].message.content
    for choice in whole.choices:
        parts = [c.choices[0] for c in chunks if c.choices[0].index == choice.index]
        assert "".join(part.delta.content or "" for part in parts) == choice.message.content
        assert parts[-1].finish_reason == "stop"
        tokens = parts[-1].logprobs.content
        assert b"".join(bytes(token.bytes) for token in tokens).decode() == choice.message.content
        assert {len(token.top_logprobs) for token in tokens} == {2}


@pytest.mark.parametrize("choice", ["required", standard.NAMED], ids=str)
def test_tool_calls_follow_their_schemas_whole_and_streamed(client, choice):
    options = {"tools": standard.TOOLS, "tool_choice": choice}
    (whole,) = ask(client, {"max_tokens": 64}, **options).choices
    assert whole.finish_reason == "tool_calls"
    assert all(map(standard.is_valid_call, whole.message.tool_calls))
    chunks = ask(client, {"max_tokens": 64}, stream=True, **options)
    deltas = [call for chunk in chunks for call in chunk.choices[0].delta.tool_calls or ()]
    for index, call in enumerate(whole.message.tool_calls):
        first, *rest = (delta for delta in deltas if delta.index == index)
        assert (first.id, first.function.name) == (call.id, call.function.name)
        assert "".join(delta.function.arguments for delta in rest) == call.function.arguments


def test_a_grammar_tool_is_called_and_its_result_can_be_sent_back(client):
    message = ask(client, tools=[CUSTOM], tool_choice="required").choices[0].message
    call = message.tool_calls[0]
    assert call.custom.input[1::2] == "+"
    chat = [*standard.ASK, message, {"role": "tool", "tool_call_id": call.id, "content": "4"}]
    after = ask(client, {"max_tokens": 4}, chat, tools=[CUSTOM], tool_choice="none").choices[0]
    assert (after.finish_reason, after.message.tool_calls) == ("length", None)


def test_beside_tools_a_reply_is_a_call_or_the_format(client):
    reply = ask(client, standard.AS_ORDER | {"max_tokens": 64}, tools=standard.TOOLS, n=6)
    messages = [choice.message for choice in reply.choices]
    assert {bool(message.tool_calls) for message in messages} == {True, False}
    for message in messages:
        calls = message.tool_calls
        assert (
            all(map(standard.is_valid_call, calls)) if calls else standard.is_order(message.content)
        )


@pytest.mark.parametrize("tools", [{}, {"tools": standard.TOOLS}], ids=["plain", "tools"])
def test_a_stop_string_ends_free_text(client, tools):
    (free,) = ask(client, {"max_tokens": 12}, **tools).choices
    stop = free.message.content[15:22]
    (cut,) = ask(client, {"max_tokens": 12}, stop=stop, **tools).choices
    assert (free.finish_reason, cut.finish_reason) == ("length", "stop")
    assert cut.message.content == free.message.content.partition(stop)[0]


def test_a_stop_string_never_cuts_a_format(client):
    text = ask(client, standard.AS_ORDER, stop=["a", "k"]).choices[0].message.content
    assert standard.is_order(text)
    assert not {"a", "k"} & set(text)


def test_thinking_is_reported_and_counts_towards_max_tokens(client):
    reply = ask(client, standard.AS_ORDER | {"max_tokens": 80}, reasoning_effort="low")
    assert reply.choices[0].message.reasoning
    assert standard.is_order(reply.choices[0].message.content)
    assert 0 < reply.usage.completion_tokens_details.reasoning_tokens <= 20
    assert reply.usage.completion_tokens <= 80


def test_completions_continue_each_prompt(client):
    reply = client.completions.create(
        model="smol",
        prompt=["One:", "Two:"],
        n=2,
        logprobs=1,
        logit_bias={"39": 100},  # The digit 7.
        extra_body=standard.structured(regex="[0-9]{3}"),
    )
    assert [choice.text for choice in reply.choices] == ["777"] * 4
    assert reply.choices[3].logprobs.text_offset == [0, 1, 2]
    assert reply.usage.prompt_tokens == 4


def test_only_the_loaded_model_is_served(client):
    assert [model.id for model in client.models.list()] == [client.models.retrieve("smol").id]
    with pytest.raises(openai.NotFoundError):
        client.chat.completions.create(model="openai-community/gpt2", messages=standard.ASK)


def user(content):
    return {"messages": [{"role": "user", "content": content}]}


REFUSED = standard.BAD | {
    "penalty": {"frequency_penalty": 0.5},
    "two formats": standard.AS_ORDER | standard.structured(regex="a"),
    "unknown tool": {"tools": standard.TOOLS[1:], "tool_choice": standard.NAMED},
    "no tools": {"tool_choice": "required"},
    "template": {"chat_template_kwargs": {"chat_template": "{{ 1 }}"}},
    "no messages": {"messages": []},
    "long prompt": user("word " * 2000),
    "surrogate": user("\ud800"),
    "token": {"logit_bias": {"99999999": 1}},
    "nan": {"temperature": float("nan")},
    "file": user([{"type": "image_url", "image_url": {"url": __file__}}]),
    "video": user([{"type": "video_url", "video_url": {"url": "data:,"}}]),
}


@pytest.mark.parametrize("name", REFUSED)
@pytest.mark.parametrize("stream", [False, True])
def test_what_cannot_be_honoured_is_a_400(client, name, stream):
    body = {"messages": standard.ASK, "max_tokens": BUDGET, "stream": stream} | REFUSED[name]
    assert status_of(post(client, json.dumps(body))) == 400


def test_requests_that_are_not_read(client):
    body = json.dumps({"messages": standard.ASK})
    assert status_of(post(client, body, Authorization="Bearer wrong")) == 401
    assert status_of(httpx.get(f"{client.base_url}models")) == 401
    assert status_of(post(client, body, **{"Content-Type": "text/plain"})) == 415
    assert status_of(post(client, body, route="embeddings")) == 404
    assert status_of(post(client, " " * (1 << 20) + body)) == 413
    assert status_of(post(client, iter([b" " * (1 << 20), body.encode()]))) == 413
    for malformed in ("{", "[]", "[" * 100_000, b"\xff"):
        assert status_of(post(client, malformed)) == 400


def eventually(client, status):
    for _ in range(600):
        if (
            post(client, json.dumps({"messages": standard.ASK, "max_tokens": 1})).status_code
            == status
        ):
            return True
        time.sleep(0.05)
    return False


@pytest.mark.parametrize("stage", ["body", "whole", "stream"])
def test_a_full_server_says_429_until_a_connection_is_dropped(llm, monkeypatch, stage):
    monkeypatch.setattr(llm, "max_context", None)
    endless = {"messages": standard.ASK, "max_tokens": 1 << 30, "logit_bias": {"2": -100}}
    body = json.dumps(endless | {"stream": stage == "stream"})
    with serving(llm, max_requests=1) as client:
        with open_request(client, body, length=len(body) + (stage == "body")):
            assert eventually(client, 429)
        assert eventually(client, 200)


@pytest.mark.parametrize("flags", [["--api-key", ""], ["--host", ""]])
def test_the_command_refuses_flags_that_would_leave_it_open(flags, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["serve", *flags])
    assert "is empty" in capsys.readouterr().err

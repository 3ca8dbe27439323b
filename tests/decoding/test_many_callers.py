"""Concurrent calls, the queue, and the cache of earlier prompts."""

import asyncio
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from helpers import architectures
from helpers.architectures import plain_logprob

import grammarx as gx

LETTERS = gx.Regex("[a-z]{8}")
ENDLESS = (gx.Regex("[a-z]{500}"), 501)
CHAT = "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>{% endfor %}assistant: "
REQUESTS = [
    {"prompt": "one", "constraint": LETTERS},
    {"prompt": "a longer one", "constraint": gx.Regex("[0-9]{3}, then [a-c]{4}")},
    {"prompt": "two", "constraint": gx.Regex("[a-z]+"), "max_new_tokens": 5},
    {"prompt": "two", "constraint": LETTERS, "temperature": 1.0, "seed": 1},
    {"prompt": "two", "constraint": LETTERS, "temperature": 2.0, "seed": 2},
    {"prompt": "three", "constraint": LETTERS, "num_beams": 2},
]


def tiny_model(*arguments, **options):
    """Random weights are overruled at every step, so repairs would blur the counts of passes."""
    llm = architectures.tiny_model(*arguments, **options)
    llm._completion = partial(llm._completion, repair=False, describe=False)
    return llm


def watch(llm):
    """A list that gets the shape of each pass's input."""
    shapes = []
    llm.model.register_forward_pre_hook(
        lambda _, __, inputs: shapes.append(inputs["input_ids"].shape), with_kwargs=True
    )
    return shapes


def hold_until_started(llm, count):
    """Hold the first pass back until so many calls have joined the queue."""
    started, start = threading.Semaphore(0), llm._scheduler.start
    llm._scheduler.start = lambda *arguments: (start(*arguments), started.release())

    def hold(*_):
        hook.remove()
        assert all(started.acquire(timeout=60) for _ in range(count))

    hook = llm.model.register_forward_pre_hook(hold)


def from_tasks(llm):
    async def ask():
        return await asyncio.gather(*(llm.agenerate(**request) for request in REQUESTS))

    return asyncio.run(ask())


def from_threads(llm):
    with ThreadPoolExecutor(len(REQUESTS)) as pool:
        return list(pool.map(lambda request: llm.generate(**request), REQUESTS))


@pytest.mark.parametrize("ask_all", [from_tasks, from_threads])
@pytest.mark.parametrize("name", ["llama", "jamba"])
def test_concurrent_calls_share_passes_and_write_what_they_write_alone(name, ask_all):
    llm = tiny_model(name)
    shapes = watch(llm)
    alone = [llm.generate(**request).text for request in REQUESTS]
    passes_alone = len(shapes)
    shapes.clear()
    hold_until_started(llm, len(REQUESTS))
    assert [result.text for result in ask_all(llm)] == alone
    assert len(shapes) < passes_alone * 0.6


def test_a_call_joins_one_in_progress_and_both_keep_their_numbers():
    llm = tiny_model("mistral")
    shapes = watch(llm)
    stream = llm.stream("the first caller", LETTERS)
    next(stream)
    late = llm.generate("late", gx.Regex("[0-9]{3}"))
    assert (2, 1) in shapes
    list(stream)
    for prompt, result in [("the first caller", stream.result), ("late", late)]:
        expected = plain_logprob(llm.model, llm.tokenizer.encode(prompt), result.tokens)
        assert result.logprob == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("where", ["callback", "pass"])
def test_one_call_fails_alone(where):
    llm = tiny_model("llama")
    expected = llm.generate("good", LETTERS).text
    [poison] = llm.tokenizer.encode("!")

    def refuse(_, __, inputs):
        if (inputs["input_ids"] == poison).any():
            raise ZeroDivisionError

    llm.model.register_forward_pre_hook(refuse, with_kwargs=True)
    good = llm.stream("good", LETTERS)
    first = next(good)
    options = {"check": lambda text, done: 1 / (3 - len(text))} if where == "callback" else {}
    with pytest.raises(ZeroDivisionError):
        llm.generate("bad", gx.Regex("[a-z][!?][!]" if where == "pass" else "a{4}"), **options)
    assert first + "".join(good) == expected


def test_the_queue_is_bounded_and_cancelling_frees_a_place():
    llm = tiny_model("llama", max_batch_size=1, max_queue=1)
    shapes, may_run = watch(llm), threading.Event()
    llm.model.register_forward_pre_hook(lambda *_: may_run.wait(60) and None)

    async def ask():
        running = asyncio.create_task(llm.agenerate("one", *ENDLESS))
        waiting = asyncio.create_task(llm.agenerate("two", LETTERS))
        await asyncio.sleep(0)
        with pytest.raises(gx.QueueFullError, match="max_queue"):
            await llm.agenerate("three", LETTERS)
        while not shapes:
            await asyncio.sleep(0.001)
        running.cancel()
        await asyncio.wait([running])
        may_run.set()
        return await asyncio.gather(waiting, llm.agenerate("three", LETTERS))

    assert all(LETTERS.matches(result.text) for result in asyncio.run(ask()))
    assert len(shapes) < 50
    assert {rows for rows, _ in shapes} == {1}


def test_a_dropped_stream_costs_no_more_passes():
    llm = tiny_model("llama")
    shapes = watch(llm)
    next(llm.stream("one", *ENDLESS))
    llm.generate("two", LETTERS)
    assert {rows for rows, _ in shapes} == {1}


def test_a_bad_request_is_raised_before_anything_is_read():
    llm = tiny_model("llama")

    async def ask():
        async with llm.astream("one", LETTERS, 3):
            pytest.fail("the budget is too small")

    with pytest.raises(gx.BudgetError):
        asyncio.run(ask())


def test_a_check_may_use_the_model():
    llm = tiny_model("llama", max_batch_size=2, max_queue=0)

    def check(text, done):
        return not done or llm.generate(text, gx.Choice(["y", "n"])).text in "yn"

    results = llm.generate(["a", "b", "c"], LETTERS, check=check)
    assert all(LETTERS.matches(result.text) for result in results)


def tokens_read(shapes):
    count = sum(rows * width for rows, width in shapes)
    shapes.clear()
    return count


def test_earlier_turns_and_a_shared_system_prompt_are_read_once():
    llm = tiny_model("gemma2", CHAT)
    shapes = watch(llm)
    system = {"role": "system", "content": "rules " * 40}
    chats = [[system, {"role": "user", "content": word}] for word in ("one", "two", "six")]
    first, *_ = llm.generate(chats, LETTERS)
    assert 240 < tokens_read(shapes) < 240 + 150
    chat = [*chats[0], {"role": "assistant", "content": first.text}, chats[1][1]]
    second = llm.generate(chat, LETTERS)
    new = llm.tokenizer.encode("<|end|>user: two<|end|>assistant: " + second.text)
    assert tokens_read(shapes) == len(new) + 1
    ids = llm.tokenizer.encode(llm.tokenizer.apply_chat_template(chat, tokenize=False))
    assert second.logprob == pytest.approx(plain_logprob(llm.model, ids, second.tokens), abs=1e-3)


def test_the_cache_of_prompts_is_bounded_and_drops_the_least_recently_used():
    token_bytes = 2 * 2 * 16 * 4
    llm = tiny_model("llama", prefix_cache_bytes=250 * token_bytes)
    shapes = watch(llm)

    def is_read_again(letter):
        llm.generate(letter * 100, None, 1)
        return tokens_read(shapes) == 100

    assert [is_read_again(letter) for letter in "abacab"] == [True, True, False, True, False, True]


@pytest.mark.parametrize(("length", "count"), [(100, 12), (400, 1)])
def test_ranking_copies_a_bounded_number_of_cached_tokens(length, count):
    llm, held = tiny_model("llama"), []
    llm.model.register_forward_pre_hook(
        lambda _, __, inputs: held.append(inputs["attention_mask"].numel()), with_kwargs=True
    )
    prompts = [chr(65 + number) * length for number in range(count)]
    rankings = llm.rank(prompts, [str(number) for number in range(10, 70)])
    assert [len(ranking) for ranking in rankings] == [60] * count
    assert max(held) < 2 * 8192


def test_training_the_model_empties_the_cache_of_prompts():
    llm, prompt = tiny_model("llama"), "a prompt that is long enough to be kept"
    llm.generate(prompt, LETTERS)
    llm.model.model.layers[0].mlp.up_proj.weight.data *= 1.1
    result = llm.generate(prompt, LETTERS)
    expected = plain_logprob(llm.model, llm.tokenizer.encode(prompt), result.tokens)
    assert result.logprob == pytest.approx(expected, abs=1e-4)


def test_a_lone_call_runs_in_the_callers_thread():
    llm, seen = tiny_model("llama"), set()
    llm.model.register_forward_pre_hook(lambda *_: seen.add(torch.is_inference_mode_enabled()))
    with torch.inference_mode():
        llm.generate("one", LETTERS)
    assert seen == {True}


def test_a_model_that_has_run_still_pickles():
    llm = architectures.tiny_model("llama")
    first = llm.generate("one", LETTERS)
    assert pickle.loads(pickle.dumps(llm)).generate("one", LETTERS) == first


@pytest.mark.parametrize("is_terminal", [True, False])
def test_a_list_shows_its_progress_on_a_terminal(is_terminal, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    tiny_model("llama").generate(["a", "b", "c"], LETTERS)
    assert ("3/3" in capsys.readouterr().err) == is_terminal


@pytest.mark.parametrize(("options", "is_shown"), [({}, False), ({"progress": True}, True)])
def test_an_awaited_list_shows_its_progress_when_asked(options, is_shown, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    asyncio.run(tiny_model("llama").agenerate(["a", "b", "c"], LETTERS, **options))
    assert ("3/3" in capsys.readouterr().err) == is_shown

"""Streams of growing values and of events, retries, and prefilled answers."""

import asyncio
import json
import random

import pytest
from helpers.architectures import tiny_model
from pydantic import BaseModel, Field, field_validator

import grammarx as gx
from grammarx.decoding.partial_json import GrowingValue

CHAT = "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>{% endfor %}assistant: "


class Person(BaseModel):
    name: str = Field(pattern="^[a-z]{4}$")
    age: int = Field(ge=10, le=99)


def grows_into(before, after):
    if isinstance(before, dict):
        return all(key in after and grows_into(part, after[key]) for key, part in before.items())
    if isinstance(before, list):
        return len(before) <= len(after) and all(map(grows_into, before, after))
    if isinstance(before, str):
        return after.startswith(before)
    return type(before) is type(after) and before == after


def random_value(dice, depth=0):
    kind = dice.randrange(5 if depth < 3 else 3)
    if kind == 0:
        return dice.choice([36, -120, 0, 2.5e-7, -0.75, 10**25, True, False, None])
    if kind < 3:
        return "".join(dice.choices('ae1-."\\\n{]é😀', k=dice.randrange(5)))
    items = [random_value(dice, depth + 1) for _ in range(dice.randrange(4))]
    return items if kind == 3 else {f'"key {at}': item for at, item in enumerate(items)}


@pytest.mark.parametrize("style", [{}, {"indent": 1, "ensure_ascii": False}])
def test_a_value_only_grows_wherever_its_text_is_cut(style):
    dice = random.Random(0)
    for _ in range(200):
        value = random_value(dice)
        text, growing = json.dumps(value, **style), GrowingValue()
        shown = [one for end in range(len(text) + 1) for one in growing.read(text[:end], False)]
        shown += growing.read(text, is_whole=True)
        assert shown[-1] == value
        assert all(map(grows_into, shown, shown[1:])), text


def read_async(stream, view):
    async def read():
        return [item async for item in view(stream)]

    return asyncio.run(read())


def test_values_show_each_part_once_it_is_certain():
    llm = tiny_model("llama")
    stream = llm.stream("Who?", Person, repair=False)
    values = list(stream.values())
    person = stream.result.value
    assert values[-1] == person.model_dump()
    assert {value["age"] for value in values if "age" in value} == {person.age}
    assert {"name": person.name[:2]} in values
    from_task = read_async(llm.astream("Who?", Person, repair=False), lambda one: one.values())
    assert from_task[-1] == values[-1]
    with pytest.raises(gx.InvalidInputError, match="needs a type or a schema"):
        next(llm.stream("Who?", gx.Regex("[0-9]+")).values())


def test_an_async_stream_gives_the_text_of_generate():
    llm, letters = tiny_model("llama"), gx.Regex("[a-zé]{9}")
    stream = llm.astream("Who?", letters)
    pieces = read_async(stream, lambda one: one)
    assert "".join(pieces) == stream.result.text == llm.generate("Who?", letters).text


def test_thinking_and_tool_calls_come_as_events():
    def greet(name: Person):
        """Say hello."""

    llm, tools = tiny_model("llama", CHAT), gx.Tools([greet], "hermes", "required", parallel=False)
    stream = llm.stream("Who?", tools, think=3)
    for events in (
        list(stream.events()),
        read_async(llm.astream("Who?", tools, think=3), lambda one: one.events()),
    ):
        texts = {e.kind: "".join(o.text for o in events if o.kind == e.kind) for e in events}
        [call] = stream.result.value
        assert [event.name for event in events if event.kind == "call"] == ["greet"]
        assert json.loads(texts["arguments"]) == {"name": call.arguments["name"].model_dump()}
        assert texts["thinking"] == stream.result.thinking


def refusing(count):
    """A type whose validator refuses the first few different names that it sees."""
    refused = []

    class Picky(Person):
        @field_validator("name")
        @classmethod
        def is_new(cls, name):
            if len(refused) < count and name not in refused:
                refused.append(name)
            if name in refused:
                raise ValueError(f"{name} is taken")
            return name

    return Picky, refused


@pytest.mark.parametrize("template", [CHAT, None])
def test_a_refused_output_is_retried_with_the_reason_in_view(template):
    llm, prompts = tiny_model("llama", template, prefix_cache_bytes=0), []
    llm.model.register_forward_pre_hook(
        lambda _, __, inputs: prompts.append(llm.tokenizer.decode(inputs["input_ids"][0])),
        with_kwargs=True,
    )
    picky, refused = refusing(2)
    result = llm.generate("Who?", picky, max_retries=2, temperature=1.0, seed=0)
    assert result.value.name not in refused
    last = max(prompts, key=len)
    assert len(refused) == 2
    assert all(f"name: Value error, {name} is taken" in last for name in refused)


def test_retries_stop_at_their_cap_and_a_stream_shows_only_the_last():
    picky, refused = refusing(9)
    stream = tiny_model("llama", CHAT).stream("Who?", picky, max_retries=1, temperature=1.0, seed=0)
    assert list(stream) == [stream.result.text]
    with pytest.raises(gx.NoValidOutputError, match="is taken"):
        _ = stream.result.value
    assert len(refused) == 2


def test_a_quote_takes_each_prompt_as_its_source():
    prompts = ["red fox", "blue hen"]
    results = tiny_model("llama", CHAT).generate(prompts, gx.Quote(), system="Quote it.")
    assert all(result.text in prompt for result, prompt in zip(results, prompts, strict=True))


def test_max_context_bounds_the_prompt_and_the_output():
    llm = tiny_model("llama", max_context=10)
    assert len(llm.generate("x" * 6, gx.Regex("[a-z]+"), repair=False).tokens) <= 3
    with pytest.raises(gx.InvalidInputError, match="at most 10"):
        llm.generate("x" * 10)


def test_a_last_assistant_message_is_continued(smollm2):
    chat = [
        {"role": "user", "content": "Name a country and its capital."},
        {"role": "assistant", "content": "The capital of Japan is"},
    ]
    cities = gx.Choice([" Paris", " Tokyo", " Rome"])
    assert smollm2.generate(chat, cities, describe=False).text == " Tokyo"

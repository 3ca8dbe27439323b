"""Formats that are learned from chat templates, judged by the templates' own rendering."""

import json
import pickle
import random
from pathlib import Path

import pytest
from helpers.templates import (
    DEFINITIONS,
    faults,
    own_part,
    rendered,
    trl_tokenizer,
    with_template,
)
from oracle import passes, vocabulary_of

import grammarx as gx

FAMILIES = ["deepseekv3", "deepseekv4_1_flash", "gemma4", "glm4_7", "gptoss", "inkling"]
FAMILIES += ["lfm2_2_5_v2", "llama3_1", "muse_spark", "olmo3_instruct", "qwen3_coder_v2"]
FAMILIES += ["deepseek_r1_distill"]

EACH_ARGUMENT = "{% for key, value in c.function.arguments.items() %}"
JSON_VALUE = "{{ value if value is string else value | tojson }}"
NESTED_TAGS = (
    "{% macro tags(value) %}{% if value is mapping %}"
    "{% for k, v in value.items() %}<:{{ k }}>{{ tags(v) }}</:{{ k }}>{% endfor %}"
    "{% elif value is string %}{{ value }}{% elif value is iterable %}"
    "{% for v in value %}<:li>{{ tags(v) }}</:li>{% endfor %}"
    "{% else %}{{ value | tojson }}{% endif %}{% endmacro %}"
)
MADE_UP = {
    "name as key": '<do>{"{{ c.function.name }}": {{ c.function.arguments | tojson }}}</do>',
    "name last": (
        '<do>{"args": {{ c.function.arguments | tojson }}, "fn": "{{ c.function.name }}"}</do>'
    ),
    "name in id": "<do>{{ c.id }}<with>{{ c.function.arguments | tojson }}</do>",
    "id and counter": (
        "<do n={{ loop.index }} id={{ c.id }}>{{ c.function.name }}: "
        "{{ c.function.arguments | tojson(indent=2) }}</do>"
    ),
    "no empty arguments": (
        "<do>{{ c.function.name }}{% if c.function.arguments %}"
        "<with>{{ c.function.arguments | tojson }}{% endif %}</do>"
    ),
    "name as tag": (
        "<use:{{ c.function.name }}>" + EACH_ARGUMENT + "<p {{ key }}>" + JSON_VALUE + "</p>"
        "{% endfor %}</use:{{ c.function.name }}>"
    ),
    "indented": '{{ "      " }}<do>{{ c.function.name }} {{ c.function.arguments | tojson }}</do>',
    "no closing tags": (
        "<do>{{ c.function.name }}"
        + EACH_ARGUMENT
        + "<k>{{ key }}<v>"
        + JSON_VALUE
        + "{% endfor %}"
        "</do>"
    ),
    "nested tags": "<do>{{ c.function.name }}\n{{ tags(c.function.arguments) }}</do>",
}


def made_up(call):
    return with_template(
        NESTED_TAGS + "{% for m in messages %}<{{ m.role }}>{{ m.content or '' }}"
        "{% for c in m.tool_calls or [] %}" + call + "{% endfor %}<end>{% endfor %}"
        "{% if add_generation_prompt %}<assistant>{% endif %}"
    )


@pytest.mark.parametrize("name", [*FAMILIES, *MADE_UP])
def test_a_templates_own_calls_are_allowed_and_read_back(name):
    tokenizer = made_up(MADE_UP[name]) if name in MADE_UP else trl_tokenizer(name)
    format = gx.ToolFormat.from_tokenizer(tokenizer)
    assert list(faults(tokenizer, format, random.Random(name), cases=3, walks=2)) == []
    assert eval(repr(format), vars(gx)) == format
    tools = gx.Tools(DEFINITIONS, format)
    assert gx.from_json(tools.to_json()) == pickle.loads(pickle.dumps(tools)) == tools


@pytest.mark.parametrize("name", ["gemma4", "muse_spark", "qwen3", "lfm2_2_5_v2"])
def test_a_stream_adds_up_to_the_message(name):
    tokenizer = trl_tokenizer(name)
    format = gx.ToolFormat.from_tokenizer(tokenizer)
    calls = [("book", {"text": 'a "b" }', "seats": 2}), ("book_all", {"tags": ["x"]})]
    written = own_part(gx.Tools(DEFINITIONS, format, "required", True), rendered(tokenizer, calls))
    tools = gx.Tools(DEFINITIONS, format, parallel=True)
    for text in (
        written if format.answer else f"Let me <see>.\n{written}",
        f"{format.answer}a < b",
    ):
        stream = tools.stream()
        early = [event for character in text for event in stream.feed(character)]
        events = [*early, *stream.close()]
        message = tools.message(text, openai=True)
        assert "".join(e.text for e in events if e.kind == "text") == (message["content"] or "")
        streamed = [
            {
                "name": event.name,
                "arguments": "".join(e.text for e in events if e.index == event.index),
            }
            for event in early
            if event.kind == "call"
        ]
        assert streamed == [call["function"] for call in message.get("tool_calls", [])]


def test_a_stream_names_a_call_before_its_arguments_end():
    stream = gx.Tools(DEFINITIONS).stream()
    assert stream.feed("<think>Hm</think>Sure <tool") == [
        gx.Event("thinking", "Hm"),
        gx.Event("text", "Sure"),
    ]
    call, arguments = stream.feed('_call>\n{"name": "book", "arguments": {"text": "Os')
    assert (call.kind, call.name, arguments.text) == ("call", "book", '{"text": "Os')
    with pytest.raises(gx.InvalidInputError, match="cut off"):
        stream.close()


def test_text_comes_before_a_call_that_opens_in_the_same_piece():
    events = (
        gx.Tools(DEFINITIONS).stream().feed('Sure. <tool_call>\n{"name": "book", "arguments": {')
    )
    assert [event.kind for event in events] == ["text", "call", "arguments"]


def test_markers_inside_arguments_may_be_special_tokens():
    marks = ["<|tool_call>", "<tool_call|>", '<|"|>']
    pieces = [*marks, *map(chr, range(32, 127))]
    plain = vocabulary_of(*pieces)
    texts = [*(piece.encode() for piece in pieces), None]
    vocabulary = gx.Vocabulary(texts, plain.eos_ids, {mark: i for i, mark in enumerate(marks)})
    unique = {"type": "array", "items": {"type": "string"}, "uniqueItems": True}
    format = gx.ToolFormat.from_tokenizer(trl_tokenizer("gemma4"))
    tools = gx.Tools({"f": {"properties": {"a": unique}}}, format, "required")
    automaton = gx.compile(tools, vocabulary)

    def tokens(text):
        return [0, *(2 if c == '"' else pieces.index(c) for c in text), 1]

    assert passes(automaton, tokens('call:f{a:["x","y"]}'))
    assert not passes(automaton, tokens('call:f{a:["x","x"]}'))


@pytest.mark.parametrize(
    ("tokenizer", "reason"),
    [
        (lambda: trl_tokenizer("smollm2"), "writes no tool calls"),
        (
            lambda: made_up(
                "<do>{{ c.function.name }} {{ c.function.arguments | tojson | tojson }}"
            ),
            "",
        ),
    ],
)
def test_a_template_that_cannot_be_learned_is_refused(tokenizer, reason):
    with pytest.raises(gx.UnsupportedError, match=f"gpt2: .*{reason}.*format="):
        gx.ToolFormat.from_tokenizer(tokenizer())
    with pytest.raises(gx.InvalidInputError, match="no chat template"):
        gx.ToolFormat.from_tokenizer(with_template(None))


def test_stored_formats_keep_their_meaning():
    golden = Path(__file__).parents[2] / "golden" / "format-2"
    stored = (golden / "tools-styled.json").read_text(encoding="utf-8")
    tools = gx.from_json(stored)
    text = "<tool_call>\n<function=f>\n<parameter=a>\n12\n</parameter>\n</function>\n</tool_call>"
    assert tools.parse(text) == [gx.ToolCall("f", {"a": "12"})]
    assert not tools.matches(text.replace("=a", "=b"))
    assert json.loads(tools.to_json()) == json.loads(stored)
    unset = gx.from_json((golden / "tools-no-format.json").read_text(encoding="utf-8"))
    assert unset.follows_template
    assert not gx.from_json(gx.Tools(unset.tools, "hermes").to_json()).follows_template

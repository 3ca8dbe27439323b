"""Prompts under real chat templates: nothing fails or is dropped, and thinking is as asked."""

import copy
import re

import pytest
from helpers.templates import QUESTION, trl_tokenizer, with_template
from helpers.tools import weather

import grammarx as gx
from grammarx.chat import ChatTemplate, assistant_message

ADD = gx.Tool("add", gx.Regex("[0-9]+ plus [0-9]+"), "Adds.")
CALLS = [
    {
        "id": "call_1",
        "type": "function",
        "function": {"name": "weather", "arguments": '{"city": "W3"}'},
    },
    {"function": {"name": "weather", "arguments": {"city": "W4"}}},
    {"id": "call_3", "type": "custom", "custom": {"name": "add", "input": "W5"}},
]
UNTIDY = [
    {"role": "developer", "content": "W0"},
    {"role": "user", "content": [{"type": "text", "text": "W1"}]},
    {"role": "user", "content": "W2"},
    {"role": "assistant", "content": None, "tool_calls": CALLS},
    {"role": "tool", "tool_call_id": "call_1", "content": "W6"},
    {"role": "tool", "name": "weather", "content": {"sky": "W7"}},
    {"role": "tool", "content": [{"type": "text", "text": "W8"}]},
    {"role": "assistant", "content": "W9"},
    {"role": "system", "content": "WA"},
    {"role": "user", "content": "WB"},
]


def render(name, *arguments, **options):
    return ChatTemplate(trl_tokenizer(name)).render(*arguments, **options)


@pytest.mark.parametrize(
    "name", ["deepseekv3", "gemma", "gemma4", "gptoss", "idefics3", "llama3_1", "qwen3_6"]
)
def test_an_untidy_chat_comes_out_whole(name):
    given = copy.deepcopy(UNTIDY)
    text = render(name, given, gx.Tools([weather, ADD]), system="WC", description="WD").text
    assert sorted(re.findall(r"\bW[0-9A-D]\b", text)) == [f"W{c}" for c in "0123456789ABCD"]
    assert "Forecast the weather." in text
    assert " plus " in text
    assert given == UNTIDY


@pytest.mark.parametrize(
    ("name", "closed", "opened", "closing"),
    [
        ("qwen3", "<think>\n\n</think>\n\n", "assistant\n<think>\n", "\n</think>\n\n"),
        ("qwen3_thinking_2507", "<think>\n\n</think>\n\n", "t\n<think>\n", "\n</think>\n\n"),
        ("deepseek_r1_distill", "｜><think>\n\n</think>\n\n", "｜><think>\n", "\n</think>\n\n"),
        ("glm5", "<|assistant|></think>", "<|assistant|><think>", "</think>"),
        ("gemma4", "<|turn>model\n", "model\n<|channel>thought\n", "\n<channel|>"),
        (
            "gptoss",
            "assistant<|channel|>final<|message|>",
            "assistant<|channel|>analysis<|message|>",
            "<|end|><|start|>assistant<|channel|>final<|message|>",
        ),
    ],
)
def test_thinking_is_closed_or_opened_in_the_models_own_way(name, closed, opened, closing):
    template = ChatTemplate(trl_tokenizer(name))
    assert template.render("Hi", gx.Regex("a")).text.endswith(closed)
    chat = template.render("Hi", gx.Regex("a"), think=True)
    assert chat.text.endswith(opened)
    assert chat.thinking.closing == closing
    own = template.render([QUESTION], gx.Until("</think>") + "a").text
    as_it_comes = {"tokenize": False, "add_generation_prompt": True}
    assert own == trl_tokenizer(name).apply_chat_template([QUESTION], **as_it_comes)


@pytest.mark.parametrize(
    "source",
    [
        "{{ tools | length }}{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}",
        "{{ tools | tojson }}{% for m in messages if m.role != 'system' or not tools %}"
        "<{{ m.role }}>{{ m.content }}{% for c in m.tool_calls or [] if tools %}"
        "<do>{{ c.function | tojson }}</do>{% endfor %}<end>{% endfor %}",
    ],
    ids=["it needs a list of tools", "tools change what it shows"],
)
def test_a_chat_comes_out_whole_with_and_without_tools(source):
    for tools in (None, gx.Tools([weather, ADD])):
        text = ChatTemplate(with_template(source)).render(UNTIDY, tools).text
        assert sorted(re.findall("W[0-9AB]", text)) == [f"W{c}" for c in "0123456789AB"]


def test_blanks_may_precede_a_call_only_where_the_prompt_leaves_them_out():
    tools = gx.Tools([weather], choice="required")
    call = tools.format.write([("weather", '{"city": "Oslo"}')])
    assert not render("qwen3", "Hi", tools).constraint.matches(f"\n{call}")
    own_thinking = render("qwen3", "Hi", gx.Until("</think>") + tools).constraint
    assert own_thinking.matches(f"Hm</think>\n\n{call}")


def test_a_template_without_thinking_has_no_marks():
    assert render("smollm2", "Hi", think=True).thinking is None


def test_tools_follow_the_template_and_the_callers_object_reads_the_reply():
    tools = gx.Tools([weather], parallel=True)
    hermes = tools.format.write([("weather", '{"city": "12"}')])
    for name in ("qwen3_coder", "llama3_1"):
        bound = render(name, "Hi", tools & gx.Avoid("Paris")).constraint
        text = bound.parts[0].format.write([("weather", '{"city": "12"}')])
        assert bound.matches(text)
        assert text != hermes
        assert tools.parse(text) == tools.parse(hermes) == [gx.ToolCall("weather", {"city": "12"})]
    assert not bound.matches('{"name": "rain", "parameters": {}}')
    named = gx.Tools([weather], "hermes")
    assert render("qwen3_coder", "Hi", named).constraint.format == named.format


def test_a_typed_answer_beside_calls_gets_its_header():
    either = gx.Tools([weather], choice="required") | gx.JsonSchema(int)
    bound = render("gptoss", "Hi", either).constraint
    assert not bound.matches("7")
    assert assistant_message(bound, "<|channel|>final<|message|>7")["content"] == "7"


def test_call_ids_agree_with_the_stream_and_differ_between_turns():
    tools = gx.Tools([weather])
    text = tools.format.write([("weather", '{"city": "Oslo"}')])
    ids = set()
    for question in ("One", "Two"):
        bound = render("smollm2", question, tools).constraint
        ids.add(call_id := bound.message(text)["tool_calls"][0]["id"])
        assert bound.stream().feed(text)[0].id == call_id
    assert len(ids) == 2


def test_a_last_assistant_message_is_continued():
    chat = [QUESTION, {"role": "assistant", "content": "Sure: "}]
    assert render("qwen3", chat).text.endswith("</think>\n\nSure: ")
    with pytest.raises(gx.InvalidInputError, match="leave out think"):
        render("qwen3", chat, think=True)


def test_images_pass_through_or_are_refused():
    chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Hi"}]}]
    assert "<image>" in render("smolvlm_v2", chat, system="Be brief.").text
    with pytest.raises(gx.InvalidInputError, match="only text, not a part of type image"):
        render("smollm2", chat)


def test_template_options_pass_through():
    template = ChatTemplate(with_template("{{ messages[0].content }}[{{ effort }}]"))
    assert template.render("Hi", chat_template_kwargs={"effort": "low"}).text == "Hi[low]"
    with pytest.raises(gx.InvalidInputError, match="cannot set chat_template"):
        template.render("Hi", chat_template_kwargs={"chat_template": "x"})


@pytest.mark.parametrize(
    "message",
    [
        {"content": "Hi"},
        {"role": "user", "content": 3},
        {"role": "assistant", "tool_calls": [{"function": {}}]},
        {"role": "assistant", "tool_calls": "weather"},
    ],
)
def test_a_malformed_message_is_named(message):
    with pytest.raises(gx.InvalidInputError, match="message 1"):
        render("smollm2", [QUESTION, message])

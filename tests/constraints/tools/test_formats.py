"""Each format against its maker's encoder or chat template. trl ships copies of the templates."""

import json

import pytest
from helpers.tools import OPENAI, weather
from oracle import passes
from tokenizers_for_tests import hub_tokenizer, llama3, package_file, tekken

import grammarx as gx
from grammarx.decoding.prompts import encode_prompt

CALLS = [("weather", {"city": 'São "Paulo"', "days": 2}), ("search", {"query": "rain"})]
QUESTION = [{"role": "user", "content": "Will it rain?"}]


def template(name):
    return package_file("trl", f"chat_templates/{name}.jinja").read_text(encoding="utf-8")


def render(name, messages, **options):
    return hub_tokenizer("openai-community/gpt2").apply_chat_template(
        messages, chat_template=template(name), tokenize=False, **options
    )


def found(tools, text):
    return [(call.name, call.arguments) for call in tools.parse(text)]


@pytest.mark.parametrize(
    ("name", "format", "ending", "count", "content"),
    [
        ("qwen2_5", "hermes", "<|im_end|>\n", 2, "Let me look."),
        ("qwen3", "hermes", "<|im_end|>\n", 2, ""),
        ("llama3_1", "llama3", "<|eot_id|>", 1, ""),
        ("llama3_2", "llama3", "<|eot_id|>", 1, ""),
        ("mistral_medium_3_5", "mistral-v11", "<|endoftext|>", 2, "Let me look."),
        ("gptoss", "harmony", "", 1, "I should look."),
    ],
)
def test_what_a_template_writes_is_allowed_and_read_back(name, format, ending, count, content):
    tools = gx.Tools([weather, OPENAI], format, parallel=count > 1)
    calls = [{"function": {"name": n, "arguments": arguments}} for n, arguments in CALLS[:count]]
    chat = [*QUESTION, {"role": "assistant", "content": content, "tool_calls": calls}]
    prompt = render(name, QUESTION, tools=tools.definitions, add_generation_prompt=True)
    whole = render(name, chat, tools=tools.definitions)
    reply = whole.removeprefix(prompt).removesuffix(ending).removesuffix("</s>")
    assert "Forecast the weather." in prompt
    assert tools.matches(reply)
    assert found(tools, reply) == CALLS[:count]
    if format != "harmony":  # Its reasoning is no part of the message.
        again = render(name, [*QUESTION, tools.message(reply)], tools=tools.definitions)
        assert again == whole


def test_llama3s_encoder():
    from llama_models.datatypes import RawMessage, ToolCall, ToolPromptFormat
    from llama_models.llama3.chat_format import ChatFormat
    from llama_models.llama3.tokenizer import Tokenizer

    name, arguments = CALLS[0]
    call = ToolCall(call_id="1", tool_name=name, arguments=arguments)
    encoder = ChatFormat(Tokenizer.get_instance())
    message = RawMessage(role="assistant", content="", tool_calls=[call])
    tokens, _ = encoder.encode_message(message, ToolPromptFormat.json)
    tokens = tokens[len(encoder._encode_header("assistant")) : -1]
    vocabulary, _ = llama3()
    tools = gx.Tools([weather], "llama3")
    automaton = gx.compile(tools, vocabulary)
    assert passes(automaton, tokens)
    assert passes(automaton, [vocabulary.special["<|python_tag|>"], *tokens])
    assert found(tools, vocabulary._spell(tokens).decode()) == CALLS[:1]


def test_mistrals_encoder():
    from mistral_common.protocol.instruct.messages import AssistantMessage
    from mistral_common.tokens.tokenizers.instruct import InstructTokenizerV3
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    tokenizer = Tekkenizer.from_file(package_file("mistral_common", "data/tekken_240718.json"))
    calls = [
        {"id": f"abcDEF00{i}", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for i, (name, arguments) in enumerate(CALLS)
    ]
    message = AssistantMessage(tool_calls=calls)
    tokens = InstructTokenizerV3(tokenizer).encode_assistant_message(message, False)[:-1]
    vocabulary, _ = tekken()
    tools = gx.Tools([weather, OPENAI], "mistral", parallel=True)
    text = vocabulary._spell(tokens).decode()
    assert passes(gx.compile(tools, vocabulary), tokens)
    assert found(tools, text) == CALLS
    assert [call.id for call in tools.parse(text)] == ["abcDEF000", "abcDEF001"]


def prompt_text(chat_template, messages, constraint, monkeypatch):
    tokenizer = hub_tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct")
    monkeypatch.setattr(tokenizer, "chat_template", chat_template or tokenizer.chat_template)
    return tokenizer.decode(encode_prompt(tokenizer, messages, constraint))


def test_a_template_that_knows_tools_is_given_them(monkeypatch):
    tools = gx.Tools([weather])
    text = prompt_text(template("qwen3"), QUESTION, gx.Until("</think>") + tools, monkeypatch)
    assert text == render("qwen3", QUESTION, tools=tools.definitions, add_generation_prompt=True)


def test_a_template_that_ignores_tools_is_told_in_words(monkeypatch):
    tools = gx.Tools([weather])
    reply = '<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call>'
    chat = [{"role": "system", "content": "Be brief."}, *QUESTION, tools.message(reply)]
    text = prompt_text(None, [*chat, {"role": "tool", "content": "Sunny"}], tools, monkeypatch)
    assert text.count("<|im_start|>system") == 1
    for shown in ("Be brief.", "Forecast the weather.", reply, "Sunny"):
        assert shown in text
    assert chat[0] == {"role": "system", "content": "Be brief."}

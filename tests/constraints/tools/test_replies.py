"""Thinking, endings, names and messages, in the formats that have names."""

import pytest
from helpers.tools import weather

import grammarx as gx
from grammarx.chat import assistant_message, reply_reader


def hermes(name, arguments):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


OSLO, ROME = (hermes("weather", f'{{"city": "{city}"}}') for city in ("Oslo", "Rome"))


@pytest.mark.parametrize(
    ("text", "cities"),
    [
        (f"<think>Maybe {ROME}</think>{OSLO}", ["Oslo"]),
        (f"Maybe {ROME}, or <tool_call>?</think>\n\n{OSLO}", ["Oslo"]),
        (f"Maybe {ROME}</think>No.", []),
        (f"<think>Maybe {ROME}", []),
        (hermes("weather", '{"city": "</think>"}'), ["</think>"]),
    ],
)
def test_a_call_in_the_thinking_is_never_returned(text, cities):
    tools = gx.Tools([weather], parallel=True)
    assert [call.arguments["city"] for call in tools.parse(text)] == cities
    assert "Maybe" not in tools.message(text)["content"]


def test_a_newline_may_follow_the_last_call():
    assert gx.Tools([weather], choice="required", parallel=True).matches(f"{OSLO}\n{ROME}\n")


def test_free_text_input_does_not_run_into_the_next_call():
    shell = [{"type": "custom", "name": "shell"}]
    assert not gx.Tools(shell).matches(f"{hermes('shell', 'ls')}\n{hermes('shell', 'pwd')}")
    call = '{"name": "shell", "parameters": ls}'
    assert len(gx.Tools(shell, "llama3").parse(f"{call}; {call}")) == 1


def test_a_name_is_whatever_the_format_can_spell():
    spaced = [{"name": "Tide Table (é)"}]
    assert gx.Tools(spaced).parse(hermes("Tide Table (é)", "{}"))[0].name == "Tide Table (é)"
    for tools, format in ((spaced, "harmony"), ([{"name": 'a"b'}], "hermes")):
        with pytest.raises(gx.InvalidConstraintError, match="rename"):
            gx.Tools(tools, format)


def test_openais_client_validates_the_message():
    chat = pytest.importorskip("openai.types.chat")
    tools = gx.Tools([weather, gx.Tool("add", gx.Regex("[0-9+]+"))], parallel=True)
    message = tools.message(f"{OSLO}\n{hermes('add', '1+2')}", openai=True)
    function, custom = chat.ChatCompletionMessage.model_validate(message).tool_calls
    assert (function.function.arguments, custom.custom.input) == ('{"city": "Oslo"}', "1+2")
    choice = {"type": "function", "function": {"name": "weather"}}
    assert gx.Tools([weather], choice=choice).choice == "weather"


def test_a_definition_shows_each_parameters_own_keywords():
    parameters = gx.Tools([weather]).definitions[0]["function"]["parameters"]
    assert parameters["properties"]["unit"] == {"enum": ["c", "f"], "type": "string"}
    assert parameters.keys() == {"type", "properties", "required"}


def test_a_reply_is_a_call_or_a_typed_answer():
    either = gx.Tools([weather], "json", "required") | gx.JsonSchema({"required": ["degrees"]})
    call, answer = '{"name": "weather", "arguments": {"city": "Oslo"}}', '{"degrees": 20}'
    assert assistant_message(either, call)["tool_calls"][0]["function"]["name"] == "weather"
    assert assistant_message(either, answer) == {"role": "assistant", "content": answer}
    for text, kinds in ((call, ["call", "arguments"]), (answer, ["text"])):
        reader = reply_reader(either)
        assert [event.kind for event in (*reader.feed(text), *reader.close())] == kinds

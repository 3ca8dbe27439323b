import datetime
import functools
import json
import pickle
import random
import re
from typing import Annotated

import jsonschema
import lark
import pytest
from helpers import tools as defined
from helpers.tools import ALL, Meeting, Unit, weather
from oracle import BYTES, passes, random_walk
from pydantic import BaseModel, Field

import grammarx as gx
from grammarx.constraints.tools.formats import FORMATS

MARKERS = ["<tool_call>", "</tool_call>", "<|python_tag|>", "[TOOL_CALLS]", "[ARGS]", "[CALL_ID]"]
MARKERS += [f"<|{name}|>" for name in ("channel", "message", "start", "end", "constrain", "call")]
# Few letters and some long pieces, so that a random walk often opens a call.
PIECES = [*(bytes([b]) for b in range(32, 127)), b"\n", "é".encode(), b'{"name": "', b'"}', b"}\n<"]
SUMS = lark.Lark(defined.SUM_GRAMMAR)


def vocabulary(special):
    texts = [*PIECES, *(marker.encode() for marker in MARKERS), None]
    names = {marker: len(PIECES) + i for i, marker in enumerate(MARKERS)} if special else {}
    return gx.Vocabulary(texts, [len(texts) - 1], names)


def hermes(name, arguments):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


OSLO = hermes("weather", '{"city": "Oslo"}')
NOW = hermes("now", "{}")


def judge(tools, call):
    if call.name == "note":
        assert re.fullmatch(defined.NOTE_PATTERN, call.arguments)
    elif call.name == "add":
        SUMS.parse(call.arguments)
    else:
        schemas = {d["function"]["name"]: d["function"]["parameters"] for d in tools.definitions}
        jsonschema.validate(json.loads(call.text), schemas[call.name])


@pytest.mark.parametrize("special", [False, True], ids=["text", "special"])
@pytest.mark.parametrize("format", FORMATS)
def test_random_walks_always_parse(format, special):
    rng, vocab, called = random.Random(0), vocabulary(special), set()
    for choice in ("auto", "required", "none", "Meeting"):
        for parallel in {False, FORMATS[format].separator is not None}:
            tools = gx.Tools(ALL, format, choice, parallel)
            automaton = gx.compile(tools, vocab)
            for _ in range(25 if choice in ("auto", "required") else 3):
                text = random_walk(automaton, rng, max_tokens=160)
                calls = tools.parse(text)
                assert tools.matches(text)
                assert len(calls) <= 1 or parallel
                assert choice == "auto" or bool(calls) == (choice != "none")
                assert choice != "Meeting" or {call.name for call in calls} == {"Meeting"}
                for call in calls:
                    judge(tools, call)
                    called.add(call.name)
    assert len(called) >= 5


@pytest.mark.parametrize(
    ("options", "valid", "invalid"),
    [
        (
            {},
            [
                "",
                "No need.",
                "a < b <tool",
                OSLO,
                f"Looking.\n{OSLO}\nDone.",
                OSLO.replace("\n", ""),
            ],
            [
                f"{OSLO}\n{NOW}",
                "<tool_call>",
                OSLO[:-1],
                hermes("rain", "{}"),
                hermes("weather", "{}"),
            ],
        ),
        ({"parallel": True}, [f"{OSLO}\n{NOW}", f"a{OSLO}b{NOW}c{NOW}"], [f"{OSLO}<tool_call>"]),
        ({"choice": "required"}, [OSLO, NOW], ["", "No.", f"Hi {OSLO}", f"{OSLO} ", OSLO + NOW]),
        ({"choice": "required", "parallel": True}, [f"{OSLO}\n{NOW}"], [f"{OSLO} and {NOW}"]),
        ({"choice": "none"}, ["", "No."], [OSLO]),
        ({"choice": "now"}, [NOW], [OSLO, hermes("now", '{"a": 1}')]),
        (
            {"choice": "search"},
            [hermes("search", '{"query": ""}')],
            [hermes("search", '{"query": "", "x": 1}')],
        ),
        (
            {"format": "llama3"},
            ['Use {"a": 1}', 'So:<|python_tag|>{"name": "now", "parameters": {}}'],
            [' {"a": 1}'],
        ),
        ({"format": "json"}, ["[a link](url)"], ['[{"name": "now", "arguments": {}}]']),
        ({"format": "harmony"}, ["<|channel|>final<|message|>Hi"], ["Hi"]),
    ],
)
def test_what_each_choice_allows(options, valid, invalid):
    tools = gx.Tools(ALL, **options)
    assert [text for text in valid if not tools.matches(text)] == []
    assert [text for text in invalid if tools.matches(text)] == []


def test_calls_are_typed_and_can_be_run():
    tools = gx.Tools(ALL, parallel=True)
    forecast, meeting, search, total = tools.parse(
        hermes("weather", '{"unit": "f", "city": "</tool_call>\\" }"}')
        + hermes("Meeting", '{"day": "2024-02-29", "room": "red", "seats": 2}')
        + hermes("search.all", '{"query": "q"}')
        + hermes("add", "1+22")
    )
    assert forecast.arguments == {"city": '</tool_call>" }', "unit": Unit.FAHRENHEIT}
    assert forecast.run() == '</tool_call>" }: 20 f for 1 days'
    assert meeting.arguments == Meeting(day=datetime.date(2024, 2, 29), room="red", seats=2)
    assert (search.name, search.arguments) == ("search.all", {"query": "q"})
    assert total.arguments == "1+22"
    with pytest.raises(gx.InvalidInputError, match="no Python function"):
        search.run()


def test_raw_input_may_hold_the_text_that_closes_a_call():
    tools = gx.Tools([gx.Tool("shout", gx.Regex(".*"), function=str.upper)], "llama3")
    (call,) = tools.parse('{"name": "shout", "parameters": a}b}}')
    assert call.run() == "A}B}"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Hi\n" + hermes("wether", "{}"), r"line 3, column 11: there is no tool 'wether' \(is it"),
        (hermes("weather", '{"city": 3}'), "arguments of weather"),
        (OSLO[:-20], "arguments of weather are cut off"),
        (OSLO[:-3], "expected"),
        (f"{OSLO} <tool_call>", "not followed by a well-formed tool call"),
    ],
)
def test_a_malformed_call_is_an_error_and_never_dropped(text, message):
    with pytest.raises(gx.InvalidInputError, match=message):
        gx.Tools(ALL).parse(text)


def test_a_reply_becomes_a_chat_message():
    tools = gx.Tools(ALL)
    assert tools.message("Hello") == {"role": "assistant", "content": "Hello"}
    message = tools.message(f"Looking.\n{OSLO}")
    assert message["content"] == "Looking."
    assert message["tool_calls"][0]["function"] == {
        "name": "weather",
        "arguments": {"city": "Oslo"},
    }


def test_a_signature_and_its_docstring_become_the_definition():
    (definition,) = gx.Tools([weather]).definitions
    properties = definition["function"]["parameters"]["properties"]
    assert definition["function"]["description"] == "Forecast the weather."
    assert definition["function"]["parameters"]["required"] == ["city"]
    assert properties["city"] == {"type": "string", "description": "Where, as a name in English."}
    assert properties["days"] == {"type": "integer", "description": "How far ahead.", "default": 1}


@pytest.mark.parametrize(
    "entry", [":param int a: The first.", "Parameters\n---\na : int\n    The first."]
)
def test_other_docstring_styles(entry):
    def tool(a: int, b: Annotated[int, "The second."]): ...

    tool.__doc__ = f"Add.\n\n{entry}"
    function = gx.Tools([tool]).definitions[0]["function"]
    assert function["description"] == "Add."
    descriptions = [part["description"] for part in function["parameters"]["properties"].values()]
    assert descriptions == ["The first.", "The second."]


def test_unusual_parameters():
    def odd(first, /, _hidden: int, *rest, model_name: "Meeting", n: int = Field(2, le=3), **more):
        return first, _hidden, model_name.seats, n

    tools = gx.Tools([odd])
    meeting = '{"day": "2024-01-01", "room": "red", "seats": 4}'
    text = hermes("odd", f'{{"first": [], "_hidden": 1, "model_name": {meeting}}}')
    assert tools.parse(text)[0].run() == ([], 1, 4, 2)
    assert not tools.matches(text.replace("4}", '4}, "n": 4'))


def test_tools_by_name_and_library_objects():
    class McpTool(BaseModel):
        name: str
        description: str | None = None
        input_schema: dict = Field(alias="inputSchema")

    listed = McpTool(name="search", inputSchema=defined.SEARCH_SCHEMA)
    assert (
        gx.Tools([listed])
        == gx.Tools([defined.OPENAI])
        == gx.Tools({"search": defined.SEARCH_SCHEMA})
    )
    week = gx.Tools({"week": functools.partial(weather, days=7)})
    assert week.parse(hermes("week", '{"city": "Oslo"}'))[0].run() == "Oslo: 20 c for 7 days"


def test_pickling_keeps_functions_that_have_a_name():
    tools = gx.Tools([weather, gx.Tool("local", lambda x: x), defined.GRAMMAR])
    copy = pickle.loads(pickle.dumps(tools))
    assert copy == tools
    assert hash(copy) == hash(tools)
    assert (
        copy.parse(hermes("weather", '{"city": "A", "unit": "f"}'))[0].run() == "A: 20 f for 1 days"
    )


def test_a_format_of_ones_own_whose_marker_overlaps_itself():
    format = gx.ToolFormat(
        call="``$name($arguments)", markers="``", separator="\n", text_after=True
    )
    tools = gx.Tools([weather, defined.REGEX], format, parallel=True)
    assert [call.name for call in tools.parse('See ```weather({"city": "A"}) ``note(a)')] == [
        "weather",
        "note",
    ]
    automaton = gx.compile(
        tools, gx.Vocabulary([*PIECES, *[b"`", b"``"] * 20, None], [len(PIECES) + 40])
    )
    rng = random.Random(0)
    assert any([tools.parse(random_walk(automaton, rng)) for _ in range(30)])  # noqa: C419


def test_reasoning_then_a_call():
    constraint = gx.Until("</think>") + gx.Tools(ALL, choice="required")
    text = f"I could write {NOW}, but no.</think>{OSLO}"
    assert constraint.matches(text)
    assert [call.name for call in constraint._value(text)] == ["weather"]


def test_a_ban_reaches_into_arguments():
    constraint = gx.Tools(ALL) & gx.Avoid("Oslo")
    assert constraint.matches(OSLO.replace("Oslo", "Rome"))
    assert not constraint.matches(OSLO.replace("Oslo", "\\u004fslo"))


def test_a_thousand_tools():
    def definition(index):
        schema = {"properties": {f"a{index}": {"type": "integer"}}, "required": [f"a{index}"]}
        return {"name": f"tool{index}", "inputSchema": schema}

    tools = gx.Tools(map(definition, range(1000)))
    automaton = gx.compile(tools, BYTES)
    assert passes(automaton, hermes("tool999", '{"a999": 1}').encode())
    assert not passes(automaton, hermes("tool99", '{"a999": 1}').encode())
    assert tools.parse(hermes("tool99", '{"a99": 1}')) == [gx.ToolCall("tool99", {"a99": 1})]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: gx.Tools(weather), "list of tools"),
        (lambda: gx.Tools(defined.OPENAI), "list of tools"),
        (lambda: gx.Tools([3]), "tool 0 must be"),
        (lambda: gx.Tools([{}]), "no .name."),
        (lambda: gx.Tools([weather, weather]), "two tools"),
        (lambda: gx.Tools([lambda: 1]), "rename"),
        (lambda: gx.Tools([{"name": "a", "parameters": {"type": "text"}}]), "the tool a: "),
        (lambda: gx.Tools([{"type": "custom", "name": "a", "format": 1}]), "format of tool 0"),
        (lambda: gx.Tools([weather], choice="wether"), "did you mean 'weather'"),
        (lambda: gx.Tools([], choice="required"), "at least one"),
        (lambda: gx.Tools([weather], format="xml"), "hermes, llama3"),
        (lambda: gx.ToolFormat(call="<$arguments>", markers="<"), r"needs \$name"),
        (lambda: gx.ToolFormat(call="<$name$arguments", markers="<"), "ends the"),
        (lambda: gx.ToolFormat(call="<$name $arguments"), "told from free text"),
        (lambda: gx.ToolFormat(call="<<$name $arguments", answer="<"), "start apart"),
    ],
)
def test_malformed_tools_are_named(build, message):
    with pytest.raises(gx.InvalidConstraintError, match=message):
        build()


def test_what_cannot_be_enforced_is_named():
    with pytest.raises(gx.UnsupportedError, match="web_search"):
        gx.Tools([{"type": "web_search"}])
    with pytest.raises(gx.UnsupportedError, match="one call per reply"):
        gx.Tools([weather], "harmony", parallel=True)
    unique = {"properties": {"a": {"type": "string", "pattern": r"(a)\1"}}}
    with pytest.raises(gx.UnsupportedError, match="the tool twice: "):
        gx.compile(gx.Tools({"twice": unique}), BYTES)

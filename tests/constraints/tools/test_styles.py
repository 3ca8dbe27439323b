"""Every keyword holds in every style of arguments. `jsonschema` is the judge."""

import random

import jsonschema
import pytest
from oracle import random_walk, vocabulary_of

import grammarx as gx

TAGS = gx.ArgumentStyle(entry="<p=$key>$value</p>", strings="$raw")
PYTHON = ("'$python'", '"$python"')
STYLES = {
    "tags": TAGS,
    "typed": gx.ArgumentStyle(
        entry="<p $key:$type>$value</p>", strings="$raw", types=tuple("sinbzao"), padding=2
    ),
    "nested": gx.ArgumentStyle(
        entry="<p=$key>$value</p>", item="<i>$value</p>", strings="$raw", stops=("<p=", "<i>")
    ),
    "python": gx.ArgumentStyle(
        entry="$key=$value", separator=", ", quotes=PYTHON, key="$python", python_constants=True
    ),
    "quotes": gx.ArgumentStyle(quotes="<q>$raw<q>", key="$raw", any_order=True),
}
SCHEMA = {
    "type": "object",
    "properties": {
        "a": {"type": "string", "minLength": 1, "maxLength": 4, "pattern": "^[^x]*$"},
        "b": {"anyOf": [{"type": "integer", "minimum": 100}, {"enum": ["12", "it's", None]}]},
        "c": {"type": "array", "items": {"enum": ["u", "v", 1]}, "uniqueItems": True},
        "d": {"type": "object", "additionalProperties": {"type": ["boolean", "string"]}},
        "e": {},
    },
    "required": ["a"],
    "patternProperties": {"^k": {"type": "number", "maximum": 5}},
    "dependentRequired": {"b": ["c"]},
}
PIECES = [*"abcdeiknopqsuvxz0125<>/=:,.'\"\\[]{}() \n", "é", "</p>", "<q>", "<p=", "true", "it's"]
PIECES += ["null", "None", "False"]


def tools_in(style, input, **options):
    format = gx.ToolFormat(call="(($name)$arguments)", markers="((", style=style)
    return gx.Tools({"x": input}, format, "required", **options)


@pytest.mark.parametrize("style", STYLES)
def test_random_walks_parse_and_validate(style):
    tools = tools_in(STYLES[style], SCHEMA)
    automaton = gx.compile(tools, vocabulary_of(*PIECES))
    rng, keys = random.Random(style), set()
    for _ in range(30):
        text = random_walk(automaton, rng, rng.choice([1, 30, 90]))
        (call,) = tools.parse(text)
        jsonschema.validate(call.arguments, SCHEMA)
        keys.update(call.arguments)
    assert len(keys) >= 4


@pytest.mark.parametrize("style", STYLES)
def test_what_is_written_is_read_back_and_only_if_valid(style):
    tools = tools_in(STYLES[style], SCHEMA)
    valid = '{"a": "1\\n\'", "b": "12", "c": ["v", 1], "d": {"k y": true}, "k1": 2.5}'
    text = tools.format.write([("x", valid)])
    assert tools.matches(text)
    assert tools.parse(text)[0].text == valid
    for old, new in [("1\\n", "x"), ('"12"', "13"), ("1]", '"v"]'), ("2.5", "6"), ("true", "[1]")]:
        invalid = tools.format.write([("x", valid.replace(old, new))])
        assert not tools.matches(invalid)
        with pytest.raises(gx.InvalidInputError):
            tools.parse(invalid)


def test_keys_come_once_and_in_any_order_where_asked():
    schema = {"properties": {"a": {"type": "string"}, "b": {"type": "string"}}}
    a, b = "<p=a>1</p>", "<p=b>2</p>"
    ordered, free = tools_in(TAGS, schema), tools_in(TAGS, gx.JsonSchema(schema, any_order=True))
    assert [ordered.matches(f"((x){text})") for text in (a + b, b + a)] == [True, False]
    assert [free.matches(f"((x){text})") for text in (b + a, a + a)] == [True, False]
    assert not ordered.matches("((x)<p=a>1</p>2</p>)")


def test_a_sibling_may_decide_a_values_type():
    branches = [
        {"properties": {"v": {"type": kind}, "kind": {"const": kind}}, "required": ["v", "kind"]}
        for kind in ("string", "integer")
    ]
    tools = tools_in(TAGS, {"oneOf": branches})
    for kind, value in (("string", "12"), ("integer", 12)):
        assert tools.parse(f"((x)<p=v>12</p><p=kind>{kind}</p>)")[0].arguments["v"] == value


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("input", [gx.Regex(r"[0-9]+ \+ [0-9]+"), gx.load("arithmetic")])
def test_a_grammar_tools_input_is_a_string_argument(style, input):
    tools = tools_in(STYLES[style], input)
    text = tools.format.write([("x", "1 + 2")])
    assert tools.matches(text)
    assert not tools.matches(text.replace("2", ""))
    assert tools.parse(text) == [gx.ToolCall("x", "1 + 2")]
    assert tools.message(text)["tool_calls"][0]["function"]["arguments"] == {"input": "1 + 2"}


def test_a_ban_reaches_into_raw_strings():
    tools = tools_in(TAGS, gx.JsonSchema({"type": "object"}) & gx.Avoid("Oslo"))
    assert tools.parse("((x)<p=city>Rome</p>)")[0].arguments == {"city": "Rome"}
    assert not tools.matches("((x)<p=city>Oslo</p>)")


@pytest.mark.parametrize(
    ("style", "input", "message"),
    [
        (TAGS, int, "must describe an object"),
        (TAGS, {"properties": {"a>b": {}}}, "'a>b' cannot be written"),
        (
            gx.ArgumentStyle(entry="<$key>$value</$key>", strings="$raw"),
            {"additionalProperties": {"type": "integer"}},
            "keys must be declared",
        ),
    ],
)
def test_what_a_style_cannot_write_is_named(style, input, message):
    with pytest.raises(gx.UnsupportedError, match=message):
        tools_in(style, input).matches("")


@pytest.mark.parametrize(
    "fields",
    [
        {"entry": "$value=$key"},
        {"entry": "$key$value"},
        {"entry": "$key=$value", "strings": "$raw"},
        {"entry": "$key:$type=$value"},
        {"quotes": "`$json`"},
        {"padding": -1},
    ],
)
def test_a_malformed_style_is_named(fields):
    with pytest.raises(gx.InvalidConstraintError, match=r"ArgumentStyle\."):
        gx.ArgumentStyle(**fields)

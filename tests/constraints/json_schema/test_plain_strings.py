"""When generating, a string with a pattern or a constraint has no needless escapes."""

import json
import pickle
import random
from typing import Annotated

import pytest
from oracle import BYTES, random_walk
from pydantic import Field

import grammarx as gx

VALUE = '"é/A\\\n\x01🐈"'
PATTERN = {"type": "string", "pattern": "^[^B]+$"}
PLAIN, ESCAPED = '"A"', r'"\u0041"'


def escaped_forms(text):
    return [
        json.dumps(text),
        *(
            json.dumps(text, ensure_ascii=False).replace(old, new)
            for old, new in [("A", r"\u0041"), ("/", r"\/"), (r"\n", r"\u000a")]
        ),
    ]


@pytest.mark.parametrize(
    "schema",
    [
        PATTERN,
        {"type": "string", "not": {"pattern": "B"}},
        Annotated[str, Field(pattern="A", max_length=9)],
        Annotated[str, gx.Quote(VALUE)],
        Annotated[str, gx.Avoid("B")],
        Annotated[str, gx.Lark('start: "\\"" (/[^"]/ | start)* "\\""'), Field(max_length=9)],
    ],
    ids=["pattern", "negated", "type", "quote", "words", "grammar"],
)
def test_generation_spells_as_json_dumps_does(schema):
    constraint = gx.JsonSchema(schema)
    generated = constraint._for_generation()
    assert generated.matches(json.dumps(VALUE, ensure_ascii=False))
    for text in escaped_forms(VALUE):
        assert constraint.matches(text)
        assert not generated.matches(text)
    automaton, rng = gx.compile(generated, BYTES), random.Random(0)
    for _ in range(20):
        text = random_walk(automaton, rng, 20)
        assert text == json.dumps(json.loads(text), ensure_ascii=False)
        assert constraint.matches(text)


def test_free_text_keeps_its_escapes():
    generated = gx.JsonSchema({"prefixItems": [PATTERN, {"maxLength": 1}]})._for_generation()
    assert generated.matches(f"[{PLAIN}, {ESCAPED}]")
    assert not generated.matches(f"[{ESCAPED}, {PLAIN}]")


def test_a_given_whitespace_keeps_the_escapes_of_a_pattern_but_not_of_a_field():
    released = gx.JsonSchema(PATTERN, whitespace="flexible", extra_keys=True)
    assert released._for_generation().matches(ESCAPED)
    governed = gx.JsonSchema(Annotated[str, gx.Regex("A")], whitespace="flexible")
    assert not governed._for_generation().matches(ESCAPED)


def test_it_travels():
    generated = gx.JsonSchema(PATTERN)._for_generation()
    for copy in (pickle.loads(pickle.dumps(generated)), gx.from_json(generated.to_json())):
        assert copy == generated == copy._for_generation()
        assert [copy.matches(PLAIN), copy.matches(ESCAPED)] == [True, False]


def test_a_tool_is_written_plainly_and_read_in_any_spelling():
    def tag(code: Annotated[str, gx.Regex("A")]):
        """Tag."""

    call = '<tool_call>\n{"name": "tag", "arguments": {"code": "A"}}\n</tool_call>'
    generated = gx.Tools([tag])._for_generation()
    assert generated.matches(call)
    assert not generated.matches(call.replace(PLAIN, ESCAPED))
    assert generated.parse(call.replace(PLAIN, ESCAPED))[0].arguments == {"code": "A"}

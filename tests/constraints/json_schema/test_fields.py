"""Constraints on a string's decoded value, judged after `json.loads` by other programs."""

import ast
import json
import pickle
import random
import re
from pathlib import Path
from typing import Annotated, Any

import pydantic
import pytest
from oracle import BYTES, passes, random_walk, vocabulary_of
from pydantic import BaseModel, Field
from test_bundled_grammars import parse_sql

import grammarx as gx
from grammarx.constraints.quote import Quote

GOLDEN = Path(__file__).parent.parent.parent / "golden" / "format-2"
SOURCE = 'She said "grüezi" \\ 🐈\nand left.\tSo did he/\x01.'
CODE = r'[A-Z]{2}"\\[0-9é]{2}\n?'
PAIRS = gx.Lark('start: "(" start* ")" | /"\\w+"/')
STRING = {"type": "string"}
PIECES = vocabulary_of(
    *(bytes([byte]) for byte in range(256)),
    *[
        '\\"',
        "\\n",
        "\\u00",
        "e9",
        '", "',
        '"}',
        "\\\\",
        "SELECT ",
        " FROM ",
        "red fox",
        '\\"a',
        "n ",
    ],
)


class Finding(BaseModel):
    code: Annotated[str, gx.Regex(CODE)]
    note: Annotated[str, gx.Phrase("red fox") & gx.Avoid("wolf"), Field(max_length=12)]
    query: Annotated[str, gx.load("sql")]
    evidence: list[Annotated[str, Quote(SOURCE)]] = Field(min_length=1)


def spellings(value):
    """As Python writes it, in ASCII, and with every character escaped."""
    units = value.encode("utf-16-be").hex().upper()
    escaped = '"' + re.sub("....", lambda unit: "\\u" + unit[0], units) + '"'
    return [json.dumps(value, ensure_ascii=False), json.dumps(value), escaped]


def test_walks_under_tight_budgets_satisfy_outside_judges():
    automaton, rng = gx.compile(gx.JsonSchema(Finding)._for_generation(), PIECES), random.Random(0)
    for spare in range(0, 60, 3):
        text = random_walk(automaton, rng, 75 + spare, check_masks=spare == 30)
        value = json.loads(text)
        assert re.fullmatch(CODE, value["code"])
        # A script without spaces, such as Chinese, may touch a phrase.
        assert re.search(r"\bred fox\b", value["note"], re.ASCII)
        assert len(value["note"]) <= 12
        parse_sql(value["query"])
        assert all(quote and quote in SOURCE for quote in value["evidence"])


@pytest.mark.parametrize(
    ("constraint", "valid", "invalid"),
    [
        (gx.Regex(CODE), 'AB"\\é1\n', 'AB"\\e1'),
        (gx.Regex(r"(?s).(?<=\n)\w\b.*"), "\nü 🐈", "nü"),
        (gx.Phrase("red fox"), 'a "red fox"\n', "\tbred fox"),
        (gx.Avoid("ice"), "nice", "\nice"),
        (Quote(SOURCE), '"grüezi" \\ 🐈\nand', "grüez"),
        (PAIRS, '(("é")())', '(("é")()'),
        (PAIRS & gx.Avoid("no"), '("on")', '("no")'),
        (gx.Until("\n", max_tokens=30) + "!", "a\n!", "a!"),
        (gx.load("sql"), "SELECT \"a\"\nFROM t WHERE b = 'ü'", "SELECT a FROMt t t"),
        (gx.JsonSchema(dict[str, list[str]]), '{"a\\"": ["\\n"], "é": []}', '{"a": [], "a": []}'),
        (gx.JsonSchema(STRING, fields={"": PAIRS}), '"(\\"a\\")"', '"(a)"'),
    ],
    ids=lambda each: type(each).__name__,
)
def test_every_spelling_is_judged_by_its_value(constraint, valid, invalid):
    schema = gx.JsonSchema({**STRING, "x-grammarx": constraint.to_json()})
    automaton, rng = gx.compile(schema, BYTES), random.Random(0)
    has_keys = isinstance(constraint, gx.JsonSchema)
    for text in spellings(valid)[: 1 if has_keys else 3]:
        assert passes(automaton, text.encode()), text
    assert not any(map(schema.matches, spellings(invalid)))
    for _ in range(5):
        assert constraint.matches(json.loads(random_walk(automaton, rng, 30)))


def test_indentation_is_counted_after_decoding():
    schema = gx.JsonSchema(Annotated[str, gx.load("python")])
    program = 'def f(a):\n  if a:\n    return "x"\n  return 1\n'
    assert all(map(schema.matches, spellings(program)))
    assert not schema.matches(json.dumps(program.replace("    ", "  ")))
    matcher = gx.compile(schema, BYTES).matcher()
    assert all(map(matcher.accept, b'"if a:\\n  if b:'))
    ast.parse(json.loads(b'"if a:\\n  if b:' + matcher.completion()))


def test_every_character_decodes_as_json_says():
    edges = [0, 0x1F, 0x7F, 0x80, 0x7FF, 0x800, 0xD7FF, 0xE000, 0xFFFF, 0x10000, 0x10FFFF]
    characters = [
        chr(code) for code in edges + random.Random(0).sample(range(0xE000, 0x110000), 20)
    ]
    for character in characters:
        schema = gx.JsonSchema(STRING, fields={"": gx.Choice([character])})
        for other in characters:
            assert {schema.matches(text) for text in spellings(other)} == {other == character}
    anything = gx.JsonSchema(STRING, fields={"": gx.Regex("(?s).*")})
    for text in (r'"\ud800"', r'"\udc00\ud800"', r'"\ud800\u0041"', r'"\x41"', '"\n"', r'"\u12"'):
        assert not anything.matches(text)


def test_pointers():
    digits = gx.Regex("[0-9]+")
    schema = {
        "properties": {"a/b": {"items": {"type": ["string", "null"]}}, "map": {"type": "object"}},
        "additionalProperties": {"$ref": "#"},
    }
    constraint = gx.JsonSchema(schema, fields={"/a~1b/1": digits, "/map/*": digits})
    assert constraint.fields == {"/a~1b/1": digits, "/map/*": digits}
    assert constraint.matches('{"a/b": ["x", "1", "x"], "map": {"k": "2"}, "z": {"map": {"k": 0}}}')
    assert constraint.matches('{"a/b": ["x", null]}')
    for text in ('{"a/b": ["1", "x"]}', '{"map": {"k": "x"}}', '{"map": {"k": 2}}'):
        assert not constraint.matches(text)


def test_other_keywords_still_hold():
    stored = json.loads(PAIRS.to_json())
    short = gx.JsonSchema({**STRING, "maxLength": 4, "x-grammarx": stored})
    assert [short.matches(f'"{text}"') for text in ("(())", "(()())")] == [True, False]
    listed = gx.JsonSchema({"enum": ["()", "(", 1], "x-grammarx": stored})
    assert [listed.matches(text) for text in ('"()"', '"("', "1")] == [True, False, True]
    draft_7 = {"$schema": "http://json-schema.org/draft-07/schema#", "definitions": {"s": STRING}}
    assert not gx.JsonSchema({**draft_7, "$ref": "#/definitions/s", "x-grammarx": stored}).matches(
        '"("'
    )


def test_keys_unique_items_and_stacks_of_annotations():
    word = Annotated[str, gx.Regex("[a-zé]+"), gx.Avoid("no"), pydantic.WithJsonSchema(STRING)]
    constraint = gx.JsonSchema(dict[word, set[word] | None])
    assert constraint.matches('{"a": ["é", "b"], "b": null}')
    for text in ('{"A": []}', '{"no": []}', '{"a": ["é", "\\u00e9"]}', '{"a": ["1"]}'):
        assert not constraint.matches(text)


def test_a_tools_parameter():
    def search(query: Annotated[str, PAIRS]):
        """Search."""

    call = '<tool_call>\n{{"name": "search", "arguments": {{"query": "{}"}}}}\n</tool_call>'
    for tools in (gx.Tools([search]), gx.from_json(gx.Tools([search]).to_json())):
        assert tools.matches(call.format('(\\"a\\")'))
        assert not tools.matches(call.format("(a)"))


def test_the_model_is_told_of_a_parameters_constraint():
    def tag(code: Annotated[str, gx.Regex("[A-Z]{2}"), "A country."]):
        """Tag."""

    cite = gx.Tool("cite", gx.JsonSchema({"type": "object"}, fields={"/a": Quote(SOURCE)}), "Cite.")
    first, second = (each["function"] for each in gx.Tools([tag, cite]).definitions)
    assert re.match(r"A country.*\[A-Z\]", first["parameters"]["properties"]["code"]["description"])
    assert re.match("Cite.\n.*/a.*quote", second["description"])
    assert "x-grammarx" not in json.dumps([first, second])


REGEX = gx.Regex("a")
STORED = {"x-grammarx": PAIRS.to_json()}


@pytest.mark.parametrize(
    ("schema", "fields"),
    [
        (Annotated[int, REGEX], None),
        (Annotated[list[str], REGEX], None),
        (Annotated[Finding, REGEX], None),
        (Annotated[list[Annotated[str, REGEX]], pydantic.WithJsonSchema(STRING)], None),
        (Finding, {"/cod": REGEX}),
        (Finding, {"/evidence": REGEX}),
        (Finding, {"/query": PAIRS}),
        ({"propertyNames": STORED}, None),
        ({"uniqueItems": True, "items": STORED}, None),
        ({"not": STORED}, None),
        ({"items": {"x-grammarx-fields": {}}}, None),
    ],
)
def test_a_constraint_that_cannot_be_enforced_is_refused(schema, fields):
    with pytest.raises(gx.UnsupportedError) as caught:
        gx.JsonSchema(schema, fields=fields).matches("")
    assert caught.value.feature.startswith(("x-grammarx", "fields"))


@pytest.mark.parametrize(
    ("schema", "fields"),
    [
        ({"x-grammarx": "[a-z]+"}, None),
        ({"x-grammarx": 1}, None),
        ({}, {"a": REGEX}),
        ({}, {"/a": "a"}),
        ({}, [REGEX]),
    ],
)
def test_bad_constraints_and_pointers(schema, fields):
    with pytest.raises(gx.InvalidConstraintError):
        gx.JsonSchema(schema, fields=fields)


def test_where_anything_may_stand_it_must_be_a_string():
    constraint = gx.JsonSchema(Annotated[Any, REGEX])
    assert [constraint.matches(text) for text in ('"a"', '"b"', "1")] == [True, False, False]


def test_generation_bounds_an_inner_grammars_ignored_text():
    constraint = gx.JsonSchema(Annotated[str, gx.load("sql")])
    text = json.dumps("SELECT" + " " * 500 + "1")
    assert constraint.matches(text)
    assert not constraint._for_generation().matches(text)


def test_it_travels_whole():
    constraint = gx.JsonSchema(Finding, fields={"/note": gx.Avoid("a")})
    assert json.loads(constraint.to_json())["grammarx"] == 2
    assert gx.from_json(constraint.to_json()) == constraint
    copy = pickle.loads(pickle.dumps(constraint))
    assert copy == constraint
    assert copy._type.annotation is Finding


def test_the_stored_form_opens():
    loaded = gx.from_json((GOLDEN / "json-schema-fields.json").read_text(encoding="utf-8"))
    valid = '{"code": "AB", "name": "Zürich", "quote": "be", "at": "09:30:00", "n": {"5": 1}}'
    assert loaded._for_generation().matches(valid)
    assert loaded.matches(valid.replace(": ", ":"))
    assert not loaded._for_generation().matches(valid.replace(": ", ":"))
    for old, new in [
        ("AB", "ab"),
        ("Zü", "Z "),
        ("be", "b"),
        ("09", "25"),
        ("5", "6"),
        ("1}", "9e308}"),
    ]:
        assert not loaded.matches(valid.replace(old, new))

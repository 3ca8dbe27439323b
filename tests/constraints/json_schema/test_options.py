"""Whitespace, key order and undeclared keys."""

import itertools
import json
import random

import jsonschema
import pytest
from oracle import passes, random_walk, vocabulary_of

import grammarx as gx

VALUE = {"a": [1, {"b": [], "c": {}}], "d": "x"}
STYLES = {
    "compact": json.dumps(VALUE, separators=(",", ":")),
    "spaced": json.dumps(VALUE),
    0: json.dumps(VALUE, indent=0),
    2: json.dumps(VALUE, indent=2),
    4: json.dumps(VALUE, indent=4),
}
PAIR = {"properties": {"a": {"type": "integer"}, "b": {"type": "integer"}}, "required": ["a"]}


@pytest.mark.parametrize("style", STYLES)
def test_a_fixed_style_allows_only_itself(style):
    constraint = gx.JsonSchema(True, whitespace=style)
    assert [name for name, text in STYLES.items() if constraint.matches(text)] == [style]


def test_flexible_allows_the_usual_styles_but_no_padding():
    constraint = gx.JsonSchema(True)
    tabs = json.dumps(VALUE, indent="\t")
    usual = [*STYLES.values(), tabs, tabs.replace("\n", "\r\n"), '{ "a" : [ 1 , 2 ] }']
    assert all(map(constraint.matches, usual))
    padded = ["[" + " " * 5 + "1]", "[1\n\n]", "[\n" + " " * 65 + "1]", " 1", "1\n"]
    assert not any(map(constraint.matches, padded))


def test_indentation_stops_growing_only_in_recursive_values():
    value, schema = 1, {"type": "integer"}
    for _ in range(40):
        value, schema = [value], {"type": "array", "items": schema}
    text = json.dumps(value, indent=1)
    assert gx.JsonSchema(schema, whitespace=1).matches(text)
    assert not gx.JsonSchema(True, whitespace=1).matches(text)
    assert gx.JsonSchema({"items": {"$ref": "#"}}, whitespace=1).matches(
        json.dumps(json.loads("[" * 33 + "1" + "]" * 33), indent=1)
    )


def test_key_order():
    assert gx.JsonSchema(PAIR).matches('{"a": 1, "z": 0, "b": 2}')
    assert not gx.JsonSchema(PAIR).matches('{"b": 2, "a": 1}')
    free = gx.JsonSchema(PAIR, any_order=True)
    assert free.matches('{"z": 0, "b": 2, "a": 1}')
    assert not any(map(free.matches, ['{"b": 2}', '{"a": 1, "a": 1}', '{"b": "", "a": 1}']))


def test_merged_schemas_keep_the_order_in_which_they_are_written():
    first, second = {"properties": {"a": {}}}, {"properties": {"b": {}}}
    assert gx.JsonSchema({"allOf": [first], **second}).matches('{"a": 1, "b": 2}')
    assert gx.JsonSchema({**second, "allOf": [first]}).matches('{"b": 2, "a": 1}')


@pytest.mark.parametrize(
    ("schema", "allowed", "forbidden"),
    [
        (PAIR, {"a": 1, "b": 2}, {"a": 1, "z": 2}),
        ({"allOf": [PAIR, {"properties": {"c": {}}}]}, {"a": 1, "c": {"z": 1}}, {"a": 1, "z": 2}),
        (PAIR | {"required": ["y"]}, {"y": 1}, {"y": 1, "z": 2}),
        (PAIR | {"patternProperties": {"^x": True}}, {"a": 1, "xy": 2}, {"a": 1, "z": 2}),
        (PAIR | {"additionalProperties": {"type": "null"}}, {"a": 1, "z": None}, {"a": 1, "z": 2}),
        (
            PAIR | {"not": {"properties": {"b": False, "z": False}}},
            {"a": 1, "b": 1},
            {"a": 1, "z": 1},
        ),
    ],
)
def test_no_extra_keys(schema, allowed, forbidden):
    constraint = gx.JsonSchema(schema, extra_keys=False)
    assert constraint.matches(json.dumps(allowed))
    assert not constraint.matches(json.dumps(forbidden))


@pytest.mark.parametrize(
    "options",
    [{"whitespace": "pretty"}, {"whitespace": -1}, {"whitespace": True}, {"any_order": "yes"}],
)
def test_bad_options(options):
    with pytest.raises(gx.InvalidConstraintError, match=next(iter(options))):
        gx.JsonSchema({}, **options)


@pytest.mark.parametrize("any_order", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_wide_objects_whose_keys_share_prefixes(seed, any_order):
    rng = random.Random(seed)
    keys = ["".join(key) for size in range(1, 7) for key in itertools.product("ab", repeat=size)]
    rng.shuffle(keys)
    required = rng.sample(keys, seed)
    schema = {
        "type": "object",
        "properties": {key: {"const": 1} for key in keys},
        "required": required,
        "additionalProperties": False,
    }
    vocabulary = vocabulary_of(*'{}":,1ab', "ab", "bab", 'a"', '":1,"', ',"b', 'b":1}')
    automaton = gx.compile(gx.JsonSchema(schema, any_order=any_order), vocabulary)
    for _ in range(150):
        declared = sorted({*required, *rng.sample(keys, 3)}, key=keys.index)
        written = rng.choice([declared, declared[1:], rng.sample(declared, len(declared))])
        value = dict.fromkeys(written, 1)
        is_valid = jsonschema.Draft202012Validator(schema).is_valid(value)
        is_ordered = any_order or written == sorted(written, key=keys.index)
        text = json.dumps(value, separators=(",", ":"))
        assert passes(automaton, list(map('{}":,1ab'.index, text))) == (is_valid and is_ordered)
    for _ in range(5):
        jsonschema.validate(json.loads(random_walk(automaton, rng, check_masks=True)), schema)

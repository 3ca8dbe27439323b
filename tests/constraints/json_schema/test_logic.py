"""Random combinations of keywords, against `jsonschema` in both directions."""

import json
import random
from itertools import product

import pytest
from helpers.schema_oracle import is_valid
from oracle import BYTES, passes, random_walk

import grammarx as gx

KEYS = ["a", "b", "ab"]
SCALARS = [None, True, False, 0, 1, 2, 3, -1, 1.5, 6, "", "a", "b", "ab", "abc"]
TYPES = ["null", "boolean", "integer", "number", "string", "array", "object"]


def random_value(rng, depth=2):
    kind = rng.random() if depth else 1
    if kind < 0.35:
        return {key: random_value(rng, depth - 1) for key in some(rng, [*KEYS, "c"], 0, 3)}
    if kind < 0.6:
        return [random_value(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return rng.choice(SCALARS)


def some(rng, options, least=1, most=2):
    return rng.sample(options, rng.randint(least, most))


def random_schema(rng, theme, depth=3, inside=False):
    if depth == 0 or rng.random() < 0.1:
        leaves = [True, False, {"type": rng.choice(TYPES)}, {"enum": some(rng, SCALARS, 1, 4)}]
        return rng.choice(leaves + [{"$ref": "#"}] * inside)

    def same():
        return random_schema(rng, theme, depth - 1, inside)

    def child():
        return random_schema(rng, rng.choice([theme, "scalar"]), depth - 1, True)

    def count():
        return rng.randint(0, 3)

    keywords = {
        "scalar": {
            "minimum": lambda: rng.choice([0, 1, 1.5]),
            "exclusiveMaximum": lambda: rng.choice([0, 2, 1.5]),
            "multipleOf": lambda: rng.choice([2, 3, 0.5]),
            "minLength": count,
            "maxLength": count,
            "pattern": lambda: rng.choice(["^a", "b$", "^a*$", "c"]),
            "type": lambda: some(rng, TYPES, 1, 3),
            "enum": lambda: [random_value(rng, 1) for _ in range(4)],
        },
        "array": {
            "items": child,
            "prefixItems": lambda: [child() for _ in range(rng.randint(1, 2))],
            "contains": child,
            "minContains": count,
            "maxContains": count,
            "minItems": count,
            "maxItems": count,
            "unevaluatedItems": child,
            "uniqueItems": lambda: rng.random() < 0.3,
        },
        "object": {
            "properties": lambda: {key: child() for key in some(rng, KEYS)},
            "patternProperties": lambda: {key: child() for key in some(rng, ["^a", "b$"])},
            "additionalProperties": child,
            "propertyNames": lambda: random_schema(rng, "scalar", 1),
            "required": lambda: some(rng, KEYS),
            "minProperties": count,
            "maxProperties": count,
            "dependentRequired": lambda: {key: some(rng, KEYS) for key in some(rng, KEYS)},
            "dependentSchemas": lambda: {rng.choice(KEYS): same()},
            "unevaluatedProperties": child,
        },
    }[theme]
    schema = {name: keywords[name]() for name in some(rng, list(keywords), 1, 3)}
    logic = rng.choice(["allOf", "anyOf", "oneOf", "not", "if", None, None])
    if logic == "if":
        schema |= {name: same() for name in ["if", *some(rng, ["then", "else"], 0)]}
    elif logic:
        schema[logic] = same() if logic == "not" else [same(), same()]
    return schema


@pytest.mark.parametrize("seeds", [range(120)])
@pytest.mark.parametrize("theme", ["scalar", "array", "object"])
def test_random_schemas_agree_with_jsonschema(theme, seeds):
    compiled = 0
    for seed in seeds:
        rng = random.Random(seed)
        schema = random_schema(rng, theme)
        constraint = gx.JsonSchema(schema, whitespace="spaced", any_order=True)
        texts = [json.dumps(random_value(rng)) for _ in range(30)]
        try:
            automaton = gx.compile(constraint, BYTES)
            texts += [random_walk(automaton, rng) for _ in range(3)]
        except gx.EmptyLanguageError:
            automaton = None
        except (gx.UnsupportedError, gx.LimitError):
            continue
        compiled += 1
        for text in texts:
            valid = is_valid(schema, text)
            assert constraint.matches(text) == valid, (seed, schema, text)
            # `matches` does not prune dead ends, so only masks can show a token wrongly refused.
            if valid:
                assert automaton is not None, (seed, schema, text)
                assert passes(automaton, text.encode()), (seed, schema, text)
    assert compiled > 0.8 * len(seeds)


def agrees(schema, *values):
    constraint = gx.JsonSchema(schema, any_order=True)
    verdicts = [is_valid(schema, json.dumps(value)) for value in values]
    assert set(verdicts) == {True, False}
    assert [constraint.matches(json.dumps(value)) for value in values] == verdicts


def test_a_whole_number_with_a_point_is_an_integer_under_negation():
    agrees({"oneOf": [{"type": "integer"}, {"type": "number"}]}, 1, 1.0, 1.5, 1e30)
    agrees({"not": {"const": 0}}, 0, -0.0, 0.5)


def test_negation_sees_through_escapes():
    constraint = gx.JsonSchema({"not": {"anyOf": [{"const": "a"}, {"pattern": "^b"}]}})
    assert constraint.matches(r'"\u0063"')
    assert not constraint.matches(r'"\u0061"')
    assert not constraint.matches(r'"\u0062c"')


def test_else_does_not_evaluate_when_if_passes():
    schema = {
        "if": {"required": ["a"], "properties": {"a": True}},
        "else": {"properties": {"b": True}},
        "unevaluatedProperties": False,
    }
    agrees(schema, {"a": 1}, {"b": 1}, {"a": 1, "b": 1})


def test_recursive_one_of():
    def node(name):
        members = {"left": {"$ref": "#"}, "op": {"const": name}}
        return {"type": "object", "properties": members, "required": ["left", "op"]}

    schema = {"oneOf": [{"type": "integer"}, node("neg"), node("abs")]}
    agrees(schema, 1, {"left": {"left": 2, "op": "abs"}, "op": "neg"}, {"left": "x", "op": "neg"})


@pytest.mark.parametrize(
    ("items", "values"),
    [
        ({"type": "string"}, (["a", "ab", ""], ["a", "b", "a"])),
        ({"type": "number"}, ([1, 12, 1.5, -1], [1, 1.0], [0, -0.0], [12, 1, 12])),
        ({"type": "integer", "minimum": 1, "maximum": 2}, ([2, 1], [1, 2, 1])),
        ({"enum": list(range(100))}, ([1, 10, 99], [10, 1, 10])),
        ({"type": ["string", "null", "integer"]}, (["1", 1, None], [None, None])),
    ],
)
def test_unique_items(items, values):
    schema = {"type": "array", "items": items, "uniqueItems": True}
    agrees(schema, *values)
    automaton = gx.compile(gx.JsonSchema(schema | {"minItems": 2}), BYTES)
    rng = random.Random(0)
    assert all(is_valid(schema, random_walk(automaton, rng)) for _ in range(20))


POINT = {
    "type": "object",
    "properties": {
        "w": {"type": "boolean"},
        "x": {"type": "integer"},
        "y": {"type": "array", "prefixItems": [{"type": "null"}, {"enum": [1, 2]}], "items": False},
    },
    "required": ["x"],
    "additionalProperties": False,
}


@pytest.mark.parametrize(
    ("whitespace", "style"),
    [("flexible", {}), ("flexible", {"separators": (",", ":")}), (2, {"indent": 2})],
)
def test_unique_objects(whitespace, style):
    schema = {"type": "array", "items": POINT, "uniqueItems": True, "minItems": 2}
    constraint = gx.JsonSchema(schema, whitespace=whitespace)
    points = [{"x": 1}, {"w": True, "x": 1}, {"x": 1, "y": []}, {"x": 1, "y": [None, 2]}]
    points += [{"w": True}, {"x": 1, "y": [1]}]
    texts = [json.dumps(pair, **style) for pair in product(points, repeat=2)]
    automaton = gx.compile(constraint, BYTES)
    rng = random.Random(0)
    for text in texts + [random_walk(automaton, rng, 80) for _ in range(10)]:
        assert constraint.matches(text) == is_valid(schema, text), text
    assert not constraint.matches('[{"x": 1}, {"x":1}]')


def test_unique_tuples_run_out():
    pair = {"type": "array", "items": {"type": "boolean"}, "minItems": 2, "maxItems": 2}
    schema = {"type": "array", "items": pair, "uniqueItems": True}
    automaton = gx.compile(gx.JsonSchema(schema | {"minItems": 4}), BYTES)
    assert is_valid(schema | {"minItems": 4}, random_walk(automaton, random.Random(0)))
    with pytest.raises(gx.EmptyLanguageError):
        gx.compile(gx.JsonSchema(schema | {"minItems": 5}), BYTES)


def test_unique_items_cannot_be_respelled():
    constraint = gx.JsonSchema({"items": {"type": ["string", "number"]}, "uniqueItems": True})
    assert not constraint.matches(r'["a", "\u0061"]')
    assert not constraint.matches("[100, 1e2]")


def test_unique_items_with_contains():
    schema = {"items": {"type": "string"}, "contains": {"const": "x"}, "uniqueItems": True}
    agrees(schema, ["a", "x"], ["a"], ["x", "x"], [])


def test_a_format_that_is_narrowed_is_widened_under_negation():
    constraint = gx.JsonSchema({"type": "string", "not": {"format": "time"}})
    assert constraint.matches('"noon"')
    assert not constraint.matches('"23:59:60Z"')


@pytest.mark.parametrize(
    "schema",
    [
        False,
        {"type": "string", "pattern": "^(ab)*$", "minLength": 5, "maxLength": 5},
        {"type": "integer", "minimum": 1, "maximum": 5, "multipleOf": 6},
        {"type": "array", "items": {"type": "boolean"}, "uniqueItems": True, "minItems": 3},
        {"type": "object", "properties": {"next": {"$ref": "#"}}, "required": ["next"]},
        {"oneOf": [{"type": "null"}, {"type": "null"}]},
    ],
)
def test_contradictions_are_reported(schema):
    with pytest.raises(gx.EmptyLanguageError):
        gx.compile(gx.JsonSchema(schema), BYTES)

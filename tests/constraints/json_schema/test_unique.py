"""`uniqueItems` on any value, against `jsonschema`."""

import json
import random

import pytest
from helpers.schema_oracle import is_valid
from oracle import BYTES, allowed, passes, random_walk, reference_allowed, vocabulary_of

import grammarx as gx

FLAG = {"type": "boolean"}
FLAGS = {"type": "object", "properties": {"a": FLAG, "b": FLAG}, "additionalProperties": False}
SCHEMAS = {
    "anything": {},
    "at least three": {"minItems": 3},
    "numbers": {"items": {"type": "number", "minimum": 0, "maximum": 1}, "minItems": 2},
    "open objects": {"items": {"type": "object", "properties": {"a": FLAG}, "required": ["a"]}},
    "all four": {"items": {**FLAGS, "required": ["a", "b"]}, "minItems": 4},
    "two of nine": {"items": FLAGS, "minItems": 2, "maxItems": 5},
    "overlapping": {"items": {"anyOf": [FLAGS, {"type": "object", "minProperties": 1}]}},
    "recursive": {"items": {"$ref": "#"}},
    "recursive pairs": {
        "items": {"anyOf": [FLAG, {"type": "array", "items": FLAG}]},
        "minItems": 4,
    },
    "tuple": {"prefixItems": [FLAG, {"enum": [True, 0, [0]]}]},
}
# Few pieces make a repeat likely, and the long ones cross from one item into the next.
PIECES = vocabulary_of(
    *'[]{},:"ab01.truefals', "true", "false", '"a":', '"b":', "},{", '"},{"', "],[]", '","', "0,0"
)


def unique(name, **options):
    schema = {"type": "array", "uniqueItems": True, **SCHEMAS[name]}
    return schema, gx.JsonSchema(schema, any_order=True, **options)


def random_value(rng, depth=2):
    size = rng.randint(0, 2)
    if depth == 0 or rng.random() < 0.3:
        return rng.choice([True, False, 0, 1, 1.0, 0.5, "a", '"]'])
    if rng.random() < 0.3:
        return [random_value(rng, depth - 1) for _ in range(size)]
    return {
        key: random_value(rng, depth // 2 * rng.randint(0, 1)) for key in rng.sample("ab", size)
    }


def shuffled(value, rng):
    """An equal value, written another way."""
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    if isinstance(value, list):
        return [shuffled(item, rng) for item in value]
    return rng.choice([1, 1.0]) if value == 1 and value is not True else value


@pytest.mark.parametrize("name", ["anything", "at least three", "overlapping", "two of nine"])
def test_verdicts_on_near_repeats(name):
    (schema, constraint), rng = unique(name), random.Random(0)
    automaton, verdicts = gx.compile(constraint, BYTES), set()
    for _ in range(120):
        items = [random_value(rng) for _ in range(rng.randint(1, 3))]
        if name == "two of nine":
            items = [{key: rng.random() < 0.5 for key in rng.sample("ab", 2)} for _ in items]
        items.append(shuffled(rng.choice(items), rng) if rng.random() < 0.4 else {"b": True})
        text = json.dumps(items)
        verdicts.add(verdict := is_valid(schema, text))
        assert passes(automaton, text.encode()) == verdict, text
    assert verdicts == {True, False}


@pytest.mark.parametrize("name", SCHEMAS)
def test_walks_end_valid_within_tight_budgets(name):
    (schema, constraint), rng = unique(name, whitespace="compact"), random.Random(0)
    automaton = gx.compile(constraint, PIECES)
    for budget in range(1, 90, 3):
        text = random_walk(automaton, rng, budget, check_masks=True)
        assert is_valid(schema, text), text


def test_the_last_value_that_is_left_is_forced():
    matcher = gx.compile(unique("all four", whitespace="compact")[1], BYTES).matcher()
    written = b'[{"a":true,"b":true},{"b":false,"a":true},{"a":false,"b":true},{"b":'
    assert all(map(matcher.accept, written))
    assert allowed(matcher) == reference_allowed(matcher) == [ord("f")]
    assert matcher.completion() == b'false,"a":false}]'


def test_too_few_values_leave_nothing():
    schema = {"type": "array", "uniqueItems": True, "items": FLAGS, "minItems": 10}
    with pytest.raises(gx.EmptyLanguageError):
        gx.compile(gx.JsonSchema(schema, any_order=True), BYTES)


def test_with_a_phrase_and_an_indent():
    schema, constraint = unique("open objects", whitespace=1)
    automaton, rng = gx.compile(constraint & gx.Phrase("fox"), BYTES), random.Random(0)
    for _ in range(5):
        text = random_walk(automaton, rng, 60)
        assert is_valid(schema, text)
        assert "fox" in text
    items = [{"a": True, "b": [1, {}]}, {"b": [1, {}], "a": True}]
    assert not constraint.matches(json.dumps(items, indent=1))
    assert constraint.matches(json.dumps([items[0], {"a": True}], indent=1))

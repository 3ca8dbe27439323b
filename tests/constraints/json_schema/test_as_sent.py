"""Schemas as APIs and frameworks send them, and the options that generation fills in."""

import json
import pickle

import pydantic
import pytest

import grammarx as gx

AGE = {"type": "object", "properties": {"age": {"type": "integer"}}, "required": ["age"]}
NAMED = {"name": "person", "description": "A person."}


@pytest.mark.parametrize(
    "wrapper",
    [
        {**NAMED, "strict": True, "schema": AGE},
        {"type": "json_schema", "json_schema": {**NAMED, "schema": AGE}},
        {"format": {"type": "json_schema", **NAMED, "schema": AGE}},
        {"type": "function", "function": {**NAMED, "parameters": AGE}},
        {**NAMED, "input_schema": AGE},
        {**NAMED, "inputSchema": AGE, "outputSchema": {}, "annotations": {"readOnlyHint": True}},
        {"response_format": {"type": "json_object", "schema": AGE}},
        {"toolSpec": {**NAMED, "inputSchema": {"json": AGE}}},
        {"type": "json_schema", "structure": {"jsonSchema": {"schema": json.dumps(AGE)}}},
    ],
)
def test_wrappers_are_removed(wrapper):
    assert gx.JsonSchema(wrapper) == gx.JsonSchema(json.dumps(wrapper)) == gx.JsonSchema(AGE)


@pytest.mark.parametrize(
    "schema", [{"format": "date"}, {"type": "string", "schema": AGE}, {"json": AGE, "enum": [1]}]
)
def test_a_schema_is_not_taken_for_a_wrapper(schema):
    assert gx.JsonSchema(schema).schema == schema


def test_a_null_keyword_is_absent():
    unset = dict.fromkeys(["required", "enum", "$ref", "items", "anyOf", "minimum", "type"])
    constraint = gx.JsonSchema({**unset, "properties": {"a": {**unset, "const": None}}})
    assert constraint.matches('{"a": null}')
    assert constraint.matches("{}")
    assert not constraint.matches('{"a": 1}')


def test_generation_has_one_spacing_and_no_undeclared_keys():
    constraint = gx.JsonSchema(AGE)
    for copy in (constraint, pickle.loads(pickle.dumps(constraint))):
        generated = copy._for_generation()
        assert generated.matches('{"age": 1}')
        for text in ('{"age":1}', '{"age": 1, "x": 2}'):
            assert copy.matches(text)
            assert not generated.matches(text)


def test_generation_keeps_the_options_that_were_given():
    given = gx.JsonSchema(AGE, whitespace="flexible", extra_keys=True)
    assert given._for_generation() == given
    assert gx.from_json(given.to_json())._for_generation() == given


def test_generation_keeps_the_type():
    class Person(pydantic.BaseModel):
        age: int

    assert gx.JsonSchema(Person)._for_generation()._value('{"age": 1}') == Person(age=1)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object"},
        {"type": "object", "properties": {}},
        {"properties": {"age": {}}, "additionalProperties": True},
        {"properties": {"age": {}}, "patternProperties": {"^x": {}}},
        {"properties": {"age": {}}, "propertyNames": {"maxLength": 3}},
        {"properties": {"age": {}}, "minProperties": 2},
        {"$ref": "#/components/a", "components": {"a": {"properties": {}}}},
    ],
)
def test_generation_leaves_open_what_the_schema_leaves_open(schema):
    assert gx.JsonSchema(schema)._for_generation().matches('{"age": 1, "x": 2}')

"""Malformed schemas, refusals, limits, and the sizes that must work."""

import json

import pytest
from oracle import BYTES

import grammarx as gx


def compiled(schema, **limits):
    return gx.compile(gx.JsonSchema(schema), BYTES, gx.Limits(**limits))


@pytest.mark.parametrize(
    ("schema", "pointer"),
    [
        ({"type": "strnig"}, "/type"),
        ({"properties": {"a/b": {"minLength": -1}}}, "/properties/a~1b/minLength"),
        ({"properties": {"a": "string"}}, "/properties/a"),
        ({"anyOf": [{}, 3]}, "/anyOf/1"),
        ({"anyOf": []}, "/anyOf"),
        ({"items": {"required": True}}, "/items/required"),
        ({"multipleOf": 0}, "/multipleOf"),
        ({"minimum": float("nan")}, "/minimum"),
        ({"enum": [float("inf")]}, "/enum"),
        ({"pattern": "(a"}, "/pattern"),
        ({"pattern": r"\Aa"}, "/pattern"),
        ({"patternProperties": {r"\p{Nope}": {}}}, "/patternProperties"),
        ({"not": {"$ref": "#/$defs/gone"}}, "/not/$ref"),
        ({"$ref": "#gone"}, "/$ref"),
        ({"$ref": "#"}, "/$ref"),
        ({"allOf": [{"$ref": "#"}], "type": "null"}, "/allOf/0/$ref"),
        ({"anyOf": [{"$ref": "#"}, {"$ref": "#/x"}], "x": {"not": {}}}, "/anyOf/0/$ref"),
        ({"$ref": "#/x/y", "x": {"y": {"type": 1}}}, "/x/y/type"),
        ("[1]", ""),
    ],
)
def test_malformed_schemas(schema, pointer):
    with pytest.raises(gx.InvalidConstraintError) as caught:
        compiled(schema)
    assert caught.value.pointer == pointer
    assert pointer in str(caught.value)


def test_malformed_text_has_a_line_and_column():
    with pytest.raises(gx.InvalidConstraintError) as caught:
        gx.JsonSchema('{\n "type": }')
    assert (caught.value.line, caught.value.column) == (2, 10)


@pytest.mark.parametrize("schema", [object(), 3, [1], {"enum": {1, 2}}, "schema.json", b"{}"])
def test_things_that_are_no_schema(schema):
    with pytest.raises(gx.InvalidConstraintError):
        gx.JsonSchema(schema)


@pytest.mark.parametrize(
    ("schema", "pointer"),
    [
        ({"items": {"contains": {"type": "object"}, "uniqueItems": True}}, "/items/uniqueItems"),
        ({"not": {"uniqueItems": True}}, "/not/uniqueItems"),
        ({"pattern": r"(a)\1"}, "/pattern"),
        ({"pattern": "a{99999999999999999999}"}, "/pattern"),
        ({"allOf": [{"multipleOf": 0.123456789}]}, "/allOf/0/multipleOf"),
        ({"$ref": "urn:example:elsewhere"}, "/$ref"),
        ({"$schema": "http://json-schema.org/draft-03/schema#"}, "/$schema"),
        (
            {"not": {"additionalProperties": {"type": "null"}}, "minProperties": 2},
            "/not/additionalProperties",
        ),
        ({"uniqueItems": True, "items": {"minProperties": 2}}, "/uniqueItems"),
        ('{"minimum": 1e999999999}', "/minimum"),
    ],
)
def test_refusals_name_the_keyword_and_its_place(schema, pointer):
    with pytest.raises(gx.UnsupportedError) as caught:
        compiled(schema)
    assert (caught.value.feature, caught.value.pointer) == (pointer.rpartition("/")[2], pointer)


WRAPPERS = {
    "properties": lambda inner: {"type": "object", "properties": {"a": inner}, "required": ["a"]},
    "items": lambda inner: {"type": "array", "items": inner, "maxItems": 10**30, "minItems": 1},
    "allOf": lambda inner: {"allOf": [inner], "maximum": 5},
    "anyOf": lambda inner: {"anyOf": [inner, {"type": "null"}], "maximum": 5},
    "oneOf": lambda inner: {"oneOf": [inner, {"type": "string", "maxLength": 0}], "maximum": 5},
    "not": lambda inner: {"not": inner},
    "if": lambda inner: {"if": inner, "else": False},
}


def nested(keyword, depth):
    schema = {"type": "integer"}
    for _ in range(depth):
        schema = WRAPPERS[keyword](schema)
    return schema


@pytest.mark.parametrize("keyword", WRAPPERS)
def test_128_levels_work(keyword):
    opener, closer = {"properties": ('{"a":', "}"), "items": "[]"}.get(keyword, ("", ""))
    constraint = gx.JsonSchema(nested(keyword, 128))
    assert constraint.matches(opener * 128 + "1" + closer * 128)
    assert not constraint.matches(opener * 128 + "1.5" + closer * 128)


@pytest.mark.parametrize(
    ("schema", "limits"),
    [
        (nested("items", 10), {"max_depth": 5}),
        (nested("not", 5000), {"max_depth": 200}),
        ('{"not":' * 100_000, {"max_depth": 200}),
        ({"pattern": "(" * 5000 + ")" * 5000}, {"max_depth": 200}),
        ({"description": "x" * 100}, {"max_source_bytes": 99}),
        (
            {
                "allOf": [
                    {"anyOf": [{"required": [f"a{n}"]}, {"required": [f"b{n}"]}]} for n in range(40)
                ]
            },
            {"max_schema_work": 10_000},
        ),
    ],
    ids=range(6),
)
def test_limits(schema, limits):
    with pytest.raises(gx.LimitError) as caught:
        compiled(schema, **limits)
    assert [caught.value.limit] == list(limits)


def test_a_large_enum():
    constraint = gx.JsonSchema({"type": "string", "enum": [f"v{n}" for n in range(50_000)]})
    assert constraint.matches('"v49999"')
    assert not constraint.matches('"v50000"')


@pytest.mark.parametrize("any_order", [False, True])
def test_many_optional_properties(any_order):
    schema = {"properties": {f"p{n}": {"const": n} for n in range(2000)}}
    constraint = gx.JsonSchema(schema, any_order=any_order)
    assert constraint.matches(json.dumps({f"p{n}": n for n in range(0, 2000, 7)}))
    assert not constraint.matches('{"p1999": 1998}')


def test_many_tagged_branches():
    branches = [{"properties": {"tag": {"const": n}}, "required": ["tag"]} for n in range(1000)]
    constraint = gx.JsonSchema({"type": "object", "oneOf": [*branches, branches[7]]})
    assert constraint.matches('{"tag": 999}')
    assert not constraint.matches('{"tag": 7}')


def test_many_conditions_on_one_tag():
    rules = [
        {"if": {"properties": {"tag": {"const": n}}}, "then": {"required": [f"for{n}"]}}
        for n in range(100)
    ]
    constraint = gx.JsonSchema({"allOf": rules, "properties": {"tag": {}}, "required": ["tag"]})
    assert constraint.matches('{"tag": 99, "for99": 1}')
    assert not constraint.matches('{"tag": 99, "for98": 1}')


def test_huge_bounds():
    constraint = gx.JsonSchema({"items": {"maxLength": 2**31 - 2}, "maxItems": 1e300})
    assert constraint.matches('["a", "b"]')

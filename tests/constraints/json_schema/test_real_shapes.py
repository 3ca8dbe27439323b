"""Shapes that real schemas have, which are easy to refuse or to split into too many cases."""

import json

import pytest
from helpers.schema_oracle import is_valid

import grammarx as gx


def tagged(number, required):
    properties = {
        "kind": {"const": f"k{number}"},
        **{f"{c}{number}": {"type": "null"} for c in "abc"},
    }
    return {"properties": properties, "required": required}


@pytest.mark.parametrize(
    "schema",
    [
        {"oneOf": [{"required": ["any"]}, *(tagged(n, ["kind"]) for n in range(20))]},
        {"required": ["kind"], "allOf": [{"oneOf": [tagged(n, []) for n in range(20)]}]},
    ],
    ids=["a branch with no tag", "a tag that is required further out"],
)
def test_tags_keep_many_open_branches_apart(schema):
    constraint = gx.JsonSchema({"type": "object", **schema}, any_order=True)
    verdicts = set()
    for tag in ({}, {"kind": "k7"}, {"kind": "other"}):
        for rest in ({}, {"any": 1}, {"a7": 1}, {"any": 1, "a7": 1}, {"a8": 1}):
            text = json.dumps(tag | rest)
            verdicts.add(verdict := is_valid(schema, text))
            assert constraint.matches(text) == verdict, text
    assert verdicts == {True, False}


def test_a_pointer_inside_a_draft_4_part_may_start_from_the_outer_root():
    part = {
        "$schema": "http://json-schema.org/draft-04/schema",
        "id": "schema/part",
        "definitions": {"size": {"type": "integer"}},
        "properties": {
            "outer": {"$ref": "#/definitions/part/definitions/size"},
            "own": {"$ref": "#/definitions/size"},
        },
    }
    constraint = gx.JsonSchema({"definitions": {"part": part}, "$ref": "#/definitions/part"})
    texts = ['{"outer": 1, "own": 1}', '{"outer": "a"}', '{"own": "a"}']
    assert list(map(constraint.matches, texts)) == [True, False, False]

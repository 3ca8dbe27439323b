"""Schemas as dicts, text, files and Python types; drafts and references."""

import dataclasses
import datetime
import enum
import json
import pickle
import random
from decimal import Decimal
from typing import Annotated, Any, Literal

import pydantic
import pytest
from oracle import BYTES, random_walk
from typing_extensions import TypedDict

import grammarx as gx


def draft(number):
    if number < 10:
        return {"$schema": f"http://json-schema.org/draft-0{number}/schema#"}
    return {
        "$schema": f"https://json-schema.org/draft/{number}-{9 if number == 2019 else 12:02}/schema"
    }


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Cat(pydantic.BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = pydantic.Field(1, ge=1, le=9)


class Dog(pydantic.BaseModel):
    kind: Literal["dog"] = "dog"


class Owner(pydantic.BaseModel):
    name: str = pydantic.Field(alias="Name", max_length=5)
    pet: Annotated[Cat | Dog, pydantic.Field(discriminator="kind")]
    friend: "Owner | None" = None


@dataclasses.dataclass
class Point:
    x: int
    colours: set[Colour]


class Row(TypedDict):
    day: datetime.date
    cells: dict[str, Any]


@pytest.mark.parametrize(
    "annotation",
    [
        Annotated[Decimal, pydantic.Field(ge=1, max_digits=5, decimal_places=2)],
        Annotated[Decimal, pydantic.Field(max_digits=3)],
        *[Owner, Point, Row, Colour, Literal[1, "a"], int | None, list[int], tuple[int, str]],
        *[
            set[tuple[int, bool]],
            Decimal,
            datetime.time,
            dict[int, bool],
            dict[Colour, int],
            pydantic.UUID4,
            pydantic.HttpUrl,
            datetime.datetime,
        ],
    ],
)
def test_outputs_become_instances(annotation):
    constraint = gx.JsonSchema(annotation)
    automaton = gx.compile(constraint, BYTES)
    adapter = pydantic.TypeAdapter(annotation)
    rng = random.Random(0)
    for _ in range(15):
        text = random_walk(automaton, rng, 80)
        assert constraint._value(text) == adapter.validate_json(text)


def test_types_allow_no_undeclared_keys_by_default():
    text = '{"x": 1, "colours": [], "y": 2}'
    assert not gx.JsonSchema(Point).matches(text)
    assert gx.JsonSchema(Point, extra_keys=True).matches(text)
    assert gx.JsonSchema(Row).matches('{"day": "2020-01-01", "cells": {"a": {"b": 1}}}')


def test_a_validator_that_refuses_the_output_gives_our_error():
    def even(number):
        assert number % 2 == 0
        return number

    with pytest.raises(gx.NoValidOutputError) as caught:
        gx.JsonSchema(Annotated[int, pydantic.AfterValidator(even)])._value("3")
    assert caught.value.text == "3"


def test_an_output_too_deep_for_python_is_kept():
    text = "[" * 100_000 + "]" * 100_000
    with pytest.raises(gx.NoValidOutputError) as caught:
        gx.JsonSchema(True)._value(text)
    assert caught.value.text == text


def test_equality_and_pickling():
    class Local(pydantic.BaseModel):
        x: int

    assert gx.JsonSchema('{"maximum": 1.50}') == gx.JsonSchema({"maximum": Decimal("1.5")})
    assert gx.JsonSchema(Point) == gx.JsonSchema(gx.JsonSchema(Point).schema, extra_keys=False)
    assert gx.JsonSchema({"const": 1}) != gx.JsonSchema({"const": True})
    assert gx.JsonSchema({}) != gx.JsonSchema({}, any_order=True)
    assert pickle.loads(pickle.dumps(gx.JsonSchema(Colour)))._value('"red"') is Colour.RED
    assert pickle.loads(pickle.dumps(gx.JsonSchema(Local))) == gx.JsonSchema(Local)


def test_later_changes_to_the_dict_do_not_matter():
    schema = {"enum": [1]}
    constraint = gx.JsonSchema(schema)
    schema["enum"].append(2)
    constraint.schema["enum"].append(2)
    assert not constraint.matches("2")


@pytest.mark.parametrize(
    ("schema", "text", "drafts"),
    [
        ({"const": 1}, "2", [6, 7, 2019, 2020]),
        ({"if": True, "then": False}, "1", [7, 2019, 2020]),
        ({"$ref": "#/definitions/a", "definitions": {"a": {}}, "maximum": 0}, "1", [2019, 2020]),
        ({"prefixItems": [False]}, "[1]", [2020]),
        ({"contains": {}, "maxContains": 1}, "[1, 2]", [2019, 2020]),
        ({"dependencies": {"a": {"required": ["b"]}}}, '{"a": 1}', [4, 6, 7, 2019, 2020]),
        ({"format": "uuid"}, '"x"', [4, 6, 7, 2019, 2020]),
    ],
)
def test_keywords_apply_in_their_own_drafts(schema, text, drafts):
    every = [4, 6, 7, 2019, 2020]
    assert [n for n in every if not gx.JsonSchema(draft(n) | schema).matches(text)] == drafts
    assert not gx.JsonSchema(schema).matches(text)


@pytest.mark.parametrize(
    "schema",
    [
        draft(4) | {"items": {"$ref": "#n"}, "definitions": {"x": {"id": "#n", "type": "null"}}},
        {"items": {"$ref": "#n"}, "$defs": {"x": {"$anchor": "n", "type": "null"}}},
        {"items": {"$ref": "n.json"}, "$defs": {"x": {"$id": "n.json", "type": "null"}}},
        {"items": {"$ref": "#/components/a~1b%20c"}, "components": {"a/b c": {"type": "null"}}},
    ],
)
def test_references(schema):
    assert gx.JsonSchema(schema).matches("[null]")
    assert not gx.JsonSchema(schema).matches("[1]")


def test_recursive_ref_follows_the_outermost_anchor():
    tree = {"$id": "tree", "$recursiveAnchor": True, "items": {"$recursiveRef": "#"}}
    short = {"$recursiveAnchor": True, "$ref": "tree", "maxItems": 1, "$defs": {"tree": tree}}
    assert gx.JsonSchema(draft(2019) | short).matches("[[1]]")
    assert not gx.JsonSchema(draft(2019) | short).matches("[[1, 2]]")


@pytest.mark.parametrize("header", [{}, draft(4), draft(7) | {"$id": "https://example.com/r.json"}])
def test_files_beside_a_schema_are_embedded(tmp_path, header):
    files = {
        "a root.json": header | {"items": {"$ref": "parts/item.json"}, "type": "array"},
        "parts/item.json": {"$ref": "more.json#/item"},
        "parts/more.json": {
            "item": {"anyOf": [{"$ref": "#/definitions/null"}, {"$ref": "../a%20root.json"}]},
            "definitions": {"null": {"type": "null"}},
        },
    }
    (tmp_path / "parts").mkdir()
    for name, schema in files.items():
        text = "\ufeff" + json.dumps(schema, indent=1).replace("\n", "\r\n")
        (tmp_path / name).write_bytes(text.encode())
    constraint = gx.JsonSchema(tmp_path / "a root.json")
    for name in files:
        (tmp_path / name).unlink()
    for copy in (constraint, gx.JsonSchema(constraint.schema)):
        assert copy.matches("[null, [null]]")
        assert not copy.matches("[[1]]")
    assert str(tmp_path) not in json.dumps(constraint.schema)


def test_only_a_file_reads_files_and_only_in_its_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "outer.json").write_text("{}")
    (tmp_path / "inner").mkdir()
    schemas = [{"$ref": "outer.json"}, {"$ref": (tmp_path / "outer.json").as_uri()}]
    for index, reference in enumerate(["../outer.json", str(tmp_path / "outer.json")]):
        schemas.append(tmp_path / "inner" / f"{index}.json")
        schemas[-1].write_text(json.dumps({"$ref": reference}))
    for schema in schemas:
        with pytest.raises(gx.UnsupportedError, match="outside the schema"):
            gx.compile(gx.JsonSchema(schema), BYTES)


def test_a_missing_file_is_named(tmp_path):
    (tmp_path / "root.json").write_text('{"items": {"$ref": "gone.json"}}')
    with pytest.raises(gx.InvalidConstraintError, match=r"/items/\$ref.*gone\.json"):
        gx.JsonSchema(tmp_path / "root.json")

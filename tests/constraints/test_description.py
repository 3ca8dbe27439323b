import datetime
import json
from typing import Literal

import pytest
from pydantic import BaseModel, EmailStr, Field

import grammarx as gx


class Book(BaseModel):
    title: str = Field(description="as on the cover")
    published: datetime.date
    binding: Literal["cloth", "paper"] = "paper"


def test_a_type_shows_its_fields_descriptions_formats_and_enums():
    text = gx.describe(Book)
    shown = json.loads(text.splitlines()[1])["properties"]
    assert shown["title"] == {"description": "as on the cover", "type": "string"}
    assert shown["published"]["format"] == "YYYY-MM-DD"
    assert shown["binding"]["enum"] == ["cloth", "paper"]
    assert '{"title": ..., "published": ...}' in text


@pytest.mark.parametrize(
    ("constraint", "words"),
    [
        (int, ["whole number"]),
        (gx.Regex("[A-Z]{2}"), ["[A-Z]{2}"]),
        (gx.Choice(["a, b", "c"]), ['"a, b", "c"']),
        (
            gx.Phrase("ran", "fled") & gx.Phrase("dog") & gx.Avoid("cat"),
            ["ran or fled, dog", "cat"],
        ),
        (gx.JsonSchema(Book, fields={"/title": gx.Quote("x")}), ["/title: an exact quote"]),
        (gx.Ordered("one", "two"), ["order: one, two"]),
        (gx.Template(["Dear", "", ","]), ["Dear ___ ,"]),
        (gx.Until("Answer:") + gx.JsonSchema(bool), ['"Answer:"', "true or false"]),
        (gx.JsonSchema(Book) & gx.Avoid("best"), ["published", "best"]),
    ],
)
def test_each_kind_is_put_into_words(constraint, words):
    assert all(word in gx.describe(constraint) for word in words)


def test_nothing_is_said_of_a_grammar_or_of_options_that_the_prompt_names():
    assert gx.describe("```\n" + gx.load("sql")) == ""
    assert gx.describe(gx.Choice(["yes", "no"]), "Is it? Say Yes or no.") == ""
    assert "yes, no" in gx.describe(gx.Choice(["yes", "no"]), "Were his eyes not blue?")


def test_what_is_long_is_left_out():
    words = [f"word{number}" for number in range(5000)]
    wordy = {"properties": {word: {"description": "x" * 500} for word in words[:50]}}
    assert "word49" in gx.describe(wordy)
    for constraint in (gx.Choice(words), gx.Avoid(words), wordy, {"enum": words}):
        assert len(gx.describe(constraint)) < 2100


def test_rules_that_are_hidden_leave_no_empty_schemas():
    assert gx.describe(EmailStr).endswith('{"format": "email", "type": "string"}')

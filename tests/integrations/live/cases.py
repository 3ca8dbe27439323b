"""Constraints that every engine is given, each with a judge that is not grammarx."""

import json
import re

import jsonschema
import lark

import grammarx as gx

PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "story": {"type": "string"},
        "age": {"type": "integer"},
    },
    "required": ["name", "story", "age"],
    "additionalProperties": False,
}
SUMS = 'start: INT ("+" INT)+\n%import common.INT'
PROMPT = "Tell me a long story about Ada Lovelace."
BUDGET = 32


def weather(city: str, days: int) -> str:
    """Forecast the weather."""
    return f"{city}: sun for {days} days"


TOOLS = gx.Tools([weather], choice="required")

CASES = {
    "schema": (gx.JsonSchema(PERSON), lambda t: jsonschema.validate(json.loads(t), PERSON) is None),
    "regex": (gx.Regex(r"\d{4}-\d\d-\d\d"), re.compile(r"\d{4}-\d\d-\d\d").fullmatch),
    "choice": (gx.Choice(["yes", "naïve 😀"]), ["yes", "naïve 😀"].__contains__),
    "lark": (gx.Lark(SUMS), lark.Lark(SUMS).parse),
    "words": (
        gx.Phrase("banana") & gx.Avoid("Ada"),
        lambda t: re.search(r"\bbanana\b", t) and not re.search(r"(?i)\bada\b", t),
    ),
    "tools": (TOOLS, lambda t: json.loads(t[11:-12])["arguments"].keys() == {"city", "days"}),
}

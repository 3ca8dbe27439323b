"""A tool's parameters as the model is shown them."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from grammarx.constraints.base import Constraint
from grammarx.constraints.description import describe
from grammarx.constraints.json_schema.constraint import JsonSchema
from grammarx.constraints.json_schema.keywords import CONSTRAINT
from grammarx.constraints.serial import from_json
from grammarx.errors import GrammarxError

_MAX_INLINED_CHARS = 2000


def shown_parameters(arguments: JsonSchema) -> Any:
    """The schema without our own keywords or pydantic's titles, which only cost tokens."""
    schema = _without_ours(json.loads(arguments._text))
    if isinstance(schema, dict):
        for part in (schema, *schema.get("properties", {}).values()):
            if isinstance(part, dict):
                part.pop("title", None)
        _inline_definitions(schema)
    return schema


def shown_fields(arguments: JsonSchema) -> list[str]:
    """A sentence for each constraint that was given by a pointer."""
    rules = {pointer: _in_words(field) for pointer, field in arguments.fields.items()}
    return [f"The value at {pointer}: {rule}" for pointer, rule in rules.items() if rule]


def _in_words(constraint: Constraint) -> str:
    return describe(constraint).removeprefix("Answer with ")


def _without_ours(data: Any) -> Any:
    """A constraint on a string joins its description, which every template shows."""
    if isinstance(data, list):
        return list(map(_without_ours, data))
    if not isinstance(data, dict):
        return data
    shown = {k: _without_ours(each) for k, each in data.items() if not k.startswith(CONSTRAINT)}
    if stored := data.get(CONSTRAINT):
        with suppress(GrammarxError):  # Then it is data that only looks like the keyword.
            rule = _in_words(from_json(stored if isinstance(stored, str) else json.dumps(stored)))
            if rule:
                shown["description"] = f"{shown.get('description', '')} ({rule})".lstrip()
    return shown


def _inline_definitions(schema: dict[str, Any]) -> None:
    """Many templates show a parameter's own keywords, and never what it refers to."""
    named = {f"#/$defs/{name}": each for name, each in schema.get("$defs", {}).items()}
    properties = schema.get("properties", {})
    for part in properties.values():
        # Keywords beside a reference could clash with those that it names.
        if isinstance(part, dict) and part.keys() <= {"$ref", "description", "default"}:
            target = named.get(part.get("$ref", ""))
            if isinstance(target, dict) and len(str(target)) <= _MAX_INLINED_CHARS:
                del part["$ref"]
                part |= {word: value for word, value in (target | part).items() if word != "title"}
    if named and '"$ref"' not in json.dumps(schema):
        del schema["$defs"]

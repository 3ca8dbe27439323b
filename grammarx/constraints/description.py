"""A constraint in words, for a chat model's prompt. benchmarks/accuracy.py measures the wording.

A description is a hint. The mask enforces the constraint, so whatever is long is left out.
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from grammarx.constraints.base import Concatenation, Constraint, Intersection, Literal, Union
from grammarx.constraints.choice import Choice
from grammarx.constraints.json_schema import JsonSchema
from grammarx.constraints.markers import Until
from grammarx.constraints.queries import for_generation
from grammarx.constraints.quote import Quote
from grammarx.constraints.regex import Regex
from grammarx.constraints.serial import from_json
from grammarx.constraints.words import Avoid, Ordered, Phrase, Template
from grammarx.engine.limits import depth_as_limit

_MAX_SCHEMA_CHARACTERS = 6000  # About 1,500 tokens.
_MAX_LIST_CHARACTERS = 2000
_MAX_PATTERN_CHARACTERS = 300
_THINK_FIRST = "First work the answer out, step by step."
_SCALARS = {"integer": "a whole number", "number": "a number", "boolean": "true or false"}
_FORMATS = {"date": "YYYY-MM-DD", "time": "HH:MM:SS", "date-time": "YYYY-MM-DDTHH:MM:SS"}
_NOISE = ("title", "$schema", "$id", "$comment", "discriminator")
_PROSE = ("description", "examples", "default")
_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")
_DATA = ("const", "enum", "default", "examples", "required", "dependentRequired")


def describe(constraint: Any, prompt: str = "", *, thinks: bool = False) -> str:
    """What `Model` tells a chat model about a constraint or a type. It is "" for a grammar.

    The options of a `Choice` are not repeated if `prompt` already names them all. With `thinks`,
    the model is asked to reason before it answers.
    """
    constraint = for_generation(constraint)
    with depth_as_limit("the constraint"):
        if isinstance(constraint, Choice):
            sentences = _options(constraint, prompt)
        else:
            sentences = _sentences(constraint)
    return f"{_THINK_FIRST}\n{sentences}".rstrip() if thinks else sentences


def _options(choice: Choice, prompt: str) -> str:
    """Told to answer with "one of" a list, a small model gives the same one to every question."""
    listed, said = _whole_list(choice.options), prompt.casefold()
    if not listed or all(re.search(_as_word(option), said) for option in choice.options):
        return ""
    return f"Possible answers: {listed}.\nReply with the one that fits best, and nothing else."


def _as_word(option: str) -> str:
    return rf"(?<!\w){re.escape(option.casefold())}(?!\w)"


def _sentences(constraint: Constraint) -> str:
    parts = constraint.parts if isinstance(constraint, Intersection) else [constraint]
    forms = [f"Answer with {form}" for form in map(_form, parts) if form]
    required = [_either(part.alternatives) for part in parts if isinstance(part, Phrase)]
    words = [f"Use these words in your answer: {_listed(required)}."] if required else []
    return "\n".join([*forms, *words, *filter(None, map(_word_rule, parts))])


def _form(constraint: Constraint) -> str:
    """What follows "Answer with", or "" if there is nothing short to say."""
    if isinstance(constraint, JsonSchema):
        rules = {pointer: _rule(field) for pointer, field in constraint.fields.items()}
        lines = (f"\nFor the value at {pointer}: {rule}" for pointer, rule in rules.items() if rule)
        return _schema_form(constraint.schema) + "".join(lines)
    if isinstance(constraint, Quote):
        return f"an exact quote from the text{' that occurs there once' * constraint.unique}."
    if isinstance(constraint, Choice) and (listed := _whole_list(constraint.options)):
        return f"the best of these: {listed}"
    if isinstance(constraint, Regex) and len(constraint.pattern) <= _MAX_PATTERN_CHARACTERS:
        return f"text that matches this regular expression: {constraint.pattern}"
    if isinstance(constraint, Literal):
        return _quoted(constraint.text)
    if isinstance(constraint, Until):
        return f"text that ends in {_quoted(constraint.marker)}"
    if isinstance(constraint, Concatenation | Union):
        forms = [_form(part) for part in constraint.parts]
        joint = "\nThen go on with " if isinstance(constraint, Concatenation) else "\nOr with "
        is_short = sum(map(len, forms)) <= 2 * _MAX_SCHEMA_CHARACTERS
        return joint.join(forms) if all(forms) and is_short else ""
    return ""


def _word_rule(constraint: Constraint) -> str:
    if isinstance(constraint, Avoid) and constraint.words:
        return f"Never use these words: {_listed(constraint.words)}."
    if isinstance(constraint, Ordered):
        words = [_either(part.alternatives) for part in constraint.parts]
        return f"Use these words in your answer, in this order: {_listed(words)}."
    if isinstance(constraint, Template):
        parts = ("..." if isinstance(part, range) else part or "___" for part in constraint.parts)
        return f"Include this in your answer, with the gaps filled: {' '.join(parts)}"
    return ""


def _schema_form(schema: Any) -> str:
    shown = _shown(schema, _NOISE)
    if not isinstance(shown, dict) or not shown:
        return "JSON"
    if shown.keys() == {"type"} and str(shown["type"]) in _SCALARS:
        return f"{_SCALARS[shown['type']]}."
    text = json.dumps(shown, ensure_ascii=False)
    if len(text) > _MAX_SCHEMA_CHARACTERS:
        text = json.dumps(_shown(schema, _NOISE + _PROSE), ensure_ascii=False)
    form = (
        f"JSON that follows this schema:\n{text}"
        if len(text) <= _MAX_SCHEMA_CHARACTERS
        else "JSON."
    )
    return form + _outline(shown)


def _outline(schema: dict[str, Any]) -> str:
    """Small models fill in every key that they are shown, unless they also see the form without."""
    properties, required = schema.get("properties"), schema.get("required")
    if not isinstance(properties, dict) or not isinstance(required, list):
        return ""
    keys = ", ".join(f"{_quoted(key)}: ..." for key in properties if key in required)
    if all(key in required for key in properties) or not 0 < len(keys) <= _MAX_LIST_CHARACTERS:
        return ""
    return f"\n\nWrite:\n{{{keys}}}\nAdd other keys only if the user gives their values."


def _shown(schema: Any, dropped: Sequence[str]) -> Any:
    """The schema without the `dropped` keywords, and with formats and constraints in words."""
    if isinstance(schema, list):
        return [_shown(item, dropped) for item in schema]
    if not isinstance(schema, dict):
        return schema
    shown: dict[str, Any] = {}
    for keyword, value in schema.items():
        is_flag = keyword == "additionalProperties" and isinstance(value, bool)
        if is_flag or keyword in dropped or keyword.startswith("x-grammarx-"):
            continue
        if keyword in _NAMED_SCHEMAS and isinstance(value, dict):
            shown[keyword] = {name: _shown(inner, dropped) for name, inner in value.items()}
        elif keyword == "format":
            shown[keyword] = _FORMATS.get(str(value), value)
        elif keyword == "x-grammarx":
            shown |= _field_rule(value)
        elif keyword != "pattern" or len(str(value)) <= _MAX_PATTERN_CHARACTERS:
            shown[keyword] = value if keyword in _DATA else _shown(value, dropped)
    if isinstance(parts := shown.pop("allOf", None), list) and any(part != {} for part in parts):
        shown["allOf"] = [part for part in parts if part != {}]  # Some held only hidden rules.
    return shown


def _field_rule(stored: Any) -> dict[str, str]:
    rule = _rule(from_json(stored if isinstance(stored, str) else json.dumps(stored)))
    return {"content": rule} if rule else {}


def _rule(field: Constraint) -> str:
    return _sentences(field).removeprefix("Answer with ")


def _whole_list(options: Sequence[str]) -> str:
    """A part of a list would mislead, so a long one is not shown at all."""
    are_plain = all(re.fullmatch(r"[^\s,]+( [^\s,]+)*", option) for option in options)
    listed = ", ".join(options if are_plain else map(_quoted, options))
    return listed if len(listed) <= _MAX_SCHEMA_CHARACTERS else ""


def _either(alternatives: Sequence[str]) -> str:
    return " or ".join(alternatives[:4])


def _listed(words: Sequence[str]) -> str:
    listed = ", ".join(words)
    if len(listed) <= _MAX_LIST_CHARACTERS:
        return listed
    return listed[:_MAX_LIST_CHARACTERS].rpartition(", ")[0]


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)

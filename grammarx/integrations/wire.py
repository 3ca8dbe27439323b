"""From the fields of a request to a constraint, for our own server, vLLM and SGLang alike.

A request comes from a stranger, so no field is ever taken for a path, a URL or the name of code.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from grammarx.constraints.base import Constraint
from grammarx.constraints.choice import Choice
from grammarx.constraints.custom_grammars import custom_grammar
from grammarx.constraints.gbnf import Gbnf
from grammarx.constraints.json_schema import JsonSchema
from grammarx.constraints.serial import from_json
from grammarx.constraints.structural_tag import StructuralTag
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import InvalidInputError, UnsupportedError

# The fields of vLLM's `structured_outputs`, each with the JSON types that it takes.
KINDS: dict[str, tuple[type, ...]] = {
    "json": (dict, str),
    "json_object": (bool,),
    "regex": (str,),
    "choice": (list,),
    "grammar": (str,),
    "structural_tag": (dict, str),
}
OPTIONS = ("disable_any_whitespace", "disable_additional_properties", "whitespace_pattern")

# Lark's dialects take any text in a string or a pattern, so only the start of a line counts.
_GBNF_RULE = re.compile(r"^\s*[\w.-]+(\[[^]\n]*\])?\s*::=", re.MULTILINE)
_STORED = re.compile(r'\s*\{\s*"grammarx"\s*:')
_MAX_STOPS, _MAX_STOP_LENGTH = 32, 256


def from_structured_outputs(fields: Mapping[str, Any]) -> Constraint:
    """A field that is None counts as absent."""
    given = {name: value for name, value in fields.items() if value is not None}
    if unknown := sorted(given.keys() - {*KINDS, *OPTIONS}):
        raise InvalidInputError(f"structured_outputs has no field {unknown[0]!r:.60}")
    kinds = [name for name in KINDS if name in given]
    if len(kinds) != 1:
        raise InvalidInputError(f"structured_outputs takes exactly one of {', '.join(KINDS)}")
    kind, value = kinds[0], given[kinds[0]]
    has_its_type = isinstance(value, KINDS[kind])
    if not has_its_type or value is False:
        raise InvalidInputError(f"structured_outputs.{kind} cannot be {json.dumps(value):.60}")
    match kind:
        case "json":
            return JsonSchema(value, **_schema_options(given))
        case "json_object":
            options = _schema_options(given)
            options["extra_keys"] = True
            return JsonSchema({"type": "object"}, **options)
        case "regex":
            return custom_grammar("regex", value)
        case "choice":
            return Choice(value)
        case "grammar":
            return _grammar(value)
    return StructuralTag(value)


def from_response_format(response_format: Mapping[str, Any]) -> Constraint | None:
    match response_format:
        case {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return from_structured_outputs({"json_object": True})
        case {"type": "json_schema", "json_schema": {"schema": dict(schema)}}:
            return from_structured_outputs({"json": schema})
        case {"type": "structural_tag"}:
            return from_structured_outputs({"structural_tag": dict(response_format)})
    raise InvalidInputError(
        'response_format must have the type "text", "json_object" or "structural_tag", or else '
        '"json_schema" with the schema in json_schema.schema'
    )


def stop_strings(stop: str | list[str] | None) -> list[str]:
    stops = [stop] if isinstance(stop, str) else list(stop or ())
    if len(stops) > _MAX_STOPS or not all(0 < len(text) <= _MAX_STOP_LENGTH for text in stops):
        raise InvalidInputError(
            f"stop takes up to {_MAX_STOPS} strings, each of 1 to {_MAX_STOP_LENGTH} characters"
        )
    return stops


def refuse_needed_stops(stops: Iterable[int], vocabulary: Vocabulary, source: str) -> None:
    """Stop tokens are masked, which is safe only for those that the constraint has no use for."""
    for token in stops:
        if vocabulary.token_bytes[token]:
            raise InvalidInputError("stop_token_ids holds a token of ordinary text; leave it out")
        if (name := vocabulary.label(token)) in source:
            raise InvalidInputError(
                f"stop_token_ids holds {name}, which the constraint writes; leave it out"
            )


def _schema_options(given: Mapping[str, Any]) -> dict[str, Any]:
    if given.get("whitespace_pattern"):
        raise UnsupportedError(
            "whitespace_pattern is not supported; leave it out, or use disable_any_whitespace",
            feature="whitespace_pattern",
        )
    options: dict[str, Any] = {}
    if given.get("disable_any_whitespace") or given.get("whitespace_pattern") == "":
        options["whitespace"] = "compact"
    if given.get("disable_additional_properties"):
        options["extra_keys"] = False
    return options


def _grammar(text: str) -> Constraint:
    if _STORED.match(text):
        return from_json(text)
    if _GBNF_RULE.search(text):
        return Gbnf(text, dialect="xgrammar")
    return custom_grammar("lark", text)

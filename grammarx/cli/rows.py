"""The rows of `grammarx batch`: from a line of JSON to a request, and from a result to fields."""

from __future__ import annotations

import json
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import grammarx as gx
from grammarx.cli.options import refuse_together
from grammarx.constraints.loading import load
from grammarx.errors import InvalidInputError

_SHAPES: dict[str, Callable[[Any], gx.Constraint]] = {
    "regex": gx.Regex,
    "grammar": load,
    "schema": gx.JsonSchema,
    "choice": gx.Choice,
    "constraint": lambda data: gx.from_json(data if isinstance(data, str) else json.dumps(data)),
}
_SETTINGS = (*_SHAPES, "phrase", "avoid", "max_new_tokens")
_RESULT_FIELDS = ("row", "text", "value", "budget_shaped", "error", "digest")
KNOWN_FIELDS = ("id", "prompt", "messages", *_SETTINGS)


@dataclass(frozen=True)
class Defaults:
    """What the command line asks of every row."""

    shape: gx.Constraint | None
    words: gx.Constraint | None
    max_new_tokens: int


def read_row(line: str) -> dict[str, Any]:
    try:
        row = json.loads(line, parse_constant=_finite, parse_float=_finite)
    except json.JSONDecodeError as cause:
        raise InvalidInputError(f"not JSON at column {cause.colno}: {cause.msg}") from cause
    except (ValueError, RecursionError) as cause:
        raise InvalidInputError(f"not usable JSON: {cause}") from cause
    if isinstance(row, str):
        return {"prompt": row}
    if not isinstance(row, dict):
        raise InvalidInputError('a row must be a string or an object, such as {"prompt": "Hi"}')
    return row


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text:.20} is not a finite number")
    return number


def copied_fields(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if key not in (*_SETTINGS, *_RESULT_FIELDS)}


def request_of(row: dict[str, Any], defaults: Defaults) -> tuple[Any, gx.Constraint | None, Any]:
    """The prompt, the constraint and the budget. A field that is null counts as left out."""
    given = {key: value for key, value in row.items() if value is not None}
    prompts = [given[key] for key in ("prompt", "messages") if key in given]
    if len(prompts) != 1:
        raise InvalidInputError('a row needs either "prompt" or "messages"')
    shapes = [key for key in _SHAPES if key in given]
    refuse_together(shapes)
    shape = _shape(shapes[0], json.dumps(given[shapes[0]])) if shapes else defaults.shape
    phrases = given.get("phrase", [])
    parts = [shape, defaults.words]
    parts += map(gx.Phrase, phrases if isinstance(phrases, list) else [phrases])
    parts.append(gx.Avoid(given["avoid"]) if given.get("avoid") else None)
    present = [part for part in parts if part is not None]
    constraint = reduce(operator.and_, present) if present else None
    return prompts[0], constraint, given.get("max_new_tokens", defaults.max_new_tokens)


@lru_cache(maxsize=64)
def _shape(field: str, value_json: str) -> gx.Constraint:
    return _SHAPES[field](json.loads(value_json))


def result_fields(result: gx.Result) -> dict[str, Any]:
    fields: dict[str, Any] = {"text": result.text, "budget_shaped": result.budget_shaped}
    if result._constraint is not None and result._constraint._is_typed:
        try:
            fields["value"] = json.loads(json.dumps(result.value, default=_call, allow_nan=False))
        except (ValueError, RecursionError, gx.GrammarxError):
            fields["value"] = None  # Too deep or too large for Python; the text is still exact.
    return fields


def _call(call: Any) -> dict[str, Any]:
    if not isinstance(call, gx.ToolCall):
        raise ValueError(f"a {type(call).__name__} has no JSON form")
    return {"name": call.name, "arguments": call.arguments}

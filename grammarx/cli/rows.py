"""The rows of `grammarx batch`: from a line of JSON to a request."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grammarx as gx
from grammarx.cli.options import all_of, refuse_together
from grammarx.cli.results import RESULT_FIELDS
from grammarx.constraints.loading import load
from grammarx.engine.memo import memoize
from grammarx.errors import InvalidInputError

_SHAPES: dict[str, Callable[..., gx.Constraint]] = {
    "regex": gx.Regex,
    "grammar": load,
    "schema": gx.JsonSchema,
    "choice": gx.Choice,
    "constraint": lambda data: gx.from_json(data if isinstance(data, str) else json.dumps(data)),
}
_SETTINGS = (*_SHAPES, "phrase", "avoid", "max_new_tokens")
_RESULT_FIELDS = ("row", *RESULT_FIELDS, "digest")
KNOWN_FIELDS = ("id", "prompt", "messages", *_SETTINGS)


@dataclass(frozen=True)
class Defaults:
    """What the command line asks of every row."""

    shape: gx.Constraint | None
    words: gx.Constraint | None
    max_new_tokens: int
    schema_options: dict[str, Any]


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
    return {copy_name(key, row): value for key, value in row.items() if key not in _SETTINGS}


def copy_name(key: str, row: dict[str, Any]) -> str:
    """A field that has the name of one of the result's is copied under a name that is free."""
    name = key
    while name in _RESULT_FIELDS or (name != key and name in row):
        name = f"input_{name}"
    return name


def request_of(row: dict[str, Any], defaults: Defaults) -> tuple[Any, gx.Constraint | None, Any]:
    """The prompt, the constraint and the budget. A field that is null counts as left out."""
    given = {key: value for key, value in row.items() if value is not None}
    prompts = [given[key] for key in ("prompt", "messages") if key in given]
    if len(prompts) != 1:
        raise InvalidInputError('a row needs either "prompt" or "messages"')
    shapes = [key for key in _SHAPES if key in given]
    refuse_together(shapes)
    shape = defaults.shape
    if shapes:
        options = defaults.schema_options if shapes == ["schema"] else {}
        shape = _shape(shapes[0], json.dumps(given[shapes[0]]), **options)
    phrases = given.get("phrase", [])
    parts = [shape, defaults.words]
    parts += map(gx.Phrase, phrases if isinstance(phrases, list) else [phrases])
    parts.append(gx.Avoid(given["avoid"]) if given.get("avoid") else None)
    budget = given.get("max_new_tokens", defaults.max_new_tokens)
    return _with_files(prompts[0]), all_of(*parts), budget


@memoize
def _shape(field: str, value_json: str, **options: Any) -> gx.Constraint:
    return _SHAPES[field](json.loads(value_json), **options)


def _with_files(prompt: Any) -> Any:
    """The rows are the user's own, so the "path" of an image or a sound may name a file."""
    if isinstance(prompt, str):
        return prompt
    if not isinstance(prompt, list) or not prompt or not isinstance(prompt[0], dict):
        raise InvalidInputError(f"a prompt is a string or a list of messages, not {prompt!r:.60}")
    return json.loads(json.dumps(prompt), object_hook=_with_path)


def _with_path(part: dict[str, Any]) -> dict[str, Any]:
    names_file = part.get("type") in ("image", "audio") and isinstance(part.get("path"), str)
    return part | {"path": Path(part["path"])} if names_file else part

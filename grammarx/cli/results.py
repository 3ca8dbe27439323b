"""A result as the fields of a JSON object."""

from __future__ import annotations

import json
import warnings
from dataclasses import asdict
from typing import Any

from pydantic_core import ValidationError, to_jsonable_python

import grammarx as gx

RESULT_FIELDS = ("text", "budget_shaped", "value", "thinking", "decided_by", "fields", "error")


def result_fields(result: gx.Result, in_full: bool = False) -> dict[str, Any]:
    """If a class's own validator refuses the output, an "error" stands in place of the value."""
    fields: dict[str, Any] = {"text": result.text, "budget_shaped": result.budget_shaped}
    if result.is_typed:
        try:
            with warnings.catch_warnings(action="ignore", category=gx.BudgetWarning):
                value = result.value  # What the warning says is in "decided_by".
            fields["value"] = json.loads(json.dumps(value, default=_plain, allow_nan=False))
        except (ValueError, RecursionError, gx.GrammarxError) as error:
            if isinstance(error.__cause__, ValidationError):
                fields |= error_fields(error)
            else:
                fields["value"] = None  # Too deep or large for Python; the text is still exact.
    if result.thinking is not None:
        fields["thinking"] = result.thinking
    if causes := _decided_by(result):
        fields["decided_by"] = causes
    if in_full:
        fields["fields"] = {pointer: asdict(field) for pointer, field in result.fields.items()}
    return fields


def error_fields(error: Exception) -> dict[str, Any]:
    return {"error": f"{type(error).__name__}: {error}"}


def _decided_by(result: gx.Result) -> dict[str, str]:
    """By JSON pointer, "budget" or "mask" for each innermost value that is not the model's own."""
    causes = {
        pointer: "budget" if field.budget_shaped else "mask"
        for pointer, field in result.fields.items()
        if field.budget_shaped or field.overruled
    }
    parents = {pointer.rpartition("/")[0] for pointer in causes if pointer}
    return {pointer: cause for pointer, cause in causes.items() if pointer not in parents}


def _plain(value: Any) -> Any:
    if isinstance(value, gx.ToolCall):
        return {"name": value.name, "arguments": value.arguments}
    return to_jsonable_python(value, by_alias=True)

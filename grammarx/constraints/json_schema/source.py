"""A schema's JSON text, in one form whatever it was given as, with every number kept exact."""

from __future__ import annotations

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from grammarx.errors import InvalidConstraintError


def _read_fraction(written: str) -> float | Decimal:
    nearest = float(written)
    if repr(nearest) == written or Decimal(repr(nearest)) == Decimal(written):
        return nearest
    return Decimal(written)


_DECODER = json.JSONDecoder(parse_float=_read_fraction)
_ENCODER = json.JSONEncoder(separators=(",", ":"))


def parse(text: str, name: str = "the schema") -> Any:
    """JSON data. A number is a `Decimal` only if no float prints as it."""
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as cause:
        is_file_name = text.lower().endswith(".json")
        remedy = "give a file's name as a Path" if is_file_name else "correct it"
        raise InvalidConstraintError(
            f"{name} is not JSON: {cause.msg} at line {cause.lineno}, column {cause.colno}; "
            f"{remedy}",
            line=cause.lineno,
            column=cause.colno,
        ) from None
    except (ValueError, ArithmeticError):
        raise InvalidConstraintError(f"{name} has a number too large to read; shorten it") from None


def write(data: Any) -> str:
    try:
        try:
            return _ENCODER.encode(data)
        except TypeError:
            return _write_exactly(data)
    except (TypeError, ValueError) as cause:
        raise InvalidConstraintError(f"the schema must be plain JSON data: {cause}") from None


def _write_exactly(data: Any) -> str:
    """The slow way, since `json` cannot write a `Decimal` as a number."""
    if isinstance(data, Decimal):
        return str(number) if isinstance(number := parse(str(data)), Decimal) else write(number)
    if isinstance(data, Mapping):
        entries = [f"{write(str(key))}:{_write_exactly(value)}" for key, value in data.items()]
        return "{" + ",".join(entries) + "}"
    if isinstance(data, list | tuple):
        return "[" + ",".join(map(_write_exactly, data)) + "]"
    return _ENCODER.encode(data)

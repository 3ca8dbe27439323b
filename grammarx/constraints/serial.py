"""The stored form of a constraint: `{"grammarx": 1, "constraint": {"type": ..., fields}}`.

Stored data must open for ever, so a version's fields never change meaning (tests/golden holds
examples). What is read may come from a stranger: each field's type is checked before a constructor
sees it, and no field is ever taken for a path, a URL or the name of code.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, NamedTuple

from grammarx.constraints.base import Concatenation, Constraint, Intersection, Literal, Union
from grammarx.constraints.choice import Choice
from grammarx.constraints.error_context import errors_within
from grammarx.constraints.gbnf import Gbnf
from grammarx.constraints.json_schema.constraint import JsonSchema
from grammarx.constraints.lark import Lark
from grammarx.constraints.markers import Token, Until
from grammarx.constraints.regex import Regex
from grammarx.constraints.tools.constraint import Tools
from grammarx.constraints.tools.formats import ToolFormat
from grammarx.constraints.tools.tool import Tool
from grammarx.constraints.words import Avoid, Ordered, Phrase, Template
from grammarx.engine.limits import DEFAULT_LIMITS, Limits, checked_limits, depth_as_limit
from grammarx.errors import (
    InvalidConstraintError,
    InvalidInputError,
    UnsupportedError,
)

VERSION = 1


class _Record(NamedTuple):
    """A JSON object with exactly these fields, which `build` takes by name.

    A field's shape is a record, `Constraint`, a list of one shape, or the JSON types it may have.
    """

    build: Callable[..., Any]
    fields: dict[str, Any]
    values: Callable[[Any], dict[str, Any]] = lambda _: {}
    """The fields that are not just the attribute of the same name."""


def _spread(kind: Callable[..., Constraint], field: str) -> Callable[..., Constraint]:
    return lambda **given: kind(*given.pop(field), **given)


def _template(parts: list[Any], ignore_case: bool) -> Template:
    def slot(bounds: list[Any]) -> range:
        if [type(bound) for bound in bounds] != [int, int]:
            raise InvalidConstraintError("a range of words must be [start, stop]")
        return range(*bounds)

    return Template([part if isinstance(part, str) else slot(part) for part in parts], ignore_case)


def _json_schema(schema: str, **options: Any) -> JsonSchema:
    return JsonSchema(schema, **options)


_NULL = type(None)
_WORD_OPTIONS = {"whole_word": bool, "ignore_case": bool}
_TOOL = _Record(Tool, {"name": str, "description": str, "input": Constraint})
_TOOL_FORMAT = _Record(
    ToolFormat,
    {
        **{name: [str] for name in ("call", "raw_call", "group", "markers", "starts", "notes")},
        "separator": (str, _NULL),
        "answer": str,
        "end": str,
        "text_after": bool,
        "spaces_optional": bool,
    },
)
_SCHEMA_FIELDS = {"schema": str, "whitespace": (str, int), "any_order": bool, "extra_keys": bool}
_LARK_FIELDS = {
    "text": str,
    "imports": dict,
    "start": str,
    "parser": str,
    "lexer": str,
    "indenter": (dict, _NULL),
    "exclude": [str],
    "max_ignored": (int, _NULL),
}
_KINDS: dict[str, tuple[type[Constraint], _Record]] = {
    "literal": (Literal, _Record(Literal, {"text": str})),
    "regex": (Regex, _Record(Regex, {"pattern": str, "flags": int})),
    "choice": (Choice, _Record(Choice, {"options": [str]})),
    "lark": (Lark, _Record(lambda **data: Lark._from_data(data), _LARK_FIELDS, Lark._to_data)),
    "gbnf": (Gbnf, _Record(lambda text, start: Gbnf(text, start), {"text": str, "start": str})),
    "json_schema": (
        JsonSchema,
        # The schema is stored as text, so that no JSON library rounds a number or reorders keys.
        _Record(_json_schema, _SCHEMA_FIELDS, lambda schema: {"schema": schema._text}),
    ),
    "phrase": (
        Phrase,
        _Record(_spread(Phrase, "alternatives"), {"alternatives": [str], **_WORD_OPTIONS}),
    ),
    "avoid": (Avoid, _Record(_spread(Avoid, "words"), {"words": [str], **_WORD_OPTIONS})),
    "ordered": (Ordered, _Record(_spread(Ordered, "parts"), {"parts": [Constraint]})),
    "template": (Template, _Record(_template, {"parts": [(str, list)], "ignore_case": bool})),
    "until": (Until, _Record(Until, {"marker": str, "max_tokens": (int, _NULL)})),
    "token": (Token, _Record(Token, {"name": str})),
    "tools": (
        Tools,
        _Record(Tools, {"tools": [_TOOL], "format": _TOOL_FORMAT, "choice": str, "parallel": bool}),
    ),
    **{
        name: (kind, _Record(_spread(kind, "parts"), {"parts": [Constraint]}))
        for name, kind in (("sequence", Concatenation), ("any", Union), ("all", Intersection))
    },
}


def to_json(constraint: Constraint) -> str:
    stored = {"grammarx": VERSION, "constraint": _write(constraint, Constraint)}
    return json.dumps(stored, separators=(",", ":"))


def _kind_of(constraint: Constraint) -> tuple[str, _Record]:
    for name, (kind, record) in _KINDS.items():
        if type(constraint) is kind:
            return name, record
    raise UnsupportedError(
        f"{type(constraint).__name__} has no stored form; build it from grammarx's own constraints",
        feature="to_json",
    )


def _write(value: Any, shape: Any) -> Any:
    """It uses few frames for a level, so that `Limits.max_depth` fits on Python's stack."""
    data: dict[str, Any] = {}
    if shape is Constraint:
        data["type"], shape = _kind_of(value)
    if isinstance(shape, list):
        return [_write(item, shape[0]) for item in value]
    if not isinstance(shape, _Record):
        return [value.start, value.stop] if isinstance(value, range) else value
    special = shape.values(value)
    for name, inner in shape.fields.items():
        data[name] = _write(special[name] if name in special else getattr(value, name), inner)
    return data


def from_json(text: str | bytes, limits: Limits = DEFAULT_LIMITS) -> Constraint:
    """The constraint that `to_json` stored. Loading runs no code, and reads no file or URL."""
    if not isinstance(text, str | bytes):
        raise InvalidInputError(f"from_json takes what to_json gave, not {type(text).__name__}")
    checked_limits(limits)
    # Escaping may spell one byte of a source in six.
    limits._check("max_source_bytes", len(text) // 6, "the stored constraint")
    with depth_as_limit("the stored constraint"):
        stored = _parse(text)
        version = stored.get("grammarx") if isinstance(stored, dict) else None
        if type(version) is not int or version < 1:
            raise _invalid("", 'there is no "grammarx" version; pass what to_json() gave')
        if version > VERSION:
            raise UnsupportedError(
                f"this constraint is stored in format {version}, and this grammarx reads up to "
                f"format {VERSION}; upgrade grammarx",
                feature="format version",
            )
        constraint: Constraint = _read(stored, _DOCUMENT, "", 0, limits)
    return constraint


_DOCUMENT = _Record(
    lambda grammarx, constraint: constraint, {"grammarx": int, "constraint": Constraint}
)


def _parse(text: str | bytes) -> Any:
    try:
        return json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except json.JSONDecodeError as cause:
        raise InvalidConstraintError(
            f"line {cause.lineno}, column {cause.colno}: the stored constraint is not JSON "
            f"({cause.msg}); pass what to_json() gave",
            line=cause.lineno,
            column=cause.colno,
        ) from None
    except ValueError as cause:
        raise _invalid("", f"it is not usable JSON ({cause})") from None


def _read(data: Any, shape: Any, pointer: str, depth: int, limits: Limits) -> Any:
    if shape is Constraint:
        limits._check("max_depth", depth, "the stored constraint's nesting")
        name = _expect(data, dict, pointer).pop("type", None)
        if not isinstance(name, str) or name not in _KINDS:
            raise _invalid(f"{pointer}/type", f"{name!r:.40} is not one of {', '.join(_KINDS)}")
        shape, depth = _KINDS[name][1], depth + 1
    if isinstance(shape, list):
        items = []
        for index, item in enumerate(_expect(data, list, pointer)):
            items.append(_read(item, shape[0], f"{pointer}/{index}", depth, limits))
        return items
    if not isinstance(shape, _Record):
        return _expect(data, shape, pointer)
    if odd := sorted(_expect(data, dict, pointer).keys() ^ shape.fields.keys()):
        problem = "is missing" if odd[0] in shape.fields else "does not belong here"
        raise _invalid(pointer, f"the field {odd[0]!r:.40} {problem}")
    values = {}
    for name, inner in shape.fields.items():
        values[name] = _read(data[name], inner, f"{pointer}/{name}", depth, limits)
    with errors_within(f"the stored constraint at {pointer}"):
        return shape.build(**values)


def _expect(data: Any, types: type | tuple[type, ...], pointer: str) -> Any:
    allowed = types if isinstance(types, tuple) else (types,)
    if type(data) not in allowed:
        names = " or ".join("null" if kind is _NULL else kind.__name__ for kind in allowed)
        raise _invalid(pointer, f"expected {names}, not {json.dumps(data):.40}")
    return data


def _invalid(pointer: str, problem: str) -> InvalidConstraintError:
    place = f" at {pointer}" if pointer else ""
    return InvalidConstraintError(
        f"the stored constraint is malformed{place}: {problem}", pointer=pointer
    )

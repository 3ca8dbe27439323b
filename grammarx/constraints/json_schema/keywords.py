"""Which keywords each draft has, and the form that each one's value must take."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any, NamedTuple

UNDECLARED = 9999
"""The draft of a schema without a known `$schema`: 2020-12, plus older spellings of its ideas."""

TYPE_NAMES = frozenset(["null", "boolean", "integer", "number", "string", "array", "object"])

CONSTRAINT = "x-grammarx"
"""A stored constraint, which governs the value of a string."""
FIELDS = "x-grammarx-fields"
"""At the root only: a stored constraint for each of some JSON pointers into the value."""
PATTERN_SYNTAX = "x-grammarx-syntax"
"""The syntax and flags of the `pattern` beside it, if that is not ECMA-262."""
FORMAT = "x-grammarx-format"
"""A pattern for the whole string, which takes the place of the `format` beside it."""
NUMERAL = "x-grammarx-numeral"
"""A schema for the number that a string spells."""
FINITE = "x-grammarx-finite"
"""No number anywhere in the value is too long for Python to read, or reads as infinity."""

_DRAFT_URI = re.compile(r"https?://json-schema\.org/(?:draft-0(\d)|draft/(2019|2020)-\d\d)/")


def draft_of(uri: str) -> int:
    """4, 6, 7, 2019, 2020 or `UNDECLARED`; a draft that is too old gives a number below 4."""
    match = _DRAFT_URI.match(uri)
    if match is None:
        return UNDECLARED
    draft = int(match[1] or match[2])
    return {5: 4, 8: 2019, 9: 2019}.get(draft, draft)


class Form(NamedTuple):
    description: str
    fits: Callable[[Any], bool]
    subschemas: Callable[[Any], Iterable[Any]] | None = None


def is_number(value: Any) -> bool:
    kind = type(value)
    return kind is int or kind is Decimal or (kind is float and math.isfinite(value))


def _is_count(value: Any) -> bool:
    if type(value) is Decimal:
        return value >= 0 and value == value.to_integral_value()
    return is_number(value) and value >= 0 and value % 1 == 0


def _is_names(value: Any) -> bool:
    return type(value) is list and {str}.issuperset(map(type, value))


def _is_types(value: Any) -> bool:
    if type(value) is str:
        return value in TYPE_NAMES
    return _is_names(value) and TYPE_NAMES.issuperset(value)


def _is_dependencies(value: Any) -> bool:
    return type(value) is dict and all(_is_names(v) for v in value.values() if type(v) is list)


def _is_syntax(value: Any) -> bool:
    return type(value) is str and re.fullmatch("rust|python(/[aimsx]+)?", value) is not None


def _either(first: Form, second: Form) -> Form:
    return Form(
        f"{first.description}, or {second.description}",
        lambda value: first.fits(value) or second.fits(value),
    )


_ANYTHING = Form("any value", lambda value: True)
_BOOLEAN = Form("true or false", lambda value: type(value) is bool)
_STRING = Form("a string", lambda value: type(value) is str)
_NUMBER = Form("a finite number", is_number)
_COUNT = Form("a whole number from 0 up", _is_count)
_NAMES = Form("a list of strings", _is_names)
_SCHEMA = Form("a schema", lambda value: type(value) in (dict, bool), lambda value: (value,))
_SCHEMAS = Form("a non-empty list of schemas", lambda v: type(v) is list and bool(v), iter)
_SCHEMA_MAP = Form("an object whose values are schemas", lambda v: type(v) is dict, dict.values)
_ITEMS = Form(
    "a schema or a list of schemas",
    lambda value: type(value) in (dict, bool, list),
    lambda value: value if type(value) is list else (value,),
)

_STORED = Form("what a constraint's to_json() gives", lambda value: type(value) in (str, dict))

_DRAFT_4 = {
    CONSTRAINT: _STORED,
    FIELDS: Form(
        "an object whose values are stored constraints",
        lambda value: type(value) is dict and all(map(_STORED.fits, value.values())),
    ),
    PATTERN_SYNTAX: Form('"rust" or "python", and any flags, as in "python/im"', _is_syntax),
    FORMAT: _STRING,
    NUMERAL: _SCHEMA,
    FINITE: _BOOLEAN,
    "$ref": _STRING,
    "$defs": _SCHEMA_MAP,
    "definitions": _SCHEMA_MAP,
    "type": Form(f"one of {', '.join(sorted(TYPE_NAMES))}, or a list of them", _is_types),
    "enum": Form("a list", lambda value: type(value) is list),
    "allOf": _SCHEMAS,
    "anyOf": _SCHEMAS,
    "oneOf": _SCHEMAS,
    "not": _SCHEMA,
    "minimum": _NUMBER,
    "maximum": _NUMBER,
    "exclusiveMinimum": _either(_BOOLEAN, _NUMBER),
    "exclusiveMaximum": _either(_BOOLEAN, _NUMBER),
    "multipleOf": Form("a number above 0", lambda value: is_number(value) and value > 0),
    "minLength": _COUNT,
    "maxLength": _COUNT,
    "pattern": _STRING,
    "format": _STRING,
    "items": _ITEMS,
    "additionalItems": _SCHEMA,
    "minItems": _COUNT,
    "maxItems": _COUNT,
    "uniqueItems": _BOOLEAN,
    "properties": _SCHEMA_MAP,
    "patternProperties": _SCHEMA_MAP,
    "additionalProperties": _SCHEMA,
    "required": _NAMES,
    "minProperties": _COUNT,
    "maxProperties": _COUNT,
    "dependencies": Form(
        "an object whose values are schemas or lists of strings",
        _is_dependencies,
        lambda value: [entry for entry in value.values() if type(entry) is not list],
    ),
}
_DRAFT_6 = _DRAFT_4 | {
    "const": _ANYTHING,
    "contains": _SCHEMA,
    "propertyNames": _SCHEMA,
    "exclusiveMinimum": _NUMBER,
    "exclusiveMaximum": _NUMBER,
}
_DRAFT_7 = _DRAFT_6 | {"if": _SCHEMA, "then": _SCHEMA, "else": _SCHEMA}
_DRAFT_2019 = _DRAFT_7 | {
    "$anchor": _STRING,
    "$recursiveRef": _STRING,
    "dependentRequired": Form(
        "an object whose values are lists of strings",
        lambda value: type(value) is dict and all(map(_is_names, value.values())),
    ),
    "dependentSchemas": _SCHEMA_MAP,
    "minContains": _COUNT,
    "maxContains": _COUNT,
    "unevaluatedItems": _SCHEMA,
    "unevaluatedProperties": _SCHEMA,
}
_DRAFT_2020 = _DRAFT_2019 | {
    "$dynamicAnchor": _STRING,
    "$dynamicRef": _STRING,
    "prefixItems": _SCHEMAS,
    "items": _SCHEMA._replace(description="a schema (a list of schemas goes in prefixItems)"),
}
_OLDER_SPELLINGS = {k: _DRAFT_4[k] for k in ("items", "exclusiveMinimum", "exclusiveMaximum")}

FORMS: dict[int, dict[str, Form]] = {
    4: _DRAFT_4,
    6: _DRAFT_6,
    7: _DRAFT_7,
    2019: _DRAFT_2019,
    2020: _DRAFT_2020,
    UNDECLARED: _DRAFT_2020 | _OLDER_SPELLINGS,
}

ASSERTIONS = {
    draft: frozenset(forms) - {"$defs", "definitions", "$anchor", "$dynamicAnchor", FIELDS}
    for draft, forms in FORMS.items()
}
"""Per draft, the keywords that can make an instance invalid."""

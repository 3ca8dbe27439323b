"""The JSON Schemas of pydantic's numbers, strings and moments, with all that it checks of them."""

from __future__ import annotations

import math
import re
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Any
from zoneinfo import available_timezones

from grammarx.constraints.json_schema import type_patterns
from grammarx.constraints.json_schema.core_schemas import Core
from grammarx.constraints.json_schema.document import Schema
from grammarx.constraints.json_schema.keywords import FORMAT, NUMERAL, PATTERN_SYNTAX
from grammarx.constraints.json_schema.patterns import parsed
from grammarx.errors import GrammarxError

_BOUNDS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}
_FLAGS = {"a": re.A, "i": re.I, "m": re.M, "s": re.S, "x": re.X}
_EXACT_IN_A_DOUBLE = 10**14


def narrowed(schema: Schema, *others: Schema) -> Schema:
    """The values that fit them all. Keywords that do not clash are merged, for a model to read."""
    for other in others:
        new = {key: value for key, value in other.items() if schema.get(key) != value}
        if PATTERN_SYNTAX in schema | other and "pattern" in other and "pattern" in schema:
            new = other
        if schema.keys().isdisjoint(new):
            schema = schema | new
        else:
            schema = schema | {"allOf": [*schema.get("allOf", ()), other]}
    return schema


def matching(schema: Schema, *patterns: str) -> Schema:
    return narrowed(schema, *({"pattern": pattern} for pattern in patterns))


def _plain(number: Any) -> Any:
    """A bound as JSON data. That of a fraction may be a little off, as a double is."""
    return float(number) if isinstance(number, Fraction) else number


def bounds(core: Core) -> Schema:
    given = {key: core[name] for name, key in _BOUNDS.items() if name in core}
    return {key: _plain(bound) for key, bound in given.items() if abs(bound) != math.inf}


def integer(core: Core) -> Schema:
    step = {"multipleOf": abs(_plain(core["multiple_of"]))} if "multiple_of" in core else {}
    return {"type": "integer", **bounds(core), **step}


def _rounded(core: Core) -> Schema:
    """Pydantic rounds to a double first, which may land on an exclusive bound."""
    number = {"type": "number", **bounds(core)}
    for inclusive, exclusive, inwards in (
        ("minimum", "exclusiveMinimum", math.inf),
        ("maximum", "exclusiveMaximum", -math.inf),
    ):
        if bound := number.get(exclusive):
            number = narrowed(number, {inclusive: math.nextafter(float(bound), inwards)})
    return number


def double(core: Core) -> Schema:
    number = _rounded(core)
    if step := core.get("multiple_of"):
        # Pydantic's tolerance is absolute, and finer than the spacing of large doubles.
        sizes = [_within(4e6), {"type": "integer", **_within(_EXACT_IN_A_DOUBLE)}]
        number |= {"multipleOf": abs(step), "anyOf": sizes}
    if step := core.get("exact_multiple_of"):
        if Fraction(step) == Fraction(str(step)):
            return narrowed(
                number, {"multipleOf": abs(step), **_within(_EXACT_IN_A_DOUBLE * min(abs(step), 1))}
            )
        # Outside a float's own schema there is no tolerance, and 0.3 % 0.1 is not 0.
        powers = [sign * step * 2**power for sign in (1, -1) for power in range(32)]
        return number | {"enum": [0, *powers]}
    return number


def _within(size: Any) -> Schema:
    return {"minimum": -size, "maximum": size}


def decimal(core: Core) -> Schema:
    """As a number, or as the string that pydantic writes."""
    rules: Schema = {}
    if step := core.get("multiple_of"):
        step = abs(Decimal(str(step)))
        rules = {"multipleOf": step, **_within(step * _EXACT_IN_A_DOUBLE)}
    digits, places = core.get("max_digits"), core.get("decimal_places")
    if digits is not None or places is not None:
        splits = range((digits or 0) + 1) if places is None else [places]
        rules["anyOf"] = [fixed_point(digits, each) for each in splits]
    numeral = narrowed({"type": "number", **bounds(core)}, rules)
    return {"anyOf": [narrowed(_rounded(core), rules), quoted(numeral)]}


def fixed_point(digits: int | None, places: int) -> Schema:
    if digits is None:
        return {"multipleOf": Decimal(10) ** -places}
    bound = 10 ** max(digits - places, 0)
    step = Decimal(10) ** -min(places, digits)
    return {"multipleOf": step, "exclusiveMinimum": -bound, "exclusiveMaximum": bound}


def quoted(number: Schema) -> Schema:
    return {"type": "string", NUMERAL: number}


def fraction(core: Core) -> Schema:
    if bounds(core):
        return _rounded(core)
    return {
        "anyOf": [
            _rounded(core),
            {"type": "string", "pattern": type_patterns.OWN_FORMATS["fraction"]},
        ]
    }


def pattern(given: str | re.Pattern[str], engine: str) -> Schema:
    """A pattern, and the syntax that pydantic reads it in, if ECMA-262 reads it otherwise."""
    if isinstance(given, re.Pattern):
        letters = "".join(letter for letter, flag in _FLAGS.items() if given.flags & flag)
        return {"pattern": given.pattern, PATTERN_SYNTAX: f"python/{letters}".rstrip("/")}
    syntax = "python" if engine == "python-re" else "rust"
    try:
        if parsed(given, syntax, 0).tree == parsed(given, "ecma", 0).tree:
            return {"pattern": given}
    except GrammarxError:
        pass  # If its own syntax is at fault, compiling says so.
    return {"pattern": given, PATTERN_SYNTAX: syntax}


def binary(core: Core, encoding: str) -> Schema:
    """Lengths count bytes, which the string's characters spell in this encoding."""
    least, most = core.get("min_length", 0), core.get("max_length")
    if encoding == "utf8":
        sizes = {"minLength": least} if least else {}
        return sizes if most is None else matching(sizes | {"maxLength": most}, type_patterns.ASCII)
    return {"pattern": type_patterns.encoded(encoding, least, most)}


def moment(core: Core, is_strict: bool) -> Schema:
    """A time or a datetime."""
    name = "time" if core["type"] == "time" else "date-time"
    schema = {"type": "string", "format": name}
    schema[FORMAT] = type_patterns.moment(name, core.get("tz_constraint"), is_strict)
    return matching(schema, *type_patterns.moment_bounds(core))


def email(schema: Schema, with_name: bool) -> Schema:
    return narrowed(schema, *({FORMAT: rule} for rule in type_patterns.emails(with_name)))


def time_zone(schema: Schema) -> Schema:
    """The names that `ZoneInfo` knows on this machine."""
    names = sorted(available_timezones())
    return schema | {FORMAT: "|".join(name.replace("+", "[+]") for name in names)}


def duration(core: Core, is_strict: bool, dumps_number: bool) -> Schema:
    text = {"type": "string", "format": "duration", FORMAT: type_patterns.DURATION}
    limits: dict[str, timedelta] = {name: core[name] for name in _BOUNDS if name in core}
    if not limits and not dumps_number:
        return text
    text = narrowed(
        text, *({FORMAT: type_patterns.duration_bound(*each)} for each in limits.items())
    )
    if is_strict:
        return text  # It takes no number.
    seconds = {_BOUNDS[name]: limit.total_seconds() for name, limit in limits.items()}
    number = {"type": "number", "multipleOf": 0.001, **_within(1e12), **seconds}
    return {"anyOf": [number | {"description": "A duration in seconds."}, text]}


def url(core: Core) -> Schema:
    schema: Schema = {"type": "string", "format": "uri", FORMAT: type_patterns.url(core)}
    # The length is that of the URL once pydantic has completed it.
    defaults = [core.get(f"default_{part}") for part in ("host", "port", "path")]
    growth = len("/") + sum(len(f":{each}") for each in defaults if each is not None)
    if "max_length" in core:
        schema["maxLength"] = room = max(core["max_length"] - growth, 0)
        schema[FORMAT] = type_patterns.url_within(room, schema[FORMAT])
    return schema | {"minLength": core["min_length"]} if "min_length" in core else schema

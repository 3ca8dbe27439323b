"""The keywords that need no subschema, as shapes: those of numbers and strings, and `enum`."""

from __future__ import annotations

import re
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import Any

from grammarx.constraints.json_schema.document import Site
from grammarx.constraints.json_schema.formats import FORMATS, Format
from grammarx.constraints.json_schema.keywords import FORMAT, PATTERN_SYNTAX, is_number
from grammarx.constraints.json_schema.patterns import Language, Pattern, parsed
from grammarx.constraints.json_schema.shapes import (
    ANYTHING,
    NOTHING,
    Array,
    Constant,
    Cut,
    Entries,
    Exact,
    Node,
    Number,
    Object,
    Shape,
    Shapes,
    String,
)
from grammarx.engine.limits import Limits
from grammarx.errors import InvalidConstraintError, UnsupportedError

_SYNTAXES = {"ecma": "ECMA-262", "rust": "Rust", "python": "Python"}
_MAX_DIGITS = 400
"""Before or after a number's point. Every double has fewer."""
_MAX_COUNT = 2**31 - 1
"""No text has this many characters or items, so a larger maximum is no bound at all."""


def exact(value: Any, site: Site) -> Exact:
    """A number as it was written, not as the nearest double."""
    if type(value) is int and value.bit_length() < 64:
        return value
    if not is_number(value):
        raise site.malformed(f"must hold finite numbers, not {value}")
    written = Decimal(repr(value) if type(value) is float else value)
    if max(written.adjusted(), -int(written.as_tuple().exponent)) > _MAX_DIGITS:
        raise site.unsupported(f"it has over {_MAX_DIGITS} digits; use a smaller number")
    fraction = Fraction(written)
    return fraction.numerator if fraction.denominator == 1 else fraction


def count_range(site: Site, noun: str, default_least: int = 0) -> tuple[int, int | None]:
    """The values of `min<noun>` and `max<noun>`."""
    least, most = site.schema.get("min" + noun, default_least), site.schema.get("max" + noun)
    if least >= _MAX_COUNT:
        raise site.at("min" + noun).unsupported("no text is that long; lower it")
    return int(least), None if most is None or most >= _MAX_COUNT else int(most)


def read_number(site: Site, whole: bool | None) -> Number:
    step_site = site.at("multipleOf") if "multipleOf" in site.schema else None
    return Number(
        max(_cuts(site, "minimum", "exclusiveMinimum", upper=False), default=None),
        min(_cuts(site, "maximum", "exclusiveMaximum", upper=True), default=None),
        whole,
        exact(site.schema["multipleOf"], step_site) if step_site else None,
        step_site=step_site,
    )


def _cuts(site: Site, inclusive: str, exclusive: str, upper: bool) -> list[Cut]:
    schema = site.schema
    cuts = []
    if inclusive in schema:
        is_strict = schema.get(exclusive) is True
        cuts.append((exact(schema[inclusive], site.at(inclusive)), upper != is_strict))
    if type(schema.get(exclusive, False)) is not bool:
        cuts.append((exact(schema[exclusive], site.at(exclusive)), not upper))
    return cuts


def read_string(site: Site, limits: Limits) -> String:
    wanted: list[Language] = []
    if "pattern" in site.schema:
        syntax = site.schema.get(PATTERN_SYNTAX, "ecma")
        wanted.append(read_pattern(site.schema["pattern"], site.at("pattern"), limits, syntax))
    if FORMAT in site.schema:
        read_pattern(f"^(?:{site.schema[FORMAT]})$", site.at(FORMAT), limits)
        wanted.append(Format(site.schema[FORMAT]))
    elif site.schema.get("format") in FORMATS:
        wanted.append(FORMATS[site.schema["format"]])
    return String(*count_range(site, "Length"), tuple(wanted))


def read_pattern(source: str, site: Site, limits: Limits, syntax: str = "ecma") -> Language:
    name, _, letters = syntax.partition("/")
    flags = sum({re.RegexFlag[each] for each in letters.upper()})
    try:
        depth = parsed(source, name, flags).depth
    except InvalidConstraintError as cause:
        raise site.malformed(
            f"is no {_SYNTAXES[name]} pattern: {source[:80]!r} has {cause}"
        ) from None
    except UnsupportedError as cause:
        raise site.unsupported(str(cause)) from None
    limits._check("max_depth", depth, "the nesting of a pattern")
    return Pattern(source, name, flags)


def read_values(values: list[Any], site: Site) -> Shapes:
    """The shapes of exactly these values."""
    texts = [value for value in values if type(value) is str]
    shapes: list[Shape] = [String(values=frozenset(texts))] if texts else []
    if len(texts) == len(values):
        return shapes
    amounts = set()
    for value in values:
        if value is None:
            shapes.append(Constant.NULL)
        elif type(value) is bool:
            shapes.append(Constant.TRUE if value else Constant.FALSE)
        elif type(value) is list:
            items = tuple(_only(item, site) for item in value)
            shapes.append(Array(items, NOTHING, len(items), len(items)))
        elif type(value) is dict:
            members = {key: _only(item, site) for key, item in value.items()}
            closing = Entries(ANYTHING, members, NOTHING, site)
            shapes.append(Object(members, frozenset(value), dict.fromkeys(value, True), (closing,)))
        elif type(value) is not str:
            amounts.add(exact(value, site))
    return [*shapes, Number(values=frozenset(amounts))] if amounts else shapes


def _only(value: Any, site: Site) -> Node:
    node = Node()
    node.expand = partial(read_values, [value], site)
    return node

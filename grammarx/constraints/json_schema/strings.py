"""String shapes: their intersection, complement, members and text."""

from __future__ import annotations

from functools import lru_cache

from grammarx.constraints.json_schema.patterns import ANY_BODY
from grammarx.constraints.json_schema.shapes import String, lengths_outside, smaller
from grammarx.constraints.json_schema.text import QUOTE, json_char, spell
from grammarx.constraints.spelling import any_of
from grammarx.engine import charset, ir
from grammarx.errors import LimitError

_MAX_UNFACTORED = 500
"""Beyond this many values, sharing their prefixes saves more in masks than it costs here."""
_PROBE_WORK = 200_000
"""Kernel steps for showing that a shape is empty. Giving up costs size, never exactness."""


def intersect(a: String, b: String) -> String | None:
    shape = String(
        max(a.least, b.least),
        smaller(a.most, b.most),
        tuple(dict.fromkeys(a.wanted + b.wanted)),
        tuple(dict.fromkeys(a.unwanted + b.unwanted)),
        excluded=a.excluded | b.excluded,
    )
    if shape.most is not None and shape.least > shape.most:
        return None
    if not set(shape.wanted).isdisjoint(shape.unwanted):
        return None
    listed = [side.values for side in (a, b) if side.values is not None]
    if not listed:
        return shape
    values = frozenset(v for v in listed[0] & listed[-1] if holds(shape, v, sure=False))
    return shape._replace(values=values, excluded=frozenset()) if values else None


def complement(shape: String) -> list[String]:
    pieces = [String(least, most) for least, most in lengths_outside(shape.least, shape.most)]
    pieces += [String(unwanted=(language,)) for language in shape.wanted]
    pieces += [String(wanted=(language,)) for language in shape.unwanted]
    if shape.values is not None:
        pieces.append(String(excluded=shape.values))
    if shape.excluded:
        pieces.append(String(values=shape.excluded))
    return pieces


def holds(shape: String, text: str, sure: bool) -> bool:
    """Whether the text is surely in the shape or, without `sure`, may be."""
    if len(text) < shape.least or (shape.most is not None and len(text) > shape.most):
        return False
    if text in shape.excluded or (shape.values is not None and text not in shape.values):
        return False
    if not shape.wanted and not shape.unwanted:
        return True
    spelled = spell(text)[1:-1]
    return all(ir.accepts(each.body(True, sure), spelled) for each in shape.wanted) and not any(
        ir.accepts(each.body(True, not sure), spelled) for each in shape.unwanted
    )


def is_empty(shape: String) -> bool:
    """True only if no string is in the shape."""
    if shape.values is not None or not (shape.wanted or shape.unwanted):
        return False
    try:
        return ir.example(_body(shape, True, sure=False), _PROBE_WORK) is None
    except LimitError:
        return False


def listed(shape: String) -> list[bytes]:
    """The texts of a shape that has `values`."""
    values = sorted(shape.values or ())
    if shape.wanted or shape.unwanted:
        values = [value for value in values if holds(shape, value, sure=True)]
    return list(map(spell, values))


def text(shape: String, canonical: bool, opened: bool = False) -> ir.Expr:
    """The shape's strings with their quotes, less the first if the string is already `opened`."""
    if shape.values is not None:
        texts = [spelled[opened:] for spelled in listed(shape)]
        if len(texts) > _MAX_UNFACTORED:
            return any_of(map(bytes.decode, texts))
        return ir.either(list(map(ir.literal, texts)))
    # A long list of exclusions would pin too much memory in the cache.
    build = _quoted if shape.excluded else _shared_quoted
    return build(shape, canonical, opened)


def _quoted(shape: String, canonical: bool, opened: bool) -> ir.Expr:
    canonical = canonical or any(language.plainly_spelled for language in shape.wanted)
    return ir.concat([QUOTE, _body(shape, canonical, sure=True), QUOTE][opened:])


_shared_quoted = lru_cache(maxsize=1024)(_quoted)


def _body(shape: String, canonical: bool, sure: bool) -> ir.Expr:
    parts = [language.body(canonical, sure) for language in shape.wanted]
    if shape.least or shape.most is not None:
        parts.append(ir.repeat(json_char(charset.ALL, canonical), shape.least, shape.most))
    body = ir.both(parts) if len(parts) > 1 else parts[0] if parts else ANY_BODY[canonical]
    removed = [language.body(canonical, not sure) for language in shape.unwanted]
    removed += [_spellings(value, canonical) for value in sorted(shape.excluded)]
    return ir.minus(body, ir.either(removed)) if removed else body


def _spellings(value: str, canonical: bool) -> ir.Expr:
    if canonical:
        return ir.literal(spell(value)[1:-1])
    return ir.concat([json_char(((code, code),)) for code in map(ord, value)])

"""String shapes: their intersection, complement, members and text."""

from __future__ import annotations

from grammarx.constraints.json_schema.governed import Governed
from grammarx.constraints.json_schema.patterns import Language, any_body
from grammarx.constraints.json_schema.shapes import (
    ANY_STRING,
    Shape,
    String,
    lengths_outside,
    smaller,
)
from grammarx.constraints.json_schema.text import JSON, Spelling
from grammarx.constraints.spelling import any_of
from grammarx.engine import charset, ir
from grammarx.engine.memo import memoize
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
    return all(_has(each, text, sure) for each in shape.wanted) and not any(
        _has(each, text, not sure) for each in shape.unwanted
    )


def _has(language: Language, text: str, sure: bool) -> bool:
    if isinstance(language, Governed) and not language.is_regular:
        return language.constraint.matches(text)
    return ir.accepts(language.body(True, sure), JSON.body(text))


def is_empty(shape: String) -> bool:
    """True only if no string is in the shape."""
    if shape.values is not None or not (shape.wanted or shape.unwanted):
        return False
    try:
        return ir.example(_body(shape, True, sure=False), _PROBE_WORK) is None
    except LimitError:
        return False


def listed(shape: String, spelling: Spelling = JSON) -> list[bytes]:
    """The texts of a shape that has `values`."""
    values = sorted(shape.values or ())
    if shape.wanted or shape.unwanted:
        values = [value for value in values if holds(shape, value, sure=True)]
    bodies = list(map(spelling.body, values))
    if spelling.ends:
        allowed = spelling.without_ends(any_body(True, spelling))
        bodies = [body for body in bodies if ir.accepts(allowed, body)]
    return [spelling.opener + body + spelling.closer for body in bodies]


def without_needless_escapes(shape: Shape) -> Shape:
    """A model that is refused a character takes any way out, such as `\\u0041` for "A".

    Free text refuses none, so there a model may keep to its own habits.
    """
    if isinstance(shape, String) and (shape.wanted or shape.unwanted):
        return shape._replace(plain=True)
    return shape


def text(
    shape: String, canonical: bool, opened: bool = False, spelling: Spelling = JSON
) -> ir.Expr:
    """The shape's strings with their quotes, less the first if the string is already `opened`."""
    if shape.values is not None:
        texts = [spelled[opened * len(spelling.opener) :] for spelled in listed(shape, spelling)]
        if len(texts) > _MAX_UNFACTORED:
            return any_of(map(bytes.decode, texts))
        return ir.either(list(map(ir.literal, texts)))
    governed = [each for each in shape.wanted + shape.unwanted if isinstance(each, Governed)]
    for each in governed:
        if not each.is_regular:
            raise each.refusal(
                "a grammar cannot govern a key or a unique item, be negated by not, oneOf or if, "
                "or share a string with another grammar; use a regular constraint, such as a Regex"
            )
    # A long list of exclusions, or a quote's source, would pin too much memory in the cache.
    build = _quoted if shape.excluded or governed else _shared_quoted
    return build(shape, canonical, opened, spelling)


def grammar_of(shape: String) -> Governed | None:
    """The grammar that governs the shape's strings, which are then a rule and not a lexeme."""
    wanted = shape.wanted if shape.values is None else ()
    return next(
        (each for each in wanted if isinstance(each, Governed) and not each.is_regular), None
    )


def symbol(shape: String, canonical: bool, target: ir.Target, spelling: Spelling) -> ir.Symbol:
    """The shape's strings with their quotes, as a value."""
    if canonical or (grammar := grammar_of(shape)) is None:
        return text(shape, canonical, spelling=spelling)
    level = target.watch_level + 1
    symbols = [
        ir.literal(spelling.opener),
        grammar.rule(target, spelling, shape.plain, level),
        ir.literal(spelling.closer),
    ]
    others = tuple(each for each in shape.wanted if each is not grammar)
    rest = shape._replace(wanted=others, plain=False)
    if rest != ANY_STRING or spelling.ends:
        symbols = [
            ir.watch(level, text(rest, False, spelling=spelling)),
            *symbols,
            ir.release(level),
        ]
    return target.rule(symbols)


def _quoted(shape: String, canonical: bool, opened: bool, spelling: Spelling) -> ir.Expr:
    canonical = canonical or shape.plain or any(each.plainly_spelled for each in shape.wanted)
    body = spelling.without_ends(_body(shape, canonical, True, spelling))
    return ir.concat([ir.literal(spelling.opener), body, ir.literal(spelling.closer)][opened:])


_shared_quoted = memoize(_quoted)


def _body(shape: String, canonical: bool, sure: bool, spelling: Spelling = JSON) -> ir.Expr:
    parts = [language.body(canonical, sure, spelling) for language in shape.wanted]
    if shape.least or shape.most is not None:
        parts.append(ir.repeat(spelling.char(charset.ALL, canonical), shape.least, shape.most))
    body = ir.both(parts) if len(parts) > 1 else (parts or [any_body(canonical, spelling)])[0]
    removed = [language.body(canonical, not sure, spelling) for language in shape.unwanted]
    removed += [_spellings(value, canonical, spelling) for value in sorted(shape.excluded)]
    return ir.minus(body, ir.either(removed)) if removed else body


def _spellings(value: str, canonical: bool, spelling: Spelling) -> ir.Expr:
    if canonical:
        return ir.literal(spelling.body(value))
    return ir.concat([spelling.char(((code, code),)) for code in map(ord, value)])

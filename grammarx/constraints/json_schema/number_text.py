"""The texts of a number shape.

Bounds compare digit by digit, and multiples follow a remainder. An exponent would break both, so it
is only allowed where there is no step, and between bounds only in scientific form (`2.5e-8`).
"""

from __future__ import annotations

import sys
from dataclasses import dataclass
from fractions import Fraction

from grammarx.constraints.json_schema import numbers
from grammarx.constraints.json_schema.escapes import decoded
from grammarx.constraints.json_schema.shapes import ANY_NUMBER, Cut, Exact, Number
from grammarx.constraints.json_schema.text import JSON, Spelling
from grammarx.engine import ir
from grammarx.engine.memo import memoize

_MAX_EXPONENT = 308
"""Beyond this, a parser that uses doubles gives infinity or zero."""
_MAX_INTEGER_LENGTH = 4300
"""Python and pydantic refuse to read more."""
_MAX_REMAINDERS = 100_000
_MAX_LISTED_MULTIPLES = 2000


def _digit(low: int, high: int) -> ir.Expr:
    return ir.byte_set(b"0123456789"[low : high + 1])


def _optional(*parts: ir.Expr) -> ir.Expr:
    return ir.repeat(ir.concat(parts), 0, 1)


_DIGIT, _ZERO, _NONZERO = _digit(0, 9), _digit(0, 0), _digit(1, 9)
_DIGITS, _ZEROS = ir.repeat(_DIGIT), ir.repeat(_ZERO)
_POINT, _MINUS, _E = ir.literal(b"."), ir.literal(b"-"), ir.byte_set(b"eE")
_SIGN = _optional(_MINUS)
_FRACTION = _optional(_POINT, _DIGIT, _DIGITS)
_ZERO_FRACTION = _optional(_POINT, _ZERO, _ZEROS)
_SHORT_FRACTION = _optional(_POINT, ir.either([_ZERO, ir.concat([_DIGITS, _NONZERO])]))
_CANONICAL = ir.minus(
    ir.concat([_SIGN, _DIGITS, _SHORT_FRACTION]), ir.concat([_MINUS, _ZERO, _ZERO_FRACTION])
)


def text(shape: Number, canonical: bool) -> ir.Expr:
    """The shape's numbers. If `canonical`, each has one spelling, but 1 may also be 1.0."""
    if shape.values is not None:
        if canonical or shape.whole:
            return ir.either(list(map(ir.literal, listed(shape))))
        return ir.either(list(map(_padded, listed(shape))))
    for step in filter(None, (numbers.step_of(shape), *shape.off_steps)):
        if shape.step_site and _remainders(step) > _MAX_REMAINDERS:
            if (multiples := numbers.few_multiples(shape, _MAX_LISTED_MULTIPLES)) is not None:
                return text(Number(whole=shape.whole, values=frozenset(multiples)), canonical)
            raise shape.step_site.unsupported(
                f"{_decimal(step).decode()} has too many significant digits; use a rounder "
                f"number, or bounds that leave at most {_MAX_LISTED_MULTIPLES:,} multiples"
            )
    build = _finite if shape.finite else _unlisted
    bare = shape._replace(step_site=None, excluded=frozenset(), finite=False)
    expr = build(bare, not shape.excluded)
    if shape.excluded:
        expr = ir.minus(expr, ir.either(list(map(_every_spelling, sorted(shape.excluded)))))
    return ir.both([expr, _CANONICAL]) if canonical else expr


@dataclass(frozen=True)
class Numerals:
    """The strings that spell a number of one of these shapes, as a language."""

    shapes: tuple[Number, ...]
    plainly_spelled = True

    def body(self, canonical: bool, sure: bool, spelling: Spelling = JSON) -> ir.Expr:
        numerals = ir.either([text(shape, canonical=False) for shape in self.shapes])
        return numerals if canonical else decoded(numerals, spelling)


def listed(shape: Number) -> list[bytes]:
    """The canonical texts of a shape that has `values`."""
    values = sorted(shape.values or ())
    return [_decimal(value) for value in values if shape.whole is not False or value % 1]


def _split(value: Exact) -> tuple[int, bytes]:
    """The whole part of a non-negative decimal, and the digits after its point."""
    whole, rest = divmod(value.numerator, value.denominator)
    places = value.denominator.bit_length()
    return whole, (b"%0*d" % (places, rest * 10**places // value.denominator)).rstrip(b"0")


def _decimal(value: Exact) -> bytes:
    whole, fraction = _split(max(value, -value))
    return b"-" * (value < 0) + b"%d" % whole + (b"." + fraction if fraction else b"")


def _padded(spelled: bytes) -> ir.Expr:
    """A listed number with up to two zeros added, or as Python writes it."""
    zeros = ir.repeat(_ZERO, 0, 2) if b"." in spelled else _optional(_POINT, ir.repeat(_ZERO, 1, 2))
    padded = ir.concat([ir.literal(spelled), zeros])
    usual = repr(float(spelled))
    if "e" in usual and Fraction(usual) == Fraction(spelled.decode()):
        return ir.either([padded, ir.literal(usual.encode())])
    return padded


def _every_spelling(value: Exact) -> ir.Expr:
    zeros = _ZEROS if value % 1 else _ZERO_FRACTION
    return ir.concat([ir.EMPTY if value else _SIGN, ir.literal(_decimal(value)), zeros])


@memoize
def _unlisted(shape: Number, exponents: bool) -> ir.Expr:
    if shape == ANY_NUMBER and exponents:
        exponent = _optional(_E, _exponents(-_MAX_EXPONENT, _MAX_EXPONENT))
        return ir.concat([_SIGN, _naturals(0, None), _FRACTION, exponent])
    off_steps = sorted(shape.off_steps | {1} if shape.whole is False else shape.off_steps)
    exponents = exponents and not (shape.whole or shape.step or off_steps)
    zero: Cut = (0, False)
    signs = [(ir.EMPTY, max(shape.low or zero, zero), shape.high)]
    if shape.low is None or shape.low[0] < 0:
        signs.append((_MINUS, max(_mirror(shape.high) or zero, zero), _mirror(shape.low)))
    options = []
    for sign, low, high in signs:
        if high is None or low < high:
            options.append(ir.concat([sign, _magnitudes(low, high, bool(shape.whole))]))
            if exponents:
                options.append(ir.concat([sign, _scientific(low, high)]))
    expr = ir.either(options)
    if shape.step and (step := numbers.step_of(shape)) and (step != 1 or not shape.whole):
        expr = ir.both([expr, _multiples(step)])
    return ir.minus(expr, ir.either(list(map(_multiples, off_steps)))) if off_steps else expr


@memoize
def _finite(shape: Number, exponents: bool) -> ir.Expr:
    """Without the texts that Python refuses as too long, or reads as infinity or a false zero."""
    if shape.whole:
        if shape.low and shape.high:
            return _unlisted(shape, exponents)
        readable = ir.either(
            [
                ir.concat([_SIGN, _ZERO]),
                _up_to_digits(_MAX_INTEGER_LENGTH),
                ir.concat([_MINUS, _up_to_digits(_MAX_INTEGER_LENGTH - 1)]),
            ]
        )
    else:
        readable = _doubles()
    if exponents and shape in (ANY_NUMBER, Number(whole=True)):
        return readable
    return ir.both([_unlisted(shape, exponents), readable])


def _up_to_digits(count: int) -> ir.Expr:
    return ir.concat([_NONZERO, ir.repeat(_DIGIT, 0, count - 1)])


@memoize
def _doubles() -> ir.Expr:
    """The more digits before the point, the less is left for the exponent."""
    fraction = _optional(_POINT, ir.repeat(_DIGIT, 1, _MAX_EXPONENT))
    options = [
        ir.concat(
            [
                ir.either([_ZERO, _up_to_digits(digits)]),
                fraction,
                _optional(_E, _exponents(-_MAX_EXPONENT, _MAX_EXPONENT - digits)),
            ]
        )
        for digits in (1, 20, _MAX_EXPONENT)
    ]
    largest = _scientific((10**_MAX_EXPONENT, False), (Fraction(repr(sys.float_info.max)), True))
    return ir.concat([_SIGN, ir.either([*options, largest])])


def _mirror(cut: Cut | None) -> Cut | None:
    return None if cut is None else (-cut[0], not cut[1])


def _magnitudes(low: Cut, high: Cut | None, whole: bool) -> ir.Expr:
    """Unsigned decimals between two cuts."""
    first, low_digits = _split(low[0])
    last, high_digits = _split(high[0]) if high else (None, b"")
    if whole:
        if high and last is not None and not (high_digits or high[1]):
            last -= 1
        return _naturals(first + bool(low_digits or low[1]), last)
    above = _fractions_above(low_digits, low[1])
    if high is None or last is None:
        edges = [ir.concat([ir.literal(b"%d" % first), above])]
        return ir.either([*edges, ir.concat([_naturals(first + 1, None), _FRACTION])])
    below = _fractions_below(high_digits, high[1])
    if first == last:
        inside = below if above is _FRACTION else ir.both([above, below])
        return ir.concat([ir.literal(b"%d" % first), inside])
    return ir.either(
        [
            ir.concat([ir.literal(b"%d" % first), above]),
            ir.concat([_naturals(first + 1, last - 1), _FRACTION]),
            ir.concat([ir.literal(b"%d" % last), below]),
        ]
    )


def _diverging(digits: bytes, upward: bool, same_length: bool) -> list[ir.Expr]:
    """Digit strings that first differ from these by a larger digit, or by a smaller one."""
    options = []
    for index, byte in enumerate(digits):
        digit, left = byte - ord("0"), len(digits) - index - 1
        if digit != (9 if upward else 0):
            turn = _digit(digit + 1, 9) if upward else _digit(0, digit - 1)
            rest = ir.repeat(_DIGIT, left, left) if same_length else _DIGITS
            options.append(ir.concat([ir.literal(digits[:index]), turn, rest]))
    return options


def _fractions_above(digits: bytes, strictly: bool) -> ir.Expr:
    if not digits and not strictly:
        return _FRACTION
    rest = [_ZEROS, _NONZERO, _DIGITS] if strictly else [_DIGITS]
    options = [ir.concat([ir.literal(digits), *rest]), *_diverging(digits, True, False)]
    return ir.concat([_POINT, ir.either(options)])


def _fractions_below(digits: bytes, or_equal: bool) -> ir.Expr:
    if not digits:
        return _ZERO_FRACTION if or_equal else ir.NOTHING
    options = _diverging(digits, False, False)
    options += [ir.literal(digits[:length]) for length in range(1, len(digits))]
    if or_equal:
        options.append(ir.concat([ir.literal(digits), _ZEROS]))
    return _optional(_POINT, ir.either(options))


def _naturals(first: int, last: int | None) -> ir.Expr:
    """Whole numbers from `first` to `last`, without leading zeros."""
    if last is not None and first > last:
        return ir.NOTHING
    low = b"%d" % first
    if last is not None and len(high := b"%d" % last) == len(low):
        return _same_length(low, high)
    options = [_same_length(low, b"9" * len(low))]
    if last is None:
        options.append(ir.concat([_NONZERO, ir.repeat(_DIGIT, len(low))]))
        return ir.either(options)
    if len(high) > len(low) + 1:
        options.append(ir.concat([_NONZERO, ir.repeat(_DIGIT, len(low), len(high) - 2)]))
    return ir.either([*options, _same_length(b"1".ljust(len(high), b"0"), high)])


def _same_length(low: bytes, high: bytes) -> ir.Expr:
    if low == high:
        return ir.literal(low)
    shared = next(index for index in range(len(low)) if low[index] != high[index])
    first, last, left = low[shared] - ord("0"), high[shared] - ord("0"), len(low) - shared - 1
    options = []
    for digit, rest, upward in (
        (first, low[shared + 1 :], True),
        (last, high[shared + 1 :], False),
    ):
        if turns := _diverging(rest, not upward, True) and [ir.literal(rest)]:
            turns += _diverging(rest, upward, True)
            options.append(ir.concat([_digit(digit, digit), ir.either(turns)]))
            first, last = (first + 1, last) if upward else (first, last - 1)
    if first <= last:
        options.append(ir.concat([_digit(first, last), ir.repeat(_DIGIT, left, left)]))
    return ir.concat([ir.literal(low[:shared]), ir.either(options)])


@memoize
def _exponents(first: int, last: int) -> ir.Expr:
    first, last = max(first, -_MAX_EXPONENT), min(last, _MAX_EXPONENT)
    padding = _optional(_ZERO)
    return ir.either(
        [
            ir.concat([_optional(ir.literal(b"+")), padding, _naturals(max(first, 0), last)]),
            ir.concat([_MINUS, padding, _naturals(max(-last, 0), -first)]),
        ]
    )


def _scientific(low: Cut, high: Cut | None) -> ir.Expr:
    """Positive numbers between two cuts, with one nonzero digit before the point."""
    if high and not high[0]:
        return ir.NOTHING
    one: Cut = (1, False)
    ten: Cut = (10, False)
    first, least = _normalise(low) if low[0] else (-_MAX_EXPONENT - 1, one)
    last, most = _normalise(high) if high else (_MAX_EXPONENT + 1, ten)
    spans = [(least, most, first, last)]
    if first < last:
        spans = [
            (least, ten, first, first),
            (one, ten, first + 1, last - 1),
            (one, most, last, last),
        ]
    return ir.either(
        [
            ir.concat([_mantissas(start, end), _E, _exponents(lowest, highest)])
            for start, end, lowest, highest in spans
            if start < end and max(lowest, -_MAX_EXPONENT) <= min(highest, _MAX_EXPONENT)
        ]
    )


@memoize
def _mantissas(low: Cut, high: Cut) -> ir.Expr:
    return _magnitudes(low, high, whole=False)


def _normalise(cut: Cut) -> tuple[int, Cut]:
    """A positive cut's exponent, and the cut scaled to lie from 1 to below 10."""
    whole, fraction = _split(cut[0])
    exponent = len(str(whole)) - 1 if whole else len(fraction.lstrip(b"0")) - len(fraction) - 1
    return exponent, (cut[0] / Fraction(10) ** exponent, cut[1])


def _scale(step: Exact) -> tuple[int, int]:
    """The modulus and places for which `step` is modulus / 10**places. Places may be negative."""
    whole, fraction = _split(step)
    digits = b"%d" % whole + fraction
    significant = digits.rstrip(b"0")
    return int(significant), len(fraction) - (len(digits) - len(significant))


def _remainders(step: Exact) -> int:
    modulus, places = _scale(step)
    return modulus * (max(places, 0) + 1)


@memoize
def _multiples(step: Exact) -> ir.Expr:
    """Every spelling without an exponent of the multiples, and some texts that are no numbers."""
    modulus, places = _scale(step)
    digits = list(enumerate(b"0123456789"))

    def successors(remainder: int, layer: int) -> list[tuple[int, int]]:
        return [(byte, layer * modulus + (remainder * 10 + d) % modulus) for d, byte in digits]

    moves = [successors(remainder, 0) for remainder in range(modulus)]
    if places <= 0:
        scaled = ir.concat([ir.dfa(moves, [0]), ir.repeat(_ZERO, -places, -places)])
        return ir.concat([_SIGN, ir.either([_ZERO, scaled]), _ZERO_FRACTION])
    # Layer 0 is before the point, and layer n + 1 is n digits after it.
    for remainder in range(modulus):
        moves[remainder].append((ord("."), modulus + remainder))
    for layer in range(1, places + 1):
        moves += [successors(remainder, layer + 1) for remainder in range(modulus)]
    moves += [[] for _ in range(modulus)]
    accepting = [
        layer * modulus + remainder
        for layer in range(places + 2)
        for remainder in range(modulus)
        if remainder * pow(10, places - max(layer - 1, 0), modulus) % modulus == 0
    ]
    moves[-modulus].append((ord("0"), len(moves) - modulus))
    return ir.concat([_SIGN, ir.dfa(moves, accepting)])

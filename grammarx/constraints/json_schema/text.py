"""How characters are spelled inside a JSON string.

The *canonical* spelling is that of `json.dumps(..., ensure_ascii=False)`. It gives each string one
text, so canonical strings compare as bytes. No character set spells a lone surrogate.
"""

from __future__ import annotations

from functools import lru_cache
from json.encoder import encode_basestring

from grammarx.engine import charset, ir
from grammarx.engine.charset import CharSet

_UNESCAPED: CharSet = ((0x20, 0x21), (0x23, 0x5B), (0x5D, charset.MAX_CODE_POINT))
_MUST_ESCAPE = charset.invert(_UNESCAPED)
_ONE_UNIT: CharSet = ((0, 0xD7FF), (0xE000, 0xFFFF))
_TWO_UNITS: CharSet = ((0x10000, charset.MAX_CODE_POINT),)
_SHORT_ESCAPES = dict(zip(b'"\\/\b\f\n\r\t', b'"\\/bfnrt', strict=True))
_BACKSLASH = ir.literal(b"\\")
_U = ir.literal(b"u")

QUOTE = ir.literal(b'"')


def spell(text: str) -> bytes:
    """The canonical spelling, with both quotes."""
    return encode_basestring(text).encode(errors="backslashreplace")


@lru_cache(maxsize=4096)
def json_char(chars: CharSet, canonical: bool = False) -> ir.Expr:
    """Any one of these characters, in any valid spelling or only in the canonical one."""
    options = []
    if unescaped := charset.intersect(chars, _UNESCAPED):
        options.append(charset.utf8(unescaped))
    if escapes := _canonical_escapes(chars) if canonical else _escapes(chars):
        options.append(ir.concat([_BACKSLASH, ir.either(escapes)]))
    return ir.either(options)


def _canonical_escapes(chars: CharSet) -> list[ir.Expr]:
    return [
        ir.literal(spell(chr(code))[2:-1])
        for low, high in charset.intersect(chars, _MUST_ESCAPE)
        for code in range(low, high + 1)
    ]


def _escapes(chars: CharSet) -> list[ir.Expr]:
    """What may follow the backslash."""
    letters = bytes(
        letter
        for code, letter in _SHORT_ESCAPES.items()
        if any(low <= code <= high for low, high in chars)
    )
    units = []
    if single := charset.intersect(chars, _ONE_UNIT):
        units.append(_hex(single, 4))
    offsets = tuple((a - 0x10000, b - 0x10000) for a, b in charset.intersect(chars, _TWO_UNITS))
    for lows, highs in charset.split_by_digit(offsets, 10).items():
        lead = charset.from_ranges((0xD800 + high, 0xD800 + high) for high in highs)
        trail = tuple((0xDC00 + low, 0xDC00 + high) for low, high in lows)
        units.append(ir.concat([_hex(lead, 4), _BACKSLASH, _U, _hex(trail, 4)]))
    options = [ir.byte_set(letters)] if letters else []
    return [*options, ir.concat([_U, ir.either(units)])] if units else options


@lru_cache(maxsize=4096)
def _hex(values: CharSet, width: int) -> ir.Expr:
    """One of these numbers as `width` hexadecimal digits, in either case."""
    options = []
    for rest, digits in charset.split_by_digit(values, 4 * (width - 1)).items():
        first = ir.byte_set("".join(f"{digit:x}{digit:X}" for digit in digits).encode())
        options.append(ir.concat([first, _hex(rest, width - 1)]) if width > 1 else first)
    return ir.either(options)

"""How characters are spelled inside a string: as in JSON, as in Python, or raw.

The *canonical* spelling is that of `json.dumps(..., ensure_ascii=False)`. It gives each string one
text, so canonical strings compare as bytes. No character set spells a lone surrogate.
"""

from __future__ import annotations

from json.encoder import encode_basestring
from typing import Literal, NamedTuple

from grammarx.constraints.spelling import ANY_BYTES, any_of
from grammarx.engine import charset, ir
from grammarx.engine.charset import CharSet
from grammarx.engine.memo import memoize

_UNESCAPED: CharSet = ((0x20, 0x21), (0x23, 0x5B), (0x5D, charset.MAX_CODE_POINT))
_MUST_ESCAPE = charset.invert(_UNESCAPED)
_ONE_UNIT: CharSet = ((0, 0xD7FF), (0xE000, 0xFFFF))
_TWO_UNITS: CharSet = ((0x10000, charset.MAX_CODE_POINT),)
_SHORT_ESCAPES = dict(zip(b'"\\/\b\f\n\r\t', b'"\\/bfnrt', strict=True))
_PYTHON_ESCAPES = {**_SHORT_ESCAPES, ord("'"): ord("'")}
_BACKSLASH = ir.literal(b"\\")
_U = ir.literal(b"u")

QUOTE = ir.literal(b'"')


class Escapes(NamedTuple):
    """The backslash escapes of a spelling, besides \\uXXXX."""

    plain: bytes
    """Every byte that stands for itself."""
    short: tuple[tuple[int, int], ...]
    """Each letter that may follow a backslash, and the byte that they stand for."""
    surrogate_pairs: bool


class Spelling(NamedTuple):
    """One way to write a string."""

    kind: Literal["json", "python", "raw"] = "json"
    opener: bytes = b'"'
    closer: bytes = b'"'
    """Python's spelling escapes this quote. The raw one has no quotes of its own."""
    ends: tuple[str, ...] = ()
    """Texts that may not occur between the quotes, such as the closing tag of a raw string."""

    def char(self, chars: CharSet, canonical: bool = False) -> ir.Expr:
        """Any one of these characters, in any valid spelling or only in the canonical one."""
        if self.kind == "python":
            return _python_char(chars, self.closer, canonical)
        return charset.utf8(chars) if self.kind == "raw" else json_char(chars, canonical)

    def body(self, text: str) -> bytes:
        """The canonical spelling, without quotes. It may hold one of the `ends`."""
        if self.kind == "raw":
            return text.encode(errors="surrogatepass")
        body = spell(text)[1:-1]
        return body if self.closer == b'"' else body.replace(b'\\"', b'"').replace(b"'", b"\\'")

    def without_ends(self, body: ir.Expr) -> ir.Expr:
        """The bodies that hold none of the `ends`, and after which none would start early."""
        if not self.ends:
            return body
        # After "a", the end "aa" would be complete one character early.
        overlaps = [
            end[:size]
            for end in (self.ends if self.kind == "raw" else ())
            for size in range(1, len(end))
            if end.startswith(end[size:])
        ]
        inside = ir.concat([any_of(self.ends), ANY_BYTES])
        return ir.minus(body, ir.concat([ANY_BYTES, ir.either([inside, any_of(overlaps)])]))

    @property
    def escapes(self) -> Escapes | None:
        """None for the raw spelling. It leaves out Python's \\x and \\U, for which \\u will do."""
        if self.kind == "raw":
            return None
        short = _SHORT_ESCAPES if self.kind == "json" else _PYTHON_ESCAPES
        plain = bytes(byte for byte in range(0x20, 256) if byte not in self.closer + b"\\")
        return Escapes(plain, tuple((letter, code) for code, letter in short.items()), True)


JSON = Spelling()


def spell(text: str) -> bytes:
    """The canonical spelling, with both quotes."""
    return encode_basestring(text).encode(errors="backslashreplace")


@memoize
def json_char(chars: CharSet, canonical: bool = False) -> ir.Expr:
    """Any one of these characters, in any valid spelling or only in the canonical one."""
    options = []
    if unescaped := charset.intersect(chars, _UNESCAPED):
        options.append(charset.utf8(unescaped))
    if escapes := _canonical_escapes(chars) if canonical else _escapes(chars):
        options.append(ir.concat([_BACKSLASH, ir.either(escapes)]))
    return ir.either(options)


@memoize
def _python_char(chars: CharSet, quote: bytes, canonical: bool) -> ir.Expr:
    """Models mix JSON's escapes with Python's, so both are allowed."""
    special = charset.from_text(quote.decode() + "\\\n\r\0")
    if canonical:
        special = charset.from_ranges([*special, (0, 0x1F)])
        spelling = Spelling("python", quote, quote)
        escapes = [
            ir.literal(spelling.body(chr(code))[1:])
            for low, high in charset.intersect(chars, special)
            for code in range(low, high + 1)
        ]
    else:
        escapes = _escapes(chars)
        if charset.intersect(chars, charset.from_text("'")):
            escapes.append(ir.literal(b"'"))
        for letter, width, spelled in ((b"x", 2, ((0, 0xFF),)), (b"U", 8, _TWO_UNITS)):
            if codes := charset.intersect(chars, spelled):
                escapes.append(ir.concat([ir.literal(letter), _hex(codes, width)]))
    plain = charset.utf8(charset.subtract(chars, special))
    return ir.either([plain, ir.concat([_BACKSLASH, ir.either(escapes)])])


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


@memoize
def _hex(values: CharSet, width: int) -> ir.Expr:
    """One of these numbers as `width` hexadecimal digits, in either case."""
    options = []
    for rest, digits in charset.split_by_digit(values, 4 * (width - 1)).items():
        first = ir.byte_set("".join(f"{digit:x}{digit:X}" for digit in digits).encode())
        options.append(ir.concat([first, _hex(rest, width - 1)]) if width > 1 else first)
    return ir.either(options)

"""Sets of code points, and their spelling in UTF-8.

A `CharSet` is a tuple of inclusive ranges that are sorted, disjoint and not adjacent, so equal sets
are equal tuples. Surrogates may be members, but have no spelling.
"""

from __future__ import annotations

from collections.abc import Iterable

from grammarx.engine import ir
from grammarx.engine.memo import memoize

CharSet = tuple[tuple[int, int], ...]

MAX_CODE_POINT = 0x10FFFF
_PLANE = 0x10000
ALL: CharSet = ((0, MAX_CODE_POINT),)

# Per UTF-8 length: the code points that it spells, the lead byte's marker, the bytes after it.
_UTF8_LENGTHS: tuple[tuple[CharSet, int, int], ...] = (
    (((0, 0x7F),), 0x00, 0),
    (((0x80, 0x7FF),), 0xC0, 1),
    (((0x800, 0xD7FF), (0xE000, 0xFFFF)), 0xE0, 2),
    (((0x10000, MAX_CODE_POINT),), 0xF0, 3),
)


def from_ranges(ranges: Iterable[tuple[int, int]]) -> CharSet:
    """The union of ranges in any order."""
    merged: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return tuple(merged)


def from_text(characters: str) -> CharSet:
    return from_ranges((ord(character), ord(character)) for character in characters)


def first_planes(count: int = 17) -> str:
    """Every code point in order, laid out as UTF-32 by slices: ten times faster than `chr`."""
    units = bytearray(4 * _PLANE * count)
    units[0::4] = bytes(range(256)) * 256 * count
    units[1::4] = b"".join(bytes([high]) * 256 for high in range(256)) * count
    units[2::4] = b"".join(bytes([plane]) * _PLANE for plane in range(count))
    return units.decode("utf-32-le", "surrogatepass")


def invert(chars: CharSet) -> CharSet:
    starts = [0, *(high + 1 for _, high in chars)]
    ends = [*(low - 1 for low, _ in chars), MAX_CODE_POINT]
    return tuple((low, high) for low, high in zip(starts, ends, strict=True) if low <= high)


def subtract(kept: CharSet, removed: CharSet) -> CharSet:
    return invert(from_ranges(invert(kept) + removed))


def intersect(left: CharSet, right: CharSet) -> CharSet:
    shared = []
    i = j = 0
    while i < len(left) and j < len(right):
        low, high = max(left[i][0], right[j][0]), min(left[i][1], right[j][1])
        if low <= high:
            shared.append((low, high))
        if left[i][1] == high:
            i += 1
        else:
            j += 1
    return tuple(shared)


def split_by_digit(values: CharSet, shift: int) -> dict[CharSet, list[int]]:
    """Group the leading digits (`value >> shift`) by the set of low bits that follows each."""
    largest = (1 << shift) - 1
    whole: list[int] = []  # any low bits follow these, and a range can span a thousand
    below: dict[int, list[tuple[int, int]]] = {}
    for low, high in values:
        first, last = low >> shift, high >> shift
        if first == last:
            below.setdefault(first, []).append((low & largest, high & largest))
        else:
            below.setdefault(first, []).append((low & largest, largest))
            whole += range(first + 1, last)
            below[last] = [(0, high & largest)]
    groups: dict[CharSet, list[int]] = {((0, largest),): whole} if whole else {}
    for digit, spans in below.items():
        groups.setdefault(tuple(spans), []).append(digit)
    return groups


@memoize
def _sequences(values: CharSet, marker: int, trailing: int) -> tuple[ir.Expr, ...]:
    options = []
    for rest, digits in split_by_digit(values, 6 * trailing).items():
        option = ir.byte_set(bytes(marker | digit for digit in digits))
        if trailing:
            option = ir.concat([option, ir.either(_sequences(rest, 0x80, trailing - 1))])
        options.append(option)
    return tuple(options)


@memoize
def utf8(chars: CharSet) -> ir.Expr:
    """Any one of these characters."""
    options: list[ir.Expr] = []
    for spelled, marker, trailing in _UTF8_LENGTHS:
        if chars and chars[-1][1] >= spelled[0][0]:
            options += _sequences(intersect(chars, spelled), marker, trailing)
    return ir.either(options)


ANY_CHAR = utf8(ALL)
ANY_TEXT = ir.repeat(ANY_CHAR)

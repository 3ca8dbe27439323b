"""The arguments and conditions of parametric rules, as functions of a 64-bit parameter."""

from __future__ import annotations

import operator
from typing import NamedTuple

from grammarx.constraints.llguidance.cursor import Cursor
from grammarx.constraints.llguidance.nodes import Argument, Condition

_BITS = 64
_ALL_ONES = (1 << _BITS) - 1
_COMPARISONS = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


class _Bits(NamedTuple):
    """A run of the parameter's bits, read as a number."""

    shift: int
    ones: int

    def of(self, parameter: int) -> int:
        return parameter >> self.shift & self.ones

    def plus(self, parameter: int, step: int) -> int:
        """It stays as it is where the sum would not fit."""
        fits = 0 <= self.of(parameter) + step <= self.ones
        return parameter + (step << self.shift) * fits


def _read_bits(cursor: Cursor) -> _Bits:
    if cursor.skip("_"):
        return _Bits(0, _ALL_ONES)
    offset = cursor.offset
    cursor.expect("[")
    start = cursor.whole_number(_BITS - 1)
    cursor.expect(":")
    stop = cursor.whole_number(_BITS)
    cursor.expect("]")
    if stop <= start:
        raise cursor.invalid(offset, "this range holds no bits; its end must be above its start")
    return _Bits(start, (1 << stop - start) - 1)


def read_argument(cursor: Cursor) -> Argument:
    if cursor.kind == "number":
        value = cursor.whole_number(_ALL_ONES)
        return lambda _: value
    if cursor.skip("_"):
        return lambda parameter: parameter
    offset, name = cursor.offset, cursor.expect("rule")
    cursor.expect("(")
    argument = _read_operation(cursor, name, offset)
    cursor.expect(")")
    return argument


def _read_operation(cursor: Cursor, name: str, offset: int) -> Argument:
    if name in ("incr", "decr"):
        bits, step = _read_bits(cursor), 1 if name == "incr" else -1
        return lambda parameter: bits.plus(parameter, step)
    if name in ("set_bit", "clear_bit"):
        bit = 1 << cursor.whole_number(_BITS - 1)
        return bit.__or__ if name == "set_bit" else (~bit).__and__
    if name in ("bit_or", "bit_and"):
        mask = cursor.whole_number(_ALL_ONES)
        return mask.__or__ if name == "bit_or" else mask.__and__
    known = "incr, decr, set_bit, clear_bit, bit_or and bit_and"
    raise cursor.invalid(offset, f"{name!r:.40} is no function of a parameter; there are {known}")


def read_condition(cursor: Cursor) -> Condition:
    offset, name = cursor.offset, cursor.expect("rule")
    if name == "true":
        if cursor.skip("("):
            cursor.expect(")")
        return lambda _: True
    cursor.expect("(")
    condition = _read_test(cursor, name, offset)
    cursor.expect(")")
    return condition


def _read_test(cursor: Cursor, name: str, offset: int) -> Condition:
    if name in ("and", "or", "not"):
        left = read_condition(cursor)
        if name == "not":
            return lambda parameter: not left(parameter)
        cursor.expect(",")
        right, combine = read_condition(cursor), all if name == "and" else any
        return lambda parameter: combine((left(parameter), right(parameter)))
    if name in ("bit_set", "bit_clear"):
        bit = 1 << cursor.whole_number(_BITS - 1)
        return lambda parameter: bool(parameter & bit) == (name == "bit_set")
    if name in ("is_ones", "is_zeros"):
        bits = _read_bits(cursor)
        return lambda parameter: bits.of(parameter) == (bits.ones if name == "is_ones" else 0)
    if compare := _COMPARISONS.get(name.removeprefix("bit_count_")):
        bits = _read_bits(cursor)
        cursor.expect(",")
        bound, measure = cursor.whole_number(_ALL_ONES), int.bit_count if "_" in name else int
        return lambda parameter: compare(measure(bits.of(parameter)), bound)
    problem = f"{name!r:.40} is no condition; write one such as bit_set(0) or lt([0:4], 9)"
    raise cursor.invalid(offset, problem)

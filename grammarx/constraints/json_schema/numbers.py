"""Number shapes: their intersection, complement and members, in exact arithmetic."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction

from grammarx.constraints.json_schema.shapes import Exact, Number


def common_multiple(a: Exact | None, b: Exact | None) -> Exact | None:
    if a is None or b is None:
        return b if a is None else a
    return Fraction(math.lcm(a.numerator, b.numerator), math.gcd(a.denominator, b.denominator))


def intersect(a: Number, b: Number) -> Number | None:
    if {a.whole, b.whole} == {True, False}:
        return None
    shape = Number(
        max(filter(None, (a.low, b.low)), default=None),
        min(filter(None, (a.high, b.high)), default=None),
        b.whole if a.whole is None else a.whole,
        common_multiple(a.step, b.step),
        a.off_steps | b.off_steps,
        excluded=a.excluded | b.excluded,
        step_site=a.step_site or b.step_site,
        finite=a.finite or b.finite,
    )
    if shape.low and shape.high and shape.low >= shape.high:
        return None
    if (step := step_of(shape)) and any(step % off == 0 for off in shape.off_steps):
        return None
    listed = [side.values for side in (a, b) if side.values is not None]
    if not listed:
        return shape
    values = frozenset(value for value in listed[0] & listed[-1] if holds(shape, value))
    return Number(whole=shape.whole, values=values) if values else None


def complement(shape: Number) -> list[Number]:
    site = shape.step_site
    pieces = [Number(step=step, step_site=site) for step in shape.off_steps]
    if shape.step:
        pieces.append(Number(off_steps=frozenset([shape.step]), step_site=site))
    if shape.low:
        pieces.append(Number(high=shape.low))
    if shape.high:
        pieces.append(Number(low=shape.high))
    if shape.whole is not None:
        pieces.append(Number(whole=not shape.whole))
    if shape.values is not None:
        pieces.append(Number(excluded=shape.values))
    if shape.excluded:
        pieces.append(Number(values=shape.excluded))
    return pieces


def step_of(shape: Number) -> Exact | None:
    """What every number in the shape is a multiple of."""
    return common_multiple(shape.step, 1) if shape.whole else shape.step


def holds(shape: Number, value: Exact) -> bool:
    """Whether some spelling of the value may be in the shape: in draft 4, 1.0 is no integer."""
    step = step_of(shape)
    return (
        (shape.low is None or shape.low <= (value, False))
        and (shape.high is None or (value, True) <= shape.high)
        and (step is None or value % step == 0)
        and all(value % off for off in shape.off_steps)
        and value not in shape.excluded
    )


def few_multiples(shape: Number, most: int) -> Iterator[Exact] | None:
    """All the shape's numbers, if its step and bounds leave about `most` or fewer."""
    step = step_of(shape)
    if not (step and shape.low and shape.high):
        return None
    first, last = shape.low[0] // step, shape.high[0] // step
    if last - first > most:
        return None
    return (n * step for n in range(first, last + 1) if holds(shape, n * step))

"""Sets of code points, against Python's own sets."""

import random

import pytest

from grammarx.engine import charset


def random_set(rng):
    starts = [rng.randrange(300) for _ in range(rng.randrange(6))]
    return charset.from_ranges((start, start + rng.choice([0, 3, 15, 70])) for start in starts)


def members(chars):
    return {code for low, high in chars for code in range(low, high + 1)}


def test_an_intersection_is_in_normal_form():
    rng = random.Random(0)
    for _ in range(500):
        left, right = random_set(rng), random_set(rng)
        shared = members(left) & members(right)
        assert charset.intersect(left, right) == charset.from_ranges((c, c) for c in shared)


@pytest.mark.parametrize("shift", [0, 4, 6])
def test_digits_and_their_low_bits_give_each_value_once(shift):
    rng = random.Random(shift)
    for _ in range(300):
        values = random_set(rng)
        groups = charset.split_by_digit(values, shift).items()
        rebuilt = [d << shift | low for rest, ds in groups for d in ds for low in members(rest)]
        assert sorted(rebuilt) == sorted(members(values))

"""Buffers for masks: token t is bit t % 32 of word t // 32 of an int32 row."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


def words_for(size: int) -> int:
    return (size + 31) // 32


def new_bitmask(rows: int, size: int) -> NDArray[np.int32]:
    """Rows that are yet to be filled."""
    return np.empty((rows, words_for(size)), np.int32)


def open_bitmask(rows: int, size: int) -> NDArray[np.int32]:
    """Rows that allow every token."""
    return np.full((rows, words_for(size)), -1, np.int32)


def unpacked(row: NDArray[np.int32], size: int) -> NDArray[np.bool_]:
    """Whether each token is allowed."""
    octets = row.astype("<i4", copy=False).view(np.uint8)
    return np.unpackbits(octets, count=size, bitorder="little").view(np.bool_)

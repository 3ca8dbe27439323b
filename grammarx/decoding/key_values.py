"""The keys and values of attention layers, as tensors that rows can be cut from and joined into.

A batch's rows end in its last column, so shorter ones have padding on the left. The tensors are
never changed: a pass makes new ones.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer

from grammarx.decoding.pending import Row

_MAX_STORED_ROWS = 256  # Each new prompt is compared with them all.


@dataclass(frozen=True, eq=False)
class KeyValues:
    tensors: list[torch.Tensor]
    """Each layer's keys and then its values, of shape [rows, heads, columns, size]."""
    is_stored: bool = False
    """Whether an earlier call left it, so that the model may have changed since."""

    @classmethod
    def of(cls, cache: DynamicCache) -> KeyValues:
        layers: Iterable[DynamicLayer] = cache.layers  # type: ignore[assignment]
        return cls([t for layer in layers for t in (layer.keys, layer.values) if t is not None])

    @property
    def width(self) -> int:
        return self.tensors[0].shape[-2]


def states(row: Row, start: int, end: int) -> list[torch.Tensor]:
    """Views of the keys and values of `row.ids[start:end]`."""
    first = row.batch.width - len(row.ids)
    return [t[row.number, :, first + start : first + end] for t in row.batch.tensors]


def joined(rows: Sequence[Row | None], lengths: Sequence[int], layers: int) -> DynamicCache:
    """A cache of the first `lengths[i]` tokens of each row. Every layer keeps all its tokens.

    A sliding window is left to the attention mask, so that any row can be cut back and reused.
    """
    cache = DynamicCache()
    tensors = (_sliced(rows, lengths) or _copied(rows, lengths)) if max(lengths) > 0 else []
    count = len(tensors) // 2 or layers
    filled: list[Any] = [DynamicLayer() for _ in range(count)]  # type: ignore[no-untyped-call]
    cache.layers = filled
    for layer, keys, values in zip(filled, tensors[::2], tensors[1::2], strict=False):
        layer.lazy_initialization(keys, values)
        layer.keys, layer.values = keys, values
    return cache


def _sliced(rows: Sequence[Row | None], lengths: Sequence[int]) -> list[torch.Tensor] | None:
    """The usual step: the rows are from one batch, and are still in line."""
    places = {row and (row.batch, len(row.ids) - n) for row, n in zip(rows, lengths, strict=True)}
    if len(places) > 1 or not (place := places.pop()):
        return None
    batch, dropped = place
    end = batch.width - dropped
    tensors = [tensor[:, :, end - max(lengths) : end] for tensor in batch.tensors]
    numbers = [row.number for row in rows if row]
    if numbers == list(range(len(tensors[0]))):
        return tensors
    return [tensor[numbers] for tensor in tensors]


def _copied(rows: Sequence[Row | None], lengths: Sequence[int]) -> list[torch.Tensor]:
    width = max(lengths)
    like = next(row.batch.tensors for row in rows if row)
    tensors = [t.new_zeros(len(rows), t.shape[1], width, t.shape[3]) for t in like]
    for number, (row, length) in enumerate(zip(rows, lengths, strict=True)):
        if row and length > 0:
            for tensor, part in zip(tensors, states(row, 0, length), strict=True):
                tensor[number, :, width - length :] = part
    return tensors


class PrefixCache:
    """The rows of finished searches. Past `max_bytes`, the least recently used are dropped."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._rows: OrderedDict[Row, int] = OrderedDict()

    @property
    def rows(self) -> Iterable[Row]:
        return self._rows.keys()

    def touch(self, row: Row) -> None:
        if row in self._rows:
            self._rows.move_to_end(row)

    def clear(self) -> None:
        self._rows.clear()

    def add(self, row: Row) -> None:
        """Keep a copy of as much of the row as fits."""
        token_bytes = sum(part.nbytes for part in states(row, 0, 1))
        ids = row.ids[: self._max_bytes // token_bytes]
        if not ids:
            return
        for other in list(self._rows):
            if ids[: len(other.ids)] == other.ids:
                del self._rows[other]
        size = token_bytes * len(ids)
        while (
            len(self._rows) >= _MAX_STORED_ROWS or sum(self._rows.values()) + size > self._max_bytes
        ):
            self._rows.popitem(last=False)
        copies = [part[None].clone() for part in states(row, 0, len(ids))]
        self._rows[Row(ids, KeyValues(copies, is_stored=True), 0)] = size

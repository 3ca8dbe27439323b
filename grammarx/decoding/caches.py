"""What can safely be done with a model's cache.

Transformers' own `generate` only ever adds one token to each row. Anything more is allowed here
just for the classes of cache that are known to survive it, and not for their subclasses.
"""

from __future__ import annotations

from enum import IntEnum
from typing import Any

from transformers import Cache, DynamicCache, EncoderDecoderCache
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer


class CacheKind(IntEnum):
    """Each kind allows all that the kinds before it do."""

    UNKNOWN = 0
    """Takes one token in each pass. Some of the state may be in the model itself."""
    RECURRENT = 1
    """Its rows can be copied, dropped and reordered."""
    WINDOWED = 2
    """Takes several tokens in one pass."""
    COMPLETE = 3
    """Holds every token's keys and values, so it can be cut back."""


def kind_of(cache: Any) -> CacheKind:
    if type(cache) is EncoderDecoderCache:
        return kind_of(cache.self_attention_cache)
    if type(cache) is not DynamicCache or cache.offloading:
        return CacheKind.UNKNOWN
    kinds = [_layer_kind(layer) for layer in cache.layers]
    return min(kinds, default=CacheKind.COMPLETE)


def _layer_kind(layer: Any) -> CacheKind:
    if type(layer) is DynamicLayer:
        return CacheKind.COMPLETE
    if type(layer) is DynamicSlidingWindowLayer:
        return CacheKind.WINDOWED
    is_standard = type(layer).__module__ == Cache.__module__
    return CacheKind.RECURRENT if is_standard else CacheKind.UNKNOWN


def has_unused_layer(cache: Any) -> bool:
    """After a pass, layers that hold nothing suggest state that is kept elsewhere."""
    cache = getattr(cache, "self_attention_cache", cache)
    plain = (DynamicLayer, DynamicSlidingWindowLayer)
    lengths = [layer.get_seq_length() for layer in cache.layers if type(layer) in plain]
    # Some models use recurrent layers as placeholders too, so one with a state is enough.
    recurrent = [
        cache.has_previous_state(at) for at, is_one in enumerate(cache.is_linear) if is_one
    ]
    return not cache.layers or not all(lengths) or not any(recurrent or [True])


def cache_key(values: Any) -> str:
    """The cache's name differs between models and versions of transformers."""
    return next((key for key, value in values.items() if isinstance(value, Cache)), "")

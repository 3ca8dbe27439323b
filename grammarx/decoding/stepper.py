"""Forward passes over a batch of growing sequences, with the model's cache kept in step.

The cache always holds a prefix of `ids`. Everything else follows from that: `logits` feeds the
rest, and a cache that cannot follow `select` or `crop` is discarded, to be filled again.
"""

from __future__ import annotations

from copy import copy, deepcopy
from typing import Any

import torch
from transformers.utils.generic import ModelOutput

from grammarx.decoding.caches import CacheKind, cache_key, has_unused_layer, kind_of

_TOKEN_TYPES = ("token_type_ids", "mm_token_type_ids", "moe_mm_token_type_ids")


class Stepper:
    """Takes what transformers hands to a `custom_generate` callable."""

    def __init__(
        self,
        model: Any,
        input_ids: torch.Tensor,
        model_kwargs: dict[str, Any],
        started: bool = False,
    ) -> None:
        """`started` says that the cache already holds all that a first pass would add."""
        self.ids = input_ids
        self.outputs: Any = None
        """What the model returned from the last pass."""
        self._model = model
        self._kwargs = dict(model_kwargs)
        side = "decoder_" if model.config.is_encoder_decoder else ""
        self._mask_key, self._positions_key = f"{side}attention_mask", f"{side}position_ids"
        self._cache_key = cache_key(self._kwargs)
        # Only attention layers can tell their length, and only they are filled ahead of time.
        has_length = self.cache is not None and not all(self._decoder_cache.is_linear)
        self._cached = int(self.cache.get_seq_length()) if has_length else 0
        self._started = started

    @property
    def cache(self) -> Any:
        return self._kwargs.get(self._cache_key)

    @property
    def _decoder_cache(self) -> Any:
        return getattr(self.cache, "self_attention_cache", self.cache)

    @property
    def kind(self) -> CacheKind:
        """With no cache, every pass reads everything, so nothing can go wrong."""
        if self.cache is None:
            return CacheKind.COMPLETE
        kind = kind_of(self.cache)
        return CacheKind.UNKNOWN if kind and self._cached and has_unused_layer(self.cache) else kind

    @torch.no_grad()
    def logits(self, keep: int = 1) -> torch.Tensor:
        """What follows each of the last `keep` tokens, none of them fed yet: [rows, keep, size]."""
        if "logits_to_keep" in self._kwargs:
            self._kwargs["logits_to_keep"] = keep
        inputs = self._model.prepare_inputs_for_generation(
            self.ids,
            next_sequence_length=self.ids.shape[1] - self._cached if self._cached else None,
            is_first_iteration=not self._started,
            **self._kwargs,
        )
        self.outputs = outputs = self._model(**inputs, return_dict=True)
        self._cache_key = self._cache_key or cache_key(outputs)
        if key := cache_key(outputs):
            self._kwargs[self._cache_key] = outputs[key]
            self._cached, self._started = self.ids.shape[1], True
        else:
            self._discard_cache()
        logits: torch.Tensor = outputs.logits[:, -keep:]
        return logits.to(dtype=torch.float32, device=self.ids.device)

    def append(self, tokens: torch.Tensor) -> None:
        """Add `tokens`, of shape [rows, count], without running the model."""
        self.ids = torch.cat([self.ids, tokens.to(self.ids.device)], dim=1)
        count = tokens.shape[1]
        for key, value, axis in self._per_token():
            added = value.narrow(axis, -1, 1).repeat_interleave(count, dim=axis)
            if key == self._mask_key:
                added = torch.ones_like(added)
            elif key == self._positions_key:
                added = added + torch.arange(1, count + 1, device=value.device)
            elif key in _TOKEN_TYPES[1:]:
                added = torch.zeros_like(added)  # Text, even straight after an image.
            self._kwargs[key] = torch.cat([value, added], dim=axis)

    def select(self, rows: torch.Tensor) -> None:
        """Make row i a copy of row `rows[i]`. Rows may be repeated or left out."""
        count = len(self.ids)

        def selected(value: Any, axis: int = 0) -> Any:
            is_per_row = isinstance(value, torch.Tensor) and value.shape[axis:][:1] == (count,)
            return value.index_select(axis, rows.to(value.device)) if is_per_row else value

        if self.kind is CacheKind.UNKNOWN:
            self._discard_cache()
        elif self.cache is not None:
            self.cache.reorder_cache(rows)
        self.ids = selected(self.ids)
        for key, value in self._kwargs.items():
            if key == "encoder_outputs" and isinstance(value, ModelOutput):
                self._kwargs[key] = type(value)(**{k: selected(v) for k, v in value.items()})
            elif key == self._positions_key and value is not None:
                # Models for images put an axis for time, height and width in front of the rows.
                self._kwargs[key] = selected(value, axis=-2)
            else:
                self._kwargs[key] = selected(value)

    def crop(self, count: int) -> None:
        """Take back the last `count` tokens. The next `logits` follows what is left."""
        self.rewind(count, self.ids.shape[1] - count - 1)

    def rewind(self, count: int, cached: int) -> None:
        """Take back the last `count` tokens, and leave at most `cached` in the cache."""
        self.ids = self.ids[:, : self.ids.shape[1] - count]
        for key, value, axis in self._per_token():
            self._kwargs[key] = value.narrow(axis, 0, value.shape[axis] - count)
        if cached >= self._cached:
            return
        if cached > 0 and self.kind is CacheKind.COMPLETE:
            self.cache.crop(cached - self._cached)
            self._cached = cached
        else:
            self._discard_cache()

    def fork(self) -> Stepper:
        """A copy that can be moved without moving this one."""
        twin = copy(self)
        twin._kwargs = dict(self._kwargs)
        if self.cache is not None:
            twin._kwargs[self._cache_key] = deepcopy(self.cache)
        return twin

    def _discard_cache(self) -> None:
        self._kwargs.pop(self._cache_key, None)
        self._cached, self._started = 0, False

    def _per_token(self) -> list[tuple[str, torch.Tensor, int]]:
        """The inputs that have an entry for each token, and the axis that those lie along."""
        axes = dict.fromkeys((self._mask_key, self._positions_key, *_TOKEN_TYPES), -1)
        axes["cross_attention_mask"] = 1
        values = self._kwargs
        return [(key, values[key], at) for key, at in axes.items() if values.get(key) is not None]

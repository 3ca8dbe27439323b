"""Forward passes over a batch of growing sequences, with the model's cache kept in step.

The cache always holds a prefix of `ids`. Everything else follows from that: `logits` feeds the
rest, however long it is, and `crop` shortens or discards the cache.
"""

from __future__ import annotations

from typing import Any

import torch
from transformers import Cache
from transformers.modeling_outputs import BaseModelOutput


class Stepper:
    """Takes what transformers hands to a `custom_generate` callable."""

    def __init__(self, model: Any, input_ids: torch.Tensor, model_kwargs: dict[str, Any]) -> None:
        self.ids = input_ids
        self.outputs: Any = None
        """What the model returned from the last pass."""
        self._model = model
        self._kwargs = dict(model_kwargs)
        side = "decoder_" if model.config.is_encoder_decoder else ""
        self._mask_key, self._positions_key = f"{side}attention_mask", f"{side}position_ids"
        self._cache_key = _cache_key(self._kwargs)
        self._cached = 0 if self._cache is None else int(self._cache.get_seq_length())
        self._started = False

    @property
    def _cache(self) -> Any:
        return self._kwargs.get(self._cache_key)

    @property
    def takes_several_tokens(self) -> bool:
        """Recurrent layers may assume that each pass after the first brings one token."""
        return not getattr(self._model, "_is_stateful", False)

    @torch.no_grad()
    def logits(self, keep: int = 1) -> torch.Tensor:
        """What follows each of the last `keep` tokens, none of them fed yet: [rows, keep, size]."""
        if "logits_to_keep" in self._kwargs:
            self._kwargs["logits_to_keep"] = keep
        resumes = self._cache is not None and (self._started or self._cached > 0)
        inputs = self._model.prepare_inputs_for_generation(
            self.ids,
            next_sequence_length=self.ids.shape[1] - self._cached if resumes else None,
            is_first_iteration=not self._started,
            **self._kwargs,
        )
        self.outputs = outputs = self._model(**inputs, return_dict=True)
        if key := _cache_key(outputs):
            self._cache_key = self._cache_key or key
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
        for key, value in self._per_token().items():
            added = value[..., -1:].expand(*value.shape[:-1], count)
            if key == self._mask_key:
                added = torch.ones_like(added)
            elif key == self._positions_key:
                added = added + torch.arange(1, count + 1, device=value.device)
            self._kwargs[key] = torch.cat([value, added], dim=-1)

    def select(self, rows: torch.Tensor) -> None:
        """Make row i a copy of row `rows[i]`. Rows may be repeated or left out."""
        count = len(self.ids)
        self.ids = self.ids[rows.to(self.ids.device)]
        for key, value in self._kwargs.items():
            if key == "encoder_outputs":
                states = value[0]
                self._kwargs[key] = BaseModelOutput(states[rows.to(states.device)])
            elif isinstance(value, Cache):
                value.reorder_cache(rows)  # type: ignore[arg-type]
            elif isinstance(value, torch.Tensor) and value.shape[:1] == (count,):
                self._kwargs[key] = value[rows.to(value.device)]

    def crop(self, count: int) -> None:
        """Take back the last `count` tokens. The next `logits` follows what is left."""
        self.ids = self.ids[:, : self.ids.shape[1] - count]
        for key, value in self._per_token().items():
            self._kwargs[key] = value[..., : value.shape[-1] - count]
        surplus = self._cached - (self.ids.shape[1] - 1)
        if surplus <= 0:
            return
        if surplus < self._cached and _remembers_everything(self._cache):
            self._cache.crop(-surplus)
            self._cached -= surplus
        else:
            self._discard_cache()

    def _discard_cache(self) -> None:
        self._kwargs.pop(self._cache_key, None)
        self._cached, self._started = 0, False

    def _per_token(self) -> dict[str, torch.Tensor]:
        keys = (self._mask_key, self._positions_key, "token_type_ids")
        return {key: self._kwargs[key] for key in keys if self._kwargs.get(key) is not None}


def _cache_key(values: Any) -> str:
    """The cache's name differs between models and versions of transformers."""
    return next((key for key, value in values.items() if isinstance(value, Cache)), "")


def _remembers_everything(cache: Any) -> bool:
    """Sliding windows and recurrent layers forget what a step back would need."""
    layers = getattr(cache, "self_attention_cache", cache).layers
    return all(type(layer).__name__ == "DynamicLayer" for layer in layers)

"""Passes that any row can join or leave, for models whose whole state is keys and values.

Each pass is put together from whichever rows need it, so a new call does not wait for the others
to end, and a prompt goes on from any row that starts with the same tokens.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any

import torch

from grammarx.decoding.caches import CacheKind, cache_key
from grammarx.decoding.key_values import KeyValues, PrefixCache, joined, states
from grammarx.decoding.pending import Pending, Row, shared_length
from grammarx.decoding.preparation import padded
from grammarx.decoding.reads import Context
from grammarx.decoding.stepper import Stepper

# On a CPU, a pass costs about as much as this many more tokens in it. Less is not worth a pass of
# its own, nor a search for a shared prefix.
_FEW_TOKENS = 16
_MAX_PROMPT_TOKENS = 4096  # In one pass, unless one prompt has more. Calls in progress wait for it.
_MAX_PADDING = 0.15  # Of a pass over prompts. On a CPU, padding costs as much as text.


class OpenBatch:
    def __init__(self, model: Any, model_kwargs: dict[str, Any], prefix_cache_bytes: int) -> None:
        """`model_kwargs` is what transformers prepares for a prompt of one token."""
        self._model = model
        self._kwargs = model_kwargs
        self._prefixes = PrefixCache(prefix_cache_bytes)
        tensors = {key for key, value in model_kwargs.items() if isinstance(value, torch.Tensor)}
        self._works = (
            not model.config.is_encoder_decoder
            and tensors - {"attention_mask"} == {"position_ids"}
            and bool(cache_key(model_kwargs))
            and Stepper(model, torch.empty(1, 1), model_kwargs).kind >= CacheKind.WINDOWED
        )
        self._max_length = _length_of_fixed_positions(model)

    def takes(self, context: Context) -> bool:
        is_plain = not context.inputs and not context.cache_options
        return self._works and is_plain and context.max_length <= self._max_length

    def remember(self, row: Row) -> None:
        """Keep the row of a search that has ended, for prompts that start as it does."""
        if len(row.ids) >= _FEW_TOKENS:
            self._prefixes.add(row)

    def next_pass(self, reads: Sequence[Pending], others: Sequence[Pending]) -> list[Pending]:
        """The reads that should go next. `others` are those that hold a row and need no pass."""
        prompts = [read for read in reads if read.row is None or read.unread > _FEW_TOKENS]
        if not prompts:
            return list(reads)
        live = [read.row for read in chain(reads, others) if read.row is not None]
        for read in prompts:
            self._find_prefix(read, live)
        return _prompts_of_one_pass(prompts)

    def _find_prefix(self, read: Pending, live: Sequence[Row]) -> None:
        rows = chain(live, self._prefixes.rows)
        best = max(rows, key=lambda row: read.usable(row.ids), default=None)
        if best is not None and read.usable(best.ids) >= read.cached + _FEW_TOKENS:
            self._prefixes.touch(best)
            read.start_from(best)
            read.cached -= best.batch.is_stored  # One token is read again, to check the row.

    def run(self, reads: Sequence[Pending]) -> None:
        """One pass. A row with fewer new tokens than it feeds reads its last ones again."""
        count = _tokens_to_feed(reads)
        ends = [min(len(read.ids), read.cached + count) for read in reads]
        expected = [
            _last_state(read.row, read.cached) if _is_stored(read) else None for read in reads
        ]
        positions = [read.cached for read in reads]
        stepper = self._stepper(reads, ends, count)
        keep = max(1, *(end - read.answered for read, end in zip(reads, ends, strict=True)))
        logits = stepper.logits(keep)
        is_plain = stepper.cache is not None and stepper.kind is CacheKind.COMPLETE
        batch = KeyValues.of(stepper.cache) if is_plain else None
        if batch is None or not _has_every_token(batch, stepper):
            self._works = False  # The cache looked plain, but the model uses it in its own way.
            return
        for number, read in enumerate(reads):
            row = Row(read.ids[: ends[number]], batch, number)
            stored = expected[number]
            if stored is None or _agree(stored, _last_state(row, positions[number])):
                read.advance(row, logits[number])
            else:
                self._prefixes.clear()

    def _stepper(self, reads: Sequence[Pending], ends: Sequence[int], count: int) -> Stepper:
        key, lengths = cache_key(self._kwargs), [end - count for end in ends]
        cache = joined([read.row for read in reads], lengths, len(self._kwargs[key].layers))
        for read in reads:
            read.start_from(None)  # The old tensors can then be freed as the new ones are made.
        inputs = padded(self._model, [r.ids[:end] for r, end in zip(reads, ends, strict=True)])
        mask = inputs["attention_mask"]
        first_position = self._kwargs["position_ids"].to(mask.device)
        kwargs = self._kwargs | {
            key: cache,
            "attention_mask": mask,
            "position_ids": first_position + (mask.cumsum(dim=1) - 1).clamp(min=0),
        }
        return Stepper(self._model, inputs["input_ids"], kwargs, started=max(ends) > count)


def _prompts_of_one_pass(prompts: Sequence[Pending]) -> list[Pending]:
    """The oldest prompt, and others of about its length.

    Of prompts that start alike only one is taken, so that the rest can go on from its row.
    """
    chosen = [prompts[0]]
    for read in sorted(prompts[1:], key=lambda read: abs(read.unread - prompts[0].unread)):
        lengths = [one.unread for one in (*chosen, read)]
        fed = max(lengths) * len(lengths)
        if fed > _MAX_PROMPT_TOKENS or fed - sum(lengths) > _FEW_TOKENS + _MAX_PADDING * fed:
            break
        shared = max(min(shared_length(read.ids, one.ids), read.answered) for one in chosen)
        if shared < read.cached + _FEW_TOKENS:
            chosen.append(read)
    return [read for read in prompts if read in chosen]


def _tokens_to_feed(reads: Sequence[Pending]) -> int:
    """All of each prompt. Otherwise just enough to answer one search, so that none is padded."""
    by_search: dict[Context, int] = defaultdict(int)
    for read in reads:
        by_search[read.context] = max(by_search[read.context], read.unread)
    are_prompts = any(read.row is None or _is_stored(read) for read in reads)
    longest = max(by_search.values())
    count = longest if are_prompts or longest > _FEW_TOKENS else min(by_search.values())
    return min(count, *(context.chunk_size or count for context in by_search))


def _is_stored(read: Pending) -> bool:
    return read.row is not None and read.row.batch.is_stored


def _last_state(row: Any, position: int) -> torch.Tensor:
    """One token's keys and values in the last layer, which depend on all the layers before it."""
    return torch.cat([part.flatten() for part in states(row, position, position + 1)[-2:]])


def _agree(stored: torch.Tensor, fresh: torch.Tensor) -> bool:
    """False once the model has been trained, given another adapter or moved."""
    if (stored.dtype, stored.device) != (fresh.dtype, fresh.device):
        return False
    rounding = torch.finfo(fresh.dtype).eps ** 0.5 / 2
    return bool((stored - fresh).float().norm() <= rounding * fresh.float().norm())


def _has_every_token(batch: KeyValues, stepper: Stepper) -> bool:
    shapes = {(t.dim(), t.shape[0], t.shape[-2]) for t in batch.tensors}
    return shapes == {(4, *stepper.ids.shape)}


def _length_of_fixed_positions(model: Any) -> float:
    """Past this length, some rotary encodings change with the longest row of the batch."""
    config = model.config.get_text_config(decoder=True)
    rope = getattr(config, "rope_parameters", None) or {}
    if rope.get("rope_type") not in ("dynamic", "longrope"):
        return float("inf")
    return int(rope.get("original_max_position_embeddings") or config.max_position_embeddings)

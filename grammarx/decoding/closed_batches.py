"""Passes for every other model: recurrent, encoder-decoder, given images or sound, or unknown.

Their rows cannot be put together after the fact. So reads that begin at the same time form a
batch, which transformers sets up, and which later calls cannot join. Whatever its cache cannot do
is done by reading the row again from the start.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any
from weakref import ref

import torch

from grammarx.decoding.caches import CacheKind, cache_key, kind_of
from grammarx.decoding.pending import Pending, Row
from grammarx.decoding.preparation import encodes_prompt, pad_id, padded, prepare
from grammarx.decoding.stepper import Stepper
from grammarx.errors import InvalidInputError

# Their cache is the usual one, but with it they are right for only one new token in each pass.
_ONE_TOKEN_DECODERS = ("fsmt",)


class ClosedBatches:
    def __init__(self, model: Any, model_kwargs: dict[str, Any]) -> None:
        """`model_kwargs` is what transformers prepares for a prompt of one token."""
        self._model = model
        self._is_known = kind_of(model_kwargs.get(cache_key(model_kwargs))) > CacheKind.UNKNOWN
        self._has_positions = "position_ids" in model_kwargs
        self._max_tokens = 1 if model.config.model_type in _ONE_TOKEN_DECODERS else sys.maxsize
        self._latest: Callable[[], Stepper | None] = lambda: None
        """Gives the stepper that ran last, of those whose cache is of an unknown kind."""

    def next_passes(self, reads: Sequence[Pending]) -> list[list[Pending]]:
        groups = defaultdict(list)
        for read in reads:
            if not self._can_go_on(read):
                read.start_from(None)
            groups[self._batch_of(read)].append(read)
        # An unknown cache may keep state in the model, so nothing else runs until it has ended.
        holding = [group for key, group in groups.items() if key == (self._latest(), 0)]
        return holding or list(groups.values())

    def _can_go_on(self, read: Pending) -> bool:
        if read.row is None or read.cached == 0:
            return False
        stepper = read.row.batch
        if stepper.cache is None:
            return False
        if stepper.kind is CacheKind.UNKNOWN and stepper is not self._latest():
            return False
        return read.cached == len(read.row.ids) or stepper.kind is CacheKind.COMPLETE

    def _batch_of(self, read: Pending) -> Hashable:
        """Reads with equal values of this can share a pass."""
        if read.row is not None:
            return read.row.batch, len(read.row.ids) - read.cached
        context = read.context
        shapes = {
            name: getattr(value, "shape", id(value)) for name, value in context.inputs.items()
        }
        if encodes_prompt(self._model):
            del shapes["input_ids"]
        # Without position ids, a model may count padding as distance.
        pads = self._is_known and self._has_positions and not (context.inputs or context.chunk_size)
        length = None if pads else (len(context.ids), read.answered)
        return length, repr(shapes), repr(context.cache_options), context.chunk_size

    def run(self, reads: Sequence[Pending], others: Sequence[Pending]) -> None:
        """One pass. `others` are all the other reads that hold a row."""
        rows = [read.row for read in reads if read.row is not None]
        numbers = [row.number for row in rows]
        if not rows:
            self._start(reads)
            return
        batch: Stepper = rows[0].batch
        if batch.kind > CacheKind.UNKNOWN:
            is_shared = any(o.row is not None and o.row.batch is batch for o in others)
            stepper = batch.fork() if is_shared else batch
            if numbers != list(range(len(stepper.ids))):
                stepper.select(torch.tensor(numbers))
            self._go_on(stepper, reads, range(len(reads)))
        elif batch is self._latest() and len(set(numbers)) == len(numbers):
            for other in others:
                if other.row is not None and other.row.batch is batch:
                    other.start_from(None)
            self._go_on(batch, reads, numbers)
        else:
            for read in reads:
                read.start_from(None)

    def _go_on(self, stepper: Stepper, reads: Sequence[Pending], numbers: Sequence[int]) -> None:
        """Read `reads[i]` in row `numbers[i]`. Other rows are fed padding."""
        assert reads[0].row is not None
        surplus = len(reads[0].row.ids) - reads[0].cached
        count = min(read.unread for read in reads) if stepper.kind >= CacheKind.WINDOWED else 1
        count = min(count, reads[0].context.chunk_size or count, self._max_tokens)
        ends = [read.cached + count for read in reads]
        tokens = torch.full((len(stepper.ids), count), pad_id(self._model))
        for read, number, end in zip(reads, numbers, ends, strict=True):
            tokens[number] = torch.tensor(read.ids[read.cached : end])
            read.start_from(None)  # If the pass fails, the stepper is in no known state.
        stepper.rewind(surplus, stepper.ids.shape[1] - surplus)
        stepper.append(tokens)
        self._feed(stepper, reads, numbers, ends, keep=count)

    def _start(self, reads: Sequence[Pending]) -> None:
        """Read each row up to the first token whose logits are wanted. Equal rows are read once."""
        context = reads[0].context
        most = min(context.chunk_size or sys.maxsize, self._max_tokens)
        ends = [min(read.answered + 1, most) for read in reads]
        merges = self._is_known and not context.cache_options
        distinct: dict[Hashable, int] = {}
        numbers = [
            distinct.setdefault((read.context, read.ids[:end]) if merges else read, len(distinct))
            for read, end in zip(reads, ends, strict=True)
        ]
        firsts = [numbers.index(number) for number in range(len(distinct))]
        stepper = self._stepper([reads[at] for at in firsts], [ends[at] for at in firsts])
        is_chunked = any(end <= read.answered for read, end in zip(reads, ends, strict=True))
        has_media = context.inputs and not self._model.config.is_encoder_decoder
        if is_chunked and (has_media or not stepper.cache or stepper.kind < CacheKind.WINDOWED):
            raise InvalidInputError(
                "prefill_chunk_size needs a cache of attention layers, and a prompt of text alone; "
                "leave it out"
            )
        self._feed(stepper, reads, numbers, ends, keep=1)

    def _stepper(self, reads: Sequence[Pending], ends: Sequence[int]) -> Stepper:
        model, contexts = self._model, [read.context for read in reads]
        rows = [read.ids[:end] for read, end in zip(reads, ends, strict=True)]
        # Images and sound come with tensors that fit the prompt alone, so the rest is added later.
        given = len(contexts[0].ids) if contexts[0].inputs else max(ends)
        inputs: dict[str, Any] = padded(model, [row[:given] for row in rows])
        if model.config.is_encoder_decoder:
            inputs = {"decoder_input_ids": inputs["input_ids"]}
        if encodes_prompt(model):
            inputs |= padded(model, [context.inputs["input_ids"][0] for context in contexts])
        for name in contexts[0].inputs.keys() - inputs.keys():
            values = [context.inputs[name] for context in contexts]
            inputs[name] = values[0] if len(values) == 1 else torch.cat(values)
        room = max(context.max_length - len(context.ids) for context in contexts)
        prepared = prepare(model, **inputs, **contexts[0].cache_options, max_new_tokens=room + 1)
        stepper = Stepper(model, prepared.ids, prepared.model_kwargs)
        if max(ends) > given:
            stepper.append(torch.tensor([row[given:] for row in rows]))
        return stepper

    def _feed(
        self,
        stepper: Stepper,
        reads: Sequence[Pending],
        numbers: Sequence[int],
        ends: Sequence[int],
        keep: int,
    ) -> None:
        logits = stepper.logits(keep)
        stepper.outputs = None
        if stepper.kind is CacheKind.UNKNOWN:
            self._latest = ref(stepper)
        is_odd = stepper.cache is None or stepper.kind is CacheKind.UNKNOWN
        if is_odd and self._is_known and not reads[0].context.cache_options:
            self._is_known = False  # The cache only looked known, so padding may have done harm.
            return
        for read, number, end in zip(reads, numbers, ends, strict=True):
            read.advance(Row(read.ids[:end], stepper, number), logits[number])

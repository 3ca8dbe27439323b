"""Answering reads with as few forward passes as the model's cache allows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from grammarx.decoding.closed_batches import ClosedBatches
from grammarx.decoding.open_batch import OpenBatch
from grammarx.decoding.pending import Pending
from grammarx.decoding.preparation import prepare, without_encoder


class Reader:
    """Not safe for threads: the scheduler lets one use it at a time."""

    def __init__(self, model: Any, prefix_cache_bytes: int) -> None:
        settings = {"use_cache": True, "cache_implementation": None, "max_new_tokens": 1}
        model_kwargs = prepare(model, **without_encoder(model, [[0]]), **settings).model_kwargs
        self._open = OpenBatch(model, model_kwargs, prefix_cache_bytes)
        self._closed = ClosedBatches(model, model_kwargs)

    def next_passes(self, reads: Sequence[Pending]) -> list[list[Pending]]:
        """The reads of each pass to run next, out of all those of the searches in progress."""
        plain = [read for read in reads if self._open.takes(read.context)]
        rest = [read for read in reads if not self._open.takes(read.context) and not read.is_done]
        passes = self._closed.next_passes(rest)
        if unfinished := [read for read in plain if not read.is_done]:
            passes.append(self._open.next_pass(unfinished, [r for r in plain if r.is_done]))
        return passes

    def run(self, group: Sequence[Pending], reads: Sequence[Pending]) -> None:
        """Run the pass for `group`, which is part of `reads`."""
        if self._open.takes(group[0].context):
            self._open.run(group)
        else:
            members = set(group)
            self._closed.run(group, [read for read in reads if read not in members])

    def remember(self, read: Pending) -> None:
        """Keep what a search read last, for later prompts that start with the same tokens."""
        if read.row is not None and self._open.takes(read.context):
            self._open.remember(read.row)

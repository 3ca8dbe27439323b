"""The one decoding loop: it runs the policies of all calls, and answers their reads together.

The loop has no thread of its own. A thread that is waiting for a call takes a turn at it, and in
that turn moves every call on by one step. So a lone caller runs in its own thread, and only while
it waits. Only the thread whose turn it is touches the jobs, the reader and the model.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Container, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from grammarx.decoding.pending import Pending
from grammarx.decoding.reader import Reader
from grammarx.decoding.reads import Policy, Settled
from grammarx.errors import QueueFullError

# Each further row of a search, such as a beam or an option to rank, copies its prompt's cache.
_COPIED_TOKENS_PER_PLACE = 256


@dataclass(eq=False)
class Call:
    """One caller's policies. It fails, or is cancelled, as a whole."""

    on_change: Callable[[], None]
    """Called from any thread when `settled`, `results` or `is_done` has changed."""
    changes: int = 0
    results: dict[int, Any] = field(default_factory=dict)
    """What each policy has returned, by its position."""
    settled: Settled = field(default_factory=Settled)
    error: BaseException | None = None
    is_done: bool = False
    waiting: Iterator[tuple[int, Policy[Any]]] | None = None
    """The policies that have not started."""
    count: int = 0

    def outcome(self) -> list[Any]:
        if self.error is not None:
            raise self.error
        return [self.results[number] for number in range(self.count)]

    def end(self, error: BaseException | None = None) -> None:
        if not self.is_done:
            self.error, self.is_done, self.waiting = error, True, None
            self.note_change()

    def note_change(self) -> None:
        self.changes += 1
        self.on_change()


@dataclass(eq=False)
class _Job:
    """A policy that has started, and the last reads that it asked for."""

    call: Call
    number: int
    policy: Policy[Any]
    reads: list[Pending] = field(default_factory=list)


class Scheduler:
    def __init__(
        self, model: Any, max_batch_size: int, max_queue: int, prefix_cache_bytes: int
    ) -> None:
        self._model = model
        self._max_batch_size = max_batch_size
        self._max_queue = max_queue
        self._prefix_cache_bytes = prefix_cache_bytes
        self._changed = threading.Condition()
        """Guards `_calls` and `_turn`."""
        self._calls: list[Call] = []
        self._turn: int | None = None
        self._jobs: list[_Job] = []
        self._helper = ThreadPoolExecutor(1, "grammarx")

    def __reduce__(self) -> tuple[Any, ...]:
        limits = (self._max_batch_size, self._max_queue, self._prefix_cache_bytes)
        return Scheduler, (self._model, *limits)

    @cached_property
    def _reader(self) -> Reader:
        return Reader(self._model, self._prefix_cache_bytes)

    def enter(self, on_change: Callable[[], None] = lambda: None) -> Call:
        """Take a place in the queue. The call holds it until it is done or cancelled."""
        with self._changed:
            self._calls = [call for call in self._calls if not call.is_done]
            is_full = len(self._calls) >= self._max_batch_size + self._max_queue
            if is_full and self._turn != threading.get_ident():
                raise QueueFullError(
                    f"{len(self._calls):,} calls are running or waiting; try again later, or "
                    "raise the model's max_queue"
                )
            self._calls.append(call := Call(on_change))
            return call

    def start(self, call: Call, policies: Iterable[Policy[Any]], count: int) -> None:
        """Policies are taken from the iterable only as there is room to run them."""
        call.count, call.waiting = count, enumerate(policies)
        if count == 0:
            call.end()

    def cancel(self, call: Call) -> None:
        """Free the call's place. Its rows are dropped before the next pass."""
        call.end()
        with self._changed:
            if self._turn is None:
                self._drop_ended()
            self._changed.notify_all()

    def wait(self, call: Call, until: Callable[[], bool] = lambda: False) -> None:
        """Return once the call is done, or sooner if `until` holds."""
        thread = threading.get_ident()
        while True:
            with self._changed:
                while not (call.is_done or until()) and self._turn not in (None, thread):
                    self._changed.wait()
                if call.is_done or until():
                    return
                outer, self._turn = self._turn, thread
                # A `check` may itself use the model. The calls around it then have to wait.
                calls = list(self._calls) if outer is None else [call]
            try:
                self._step(calls)
            finally:
                with self._changed:
                    self._turn = outer
                    self._drop_ended()
                    self._changed.notify_all()

    def wait_in_background(self, call: Call) -> None:
        """For a caller that must not block."""
        self._helper.submit(self.wait, call)

    def _step(self, calls: list[Call]) -> None:
        self._admit(calls)
        jobs = [job for job in self._jobs if job.call in calls and not job.call.is_done]
        if jobs:
            self._read(jobs)
        for job in jobs:
            if not job.call.is_done and all(read.is_done for read in job.reads):
                self._advance(job, [read.logits() for read in job.reads])

    def _admit(self, calls: list[Call]) -> None:
        """Calls take free places in turn, so that a long list does not hold up the others."""
        running = dict.fromkeys(calls, 0)
        for job in self._jobs:
            if job.call in running and not job.call.is_done:
                running[job.call] += 1
        for _ in range(self._max_batch_size - sum(running.values())):
            ready = [call for call in calls if call.waiting and not call.is_done]
            call = min(ready, key=running.__getitem__, default=None)
            if call is None or self._is_crowded(running):
                return
            running[call] += 1
            with _failing(call):
                number, policy = next(call.waiting or iter(()))
                if number + 1 == call.count:
                    call.waiting = None
                self._jobs.append(job := _Job(call, number, policy))
                self._advance(job, None)

    def _is_crowded(self, calls: Container[Call]) -> bool:
        jobs = (job for job in self._jobs if job.call in calls and not job.call.is_done)
        copied = sum(len(read.ids) for job in jobs for read in job.reads[1:])
        return copied >= _COPIED_TOKENS_PER_PLACE * self._max_batch_size

    def _advance(self, job: _Job, logits: Any) -> None:
        """Run a policy until it needs the model again, or ends."""
        call = job.call
        with _failing(call):
            try:
                while isinstance(asked := job.policy.send(logits), Settled):
                    call.settled, logits = asked, None
                    call.note_change()
            except StopIteration as stop:
                self._finish(job, stop.value)
                return
            reads = [Pending(read) for read in asked]
            for at, read in enumerate(reads):
                read.follow([*job.reads[at:], *job.reads[:at]])
            if job.reads and reads and job.reads[0].context is not reads[0].context:
                self._reader.remember(job.reads[0])
            job.reads = reads

    def _finish(self, job: _Job, result: Any) -> None:
        self._jobs.remove(job)
        if job.reads:
            self._reader.remember(job.reads[0])
        job.call.results[job.number] = result
        job.call.note_change()
        if len(job.call.results) == job.call.count:
            job.call.end()

    def _read(self, jobs: list[_Job]) -> None:
        owners = {read: job.call for job in jobs for read in job.reads}
        held = [read for job in self._jobs for read in job.reads]
        passes = []
        with _failing(*owners.values()):
            passes = self._reader.next_passes(list(owners))
        for group in passes:
            try:
                self._reader.run(group, held)
            except Exception as error:
                calls = list(dict.fromkeys(owners[read] for read in group))
                if len(calls) == 1:
                    calls[0].end(error)
                    continue
                for call in calls:  # Find out whose fault it was.
                    self._read_alone(call, [read for read in group if owners[read] is call], held)

    def _read_alone(self, call: Call, reads: list[Pending], held: list[Pending]) -> None:
        with _failing(call):
            for group in self._reader.next_passes(reads):
                self._reader.run(group, held)

    def _drop_ended(self) -> None:
        self._jobs = [job for job in self._jobs if not job.call.is_done]


@contextmanager
def _failing(*calls: Call) -> Iterator[None]:
    """An error ends these calls, and is raised where each is awaited, not in this turn."""
    try:
        yield
    except BaseException as error:
        for call in calls:
            call.end(error)
        if not isinstance(error, Exception):
            raise

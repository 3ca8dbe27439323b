"""Handing policies to the scheduler and following them, from a thread or from an asyncio task.

Leaving early for any reason, Ctrl-C and cancellation included, cancels the call.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import suppress
from typing import Any, Protocol, TypeVar

from grammarx.decoding.reads import Policy
from grammarx.decoding.scheduler import Call, Scheduler


class Policies(Protocol):
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Policy[Any]]: ...


P = TypeVar("P", bound=Policies)


def follow(scheduler: Scheduler, policies: Policies) -> Generator[Call, None, None]:
    """Yield the call each time that it has settled more text or ended a policy."""
    call = scheduler.enter()
    try:
        scheduler.start(call, policies, len(policies))
        seen = call.changes
        while not call.is_done:
            scheduler.wait(call, until=lambda: call.changes != seen)  # noqa: B023
            seen = call.changes
            if not call.is_done:
                yield call
        yield call
    finally:
        scheduler.cancel(call)


async def follow_async(
    scheduler: Scheduler, prepare: Callable[[], P]
) -> AsyncGenerator[tuple[P, Call], None]:
    """As `follow`, and first once the call is in the queue. `prepare` runs in another thread."""
    loop, changed = asyncio.get_running_loop(), asyncio.Event()

    def wake() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(changed.set)

    call = scheduler.enter(wake)
    try:
        policies = await asyncio.to_thread(prepare)
        scheduler.start(call, policies, len(policies))
        scheduler.wait_in_background(call)
        yield policies, call
        is_done = False
        while not is_done:
            await changed.wait()
            changed.clear()
            is_done = call.is_done
            yield policies, call
    finally:
        scheduler.cancel(call)

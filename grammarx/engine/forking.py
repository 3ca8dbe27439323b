"""Keeping fork() away from code that a child could not recover from.

A child inherits every lock as it was, but only the thread that forked. So if another thread was
importing a module, or building something under a lock, the child waits forever when it needs the
same. Such code runs under `delays_fork`, and fork() waits until no other thread is in it.
"""

from __future__ import annotations

# Handlers run in the reverse of the order in which they were registered, and logging's takes a lock
# that importing Lark needs. So ours must be registered later.
import logging  # noqa: F401
import os
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

# Longer than any compilation within the default limits. After it fork() goes ahead, since the other
# thread may be waiting for the forking one.
_MOST_SECONDS = 30.0

_gate = threading.RLock()  # Held to enter, and by a fork until it is done.
_inside: Counter[int] = Counter()  # How deep each thread is.


@contextmanager
def delays_fork() -> Iterator[None]:
    """A block, or as a decorator a function, that another thread's fork() waits for."""
    thread = threading.get_ident()
    if thread in _inside:
        _inside[thread] += 1
    else:
        with _gate:
            _inside[thread] = 1
    try:
        yield
    finally:
        _inside[thread] -= 1
        if not _inside[thread]:
            del _inside[thread]


def _before_fork() -> None:
    _gate.acquire()
    deadline = time.monotonic() + _MOST_SECONDS
    while len(_inside) > (threading.get_ident() in _inside) and time.monotonic() < deadline:
        time.sleep(0.001)


def _after_fork_in_child() -> None:
    for thread in _inside.keys() - {threading.get_ident()}:
        del _inside[thread]
    _gate.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_gate.release, after_in_child=_after_fork_in_child
    )

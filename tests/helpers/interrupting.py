"""Acting at a moment when the kernel is certainly in the middle of a call."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from grammarx import _kernel

# No text matches this, but only its 2**30 states show that.
HOPELESS = r"(?=(a|b)*a(a|b){30}$)(a|b)*b(a|b){30}"


class StopError(Exception):
    pass


@contextmanager
def ticking(handler):
    """Call `handler` as a signal's, after every few milliseconds of CPU time."""
    previous = signal.signal(signal.SIGPROF, lambda *_: handler())
    signal.setitimer(signal.ITIMER_PROF, 0.005, 0.005)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)


def during(endless_call, action):
    """Gives `action()`, run by a signal handler that interrupts the call and then ends it."""
    start, results = _kernel.work_done(), []

    def handler():
        if _kernel.work_done() - start > 20_000:
            signal.setitimer(signal.ITIMER_PROF, 0)
            if not results:
                results.append(None)
                results[0] = action()
                raise StopError

    with ticking(handler), pytest.raises(StopError):
        endless_call()
    return results[0]


def on_another_thread(action):
    """Gives `action()`, or fails if the thread is stuck."""
    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(action).result(timeout=60)
    finally:
        pool.shutdown(wait=False)

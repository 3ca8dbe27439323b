"""The kernel's work counters, for tests that would otherwise have to time things."""

from contextlib import contextmanager

from grammarx import _kernel


@contextmanager
def counting():
    """Gives a dict that holds, once the block ends, what this thread did in it."""
    before, done = _kernel._counters(), {}
    try:
        yield done
    finally:
        done.update({name: count - before[name] for name, count in _kernel._counters().items()})

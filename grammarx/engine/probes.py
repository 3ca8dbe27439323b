"""Questions about an expression alone, which front ends ask while they compile."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from grammarx._kernel import Expr, find_example, matches_text, work_done
from grammarx.engine.limits import DEFAULT_LIMITS, Limits

# The compilation under way: its limits, and this thread's work when it began.
_compilation: ContextVar[tuple[Limits, int] | None] = ContextVar("compilation", default=None)


@contextmanager
def metered(limits: Limits) -> Iterator[None]:
    """Bound the questions of one compilation together, as well as one by one."""
    token = _compilation.set((limits, work_done()))
    try:
        yield
        _check_total()  # A front end may have taken a refusal for "unknown".
    finally:
        _compilation.reset(token)


def accepts(expr: Expr, text: bytes) -> bool:
    """Whether `expr` matches the whole text."""
    return matches_text(expr, text, _check_total().max_work)


def example(expr: Expr, max_work: int) -> bytes | None:
    """A short text that `expr` matches, or None if there is none."""
    _check_total()
    return find_example(expr, max_work)


def _check_total() -> Limits:
    if (compilation := _compilation.get()) is None:
        return DEFAULT_LIMITS
    limits, start = compilation
    # The total depends on what is cached, by at most a small part of the default limit. So it is
    # not held to a lower one, whose verdict that would decide.
    loosest = limits if limits.max_work > DEFAULT_LIMITS.max_work else DEFAULT_LIMITS
    loosest._check("max_work", work_done() - start, "checking values against patterns")
    return limits

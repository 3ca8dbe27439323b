"""Memos for front ends, with one bound on the bytes of them all.

Results share parts, such as a pattern and the strings built on it, so no entry has a size of its
own. What is counted is all that was built for the memos since they were last emptied, which is at
least what they hold. Past the bound they are all emptied at once.
"""

from __future__ import annotations

from collections.abc import Callable, Sized
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar, cast

from grammarx._kernel import expression_bytes_made

_P = ParamSpec("_P")
_T = TypeVar("_T")

MOST_BYTES = 32 << 20
"""Some thousands of everyday patterns. Building the common ones again takes milliseconds."""

_ENTRY_BYTES = 500
# For a character of a text or an item of a tuple: about what parsing it leaves in Python objects.
_BYTES_PER_ITEM = 100

_memos: list[Any] = []
_charged = 0  # Threads may lose an update, which only delays the emptying a little.


def memoize(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """`functools.cache`, under the common bound. For module-level functions and classes.

    An equal call may give a new result at any time, so compare results by value.
    """

    def on_miss(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        if _charged > MOST_BYTES:
            forget()
        before = expression_bytes_made()
        result = function(*args, **kwargs)
        items = sum(len(arg) for arg in (*args, *kwargs.values()) if isinstance(arg, Sized))
        charge(_ENTRY_BYTES + _BYTES_PER_ITEM * items + expression_bytes_made() - before)
        return result

    memo = cache(wraps(function, updated=())(on_miss))
    _memos.append(memo)
    return cast("Callable[_P, _T]", memo)


def charge(size: int) -> None:
    """Count bytes that a memoized result holds, beyond its expressions and its arguments."""
    global _charged
    _charged += size


def forget() -> None:
    """Empty every memo."""
    global _charged
    _charged = 0
    for memo in _memos:
        memo.cache_clear()

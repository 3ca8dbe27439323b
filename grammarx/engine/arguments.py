"""Typed errors for arguments that Python itself cannot print or compare.

A check such as `if mode not in MODES: raise ...(f"not {mode!r}")` fails with Python's own error for
an integer of 5,000 digits, a list nested 5,000 deep or a numpy array. Every check would need three
guards. So a public entry point looks for such an argument once a call has failed that way.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from typing import ParamSpec, TypeVar

from grammarx.engine.limits import DEFAULT_LIMITS
from grammarx.errors import GrammarxError, InvalidInputError, LimitError

_P = ParamSpec("_P")
_T = TypeVar("_T")

_MOST_BITS = 2000  # Python can be told to refuse as few as 640 digits, which is 2,126 bits.
_TOO_DEEP = "nests deeper than Limits.max_depth"


def typed_errors(
    function: Callable[_P, _T], error_type: type[GrammarxError] = InvalidInputError
) -> Callable[_P, _T]:
    """`function`, raising `error_type` where such an argument made it fail. Other errors pass."""

    @wraps(function)
    def checked(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        try:
            return function(*args, **kwargs)
        except GrammarxError:
            raise
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            for name, value in _by_name(function, args, kwargs).items():
                if fault := _fault(value):
                    message = f"{name} of {function.__qualname__.removesuffix('.__init__')} {fault}"
                    if fault == _TOO_DEEP:
                        raise LimitError(message, limit="max_depth") from None
                    raise error_type(message) from error
            raise

    return checked


def _by_name(
    function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> Mapping[str, object]:
    """Empty if the arguments do not fit the signature, which is a TypeError as usual."""
    try:
        return inspect.signature(function).bind(*args, **kwargs).arguments
    except TypeError:
        return {}


def _fault(argument: object) -> str | None:
    pending, seen = [(argument, 0)], set()
    while pending:
        value, depth = pending.pop()
        if isinstance(value, int) and value.bit_length() > _MOST_BITS:
            return f"holds an integer of {value.bit_length():,} bits, which is too large"
        if hasattr(type(value), "__array__"):
            return "holds an array where a Python value is needed; use its tolist()"
        if depth > DEFAULT_LIMITS.max_depth:
            return _TOO_DEEP
        if isinstance(value, dict | list | tuple | set | frozenset) and id(value) not in seen:
            seen.add(id(value))
            parts = [*value, *value.values()] if isinstance(value, dict) else value
            pending += ((part, depth + 1) for part in parts)
    return None

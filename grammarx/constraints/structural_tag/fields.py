"""The fields of one JSON object in a structural tag, checked as they are read."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from grammarx.constraints.error_context import errors_within
from grammarx.constraints.rules.tokens import MAX_TOKENS, TokenRef, by_id
from grammarx.errors import InvalidConstraintError, UnsupportedError

_REQUIRED: Any = object()
_TYPE_NAMES = {
    bool: "true or false",
    dict: "an object",
    int: "a whole number",
    list: "a list",
    str: "a string",
}


def _place(pointer: str) -> str:
    return f"in the structural tag at {pointer}" if pointer else "in the structural tag"


def invalid(pointer: str, problem: str) -> InvalidConstraintError:
    return InvalidConstraintError(f"{_place(pointer)}: {problem}", pointer=pointer)


@contextmanager
def errors_at(pointer: str) -> Iterator[None]:
    """For the errors of a schema, a pattern or a grammar that stands at `pointer`."""
    try:
        with errors_within(_place(pointer)):
            yield
    except (InvalidConstraintError, UnsupportedError) as error:
        error.pointer = pointer + (error.pointer or "")
        raise


def expect(value: Any, pointer: str, *types: type) -> Any:
    if type(value) is float and value.is_integer() and int in types:
        return int(value)
    if type(value) not in types:
        wanted = " or ".join(_TYPE_NAMES[each] for each in types)
        raise invalid(pointer, f"expected {wanted}, not {json.dumps(value):.40}")
    return value


def some_text(value: Any, pointer: str) -> str:
    if not expect(value, pointer, str):
        raise invalid(pointer, "this text must not be empty")
    return str(value)


def token(value: Any, pointer: str) -> TokenRef:
    value = expect(value, pointer, int, str)
    if isinstance(value, str):
        return some_text(value, pointer)
    if value < 0:
        raise invalid(pointer, "a token id must not be negative")
    return by_id(value)


class Fields:
    def __init__(self, data: Any, pointer: str) -> None:
        self._unread = dict(expect(data, pointer, dict))
        self.pointer = pointer

    def __contains__(self, name: str) -> bool:
        return name in self._unread

    def at(self, name: str) -> str:
        return f"{self.pointer}/{name}"

    def take(self, name: str, *types: type, default: Any = _REQUIRED) -> Any:
        value = self._unread.pop(name, None)
        if value is None and default is _REQUIRED:
            raise invalid(self.pointer, f"the field {name!r} is missing")
        return default if value is None else expect(value, self.at(name), *types)

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.take(name, bool, default=default))

    def count(self, name: str, default: Any = None) -> int | None:
        value: int | None = self.take(name, int, default=default)
        if value is not None and not 0 <= value <= MAX_TOKENS:
            raise invalid(self.at(name), f"expected a number from 0 to {MAX_TOKENS:,}")
        return value

    def required_count(self, name: str) -> int:
        return self.count(name, _REQUIRED) or 0

    def items(self, name: str, required: bool = True) -> list[tuple[Any, str]]:
        """Each item of a list, with its pointer."""
        values = self.take(name, list, default=_REQUIRED if required else [])
        if required and not values:
            raise invalid(self.at(name), "this list must not be empty")
        return [(value, f"{self.at(name)}/{index}") for index, value in enumerate(values)]

    def excludes(self) -> tuple[str, ...]:
        return tuple(some_text(*item) for item in self.items("excludes", required=False))

    def exclude_tokens(self) -> tuple[TokenRef, ...]:
        return tuple(token(*item) for item in self.items("exclude_tokens", required=False))

    def finish(self) -> None:
        """A field that is not known may only be empty, as the default of a newer option is."""
        for name, value in self._unread.items():
            if value not in (None, False, []):
                problem = f"the field {name!r:.40} is not known here; correct it or leave it out"
                raise invalid(self.pointer, problem)

"""Where the values of a text lie, and which of them a refused token would have changed.

Everything here works on the bytes of an output, so that it also serves one that is unfinished.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

_STRING = rb'"(?:[^"\\\n]++|\\.?)*+(?P<closing>")?'
_BARE = rb"[\w\x80-\xff.+-]+"
_SCALAR = re.compile(b"%s|%s" % (_STRING, _BARE))
_JSON_PART = re.compile(rb"%s|%s|[][{}]" % (_STRING, _BARE))
_WORD_BYTE = re.compile(rb"[\w\x80-\xff]")
_WHITESPACE = b" \t\r\n"


class Span(NamedTuple):
    start: int
    end: int
    is_open: bool = False
    """More text could still lengthen it."""


def scalars(text: bytes, start: int) -> Iterator[Span]:
    """The quoted strings, numbers and words from `start` on, which must not lie inside one."""
    for match in _SCALAR.finditer(text, start):
        yield Span(*match.span(), is_open=match.end() == len(text) and not match["closing"])


@dataclass
class _Container:
    pointer: str
    start: int
    is_object: bool
    key: str | None = None
    items: int = 0

    def next_pointer(self) -> str:
        name = str(self.items) if self.key is None else self.key
        self.key, self.items = None, self.items + 1
        return f"{self.pointer}/{pointer_part(name)}"


def pointer_part(name: str) -> str:
    return name.replace("~", "~0").replace("/", "~1")


def json_values(text: bytes, start: int, root: str = "") -> dict[str, Span]:
    """The valid JSON value at `start` and all that it holds, by pointer, in the order written."""
    spans: dict[str, Span] = {}
    stack: list[_Container] = []
    for match in _JSON_PART.finditer(text, start):
        part = match[0]
        if part in (b"]", b"}"):
            closed = stack.pop()
            spans[closed.pointer] = Span(closed.start, match.end())
        elif stack and stack[-1].is_object and stack[-1].key is None:
            stack[-1].key = json.loads(part)
        else:
            pointer = stack[-1].next_pointer() if stack else root
            spans[pointer] = Span(*match.span())
            if part in (b"[", b"{"):
                stack.append(_Container(pointer, match.start(), is_object=part == b"{"))
        if not stack:
            break
    return spans


def departure(
    text: bytes, offset: int, wanted: bytes, is_inside: Callable[[int], bool]
) -> int | None:
    """The byte of `text` that would be different, had `wanted` been written at `offset`.

    `is_inside` tells the offsets that lie between two bytes of one value. Elsewhere whitespace is
    only layout, and is skipped. An empty `wanted` is the end of the text. None if nothing differs.
    """
    if not wanted:
        return offset if offset < len(text) else None
    at = offset
    for index, byte in enumerate(wanted):
        if not is_inside(at):
            if byte in _WHITESPACE:
                continue
            if _lengthens(text, at, wanted, index):
                return at - 1
            while at < len(text) and text[at] in _WHITESPACE:
                at += 1
        if text[at : at + 1] != bytes([byte]):
            return at
        at += 1
    return None


def _lengthens(text: bytes, at: int, wanted: bytes, index: int) -> bool:
    """Whether `wanted[index]` would have gone on with the word or number that ends at `at`."""
    before = wanted[index - 1 : index] if index else text[at - 1 : at]
    if not _WORD_BYTE.match(before) or text[at : at + 1] == wanted[index : index + 1]:
        return False
    # At the very end, a full stop after a number ends a sentence, and a comma sets off thousands.
    is_separator = before.isdigit() and wanted[index] == ord("." if at < len(text) else ",")
    return is_separator or _WORD_BYTE.match(wanted, index) is not None

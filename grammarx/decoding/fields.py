"""`Result.fields`: how likely each value of an output was, and whether it was the model's own."""

from __future__ import annotations

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from grammarx.constraints.base import Concatenation, Constraint, Intersection, Union
from grammarx.constraints.queries import is_typed
from grammarx.constraints.quote import source_span
from grammarx.constraints.splitting import split_text
from grammarx.constraints.tools.constraint import Tools
from grammarx.constraints.traits import holds_json, is_json, subject_of
from grammarx.decoding.values import Span, departure, json_values

_OPERATOR = re.compile(r" ?([-+*/=^]|×|÷)".encode())


@dataclass(frozen=True)
class Field:
    """One value of an output. An object or array answers for all that it holds."""

    span: tuple[int, int]
    """Its start and end in `Result.text`, with any quotes."""
    logprob: float
    """The model's log-probability of the tokens that spell it."""
    overruled: bool
    """The model wanted to write something there that the constraint does not allow."""
    budget_shaped: bool
    """The model wanted to write something valid there, for which no tokens or time were left."""
    source_span: tuple[int, int] | None = None
    """For a `Quote`, its start and end in the source."""


class Piece(NamedTuple):
    """A `Step`, with text in place of token ids."""

    text: bytes
    logprob: float
    refused: bytes | None
    over_budget: bytes | None


def fields_of(constraint: Constraint, pieces: Sequence[Piece]) -> dict[str, Field]:
    """By JSON pointer into the value, in the order written. The whole output is ""."""
    text = b"".join(piece.text for piece in pieces)
    layout = _Layout(text, _locate(constraint, text, 0, ""))
    offsets = list(accumulate((len(piece.text) for piece in pieces), initial=0))
    overruled: set[str] = set()
    shaped: set[str] = set()
    for offset, piece in zip(offsets, pieces, strict=False):
        if piece.refused is not None:
            overruled.update(layout.changed_by(offset, piece.refused))
        if piece.over_budget is not None:
            shaped.update(layout.shortened_by(offset, piece.over_budget))
    logprobs = list(accumulate((piece.logprob for piece in pieces), initial=0.0))
    characters = list(accumulate((byte & 0xC0 != 0x80 for byte in text), initial=0))
    fields = {}
    for pointer, (start, end, _) in layout.spans.items():
        first, last = bisect_right(offsets, start) - 1, bisect_left(offsets, end)
        logprob = logprobs[last] - logprobs[first] if pointer else logprobs[-1]
        span = characters[start], characters[end]
        value = layout.string_at(pointer)
        quoted = None if value is None else source_span(constraint, pointer, value)
        fields[pointer] = Field(span, logprob, pointer in overruled, pointer in shaped, quoted)
    return fields


def innermost_shaped(fields: dict[str, Field]) -> list[str]:
    """The pointers of the values that the budget decided, without those that merely hold one."""
    shaped = [pointer for pointer, field in fields.items() if field.budget_shaped]
    holders = {holder for pointer in shaped for holder in _holders(pointer)}
    return [pointer for pointer in shaped if pointer not in holders]


def _holders(pointer: str) -> Iterator[str]:
    while pointer:
        pointer = pointer.rpartition("/")[0]
        yield pointer


class _Layout:
    """A text, and the innermost value at each of its bytes."""

    def __init__(self, text: bytes, located: dict[str, Span]) -> None:
        self._text = text
        inner = {pointer: span for pointer, span in located.items() if pointer}
        self.spans = {"": Span(0, len(text))} | inner
        self._located = located
        self._owners = [""] * (len(text) + 1)
        self._inside = bytearray(len(text) + 1)
        for pointer, (start, end, _) in (located or self.spans).items():
            self._owners[start:end] = [pointer] * (end - start)
            if not located or text[start] not in b"[{":
                self._inside[start + 1 : end] = b"\x01" * (end - start - 1)

    def string_at(self, pointer: str) -> str | None:
        """The decoded value, if it is a JSON string or plain text."""
        if not self._located:
            return self._text.decode()
        start, end, _ = self._located.get(pointer, Span(0, 0))
        value = self._text[start:end]
        return json.loads(value) if value.startswith(b'"') else None

    def changed_by(self, offset: int, wanted: bytes) -> list[str]:
        """The values that `wanted` would have changed. Talk around the answer changes none."""
        at = departure(self._text, offset, wanted, self._is_inside)
        if at == len(self._text) and self._text[-1:].isdigit() and _OPERATOR.match(wanted):
            at -= 1  # The 57 of "57 + 3 = 60" is no answer.
        is_preamble = self._located and at == 0 and self._text.startswith((b"[", b"{"))
        return [] if at is None or at >= len(self._text) or is_preamble else self._around(at)

    def shortened_by(self, offset: int, wanted: bytes) -> list[str]:
        """The values that the budget changed when it refused `wanted`."""
        if not self._located:
            return [""]
        at = departure(self._text, offset, wanted, self._is_inside)
        if at is None:
            # Such as an opening quote, when only the token for an empty string would still fit.
            at = min(offset + len(wanted), len(self._text))
            return self._around(at) if self._is_inside(at) and wanted.strip() else []
        return self._around(at)

    def _is_inside(self, at: int) -> bool:
        return bool(self._inside[at])

    def _around(self, at: int) -> list[str]:
        return [self._owners[at], *_holders(self._owners[at])]


def _locate(constraint: Constraint, text: bytes, start: int, root: str) -> dict[str, Span]:
    """The JSON values of `constraint`'s value, whose text runs from `start` to the end."""
    if not holds_json(constraint):
        return {}
    if isinstance(constraint, Intersection):
        return _locate(subject_of(constraint), text, start, root)
    if isinstance(constraint, Union):
        matching = (part for part in constraint.parts[:-1] if part.matches(text[start:].decode()))
        return _locate(next(matching, constraint.parts[-1]), text, start, root)
    if isinstance(constraint, Concatenation):
        return _locate_parts(constraint.parts, text, start, root)
    if isinstance(constraint, Tools):
        return _locate_arguments(constraint, text, start, root)
    return json_values(text, start, root) if is_json(constraint) else {}


def _locate_parts(
    parts: Sequence[Constraint], text: bytes, start: int, root: str
) -> dict[str, Span]:
    """The value of a sequence is that of its typed part, or a tuple if there are several."""
    typed = [is_typed(part) for part in parts]
    spans: dict[str, Span] = {}
    number = 0
    for part, piece in zip(parts, split_text(text[start:].decode(), parts, typed), strict=True):
        end = start + len(piece.encode())
        if is_typed(part):
            spans |= _locate(part, text[:end], start, f"{root}/{number}" * (sum(typed) > 1) or root)
            number += 1
        start = end
    return spans


def _locate_arguments(tools: Tools, text: bytes, start: int, root: str) -> dict[str, Span]:
    """Call formats differ in all but this: those that use JSON hold the arguments as an object."""
    spans: dict[str, Span] = {}
    objects = _objects(text, start)
    for number, call in enumerate(tools.parse(text[start:].decode())):
        for offset, value in objects:
            if value == call.arguments:
                spans |= json_values(text, offset, f"{root}/{number}/arguments")
                break
    return spans


def _objects(text: bytes, start: int) -> Iterator[tuple[int, object]]:
    """Each JSON object in the text, nested or not, with its offset."""
    characters, decoder = text.decode(), json.JSONDecoder()
    for brace in re.compile("{").finditer(characters, len(text[:start].decode())):
        try:
            value = decoder.raw_decode(characters, brace.start())[0]
        except (ValueError, RecursionError):
            continue
        yield len(characters[: brace.start()].encode()), value

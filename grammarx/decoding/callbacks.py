"""The caller's `check` and `score`, which read text, applied to tokens."""

from __future__ import annotations

import codecs
import math
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from itertools import product
from numbers import Real

from grammarx.decoding.task import Task
from grammarx.errors import InvalidInputError


def vetter(
    task: Task, check: Callable[[str, bool], bool], tokens: Sequence[int]
) -> Callable[[int], bool]:
    """A function that tells whether `check` lets a token follow `tokens`."""
    vocabulary = task.vocabulary
    written = [*task.lead, *tokens]
    start = vocabulary.decode_bytes(written)
    at_limit = len(tokens) + 1 >= task.max_new_tokens
    # At a dead end, this runs for the whole vocabulary.
    texts, eos_ids, decode = vocabulary.token_bytes, vocabulary.eos_ids, codecs.utf_8_decode

    def passes(token: int) -> bool:
        piece = texts[token] or vocabulary.piece(token)
        is_eos = token in eos_ids
        if not piece and not is_eos:
            return False  # An unused id writes nothing, so it would slip past any check.
        data = start + piece if written else vocabulary.decode_bytes([token])
        text, used = decode(data, "replace", False)
        if is_eos or at_limit or used == len(data):
            return bool(check(text, is_eos or at_limit))
        # Otherwise every unfinished character would pass, and cost a step back of its own.
        return any(check(text + char, False) for char in _characters_starting(data[used:]))

    return passes


def bonus(task: Task, score: Callable[[str], float], tokens: Sequence[int]) -> float:
    text = task.text(tokens)
    value: object = score(text)
    if hasattr(value, "item"):
        value = value.item()
    if not isinstance(value, Real) or not float(value) < math.inf:
        raise InvalidInputError(
            f"score gave {value!r} for {text[-60:]!r}; it must return a finite number, or -inf "
            "to rule a text out"
        )
    return float(value)


@cache
def _characters_starting(start: bytes) -> str:
    """The assigned characters whose UTF-8 starts with these bytes."""
    length = 2 + (start[0] >= 0xE0) + (start[0] >= 0xF0)
    endings = product(range(0x80, 0xC0), repeat=length - len(start))
    characters = b"".join(start + bytes(ending) for ending in endings).decode(errors="ignore")
    return "".join(char for char in characters if unicodedata.category(char) not in ("Cn", "Co"))

"""Character classes and case folding, read from the running `re` so that they always equal its own.

Only the planes that can hold a member are searched; the tests compare with all of Unicode.
"""

from __future__ import annotations

import re
from functools import cache, lru_cache

from grammarx.engine import charset
from grammarx.engine.charset import CharSet

_PLANES_WITH_MEMBERS = {"s": 1, "d": 2, "w": 4}
_PLANES_WITH_CASE = 2
_BLOCK = 64


@cache
def category(letter: str, ascii_only: bool = False) -> CharSet:
    r"""The class that a backslash and this letter stand for: \d \s \w, or \D \S \W."""
    if letter.isupper():
        return charset.invert(category(letter.lower(), ascii_only))
    if ascii_only:
        runs = re.finditer(rf"\{letter}+", bytes(range(128)).decode(), re.ASCII)
    else:
        # With `+`, the search would set up a match at every non-member.
        runs = re.finditer(
            rf"\{letter}\{letter}*", charset.first_planes(_PLANES_WITH_MEMBERS[letter])
        )
    return tuple((run.start(), run.end() - 1) for run in runs)


def _has_case(text: str) -> bool:
    return text.lower() != text or text.upper() != text


@cache
def _cased() -> tuple[str, CharSet]:
    """The only characters whose verdict can change when case is ignored."""
    text = charset.first_planes(_PLANES_WITH_CASE)
    blocks = (text[start : start + _BLOCK] for start in range(0, len(text), _BLOCK))
    cased = "".join(filter(_has_case, "".join(filter(_has_case, blocks))))
    return cased, charset.from_text(cased)


def cased_characters() -> str:
    return _cased()[0]


def ignoring_case(exact: CharSet, pattern: re.Pattern[str]) -> CharSet:
    """What a one-character `pattern` matches, given what it would match if case mattered."""
    cased, cased_set = _cased()
    found = charset.from_text("".join(pattern.findall(cased)))
    return charset.from_ranges(charset.subtract(exact, cased_set) + found)


@lru_cache(maxsize=4096)
def case_variants(character: str, ascii_only: bool = False) -> CharSet:
    """The characters that this one matches when case is ignored."""
    if not _has_case(character):
        return charset.from_text(character)
    flags = re.IGNORECASE | (re.ASCII if ascii_only else re.UNICODE)
    return charset.from_text("".join(re.findall(character, cased_characters(), flags)))

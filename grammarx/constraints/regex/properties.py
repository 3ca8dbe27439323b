"""Unicode properties and simple case folding, as ECMA's and Rust's patterns use them."""

from __future__ import annotations

import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from functools import cache

from grammarx.constraints.regex.unicode_sets import cased_characters
from grammarx.engine import charset
from grammarx.engine.charset import CharSet
from grammarx.engine.memo import memoize

_BLOCK = 64


def _runs(character_class: str) -> CharSet | None:
    import regex  # Unlike unicodedata, it knows scripts and binary properties.

    try:
        pattern = regex.compile(f"{character_class}+")
    except regex.error:
        return None
    return tuple((run.start(), run.end() - 1) for run in pattern.finditer(charset.first_planes()))


@memoize
def unicode_property(name: str) -> CharSet | None:
    """The characters of `Lu`, `Greek`, `Alphabetic` or `Script=Greek`; None for an unknown name."""
    # Asked for a bare name, `regex` prefers a block: IDC would be the ideographic descriptions.
    readings = [name] if "=" in name else [f"gc={name}", f"sc={name}", f"{name}=yes", name]
    found = (_runs(rf"\p{{{reading}}}") for reading in readings)
    return next((chars for chars in found if chars is not None), None)


@cache
def word_characters() -> CharSet:
    r"""`\w` as Unicode's standard for regular expressions defines it."""
    return _runs(r"[\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}]") or ()


@cache
def newer_than_python() -> CharSet:
    """The characters that the `regex` package knows and this Python's Unicode does not."""
    newer = []
    text = charset.first_planes()
    for low, high in _runs(r"[^\p{Cn}\p{Co}\p{Cs}]") or ():
        for start in range(low, high + 1, _BLOCK):
            block = text[start : min(start + _BLOCK, high + 1)]
            if not block.isprintable():
                newer += [each for each in block if unicodedata.category(each) == "Cn"]
    return charset.from_text("".join(newer))


@cache
def _case_classes() -> tuple[list[int], dict[int, list[int]]]:
    """The code points that have another case, in order, and all the cases of each."""
    by_folding = defaultdict(list)
    for character in cased_characters():
        foldings = (character.casefold(), character.lower(), character)
        by_folding[next(each for each in foldings if len(each) == 1)].append(ord(character))
    cases = {code: codes for codes in by_folding.values() for code in codes if len(codes) > 1}
    return sorted(cases), cases


@memoize
def fold_case(chars: CharSet) -> CharSet:
    """These characters, and all that simple case folding makes equal to one of them."""
    cased, cases = _case_classes()
    others = [
        (other, other)
        for low, high in chars
        for code in cased[bisect_left(cased, low) : bisect_right(cased, high)]
        for other in cases[code]
    ]
    return charset.from_ranges([*chars, *others])

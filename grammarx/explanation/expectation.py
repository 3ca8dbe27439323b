"""In words, what a matcher would take next, and why it refuses a token."""

from __future__ import annotations

import re
from itertools import groupby

from grammarx.engine.matcher import Matcher
from grammarx.engine.vocabulary import Vocabulary

_LONGEST_QUOTE = 40
_CONTINUATION_BYTES = range(0x80, 0xC0)
_LEAD_BYTES = range(0xC2, 0xF5)
_SPECIAL_TOKEN_START = 0xFF
_MOST_OF_ASCII = 72


def expected(matcher: Matcher) -> str:
    forced = matcher.forced_bytes().partition(bytes([_SPECIAL_TOKEN_START]))[0]
    upcoming = set(matcher.next_bytes())
    if not upcoming.isdisjoint(_CONTINUATION_BYTES):
        return "the rest of a character"
    if text := forced.decode(errors="ignore"):
        return repr(text[:_LONGEST_QUOTE]) + ("…" if len(text) > _LONGEST_QUOTE else "")
    options = _characters(upcoming, matcher.vocabulary)
    if _SPECIAL_TOKEN_START in upcoming:
        options.append("a special token")
    if matcher.is_complete:
        options.append("the end")
    return " or ".join(options)


def why_refused(matcher: Matcher, token_id: int) -> str:
    """`matcher` has no budget, so a token that it takes was refused for its length alone."""
    vocabulary: Vocabulary = matcher.vocabulary
    if matcher.fork().accept(token_id):
        return "it would leave too few tokens to finish"
    if token_id in vocabulary.eos_ids:
        return "the output is not complete"
    text = vocabulary.token_bytes[token_id]
    if text is None:
        return "it is not text"
    for length in range(len(text) - 1, 0, -1):
        start = vocabulary.split(text[:length])
        if start is not None and (probe := matcher.after(start)) and (rest := expected(probe)):
            return f"after {text[:length].decode(errors='backslashreplace')!r}, expected {rest}"
    return f"expected {expected(matcher)}"


def _characters(upcoming: set[int], vocabulary: Vocabulary) -> list[str]:
    """Only a character's first byte is known, so characters past ASCII are not listed."""
    listed = {byte for byte in upcoming if byte < 0x80}
    has_others = not upcoming.isdisjoint(_LEAD_BYTES)
    if len(listed) < _MOST_OF_ASCII:
        options = [_character_class(listed)] if listed else []
        return [*options, "certain non-ASCII characters"] if has_others else options
    # What no token starts with is the vocabulary's gap, not the constraint's doing.
    missing = {b for b in set(range(0x80)) - listed if vocabulary.starting_with(bytes([b]))}
    kind = "any character" if has_others else "any ASCII character"
    return [f"{kind} but {_character_class(missing)}" if missing else kind]


def _character_class(codes: set[int]) -> str:
    if len(codes) == 1:
        return repr(chr(*codes))
    parts = []
    for _, pairs in groupby(enumerate(sorted(codes)), lambda pair: pair[1] - pair[0]):
        run = [_escaped(code) for _, code in pairs]
        parts.append(f"{run[0]}-{run[-1]}" if len(run) > 3 else "".join(run))
    return f"[{''.join(parts)}]"


def _escaped(code: int) -> str:
    return re.sub(r"[][^-]", r"\\\g<0>", repr(chr(code))[1:-1])

"""Finding where each part of a finished text ends, as in `a + b`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

from grammarx.engine.compiler import Lowerable, byte_automaton
from grammarx.errors import InvalidInputError


def match_ends(part: Lowerable, text: str, start: int) -> Iterator[int]:
    """Each place where a match of `part` from `start` can end, nearest first."""
    matcher = byte_automaton(part).matcher()
    for position in range(start, len(text)):
        if matcher.is_complete:
            yield position
        if not all(map(matcher.accept, text[position].encode(errors="surrogatepass"))):
            return
    if matcher.is_complete:
        yield len(text)


def split_text(text: str, parts: Sequence[Lowerable], greedy: Sequence[bool]) -> list[str]:
    """One piece per part. Where there is a choice, only a `greedy` part takes all that it can."""

    def candidates(index: int, start: int) -> Iterator[int]:
        ends = match_ends(parts[index], text, start)
        if index == len(parts) - 1:
            return (end for end in ends if end == len(text))
        return reversed(list(ends)) if greedy[index] else ends

    cuts, choices = [0], [candidates(0, 0)]
    tried: set[tuple[int, int]] = set()
    while choices:
        end = next((end for end in choices[-1] if (len(cuts), end) not in tried), None)
        if end is None:
            del cuts[-1], choices[-1]
        elif len(cuts) == len(parts):
            return [text[start:stop] for start, stop in pairwise([*cuts, end])]
        else:
            tried.add((len(cuts), end))
            choices.append(candidates(len(cuts), end))
            cuts.append(end)
    raise InvalidInputError(f"the text {text[:60]!r} does not satisfy the constraint")

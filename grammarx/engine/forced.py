"""Jump-forward: the tokens of the text that a constraint leaves no choice about.

They are split as the tokenizer usually would, since a model reads any other split badly. The usual
split of the last bytes may depend on what follows them, so those are left for the model to choose.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile

from grammarx._kernel import Matcher
from grammarx.engine.vocabulary import Vocabulary

_CONTEXT_TOKENS = 4  # Earlier tokens given to the tokenizer, which splits by what came before.
_MERGE_BYTES = 32  # How far back into the forced text a token that runs past its end may start.
_MAX_TRIALS = 64  # Such tokens to try at one place, before assuming that one is legal.
_NOT_CHARACTERS = re.compile("([\udc80-\udcff]+)")  # Special tokens, and parts of a character.


def forced_tokens(matcher: Matcher) -> list[int]:
    if matcher.is_complete or matcher.is_finished:
        return []
    text = matcher.forced_bytes() or _after_dropped_space(matcher)
    if not text:
        return []
    after = matcher.fork()
    # A tight budget can rule out the usual split.
    tokens = list(takewhile(after.accept, _usual_tokens(matcher, text)))
    return tokens[: _settled_count(after, tokens)]


def _after_dropped_space(matcher: Matcher) -> bytes:
    """A leading space that decoding drops is optional, but the tokenizer always writes it."""
    vocabulary: Vocabulary = matcher.vocabulary
    if matcher.length or not vocabulary._drops_leading_space:
        return b""
    after = matcher.fork()
    if not _accepts(after, b" "):
        return b""
    text = after.forced_bytes()
    return b" " + text if text else b""


def _accepts(matcher: Matcher, text: bytes) -> bool:
    tokens = matcher.vocabulary.split(text)
    return tokens is not None and all(map(matcher.accept, tokens))


def _usual_tokens(matcher: Matcher, text: bytes) -> Iterator[int]:
    """Tokens for `text`, as far as it can be spelled."""
    vocabulary: Vocabulary = matcher.vocabulary
    recent = matcher._recent_tokens(min(_CONTEXT_TOKENS, matcher.length))
    context = b"".join(vocabulary.token_bytes[token] or b"" for token in recent)
    context = context.decode(errors="ignore").encode()
    runs = _NOT_CHARACTERS.split(text.decode(errors="surrogateescape"))
    for index, run in enumerate(runs):
        data = run.encode(errors="surrogateescape")
        if index % 2 or vocabulary._encoder is None:
            tokens = vocabulary.split(data)
        else:
            tokens = _encoded_after(vocabulary, b"" if index else context, data)
        if data and not tokens:
            return
        yield from tokens or ()


def _encoded_after(vocabulary: Vocabulary, context: bytes, text: bytes) -> list[int]:
    tokens, spelled = vocabulary.encode(context + text), 0
    for index, token in enumerate(tokens):
        if spelled == len(context):
            return tokens[index:]
        spelled += len(vocabulary.piece(token))
    # The usual split has no boundary here: the output has already left it.
    return vocabulary.encode(text)


def _settled_count(after: Matcher, tokens: list[int]) -> int:
    """How many of `tokens`, which `after` has accepted, nothing that follows could merge with."""
    next_bytes = after.next_bytes()
    settled, tail = len(tokens), b""
    for index in reversed(range(len(tokens))):
        piece = after.vocabulary.token_bytes[tokens[index]]
        if piece is None or len(tail) >= _MERGE_BYTES:
            break
        ends = [piece[start:] + tail for start in range(len(piece))]
        if any(_could_merge(after, end, next_bytes) for end in ends):
            settled = index
        tail = piece + tail
    return settled


def _could_merge(after: Matcher, end: bytes, next_bytes: bytes) -> bool:
    """Whether some token is `end` and then a legal continuation."""
    vocabulary: Vocabulary = after.vocabulary
    trials = 0
    for token in vocabulary.starting_with(end):
        rest = (vocabulary.token_bytes[token] or b"")[len(end) :]
        if rest and rest[0] in next_bytes:
            trials += 1
            if trials > _MAX_TRIALS or _accepts(after.fork(), rest):
                return True
    return False

"""Jump-forward: the tokens of the text that a constraint leaves no choice about.

They are split as the tokenizer usually would, since a model reads any other split badly. The usual
split of the last bytes may depend on what follows them, so those are left for the model to choose.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from grammarx._kernel import Matcher

if TYPE_CHECKING:
    from grammarx.engine.vocabulary import Vocabulary

_CONTEXT_TOKENS = 4  # Earlier tokens given to the tokenizer, which splits by what came before.
_MERGE_TOKENS = 4  # Last tokens that one longer token might replace.
_MAX_TRIALS = 64  # Longer tokens to try at one place, before assuming that one is legal.


def forced_tokens(matcher: Matcher) -> list[int]:
    """The tokens that every valid output goes on with, in the tokenizer's usual split.

    A last piece that could merge with what follows is held back. `accept` takes them all, in order.
    """
    if matcher.is_complete or matcher.is_finished:
        return []
    vocabulary: Vocabulary = matcher.vocabulary
    text = matcher._forced_bytes()
    if not text:
        return []
    trial = matcher.fork()
    tokens = []
    for token in _usual_tokens(matcher, vocabulary, text):
        # A tight budget can rule out the usual split.
        if not trial.accept(token):
            break
        tokens.append(token)
    return tokens[: _settled_count(trial, vocabulary, tokens)]


def _usual_tokens(matcher: Matcher, vocabulary: Vocabulary, text: bytes) -> list[int]:
    if matcher._length == 0 and vocabulary._drops_leading_space:
        text = b" " + text
    # Bytes that are no whole character are left out: they end the text, or spell a special token.
    try:
        text.decode()
    except UnicodeDecodeError as error:
        if error.start == 0:
            return _fewest_tokens(vocabulary, text)
        text = text[: error.start]
    encode = vocabulary._encode
    if encode is None:
        return _fewest_tokens(vocabulary, text)
    recent = matcher._recent_tokens(min(_CONTEXT_TOKENS, matcher._length))
    context = b"".join(vocabulary._texts[token] or b"" for token in recent)
    tokens = encode(context + text)
    spelled = 0
    for index, token in enumerate(tokens):
        if spelled == len(context):
            return tokens[index:]
        spelled += len(vocabulary._piece(token))
    # The usual split has no boundary here, as the model has already left it.
    return encode(text)


def _fewest_tokens(vocabulary: Vocabulary, text: bytes) -> list[int]:
    return vocabulary._tokens.split(text) or []


def _settled_count(after: Matcher, vocabulary: Vocabulary, tokens: list[int]) -> int:
    """How many of `tokens`, which `after` has accepted, no longer token could overlap."""
    next_bytes = after._next_bytes()
    settled, tail = len(tokens), b""
    for index in range(len(tokens) - 1, max(len(tokens) - _MERGE_TOKENS, 0) - 1, -1):
        piece = vocabulary._texts[tokens[index]]
        if piece is None:
            break
        tail = piece + tail
        after.rollback(1)
        if _has_longer_token(after, vocabulary, tail, next_bytes):
            settled = index
    return settled


def _has_longer_token(
    before: Matcher, vocabulary: Vocabulary, tail: bytes, next_bytes: bytes
) -> bool:
    trials = 0
    for byte in next_bytes:
        for token in vocabulary._tokens.starting_with(tail + bytes([byte])):
            trials += 1
            if trials > _MAX_TRIALS or before.fork().accept(token):
                return True
    return False

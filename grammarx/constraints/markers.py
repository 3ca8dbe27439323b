"""Markers such as `</think>`, which a model writes as special tokens or as ordinary text."""

from __future__ import annotations

import re
from collections.abc import Hashable, Sequence
from difflib import get_close_matches

from grammarx.constraints.base import Constraint
from grammarx.constraints.spelling import ANY_BYTES, any_of, checked_text, literal_text
from grammarx.constraints.stored import NULL, StoredForm
from grammarx.engine import ir
from grammarx.engine.brief import brief
from grammarx.engine.charset import ANY_TEXT
from grammarx.engine.vocabulary import Vocabulary, special_token_bytes
from grammarx.errors import EmptyLanguageError, InvalidConstraintError

_MAX_TOKENS = 1 << 30


def _special_token(name: str, vocabulary: Vocabulary, target: ir.Target) -> ir.Expr:
    target.special_tokens.add(name)
    return ir.literal(special_token_bytes(vocabulary.special[name]))


def marker(text: str, target: ir.Target) -> ir.Expr:
    """This text, in which the name of a special token may also be that token, unless EOS."""
    vocabulary = target.vocabulary
    if vocabulary is None:
        return literal_text(text)
    names = [
        name
        for name, token in vocabulary.special.items()
        if name and name in text and token not in vocabulary.eos_ids
    ]
    if not names:
        return literal_text(text)
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    pieces = re.split(f"({longest_first})", text)
    parts = [literal_text(piece) for piece in pieces]
    for index in range(1, len(pieces), 2):
        parts[index] = ir.either([parts[index], _special_token(pieces[index], vocabulary, target)])
    return ir.concat(parts)


def free_text(stops: Sequence[str]) -> ir.Expr:
    """Ordinary text that holds none of the stops."""
    return ir.minus(ANY_TEXT, ir.concat([ANY_BYTES, any_of(stops), ANY_BYTES]))


def _overlaps(stop: str) -> ir.Expr:
    """After "a", the stop "aa" would be complete one character early."""
    return any_of(stop[:size] for size in range(1, len(stop)) if stop.startswith(stop[size:]))


def before_stop(body: ir.Expr, stop: str) -> ir.Expr:
    """The matches of `body` that `stop` can follow, with no shorter match and stop before."""
    holding_it = ir.concat([literal_text(stop), ANY_BYTES])
    return ir.minus(body, ir.concat([body, ir.either([holding_it, _overlaps(stop)])]))


def up_to(stop: str, target: ir.Target) -> ir.Expr:
    """Ordinary text up to and including the first `stop`."""
    before = ir.minus(free_text([stop]), ir.concat([ANY_BYTES, _overlaps(stop)]))
    return ir.concat([before, marker(stop, target)])


class Until(Constraint):
    """Free text up to and including the marker's first occurrence.

    With `max_tokens`, the marker is forced in time to end within that many tokens.
    """

    _stored = StoredForm("until", {"marker": str, "max_tokens": (int, NULL)})

    def __init__(self, marker: str, max_tokens: int | None = None) -> None:
        self._marker = checked_text(marker, "the marker of Until")
        if max_tokens is not None and not (
            type(max_tokens) is int and 0 < max_tokens <= _MAX_TOKENS
        ):
            raise InvalidConstraintError(
                f"max_tokens of Until must be None or a whole number from 1 to {_MAX_TOKENS:,}, "
                f"not {brief(max_tokens)}"
            )
        self._max_tokens = max_tokens
        self._is_regular = max_tokens is None

    @property
    def marker(self) -> str:
        return self._marker

    @property
    def max_tokens(self) -> int | None:
        return self._max_tokens

    def _key(self) -> Hashable:
        return self._marker, self._max_tokens

    def _lower(self, target: ir.Target) -> ir.Symbol:
        text = up_to(self._marker, target)
        if self._max_tokens is None:
            return text
        if target.vocabulary is None:
            return target.rule([text])
        closing = target.vocabulary._tokens.split(self._marker.encode(errors="surrogatepass"))
        free_tokens = self._max_tokens - (len(closing) if closing else 1)
        return target.grammar.timed(text, max(free_tokens, 0))

    def __repr__(self) -> str:
        cap = "" if self._max_tokens is None else f", max_tokens={self._max_tokens}"
        return f"Until({self._marker!r}{cap})"


class Token(Constraint):
    """The special token of this name. In plain text, and in `Result.text`, it is its name."""

    _is_regular = True
    _stored = StoredForm("token", {"name": str})

    def __init__(self, name: str) -> None:
        self._name = checked_text(name, "the name of a Token")

    @property
    def name(self) -> str:
        return self._name

    def _key(self) -> Hashable:
        return self._name

    def _lower(self, target: ir.Target) -> ir.Expr:
        name, vocabulary = self._name, target.vocabulary
        if vocabulary is None:
            return literal_text(name)
        if self.id_in(vocabulary) in vocabulary.eos_ids:
            raise EmptyLanguageError(
                f"{self!r} is an EOS token, which ends the output and is no part of it; "
                "leave it out of the constraint, or out of eos_ids"
            )
        if name in vocabulary.special:
            return _special_token(name, vocabulary, target)
        return literal_text(name)

    def id_in(self, vocabulary: Vocabulary) -> int:
        """This token's id. Raises `EmptyLanguageError` if the vocabulary has no such token."""
        name = self._name
        if name in vocabulary.special:
            return vocabulary.special[name]
        # Some tokenizers add their markers as ordinary tokens.
        spelled = vocabulary.split(name.encode(errors="surrogatepass"))
        if spelled and len(spelled) == 1:
            return spelled[0]
        similar = get_close_matches(name, vocabulary.special, 3)
        advice = f"did you mean {' or '.join(map(repr, similar))}? " if similar else ""
        raise EmptyLanguageError(
            f"this vocabulary has no token {name!r}; {advice}vocab.special lists its special "
            "tokens, and a plain str stands for ordinary text"
        )

    def __repr__(self) -> str:
        return f"Token({self._name!r})"

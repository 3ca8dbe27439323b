"""Parts that speak of the model's tokens, by name or by id.

Constraints are about text. So a special token is itself, but an ordinary token stands for its
text, however the model splits that. An EOS token is the end of the output.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from grammarx.constraints.markers import Token
from grammarx.constraints.rules.rule_set import NamesTokens
from grammarx.constraints.spelling import ANY_BYTES, any_of
from grammarx.engine import charset, ir
from grammarx.engine.compiler import Lowerable
from grammarx.engine.vocabulary import Vocabulary, special_token_bytes
from grammarx.errors import EmptyLanguageError

TokenRef = str | range
"""A token's name, or a run of ids."""

ANY_SPECIAL_TOKEN = ir.concat(
    [ir.literal(b"\xff"), ir.repeat(ir.byte_set(bytes(range(0xF5, 0xFD))), 1), ir.literal(b"\xfe")]
)
"""The shape of `special_token_bytes`."""

ANY_OUTPUT = ir.repeat(ir.either([charset.ANY_CHAR, ANY_SPECIAL_TOKEN]))
MAX_TOKENS = (1 << 31) - 1

_SOME_TEXT = ir.repeat(charset.ANY_CHAR, 1)
_any_token: WeakKeyDictionary[Vocabulary, ir.Expr] = WeakKeyDictionary()


def by_id(token_id: int) -> range:
    return range(token_id, token_id + 1)


def holding(expr: ir.Expr) -> ir.Expr:
    """Whatever has a match of `expr` in it."""
    return ir.concat([ANY_BYTES, expr, ANY_BYTES])


def token_ids(refs: Iterable[TokenRef], vocabulary: Vocabulary) -> Iterator[int]:
    for ref in refs:
        if isinstance(ref, str):
            yield Token(ref).id_in(vocabulary)
        elif ref.stop <= vocabulary.size:
            yield from ref
        else:
            raise EmptyLanguageError(
                f"this vocabulary has no token {ref.stop - 1:,}: its ids end at "
                f"{vocabulary.size - 1:,}; use the ids of this model, or names"
            )


def _spelled(ids: Iterable[int], vocabulary: Vocabulary) -> ir.Expr:
    """The texts of these tokens, as a trie."""
    special = set(vocabulary.special.values()).difference(vocabulary.eos_ids)
    moves: list[dict[int, int]] = [{}]
    accepting = []
    for token in ids:
        text = special_token_bytes(token) if token in special else vocabulary.token_bytes[token]
        state = 0
        for byte in text or b"":
            state = moves[state].setdefault(byte, len(moves))
            if state == len(moves):
                moves.append({})
        if state:
            accepting.append(state)
    return ir.dfa([sorted(row.items()) for row in moves], accepting)


def _whole_tokens(vocabulary: Vocabulary) -> ir.Expr:
    """Every token but those with half a character, after which the output would be no text."""
    if vocabulary not in _any_token:
        texts = enumerate(text or b"" for text in vocabulary.token_bytes)
        whole = (token for token, text in texts if text.decode(errors="ignore").encode() == text)
        _any_token[vocabulary] = _spelled(whole, vocabulary)
    return _any_token[vocabulary]


def _names(refs: tuple[TokenRef, ...]) -> ir.Expr:
    """What is known of these tokens with no vocabulary."""
    if not all(isinstance(ref, str) for ref in refs):
        warnings.warn(
            "a text has no token ids, so any text passes where this grammar names one; "
            "compile it for a vocabulary to check those places",
            stacklevel=2,
        )
    return any_of(ref for ref in refs if isinstance(ref, str))


@dataclass(frozen=True)
class OneOf(NamesTokens):
    """One of these tokens."""

    tokens: tuple[TokenRef, ...]

    def names_eos(self, vocabulary: Vocabulary) -> bool:
        return not set(vocabulary.eos_ids).isdisjoint(token_ids(self.tokens, vocabulary))

    def _lower(self, target: ir.Target) -> ir.Symbol:
        vocabulary = target.vocabulary
        if vocabulary is None:
            has_ids = any(isinstance(ref, range) for ref in self.tokens)
            return ir.either([_names(self.tokens), *[_SOME_TEXT] * has_ids])
        ids = set(token_ids(self.tokens, vocabulary))
        ordinary = ids.difference(vocabulary.eos_ids)
        target.special_tokens.update(n for n, i in vocabulary.special.items() if i in ordinary)
        spelled = _spelled(ordinary, vocabulary)
        return spelled if ids == ordinary else target.rule([spelled], [ir.at_end()])


@dataclass(frozen=True)
class OtherThan:
    """One token that is none of these."""

    tokens: tuple[TokenRef, ...]

    def _lower(self, target: ir.Target) -> ir.Expr:
        vocabulary = target.vocabulary
        if vocabulary is None:
            return ir.minus(_SOME_TEXT, holding(_names(self.tokens)))
        left_out = _spelled(token_ids(self.tokens, vocabulary), vocabulary)
        return ir.minus(_whole_tokens(vocabulary), left_out)


@dataclass(frozen=True)
class RunWithout:
    """Any number of tokens that are none of these. An ordinary one's text may not occur at all."""

    tokens: tuple[TokenRef, ...]
    at_least_one: bool = False

    def _lower(self, target: ir.Target) -> ir.Expr:
        vocabulary = target.vocabulary
        if vocabulary is None:
            run = ir.minus(charset.ANY_TEXT, holding(_names(self.tokens)))
        else:
            left_out = _spelled(token_ids(self.tokens, vocabulary), vocabulary)
            run = ir.minus(ANY_OUTPUT, holding(left_out))
        return ir.minus(run, ir.EMPTY) if self.at_least_one else run


@dataclass(frozen=True)
class Capped:
    """A lexeme that ends as soon as it can once it has taken `max_tokens` tokens."""

    lexeme: Lowerable | ir.Expr
    max_tokens: int

    def _lower(self, target: ir.Target) -> ir.Symbol:
        expr = self.lexeme if isinstance(self.lexeme, ir.Expr) else self.lexeme._lower(target)
        assert isinstance(expr, ir.Expr)
        if self.max_tokens == 0:
            return ir.EMPTY
        if target.vocabulary is None:
            return expr
        timed = target.grammar.timed(ir.minus(expr, ir.EMPTY), self.max_tokens)
        return target.rule([], [timed]) if ir.accepts(expr, b"") else timed

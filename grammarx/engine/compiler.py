"""From a constraint to an automaton."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import Protocol

from grammarx._kernel import Automaton, Tokens
from grammarx.engine import ir
from grammarx.engine.limits import DEFAULT_LIMITS, Limits, checked_limits
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import EmptyLanguageError, InvalidInputError


class Lowerable(Protocol):
    def _lower(self, target: ir.Target) -> ir.Symbol: ...
    def __hash__(self) -> int: ...


@cache
def _byte_tokens() -> Tokens:
    return Tokens([*(bytes([byte]) for byte in range(256)), None], [256], False)


def _build(constraint: Lowerable, vocabulary: Vocabulary | None, limits: Limits) -> Automaton:
    target = ir.Target(limits, vocabulary)
    root = target.rule([constraint._lower(target)])
    tokens = _byte_tokens() if vocabulary is None else vocabulary._tokens
    return Automaton(target.grammar, root, tokens, vocabulary, limits.max_work, limits.cache_bytes)


@lru_cache(maxsize=32)
def byte_automaton(constraint: Lowerable, limits: Limits = DEFAULT_LIMITS) -> Automaton:
    """The automaton for a vocabulary where token b is the byte b, and 256 is EOS."""
    return _build(constraint, None, limits)


def matches(constraint: Lowerable, text: str) -> bool:
    if not isinstance(text, str):
        raise InvalidInputError(f"matches() takes a str, not {type(text).__name__}")
    # A lone surrogate becomes bytes that no expression matches.
    return byte_automaton(constraint)._accepts(text.encode(errors="surrogatepass"))


def compile(constraint: Lowerable, vocab: Vocabulary, limits: Limits = DEFAULT_LIMITS) -> Automaton:
    """Compile a constraint for one vocabulary. Threads may share the result."""
    if not hasattr(constraint, "_lower"):
        raise InvalidInputError(
            f"compile() takes a constraint, such as Regex(...), not {type(constraint).__name__}"
        )
    if not isinstance(vocab, Vocabulary):
        raise InvalidInputError(
            f"compile() takes a Vocabulary, not {type(vocab).__name__}; "
            "use Vocabulary.from_tokenizer(tokenizer)"
        )
    automaton = _build(constraint, vocab, checked_limits(limits))
    if automaton._is_empty:
        raise EmptyLanguageError(_why_empty(constraint, vocab, limits))
    return automaton


def _why_empty(constraint: Lowerable, vocabulary: Vocabulary, limits: Limits) -> str:
    over_bytes = byte_automaton(constraint, limits)
    if over_bytes._is_empty:
        return "no text satisfies this constraint; look for parts that contradict each other"
    shortest = over_bytes.matcher()._completion().decode()
    missing = [c for c in dict.fromkeys(shortest) if vocabulary._tokens.split(c.encode()) is None]
    reason = f": it has no token for {', '.join(map(repr, missing[:5]))}" if missing else ""
    return (
        f"this vocabulary cannot spell any valid text, such as {shortest[:60]!r}{reason}; "
        "use another model or change the constraint"
    )

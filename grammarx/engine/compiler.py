"""From a constraint to an automaton: the one route, and the one cache."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from grammarx._kernel import Vocabulary as KernelVocabulary
from grammarx._kernel import expression_bytes_made
from grammarx.engine import ir
from grammarx.engine.automaton_cache import AutomatonCache
from grammarx.engine.bans import Bans
from grammarx.engine.forking import delays_fork
from grammarx.engine.limits import DEFAULT_LIMITS, Limits, checked_limits
from grammarx.engine.matcher import Automaton
from grammarx.engine.probes import metered
from grammarx.engine.vocabulary import Vocabulary
from grammarx.errors import EmptyLanguageError, InvalidInputError

# An entry's constraint and grammar, apart from what grows with the constraint's size.
_ENTRY_BYTES = 16 << 10
# A schema's text takes about this many times more room once it is parsed and lowered to rules.
_BYTES_PER_CHARACTER = 20

_BYTE_TOKENS = KernelVocabulary.of_bytes()
_byte_automata = AutomatonCache(_BYTE_TOKENS)


class Lowerable(Protocol):
    def _lower(self, target: ir.Target) -> ir.Symbol: ...
    def __hash__(self) -> int: ...


_Route = Callable[[Lowerable, Vocabulary, Limits], Automaton]


class Compiler:
    """Compiles constraints for one vocabulary, and keeps the automata within `limits.cache_bytes`.

    Threads may share it. Compilers with the same vocabulary and limits share their automata.
    """

    def __init__(self, vocabulary: Vocabulary, limits: Limits = DEFAULT_LIMITS) -> None:
        if not isinstance(vocabulary, Vocabulary):
            raise InvalidInputError(
                f"compiling takes a Vocabulary, not {type(vocabulary).__name__}; "
                "use Vocabulary.from_tokenizer(tokenizer)"
            )
        self.vocabulary, self.limits = vocabulary, checked_limits(limits)

    def compile(self, constraint: Lowerable) -> Automaton:
        """The same automaton for an equal constraint, while it is cached."""
        return self._checked(_cached, constraint)

    def _checked(self, route: _Route, constraint: Lowerable) -> Automaton:
        if isinstance(constraint, type) or not hasattr(constraint, "_lower"):
            raise InvalidInputError(
                f"compile() takes a constraint, such as Regex(...), not {type(constraint).__name__}"
            )
        automaton = route(constraint, self.vocabulary, self.limits)
        if automaton.is_empty:
            raise EmptyLanguageError(_why_empty(constraint, self.vocabulary, self.limits))
        return automaton


def compile(constraint: Lowerable, vocab: Vocabulary, limits: Limits = DEFAULT_LIMITS) -> Automaton:
    """A new automaton, which no cache keeps. Threads may share it."""
    return Compiler(vocab, limits)._checked(_build, constraint)


def byte_automaton(constraint: Lowerable, limits: Limits = DEFAULT_LIMITS) -> Automaton:
    """The automaton for a vocabulary where token b is the byte b, and 256 is EOS."""
    return _cached(constraint, None, limits)


def matches(constraint: Lowerable, text: str) -> bool:
    if not isinstance(text, str):
        raise InvalidInputError(f"matches() takes a str, not {type(text).__name__}")
    # A lone surrogate becomes bytes that no expression matches.
    return byte_automaton(constraint)._accepts(text.encode(errors="surrogatepass"))


def _cached(constraint: Lowerable, vocabulary: Vocabulary | None, limits: Limits) -> Automaton:
    cache = _byte_automata if vocabulary is None else vocabulary._automata
    automaton: Automaton | None = cache.get((constraint, limits))
    if automaton is None:
        before = expression_bytes_made()
        built = _build(constraint, vocabulary, limits)
        expressions = expression_bytes_made() - before
        size = _ENTRY_BYTES + _BYTES_PER_CHARACTER * _characters(constraint) + expressions
        automaton = cache.add((constraint, limits), built, size)
    return automaton


def _characters(constraint: Lowerable) -> int:
    """The length of all the texts that define a constraint."""
    total, pending = 0, list[object]([constraint])
    while pending:
        part = pending.pop()
        if isinstance(part, str | bytes):
            total += len(part)
        elif isinstance(part, tuple | frozenset):
            pending += part
        elif hasattr(part, "_key"):
            pending.append(part._key())
    return total


def _build(constraint: Lowerable, vocabulary: Vocabulary | None, limits: Limits) -> Automaton:
    target = ir.Target(limits, vocabulary)
    with delays_fork(), metered(limits):
        root = target.rule([constraint._lower(target)])
    if vocabulary is None:
        tokens, cache_bytes = _BYTE_TOKENS, min(limits.cache_bytes, _BYTE_TOKENS.bound)
    else:
        tokens, cache_bytes = vocabulary._tokens, limits.cache_bytes
    automaton = Automaton(target.grammar, root, tokens, vocabulary, limits.max_work, cache_bytes)
    if target.rehearsal.for_summaries or target.rehearsal.for_masks:
        automaton._rehearse(target.rehearsal.for_summaries, target.rehearsal.for_masks)
    banned = target.banned_words
    automaton.bans = Bans(banned, vocabulary) if banned and vocabulary is not None else None
    return automaton


def _why_empty(constraint: Lowerable, vocabulary: Vocabulary, limits: Limits) -> str:
    over_bytes = byte_automaton(constraint, limits)
    if over_bytes.is_empty:
        return "no text satisfies this constraint; look for parts that contradict each other"
    shortest = over_bytes.matcher().completion().decode()
    missing = [c for c in dict.fromkeys(shortest) if vocabulary.split(c.encode()) is None]
    reason = f": it has no token for {', '.join(map(repr, missing[:5]))}" if missing else ""
    return (
        f"this vocabulary cannot spell any valid text, such as {shortest[:60]!r}{reason}; "
        "use another model or change the constraint"
    )

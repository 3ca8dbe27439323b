"""The intermediate form that every constraint lowers to.

It has two levels. An `Expr` is a regular set of byte strings, with intersection, counters and
zero-width conditions. A `Grammar` holds rules over *lexemes*, which are `Expr`s. A lexeme may end
wherever its expression matches; a condition that is still open then, such as a lookahead, becomes
a guard on the text that follows. No cycle of rules may consist only of lexemes that match nothing.

Expressions know no vocabulary, so build common ones once and keep them: a vocabulary converts each
`Expr` object once, and shares token tables between all expressions with equal content.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from grammarx._kernel import (
    Decoder,
    Expr,
    Grammar,
    ahead,
    at_end,
    behind,
    both,
    byte_set,
    closed,
    concat,
    decoded,
    dfa,
    either,
    first_match,
    literal,
    minus,
    negate,
    prefer,
    release,
    remember,
    repeat,
    substrings,
    watch,
)
from grammarx.engine.bans import BannedWords
from grammarx.engine.limits import Limits
from grammarx.engine.probes import accepts, example
from grammarx.engine.vocabulary import Vocabulary

__all__ = [
    "EMPTY",
    "NOTHING",
    "Decoder",
    "Expr",
    "Grammar",
    "Symbol",
    "Target",
    "accepts",
    "ahead",
    "at_end",
    "behind",
    "both",
    "byte_set",
    "closed",
    "concat",
    "decoded",
    "dfa",
    "either",
    "example",
    "first_match",
    "literal",
    "minus",
    "negate",
    "prefer",
    "release",
    "remember",
    "repeat",
    "substrings",
    "watch",
]

Symbol = Expr | int

EMPTY = concat([])
NOTHING = either([])


@dataclass
class Rehearsal:
    """The work that compiling may spend on masks ahead of time."""

    for_summaries: int = 0
    """For a context-free grammar (summaries/rehearsal.h)."""

    for_masks: int = 0
    """For a grammar that is mostly fixed text (masks/mask_rehearsal.h)."""


@dataclass
class Target:
    """The grammar that a constraint adds its rules to, and what it may know while doing so.

    A combination lowers its parts into copies, so what they report goes into shared objects.
    """

    limits: Limits
    vocabulary: Vocabulary | None
    """None while judging plain text, where a special token stands as its name."""

    grammar: Grammar = field(default_factory=Grammar)
    watch_level: int = 0
    """How many `watch`es are open around the constraint being lowered."""

    special_tokens: set[str] = field(default_factory=set)
    """The names of the special tokens that lowering has used so far."""

    banned_words: set[BannedWords] = field(default_factory=set)
    """The bans that lowering has met so far."""

    rehearsal: Rehearsal = field(default_factory=Rehearsal)

    def rule(self, *alternatives: Sequence[Symbol]) -> int:
        """A new rule with these alternatives."""
        rule = self.grammar.rule()
        for symbols in alternatives:
            self.grammar.add(rule, symbols)
        return rule

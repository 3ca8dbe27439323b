"""From a grammar's text to its rules, worked out once in a process."""

from __future__ import annotations

from grammarx.constraints.llguidance import syntax
from grammarx.constraints.llguidance.lexer import Lexer
from grammarx.constraints.llguidance.productions import Productions
from grammarx.constraints.rules.rule_set import RuleSet
from grammarx.constraints.spelling import check_size
from grammarx.engine.limits import Limits, depth_as_limit
from grammarx.engine.memo import charge, memoize

_TOO_DEEP = "the grammar", "move inner groups into rules of their own"
# Parametric rules make many from a short text, so the text's size does not cover them.
_BYTES_PER_PRODUCTION = 300


def productions(text: str, start: str, limits: Limits, has_lexer: bool = True) -> Productions:
    return _productions(text, start, limits, has_lexer)  # so that the default is in the memo's key


@memoize
def _productions(text: str, start: str, limits: Limits, has_lexer: bool) -> Productions:
    check_size([text], limits)
    with depth_as_limit(*_TOO_DEEP):
        grammar = syntax.parse(text, limits)
        expanded = Productions(text, grammar, start, limits, has_lexer)
    charge(_BYTES_PER_PRODUCTION * len(expanded.all))
    return expanded


@memoize
def rule_set(
    text: str, start: str, max_ignored: int | None, limits: Limits, has_lexer: bool = True
) -> RuleSet:
    rules = RuleSet()
    with depth_as_limit(*_TOO_DEEP):
        Lexer(productions(text, start, limits, has_lexer)).add_rules(rules, 0, max_ignored)
    charge(_BYTES_PER_PRODUCTION * len(rules.alternatives))
    return rules

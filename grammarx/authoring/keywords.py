"""A grammar's own words, and trying them on a matcher over bytes."""

from __future__ import annotations

import re

from grammarx._kernel import Matcher
from grammarx.constraints.base import Constraint
from grammarx.constraints.gbnf import Gbnf, syntax
from grammarx.constraints.lark import Lark


def keywords_of(constraint: Constraint) -> list[bytes]:
    """Candidates only: a matcher decides which of them are words of the language."""
    sources = []
    if isinstance(constraint, Lark):
        terminals = constraint._analysis().terminals.values()
        sources = [terminal.definition.pattern.value for terminal in terminals]
    elif isinstance(constraint, Gbnf):
        nodes = (node for rule in syntax.parse(constraint.text) for node in rule.nodes)
        sources = [node.text for node in nodes if isinstance(node, syntax.Text)]
    # Escapes, character classes and flags are matched only to be skipped.
    words = re.findall(r"\\.|\[[^]\n]*\]|\(\?\w+:|([A-Za-z][A-Za-z_]*[A-Za-z])", "\n".join(sources))
    return sorted({word.encode() for word in words if word})


def advanced(matcher: Matcher, text: bytes) -> Matcher | None:
    probe = matcher.fork()
    return probe if all(map(probe.accept, text)) else None


def can_end_a_word(matcher: Matcher) -> bool:
    return matcher.is_complete or not re.fullmatch(rb"\w+", matcher._next_bytes())

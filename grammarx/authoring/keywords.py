"""A grammar's own words, and trying them on a matcher over bytes."""

from __future__ import annotations

import re

from grammarx.constraints.base import Constraint
from grammarx.constraints.gbnf import Gbnf, nodes, syntax
from grammarx.constraints.lark import Lark
from grammarx.constraints.queries import lark_analysis
from grammarx.constraints.rules.dispatch import exits_from_free_text
from grammarx.constraints.rules.rule_set import rules_of
from grammarx.engine.matcher import Matcher


def keywords_of(constraint: Constraint) -> list[bytes]:
    """Candidates only: a matcher decides which of them are words of the language."""
    sources = []
    if isinstance(constraint, Lark) and constraint.dialect == "llguidance":
        sources = re.findall(r'"(?:\\.|[^"\\\n])*"|/(?:\\.|[^/\\\n])+/', constraint.text)
    elif isinstance(constraint, Lark):
        terminals = lark_analysis(constraint).terminals.values()
        sources = [terminal.definition.pattern.value for terminal in terminals]
    elif isinstance(constraint, Gbnf):
        rules = syntax.parse(constraint.text, constraint.dialect)
        sources = [node.text for rule in rules for node in rule.nodes if type(node) is nodes.Text]
    # Escapes, character classes and flags are matched only to be skipped.
    words = re.findall(r"\\.|\[[^]\n]*\]|\(\?\w+:|([A-Za-z][A-Za-z_]*[A-Za-z])", "\n".join(sources))
    if rule_set := rules_of(constraint):
        words += exits_from_free_text(rule_set)
    return sorted({word.encode(errors="ignore") for word in words} - {b""})


def can_end_a_word(matcher: Matcher) -> bool:
    return matcher.is_complete or not re.fullmatch(rb"\w+", matcher.next_bytes())

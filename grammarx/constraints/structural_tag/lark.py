"""A Lark grammar inside a tag: llguidance's syntax, which XGrammar reads with no lexer."""

from __future__ import annotations

import warnings
from dataclasses import dataclass

from grammarx.constraints.llguidance import reading
from grammarx.constraints.rules.lexemes import BLANKS_IN_GENERATION
from grammarx.constraints.rules.rule_set import RuleSet
from grammarx.engine import ir
from grammarx.engine.limits import DEFAULT_LIMITS, Limits


@dataclass(frozen=True)
class XgrammarLark:
    text: str
    max_ignored: int | None

    @classmethod
    def read(cls, text: str, limits: Limits, for_generation: bool) -> XgrammarLark:
        for message in reading.productions(text, "start", limits, has_lexer=False).warnings:
            warnings.warn(message, stacklevel=2)
        return cls(text, BLANKS_IN_GENERATION if for_generation else None)

    def _rules(self, limits: Limits = DEFAULT_LIMITS) -> RuleSet:
        return reading.rule_set(self.text, "start", self.max_ignored, limits, has_lexer=False)

    def _lower(self, target: ir.Target) -> int:
        return self._rules(target.limits).lower(target)

"""A constraint as a language of strings: those whose decoded value satisfies it."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import cast

from grammarx.constraints.base import Constraint
from grammarx.constraints.json_schema.escapes import DecodedGrammar, decoded
from grammarx.constraints.json_schema.patterns import any_body
from grammarx.constraints.json_schema.text import JSON, Spelling
from grammarx.engine import ir
from grammarx.engine.limits import Limits
from grammarx.errors import UnsupportedError


class Governed:
    plainly_spelled = False

    def __init__(
        self, constraint: Constraint, limits: Limits, refusal: Callable[[str], UnsupportedError]
    ) -> None:
        self.constraint = constraint
        self.is_regular = constraint._is_regular
        self.refusal = refusal
        self._limits = limits

    @cached_property
    def _lexeme(self) -> ir.Expr:
        # A string holds only text, so with no vocabulary a special token stands as its name.
        return cast(ir.Expr, self.constraint._lower(ir.Target(self._limits, None)))

    def body(self, canonical: bool, sure: bool, spelling: Spelling = JSON) -> ir.Expr:
        """Of a grammar, this tells nothing."""
        if self.is_regular:
            return decoded(self._lexeme, spelling, canonical)
        return ir.NOTHING if sure else any_body(canonical, spelling)

    def rule(
        self, target: ir.Target, spelling: Spelling, canonical: bool, watch_level: int
    ) -> ir.Symbol:
        """The bodies of a grammar's strings."""
        grammar = cast(ir.Grammar, DecodedGrammar(target.grammar, spelling, canonical))
        inner = ir.Target(target.limits, target.vocabulary, grammar, watch_level)
        rule = self.constraint._lower(inner)
        if inner.special_tokens:
            raise self.refusal(
                f"{min(inner.special_tokens)!r} is a special token, which a string cannot hold"
            )
        return rule

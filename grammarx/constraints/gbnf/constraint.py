"""The `Gbnf` constraint."""

from __future__ import annotations

import os
import warnings
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path

from grammarx.constraints.base import Constraint
from grammarx.constraints.files import read_text
from grammarx.constraints.gbnf import syntax
from grammarx.constraints.gbnf.lowering import Lowering
from grammarx.constraints.rules import errors
from grammarx.constraints.rules.rule_set import RuleSet
from grammarx.constraints.spelling import check_size, checked_text
from grammarx.constraints.stored import StoredForm
from grammarx.engine import ir
from grammarx.engine.brief import brief
from grammarx.engine.limits import DEFAULT_LIMITS, Limits
from grammarx.engine.memo import memoize
from grammarx.errors import InvalidConstraintError, LimitError


@memoize
def _analyse(text: str, start: str, dialect: str, limits: Limits) -> ir.Expr | RuleSet:
    check_size([text], limits)
    # As in llama.cpp, a later definition replaces an earlier one.
    rules = {rule.name: rule for rule in syntax.parse(text, dialect, limits)}
    for rule in rules.values():
        limits._check("max_depth", rule.depth, f"the nesting in rule {rule.name!r}")
        if rule.has_temperature:
            warnings.warn(errors.temperature_warning(rule.name), stacklevel=5)
        for name, offset in rule.references():
            if name not in rules:
                problem = f"rule {name!r} is not defined; define it or correct the name"
                raise errors.invalid(text, offset, problem)
    if start not in rules:
        raise InvalidConstraintError(
            f"the start rule {start!r} is not defined; add `{start} ::= ...` or start from another"
        )
    lowering = Lowering(text, rules)
    return lowering.expression(start) or lowering.rule_set(start)


class Gbnf(Constraint):
    """The texts of a llama.cpp grammar. A `str` is the grammar itself; a `Path` is its file.

    XGrammar's additions are always read. Where the two differ, `dialect="xgrammar"` follows it.
    """

    _stored = StoredForm(
        "gbnf",
        {"text": str, "start": str, "dialect": str},
        lambda cls, text, start, dialect: cls(text, start, dialect=dialect),
        added={"dialect": "llama.cpp"},
    )

    def __init__(
        self, grammar: str | os.PathLike[str], start: str = "root", *, dialect: str = "llama.cpp"
    ) -> None:
        if dialect not in syntax.DIALECTS:
            raise InvalidConstraintError(
                f"the dialect of GBNF must be 'llama.cpp' or 'xgrammar', not {brief(dialect)}"
            )
        self._dialect = dialect
        if isinstance(grammar, os.PathLike):
            grammar = read_text(Path(grammar))
        text = checked_text(grammar, "a GBNF grammar that is not a Path", empty=True)
        self._text = text.removeprefix("\ufeff")
        self._start = checked_text(start, "the start rule")
        # Faults show where the grammar is written; limits are for `compile`, which may raise them.
        with suppress(LimitError):
            self._is_regular = isinstance(self._analysed(DEFAULT_LIMITS), ir.Expr)

    @property
    def text(self) -> str:
        return self._text

    @property
    def start(self) -> str:
        return self._start

    @property
    def dialect(self) -> str:
        return self._dialect

    def _analysed(self, limits: Limits) -> ir.Expr | RuleSet:
        return _analyse(self._text, self._start, self._dialect, limits)

    def _rules(self) -> RuleSet | None:
        analysed = self._analysed(DEFAULT_LIMITS)
        return analysed if isinstance(analysed, RuleSet) else None

    def _key(self) -> Hashable:
        return self._text, self._start, self._dialect

    def _lower(self, target: ir.Target) -> ir.Symbol:
        analysed = self._analysed(target.limits)
        if isinstance(analysed, RuleSet):
            return analysed.lower(target)
        return analysed if self._is_regular else target.rule([analysed])

    def __repr__(self) -> str:
        start = "" if self._start == "root" else f", start={self._start!r}"
        dialect = "" if self._dialect == "llama.cpp" else f", dialect={self._dialect!r}"
        return f"Gbnf({self._text!r}{start}{dialect})"

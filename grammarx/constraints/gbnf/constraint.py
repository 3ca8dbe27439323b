"""The `Gbnf` constraint."""

from __future__ import annotations

import os
from collections.abc import Hashable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from grammarx.constraints.base import Constraint
from grammarx.constraints.files import read_text
from grammarx.constraints.gbnf import syntax
from grammarx.constraints.gbnf.lowering import Lowering
from grammarx.constraints.spelling import check_size, checked_text
from grammarx.engine import ir
from grammarx.engine.limits import DEFAULT_LIMITS, Limits
from grammarx.errors import InvalidConstraintError, LimitError


@lru_cache(maxsize=16)
def _analyse(text: str, start: str, limits: Limits) -> Lowering:
    check_size([text], limits)
    # As in llama.cpp, a later definition replaces an earlier one.
    rules = {rule.name: rule for rule in syntax.parse(text)}
    for rule in rules.values():
        limits._check("max_depth", rule.depth, f"the nesting in rule {rule.name!r}")
        for name, offset in rule.references():
            if name not in rules:
                problem = f"rule {name!r} is not defined; define it or correct the name"
                raise syntax.invalid(text, offset, problem)
    if start not in rules:
        raise InvalidConstraintError(
            f"the start rule {start!r} is not defined; add `{start} ::= ...` or start from another"
        )
    return Lowering(rules)


class Gbnf(Constraint):
    """The texts of a llama.cpp grammar. A `str` is the grammar itself; a `Path` is its file."""

    def __init__(self, grammar: str | os.PathLike[str], start: str = "root") -> None:
        if isinstance(grammar, os.PathLike):
            grammar = read_text(Path(grammar))
        text = checked_text(grammar, "a GBNF grammar that is not a Path", empty=True)
        self._text = text.removeprefix("\ufeff")
        self._start = checked_text(start, "the start rule")
        # Faults show where the grammar is written; limits are for `compile`, which may raise them.
        with suppress(LimitError):
            self._is_regular = _analyse(self._text, self._start, DEFAULT_LIMITS).is_regular(start)

    @property
    def text(self) -> str:
        return self._text

    @property
    def start(self) -> str:
        return self._start

    def _key(self) -> Hashable:
        return self._text, self._start

    def _lower(self, target: ir.Target) -> ir.Symbol:
        symbol = _analyse(self._text, self._start, target.limits).lower(self._start, target)
        return symbol if self._is_regular else target.rule([symbol])

    def __repr__(self) -> str:
        start = "" if self._start == "root" else f", start={self._start!r}"
        return f"Gbnf({self._text!r}{start})"

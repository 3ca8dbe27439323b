"""Context-free rules as plain data, which can be lowered for any vocabulary."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from grammarx.engine import ir
from grammarx.engine.compiler import Lowerable
from grammarx.engine.vocabulary import Vocabulary


class Counted(NamedTuple):
    """A rule, so many times. The count is never unrolled."""

    rule: int
    least: int
    most: int


class Capture(NamedTuple):
    """The names under which a rule's text is reported."""

    name: str | None
    body: ir.Expr | None = None
    """If the rule ends with a stop or a suffix: what comes before that."""

    ending: ir.Expr | None = None
    ending_name: str | None = None
    hides_ending: bool = False
    """Whether the captures around this rule leave the ending out too."""

    next_text: str = ""
    """The ending, if it is fixed and the next symbol holds it instead."""


Symbol = int | ir.Expr | Counted | Lowerable
"""A rule, a lexeme, a repeat, or a part: anything that lowers itself, such as a constraint."""


class NamesTokens(ABC):
    """A part that can stand for an EOS token. It then lowers to a rule that ends in `at_end`."""

    @abstractmethod
    def names_eos(self, vocabulary: Vocabulary) -> bool: ...


class Extension(ABC):
    """A part that goes on from a lexeme which many share, so that this is lowered only once."""

    @property
    @abstractmethod
    def stem(self) -> Lowerable: ...

    @abstractmethod
    def extend(self, stem: ir.Symbol, target: ir.Target, /) -> ir.Symbol: ...

    def _lower(self, target: ir.Target) -> ir.Symbol:
        return self.extend(self.stem._lower(target), target)


class RuleSet:
    """Rule 0 is the start."""

    def __init__(self) -> None:
        self.alternatives: list[list[Sequence[Symbol]]] = [[]]
        self.captures: dict[int, Capture] = {}
        self.ignored: set[ir.Expr] = set()
        """The lexemes that a capture neither starts nor ends with."""

        self.leaves_conditions_open = False
        self._optional: dict[ir.Expr, int] = {}

    def rule(self, *alternatives: Sequence[Symbol]) -> int:
        self.alternatives.append(list(alternatives))
        return len(self.alternatives) - 1

    def add(self, rule: int, symbols: Sequence[Symbol]) -> None:
        self.alternatives[rule].append(symbols)

    def symbols(self) -> Iterator[Symbol]:
        return (symbol for each in self.alternatives for symbols in each for symbol in symbols)

    def captured(self, symbols: Sequence[Symbol], capture: Capture) -> int:
        rule = self.rule(symbols)
        self.captures[rule] = capture
        return rule

    def nullable_lexeme(self, expr: ir.Expr) -> int:
        """A lexeme that matches the empty text, in a form that may stand in a cycle of rules."""
        if expr not in self._optional:
            self._optional[expr] = self.rule([], [ir.minus(expr, ir.EMPTY)])
        return self._optional[expr]

    def repeat(self, item: Symbol, least: int, most: int | None) -> list[Symbol]:
        if most is None:
            # A plain loop, since the kernel's unbounded repetition takes no item that can be empty.
            loop = self.rule(self.repeat(item, least, least))
            self.add(loop, [loop, item])
            return [loop]
        if most > 1:
            return [Counted(self.rule([item]), least, most)]
        return [item] * most if least == most else [self.rule([], [item])]

    def lower(self, target: ir.Target) -> int:
        grammar = target.grammar
        rules = [grammar.rule() for _ in self.alternatives]
        parts: dict[Symbol, ir.Symbol] = {}
        stem = cache(lambda part: part._lower(target))

        def as_written(part: Lowerable) -> ir.Symbol:
            if isinstance(part, Extension):
                return part.extend(stem(part.stem), target)
            return part._lower(target)

        def lowered(symbol: Symbol) -> ir.Symbol:
            if isinstance(symbol, int):
                return rules[symbol]
            if isinstance(symbol, ir.Expr):
                return symbol
            if isinstance(symbol, Counted):
                return grammar.repetition(rules[symbol.rule], None, symbol.least, symbol.most)
            if symbol not in parts:
                parts[symbol] = _fit_for_cycles(as_written(symbol), target)
            return parts[symbol]

        for rule, alternatives in zip(rules, self.alternatives, strict=True):
            for symbols in alternatives:
                grammar.add(rule, list(map(lowered, symbols)))
        # Without a release, the kernel knows that nothing follows the last lexeme, which is faster.
        vocabulary = target.vocabulary
        if self.leaves_conditions_open or any(
            vocabulary and isinstance(part, NamesTokens) and part.names_eos(vocabulary)
            for part in parts
        ):
            return target.rule([rules[0], ir.release(0)])
        return rules[0]


def rules_of(part: object) -> RuleSet | None:
    """Every constraint or part that is read into a `RuleSet` offers it as `_rules()`."""
    return part._rules() if hasattr(part, "_rules") else None


def _fit_for_cycles(symbol: ir.Symbol, target: ir.Target) -> ir.Symbol:
    if isinstance(symbol, ir.Expr) and ir.accepts(symbol, b""):
        return target.rule([], [ir.minus(symbol, ir.EMPTY)])
    return symbol

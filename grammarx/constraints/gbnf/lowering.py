"""From GBNF rules to the IR.

GBNF has no lexer, so we choose the lexemes: every part without recursion becomes one expression,
whose masks need no parser. A rule that calls itself only last, such as `ws ::= (" " ws)?`, is a
loop. What remains becomes grammar rules.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from grammarx.constraints.gbnf.syntax import (
    Chars,
    Node,
    Options,
    Reference,
    Repeat,
    Rule,
    Sequence,
    Text,
)
from grammarx.constraints.spelling import any_of, literal_text
from grammarx.engine import charset, ir

# References let a short grammar spell a very deep expression, or one that doubles in length with
# each rule. Past these sizes a part stays a grammar rule.
_MAX_DEPTH = 100
_MAX_LENGTH = 10_000


class _Regular(NamedTuple):
    expr: ir.Expr
    nullable: bool
    depth: int = 1
    length: int = 1
    """The most leaves along one alternative."""


_EMPTY = _Regular(ir.EMPTY, nullable=True)
_NOTHING = _Regular(ir.NOTHING, nullable=False)


def _concat(parts: list[_Regular]) -> _Regular:
    return _Regular(
        ir.concat([part.expr for part in parts]),
        all(part.nullable for part in parts),
        1 + max((part.depth for part in parts), default=0),
        sum(part.length for part in parts),
    )


def _either(options: list[_Regular]) -> _Regular:
    return _Regular(
        ir.either([option.expr for option in options]),
        any(option.nullable for option in options),
        1 + max(option.depth for option in options),
        max(option.length for option in options),
    )


def _repeat(body: _Regular, least: int, most: int | None) -> _Regular:
    nullable = body.nullable or least == 0
    return _Regular(ir.repeat(body.expr, least, most), nullable, body.depth + 1, body.length)


def _if_small(regular: _Regular) -> _Regular | None:
    return regular if regular.depth <= _MAX_DEPTH and regular.length <= _MAX_LENGTH else None


def _all_regular(values: Iterable[_Regular | None]) -> list[_Regular] | None:
    listed = list(values)
    regular = [value for value in listed if value]
    return regular if len(regular) == len(listed) else None


def _split_options(rule: Rule, node: Options) -> tuple[list[_Regular], list[int]]:
    """The literal options as one prefix tree, if there are any, and the other options."""
    texts = [text.text for part in node.parts if isinstance(text := rule.nodes[part], Text)]
    others = [part for part in node.parts if not isinstance(rule.nodes[part], Text)]
    return [_Regular(any_of(texts), "" in texts)] if texts else [], others


def _callees_first(rules: dict[str, Rule]) -> Iterator[Rule]:
    """Each rule after those that it calls, and then the rules that cycles leave over."""
    waiting = {name: {r.name for r in rule.references()} - {name} for name, rule in rules.items()}
    callers = defaultdict(list)
    for name, callees in waiting.items():
        for callee in callees:
            callers[callee].append(name)
    ready = [name for name, callees in waiting.items() if not callees]
    for name in ready:
        yield rules[name]
        for caller in callers[name]:
            waiting[caller].remove(name)
            if not waiting[caller]:
                ready.append(caller)
    yield from (rules[name] for name, callees in waiting.items() if callees)


def _as_loop(rule: Rule, values: list[_Regular | None]) -> _Regular | None:
    """`again* leave`, if the rule amounts to `rule ::= again rule | leave`."""
    tails: dict[int, tuple[_Regular, _Regular]] = {}
    for index, node in enumerate(rule.nodes):
        if value := values[index]:
            tails[index] = _NOTHING, value
        elif isinstance(node, Reference) and node.name == rule.name:
            tails[index] = _EMPTY, _NOTHING
        elif isinstance(node, Options):
            agains, leaves = zip(*(tails[part] for part in node.parts), strict=True)
            tails[index] = _either(list(agains)), _either(list(leaves))
        elif isinstance(node, Repeat) and (node.least, node.most) == (0, 1):
            again, leave = tails[node.body]
            tails[index] = again, _either([leave, _EMPTY])
        elif isinstance(node, Sequence) and (
            before := _all_regular(values[part] for part in node.parts[:-1])
        ):
            again, leave = tails[node.parts[-1]]
            tails[index] = _concat([*before, again]), _concat([*before, leave])
        if index not in tails or not all(map(_if_small, tails[index])):
            return None
    again, leave = tails[len(rule.nodes) - 1]
    return _if_small(_concat([_repeat(again, 0, None), leave]))


class Lowering:
    """A grammar with the expression of each regular node, which every vocabulary shares."""

    def __init__(self, rules: dict[str, Rule]) -> None:
        self.rules = rules
        self._values: dict[str, list[_Regular | None]] = {}
        for rule in _callees_first(rules):
            values: list[_Regular | None] = []
            for node in rule.nodes:
                value = self._evaluate(rule, node, values)
                values.append(value and _if_small(value))
            values[-1] = values[-1] or _as_loop(rule, values)
            self._values[rule.name] = values

    def is_regular(self, name: str) -> bool:
        return self._values[name][-1] is not None

    def _evaluate(self, rule: Rule, node: Node, values: list[_Regular | None]) -> _Regular | None:
        if isinstance(node, Text):
            return _Regular(literal_text(node.text), not node.text)
        if isinstance(node, Chars):
            return _Regular(charset.utf8(node.chars), nullable=False)
        if isinstance(node, Reference):
            return self._values.get(node.name, [None])[-1]
        if isinstance(node, Repeat):
            body = values[node.body]
            return body and _repeat(body, node.least, node.most)
        if isinstance(node, Sequence):
            parts = _all_regular(values[part] for part in node.parts)
            return None if parts is None else _concat(parts)
        texts, others = _split_options(rule, node)
        options = _all_regular(values[part] for part in others)
        return None if options is None else _either(texts + options)

    def lower(self, start: str, target: ir.Target) -> ir.Symbol:
        if regular := self._values[start][-1]:
            return regular.expr
        return _Emitter(self.rules, self._values, target).emit(start)


class _Emitter:
    """Adds a grammar rule for each irregular node that the start rule reaches."""

    def __init__(
        self, rules: dict[str, Rule], values: dict[str, list[_Regular | None]], target: ir.Target
    ) -> None:
        self._rules, self._values, self._target = rules, values, target
        self._ids: dict[tuple[str, int], int] = {}
        self._optional: dict[ir.Expr, int] = {}
        self._pending: list[tuple[Rule, int]] = []

    def emit(self, start: str) -> ir.Symbol:
        root = self._call(start)
        while self._pending:
            rule, index = self._pending.pop()
            for symbols in self._alternatives(rule, rule.nodes[index]):
                self._target.grammar.add(self._ids[rule.name, index], symbols)
        return root

    def _call(self, name: str) -> ir.Symbol:
        return self._symbol(self._rules[name], len(self._rules[name].nodes) - 1)

    def _symbol(self, rule: Rule, index: int) -> ir.Symbol:
        if regular := self._values[rule.name][index]:
            return self._lexeme(regular)
        if (rule.name, index) not in self._ids:
            self._ids[rule.name, index] = self._target.rule()
            self._pending.append((rule, index))
        return self._ids[rule.name, index]

    def _lexeme(self, regular: _Regular) -> ir.Symbol:
        if not regular.nullable:
            return regular.expr
        # The IR forbids a cycle of empty lexemes, as in `a ::= ws a ws | "x"`.
        if regular.expr not in self._optional:
            self._optional[regular.expr] = self._target.rule([], [ir.minus(regular.expr, ir.EMPTY)])
        return self._optional[regular.expr]

    def _alternatives(self, rule: Rule, node: Node) -> list[list[ir.Symbol]]:
        if isinstance(node, Reference):
            return [[self._call(node.name)]]
        if isinstance(node, Sequence):
            return [[self._symbol(rule, part) for part in node.parts]]
        if isinstance(node, Options):
            texts, others = _split_options(rule, node)
            symbols = [*map(self._lexeme, texts), *(self._symbol(rule, part) for part in others)]
            return [[symbol] for symbol in symbols]
        assert isinstance(node, Repeat)
        item = self._symbol(rule, node.body)
        if node.most is not None:
            return [self._counted(item, node.least, node.most)]
        # A plain loop, since an unbounded repetition may not have an item that can be empty.
        loop = self._target.rule(self._counted(item, node.least, node.least))
        self._target.grammar.add(loop, [loop, item])
        return [[loop]]

    def _counted(self, item: ir.Symbol, least: int, most: int) -> list[ir.Symbol]:
        if most > 1:
            return [self._target.grammar.repetition(self._target.rule([item]), None, least, most)]
        return [item] * most if least == most else [self._target.rule([], [item])]

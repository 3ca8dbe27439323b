"""From GBNF rules to a `RuleSet`.

GBNF has no lexer, so we choose the lexemes: every part without recursion becomes one expression,
whose masks need no parser. A rule that calls itself only last, such as `ws ::= (" " ws)?`, is a
loop. What remains becomes grammar rules.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from grammarx.constraints.gbnf.nodes import (
    Chars,
    Lexeme,
    Node,
    Options,
    Reference,
    Repeat,
    Rule,
    Sequence,
    Text,
    TextDispatch,
    TokenDispatch,
    Tokens,
)
from grammarx.constraints.rules.dispatch import text_dispatch, token_dispatch
from grammarx.constraints.rules.errors import unsupported
from grammarx.constraints.rules.lexemes import at_least, stopping_at
from grammarx.constraints.rules.rule_set import RuleSet, Symbol
from grammarx.constraints.rules.tokens import Capped, OneOf, OtherThan, RunWithout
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


def _shortened(rule: Rule, body: _Regular) -> _Regular:
    """The body of a rule that ends as early as it can: at once if lazy, or from its `max_chars`."""
    if rule.lazy:
        return body._replace(expr=stopping_at(body.expr, body.expr), depth=body.depth + 2)
    if rule.max_chars is None:
        return body
    long_enough = at_least(body.expr, rule.max_chars)
    return body._replace(expr=stopping_at(body.expr, long_enough), depth=body.depth + 3)


class Lowering:
    """A grammar with the expression of each regular node, which every vocabulary shares."""

    def __init__(self, text: str, rules: dict[str, Rule]) -> None:
        self.rules = rules
        self._values: dict[str, list[_Regular | None]] = {}
        for rule in _callees_first(rules):
            values: list[_Regular | None] = []
            for node in rule.nodes:
                value = self._evaluate(rule, node, values)
                values.append(value and _if_small(value))
            if body := values[-1] or (not rule.capture and _as_loop(rule, values)):
                values[-1] = _shortened(rule, body)
            elif rule.lazy or rule.max_chars is not None or rule.max_tokens is not None:
                problem = (
                    "lazy, max_chars and max_tokens need a rule with no nesting, tokens or "
                    "captures inside; move the option to the free text within it"
                )
                raise unsupported(text, rule.offset, problem, "option on a recursive rule")
            self._values[rule.name] = values

    def expression(self, name: str) -> ir.Expr | None:
        """The whole rule as one lexeme, if it can be that."""
        regular = self._inlined(name)
        return regular and regular.expr

    def rule_set(self, start: str) -> RuleSet:
        return _Emitter(self.rules, self._values).emit(start)

    def _inlined(self, name: str) -> _Regular | None:
        rule = self.rules[name]
        stays_a_rule = rule.capture or rule.max_tokens is not None
        return None if stays_a_rule else self._values.get(name, [None])[-1]

    def _evaluate(self, rule: Rule, node: Node, values: list[_Regular | None]) -> _Regular | None:
        if isinstance(node, Text):
            return _Regular(literal_text(node.text), not node.text)
        if isinstance(node, Chars):
            return _Regular(charset.utf8(node.chars), nullable=False)
        if isinstance(node, Reference):
            return self._inlined(node.name)
        if isinstance(node, Lexeme):
            return _Regular(node.expr, ir.accepts(node.expr, b""))
        if isinstance(node, Repeat):
            body = values[node.body]
            return body and _repeat(body, node.least, node.most)
        if isinstance(node, Sequence):
            parts = _all_regular(values[part] for part in node.parts)
            return None if parts is None else _concat(parts)
        if not isinstance(node, Options):
            return None
        texts, others = _split_options(rule, node)
        options = _all_regular(values[part] for part in others)
        return None if options is None else _either(texts + options)


class _Emitter:
    """Adds a rule for each irregular node that the start rule reaches."""

    def __init__(self, rules: dict[str, Rule], values: dict[str, list[_Regular | None]]) -> None:
        self._rules, self._values = rules, values
        self._set = RuleSet()
        self._ids: dict[tuple[str, int], int] = {}
        self._pending: list[tuple[Rule, int]] = []

    def emit(self, start: str) -> RuleSet:
        self._set.add(0, [self._call(start)])
        while self._pending:
            rule, index = self._pending.pop()
            for symbols in self._alternatives(rule, rule.nodes[index]):
                self._set.add(self._ids[rule.name, index], symbols)
        return self._set

    def _call(self, name: str) -> Symbol:
        rule, regular = self._rules[name], self._values[name][-1]
        if regular and rule.max_tokens is not None:
            body: Symbol = Capped(regular.expr, rule.max_tokens)
        else:
            body = self._symbol(rule, len(rule.nodes) - 1)
        return self._set.captured([body], rule.capture) if rule.capture else body

    def _symbol(self, rule: Rule, index: int) -> Symbol:
        if regular := self._values[rule.name][index]:
            return self._lexeme(regular)
        if (rule.name, index) not in self._ids:
            self._ids[rule.name, index] = self._set.rule()
            self._pending.append((rule, index))
        return self._ids[rule.name, index]

    def _lexeme(self, regular: _Regular) -> Symbol:
        return self._set.nullable_lexeme(regular.expr) if regular.nullable else regular.expr

    def _alternatives(self, rule: Rule, node: Node) -> list[list[Symbol]]:
        if isinstance(node, Reference):
            return [[self._call(node.name)]]
        if isinstance(node, Sequence):
            return [[self._symbol(rule, part) for part in node.parts]]
        if isinstance(node, Options):
            texts, others = _split_options(rule, node)
            symbols = [*map(self._lexeme, texts), *(self._symbol(rule, part) for part in others)]
            return [[symbol] for symbol in symbols]
        if isinstance(node, Repeat):
            body = rule.nodes[node.body]
            if isinstance(body, Tokens) and body.negated and node.least <= 1 and node.most is None:
                return [[RunWithout(body.tokens, at_least_one=bool(node.least))]]
            return [self._set.repeat(self._symbol(rule, node.body), node.least, node.most)]
        if isinstance(node, Tokens):
            return [[OtherThan(node.tokens) if node.negated else OneOf(node.tokens)]]
        if isinstance(node, TextDispatch):
            tags = [(tag, tag, [self._symbol(rule, index)]) for tag, index in node.branches]
            triggers = [tag for tag, _ in node.branches]
            return [text_dispatch(self._set, triggers, tags, node.excludes, node.loop)]
        assert isinstance(node, TokenDispatch)
        calls = [(token, [self._symbol(rule, index)]) for token, index in node.branches]
        tokens = [token for token, _ in calls]
        return [token_dispatch(self._set, tokens, calls, node.excludes, node.loop)]

"""Rules for an array shape.

A tuple's positions, and several `contains` at once, are spelled out as the states of an automaton.
From the point where the items are all alike and one count is left, the kernel does the counting.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from grammarx.constraints.json_schema.containers import Context
from grammarx.constraints.json_schema.shapes import NOTHING, Array, Count, Node
from grammarx.constraints.json_schema.unique import may_repeat, unique_rules


class _State(NamedTuple):
    """Before the item at `position`, with what remains of each count that still matters."""

    position: int
    counts: tuple[Count, ...]


def array_rules(shape: Array, context: Context) -> list[int]:
    most = shape.longest
    if most is not None and shape.least > most:
        return []
    if shape.repeating:
        raise shape.repeating.unsupported("it is negated by not, oneOf or if; move it outside them")
    if shape.unique and may_repeat(shape, context):
        return unique_rules(shape, shape.unique, context)
    brackets = context.layout.array
    rule = context.grammar.rule()
    if not shape.least and not (shape.counts and any(count.least for count in shape.counts)):
        context.grammar.add(rule, [brackets.empty])
    if most != 0:
        items = _items_rule(shape, most, context)
        context.grammar.add(rule, [brackets.opener, items, brackets.closer])
    return [rule]


def _items_rule(shape: Array, most: int | None, context: Context) -> int:
    """One or more items."""
    grammar, separator = context.grammar, context.layout.array.separator
    if not (shape.prefix or shape.counts):
        return grammar.repetition(context.rule(shape.rest), separator, max(shape.least, 1), most)
    alike_from = max([len(shape.prefix), *(count.start for count in shape.counts)])
    rules: dict[_State, int] = {}
    pending: list[_State] = []

    def rule_for(state: _State) -> int:
        if most is None:
            state = state._replace(position=min(state.position, max(alike_from, shape.least)))
        if state not in rules:
            if state.position >= alike_from and len(state.counts) <= 1:
                rules[state] = _repetition(shape, most, state, context)
            else:
                rules[state] = grammar.rule()
                pending.append(state)
        return rules[state]

    start = rule_for(_State(0, shape.counts))
    while pending:
        state = pending.pop()
        for node, after in _next_items(shape, state, context):
            item = context.rule(node)
            if after.position >= shape.least and not any(count.least for count in after.counts):
                grammar.add(rules[state], [item])
            if most is None or after.position < most:
                grammar.add(rules[state], [item, separator, rule_for(after)])
    return start


def _next_items(shape: Array, state: _State, context: Context) -> Iterator[tuple[Node, _State]]:
    """Each way for an item to count or not."""
    logic = context.logic
    ways: list[tuple[Node, tuple[Count, ...]]] = [(shape.item(state.position), ())]
    for count in state.counts:
        outcomes: list[tuple[Node | None, tuple[Count, ...]]] = [(None, (count,))]
        if state.position >= count.start:
            if count.most is not None:
                outcomes = [(logic.negation(count.node), (count,))]
            if count.most != 0:
                left = count._replace(
                    least=max(count.least - 1, 0), most=count.most and count.most - 1
                )
                outcomes.append(
                    (count.node, (left,) if left.least or left.most is not None else ())
                )
        logic.spend(8 * len(ways))
        ways = [
            (logic.all_of(node, test) if test else node, counts + rest)
            for node, counts in ways
            for test, rest in outcomes
        ]
    for node, counts in ways:
        if node is not NOTHING:
            yield node, _State(state.position + 1, counts)


def _repetition(shape: Array, most: int | None, state: _State, context: Context) -> int:
    logic, separator = context.logic, context.layout.array.separator
    least = max(shape.least - state.position, 1)
    most = None if most is None else most - state.position
    if not state.counts:
        return context.grammar.repetition(context.rule(shape.rest), separator, least, most)
    [count] = state.counts
    if count.most is not None and count.least > count.most:
        return context.grammar.rule()
    # Without an upper bound it does no harm to pass over an item that could have counted.
    plain = (
        shape.rest if count.most is None else logic.all_of(shape.rest, logic.negation(count.node))
    )
    marked = context.rule(logic.all_of(shape.rest, count.node))
    return context.grammar.repetition(
        context.rule(plain), separator, least, most, marked, count.least, count.most
    )

"""Rules for an object shape: collections whose members are the keys that the shape names.

A shape needs several only if it has facts in `some`: one for each choice of the named key, or the
class of other keys, that meets each fact.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from grammarx.constraints.json_schema.containers import Context
from grammarx.constraints.json_schema.keys import KeyClass, key_classes, named_keys, named_values
from grammarx.constraints.json_schema.logic import Logic
from grammarx.constraints.json_schema.shapes import NOTHING, Entries, Node, Object
from grammarx.engine import ir


def object_rules(shape: Object, context: Context) -> Iterator[int]:
    logic, layout, keeps_order = context.logic, context.layout, not context.options.any_order
    notation, names, classes = context.notation, named_keys(shape), key_classes(shape, context)
    if notation.repeats_keys and classes:
        if not names and shape.every:
            raise shape.every[0].site.unsupported(
                "this format repeats each key in a closing tag, so keys must be declared; "
                "list them in properties"
            )
        classes = []
    for case, pending in _cases(shape, names, logic):
        if case.most is not None and case.least > case.most:
            continue
        values = named_values(case, names, context)
        if notation.style.excludes:
            values |= dict.fromkeys(notation.excluded_keys(names), NOTHING)
        spelled, value_rule, required = notation.key, context.value_rule, case.required
        members = [
            (spelled(key), value_rule(values[key], key), key in required, ordered and keeps_order)
            for key, ordered in names.items()
        ]
        for chosen in product(*[_classes_for(shape, fact, classes, logic) for fact in pending]):
            if shape.some:
                logic.spend(len(members) // 4 + 8 * len(chosen))
            others = []
            for index, each in enumerate(classes):
                facts = [shape.some[pending[at]] for at, c in enumerate(chosen) if c == index]
                others += _others(case, each, facts, context)
            yield context.grammar.collection(
                *layout.object, layout.link, members, others, case.least, case.most
            )


def _cases(
    shape: Object, names: dict[str, bool], logic: Logic
) -> list[tuple[Object, tuple[int, ...]]]:
    """Each way to meet the facts in `some` by named keys, and the facts left for other keys."""
    if not shape.some:
        return [(shape, ())]
    cases: list[tuple[Object, tuple[int, ...]]] = [(replace(shape, some=()), ())]
    for fact, entries in enumerate(shape.some):
        keys = [
            key
            for key in names
            if key not in entries.skipped and logic.has_key(entries.keys, key, sure=True)
        ]
        ways = [Object({key: entries.value}, frozenset([key])) for key in keys]
        grown = []
        for case, pending in cases:
            logic.spend(len(keys) + 1)
            present = [
                logic.value_of(case, key, sure=False) for key in keys if key in case.required
            ]
            if any(_implies(value, entries.value, logic) for value in present):
                grown.append((case, pending))
            else:
                met = logic.intersect((case,), ways)
                grown += [(each, pending) for each in met if isinstance(each, Object)]
                grown.append((case, (*pending, fact)))
        cases = grown
    return cases


def _implies(node: Node, consequence: Node, logic: Logic) -> bool:
    return logic.is_unsatisfiable(logic.all_of(node, logic.negation(consequence)))


def _classes_for(shape: Object, fact: int, classes: list[KeyClass], logic: Logic) -> list[int]:
    """The classes in which an entry can meet `shape.some[fact]`."""
    return [
        index
        for index, each in enumerate(classes)
        if fact in each.within
        and not logic.is_unsatisfiable(logic.all_of(each.value, shape.some[fact].value))
    ]


def _others(
    shape: Object, keys: KeyClass, facts: list[Entries], context: Context
) -> list[tuple[ir.Expr, int | None, bool]]:
    """The kernel's classes for these keys, some entry of which must meet each of the facts."""
    logic, text = context.logic, context.notation.keys(keys.keys)
    if not facts:
        return [(text, context.value_rule(keys.value, None), False)]
    selective = {each.value: each for each in facts if not _implies(keys.value, each.value, logic)}
    if not selective:
        return [(text, context.value_rule(keys.value, None), True)]
    first, *more = selective.values()
    if more or shape.least > len(shape.required) + 1:
        raise first.site.unsupported(
            "not, oneOf or if asks for several undeclared keys, one with a value that breaks it; "
            "use anyOf, or tell the branches apart by a required property"
        )
    special = logic.all_of(keys.value, first.value)
    return [
        (text, context.value_rule(special, None), True),
        (text, context.value_rule(keys.value, None), False),
    ]

"""Rules for an object shape.

The keys that the shape names become the members of a collection. All other keys are split into
classes, within each of which the same facts apply.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from grammarx.constraints.json_schema import strings
from grammarx.constraints.json_schema.containers import Context
from grammarx.constraints.json_schema.logic import Logic
from grammarx.constraints.json_schema.shapes import (
    ANY_STRING,
    ANYTHING,
    NOTHING,
    Node,
    Object,
    Shape,
    Shapes,
    String,
)
from grammarx.constraints.json_schema.text import spell
from grammarx.engine import ir

_ANY_KEY = strings.text(ANY_STRING, canonical=True, opened=True)
_MAX_CLASSES = 64
"""The kernel's limit."""


class _KeyClass(NamedTuple):
    keys: Shapes
    value: Node
    is_declared: bool
    within: tuple[int, ...] = ()
    """The indexes of the facts in `some` whose keys include the class."""


def object_rules(shape: Object, context: Context) -> Iterator[int]:
    logic = context.logic
    is_closed = shape.lists_keys and not context.options.extra_keys
    names = dict(shape.declared)
    for entries in shape.every + shape.some:
        if entries.skipped is not shape.members:
            names |= {key: False for key in entries.skipped if key not in names}
    if not names.keys() >= shape.members.keys():
        names |= {key: False for key in shape.members if key not in names}
    if not names.keys() >= shape.required:
        names |= dict.fromkeys(sorted(shape.required - names.keys()), False)
    classes = _key_classes(shape, logic, is_closed)
    for case, pending in _cases(shape, names, logic) if shape.some else [(shape, ())]:
        if case.most is not None and case.least > case.most:
            continue
        members = _members(case, names, context, is_closed)
        for chosen in product(*(_classes_for(shape, fact, classes, logic) for fact in pending)):
            logic.spend(len(members) // 4 + 1 if shape.some else 0)
            others = [
                (_key_text(each.keys), context.rule(each.value), index in chosen)
                for index, each in enumerate(classes)
            ]
            yield context.grammar.collection(
                *context.layout.object, context.layout.link, members, others, case.least, case.most
            )


def _members(
    shape: Object, names: dict[str, bool], context: Context, is_closed: bool
) -> list[tuple[bytes, int | None, bool, bool]]:
    logic, keeps_order = context.logic, not context.options.any_order
    members: list[tuple[bytes, int | None, bool, bool]] = []
    for key, ordered in names.items():
        node = logic.value_of(shape, key, sure=True)
        if is_closed and key not in shape.declared and not _is_declared(shape, key, logic):
            node = NOTHING
        is_required = key in shape.required
        members.append((spell(key)[1:], context.rule(node), is_required, ordered and keeps_order))
    return members


def _is_declared(shape: Object, key: str, logic: Logic) -> bool:
    return any(each.declares and logic.has_key(each.keys, key, True) for each in shape.every)


def _key_classes(shape: Object, logic: Logic, is_closed: bool) -> list[_KeyClass]:
    classes = [_KeyClass((ANY_STRING,), ANYTHING, not is_closed)]
    for index, entries in enumerate(shape.every + shape.some, -len(shape.every)):
        split = []
        for each in classes:
            inside = each.keys
            if entries.keys is not ANYTHING:
                inside = _spellable(logic.restrict(each.keys, entries.keys), logic)
                outside = _spellable(logic.restrict(each.keys, logic.negation(entries.keys)), logic)
                split += [each._replace(keys=outside)] if outside else []
            if inside and index >= 0:
                split.append(each._replace(keys=inside, within=(*each.within, index)))
            elif inside and (value := logic.all_of(each.value, entries.value)) is not NOTHING:
                split.append(_KeyClass(inside, value, each.is_declared or entries.declares))
        classes = _merged(split) if len(split) > 1 else split
        if len(classes) > _MAX_CLASSES:
            raise entries.site.unsupported(
                f"the object's patterns split its keys into over {_MAX_CLASSES} overlapping "
                "classes; anchor them with ^ and $, or merge them"
            )
    return [each for each in classes if each.is_declared]


def _merged(classes: list[_KeyClass]) -> list[_KeyClass]:
    keys: dict[tuple[Node, bool, tuple[int, ...]], list[Shape]] = {}
    for each in classes:
        keys.setdefault((each.value, each.is_declared, each.within), []).extend(each.keys)
    return [_KeyClass(shapes, *facts) for facts, shapes in keys.items()]


def _spellable(keys: Shapes, logic: Logic) -> Shapes:
    return [shape for shape in keys if not logic.is_empty(shape)]


def _key_text(keys: Shapes) -> ir.Expr:
    if keys[0] is ANY_STRING:
        return _ANY_KEY
    texts = [strings.text(each, True, opened=True) for each in keys if isinstance(each, String)]
    return texts[0] if len(texts) == 1 else ir.either(texts)


def _cases(
    shape: Object, names: dict[str, bool], logic: Logic
) -> list[tuple[Object, tuple[int, ...]]]:
    """Each way to meet the facts in `some` by named keys, and the facts left for other keys."""
    cases: list[tuple[Object, tuple[int, ...]]] = [(replace(shape, some=()), ())]
    for fact, entries in enumerate(shape.some):
        ways = [
            Object({key: entries.value}, frozenset([key]))
            for key in names
            if key not in entries.skipped and logic.has_key(entries.keys, key, sure=True)
        ]
        grown = []
        for case, pending in cases:
            # A key that is required anyway, with a value that fits anyway, settles the fact.
            if any(_is_settled(case, way, logic) for way in ways):
                grown.append((case, pending))
            else:
                met = logic.intersect((case,), ways)
                grown += [(each, pending) for each in met if isinstance(each, Object)]
                grown.append((case, (*pending, fact)))
        cases = grown
    return cases


def _is_settled(case: Object, way: Object, logic: Logic) -> bool:
    [(key, value)] = way.members.items()
    return key in case.required and _implies(logic.value_of(case, key, sure=False), value, logic)


def _implies(node: Node, consequence: Node, logic: Logic) -> bool:
    return logic.is_unsatisfiable(logic.all_of(node, logic.negation(consequence)))


def _classes_for(shape: Object, fact: int, classes: list[_KeyClass], logic: Logic) -> list[int]:
    """The classes in which any one entry meets `shape.some[fact]`."""
    entries, found = shape.some[fact], []
    for index, each in enumerate(classes):
        if fact not in each.within:
            continue
        if logic.is_unsatisfiable(logic.all_of(each.value, entries.value)):
            continue
        if not _implies(each.value, entries.value, logic):
            raise entries.site.unsupported(
                "not, oneOf or if asks for some undeclared key whose value breaks it; use anyOf, "
                "or tell the branches apart by a required property"
            )
        found.append(index)
    return found

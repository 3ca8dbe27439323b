"""An object shape's keys: those that it names, and classes of others that are treated alike."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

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
)

_MAX_CLASSES = 64
"""The kernel's limit."""


class KeyClass(NamedTuple):
    keys: Shapes
    value: Node
    is_declared: bool
    within: tuple[int, ...] = ()
    """The indexes of the facts in `some` whose keys include the class."""


_ANY_OTHER_KEY = KeyClass((ANY_STRING,), ANYTHING, True)


def named_keys(shape: Object) -> dict[str, bool]:
    """Every key that the shape mentions, and whether it keeps its place in this order."""
    names = dict(shape.declared)
    mentions: list[Mapping[str, object]] = [shape.members]
    for entries in shape.every + shape.some:
        mentions.append(entries.skipped)
    for mentioned in mentions:
        if not names.keys() >= mentioned.keys():
            names |= {key: False for key in mentioned if key not in names}
    if not names.keys() >= shape.required:
        names |= dict.fromkeys(sorted(shape.required - names.keys()), False)
    return names


def named_values(shape: Object, names: Mapping[str, bool], context: Context) -> dict[str, Node]:
    """The values that each of these keys may have."""
    members = shape.members
    # Mostly each key is declared, and has no rule but its own.
    is_plain = len(members) == len(names) == len(shape.declared)
    for entries in shape.every:
        is_plain = is_plain and entries.skipped is members
    return dict(members) if is_plain else {key: _value_of(shape, key, context) for key in names}


def _value_of(shape: Object, key: str, context: Context) -> Node:
    logic = context.logic
    if (
        key in shape.declared
        or _is_open(shape, context)
        or any(each.declares and logic.has_key(each.keys, key, True) for each in shape.every)
    ):
        return logic.value_of(shape, key, sure=True)
    return NOTHING


def _is_open(shape: Object, context: Context) -> bool:
    return context.options.extra_keys or not shape.lists_keys


def key_classes(shape: Object, context: Context) -> list[KeyClass]:
    """The keys other than `named_keys` that may appear."""
    logic = context.logic
    is_open = _is_open(shape, context)
    if not (shape.every or shape.some):
        return [_ANY_OTHER_KEY] if is_open else []
    if not shape.some and any(e.keys is ANYTHING and e.value is NOTHING for e in shape.every):
        return []  # As under `additionalProperties: false`.
    classes = [KeyClass((ANY_STRING,), ANYTHING, is_open)]
    for index, entries in enumerate(shape.every + shape.some, -len(shape.every)):
        split = []
        for each in classes:
            inside = each.keys
            if entries.keys is not ANYTHING:
                inside = _part(each.keys, entries.keys, logic)
                outside = _part(each.keys, logic.negation(entries.keys), logic)
                split += [each._replace(keys=outside)] if outside else []
            if inside and index >= 0:
                split.append(each._replace(keys=inside, within=(*each.within, index)))
            elif inside and (value := logic.all_of(each.value, entries.value)) is not NOTHING:
                split.append(KeyClass(inside, value, each.is_declared or entries.declares))
        classes = _merged(split) if len(split) > 1 else split
        if len(classes) + len(shape.some) > _MAX_CLASSES:
            raise entries.site.unsupported(
                f"the object's patterns split its keys into over {_MAX_CLASSES} classes; anchor "
                "them with ^ and $ so that they do not overlap, or merge them"
            )
    return [each for each in classes if each.is_declared]


def _part(keys: Shapes, node: Node, logic: Logic) -> Shapes:
    return [shape for shape in logic.restrict(keys, node) if not logic.is_empty(shape)]


def _merged(classes: list[KeyClass]) -> list[KeyClass]:
    keys: dict[tuple[Node, bool, tuple[int, ...]], list[Shape]] = {}
    for each in classes:
        keys.setdefault((each.value, each.is_declared, each.within), []).extend(each.keys)
    return [KeyClass(shapes, *facts) for facts, shapes in keys.items()]

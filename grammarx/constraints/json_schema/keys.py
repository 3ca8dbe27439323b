"""An object shape's keys: those that it names, and classes of others that are treated alike."""

from __future__ import annotations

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
from grammarx.engine import ir

_ANY_KEY = strings.text(ANY_STRING, canonical=True, opened=True)
_MAX_CLASSES = 64
"""The kernel's limit."""


class KeyClass(NamedTuple):
    keys: Shapes
    value: Node
    is_declared: bool
    within: tuple[int, ...] = ()
    """The indexes of the facts in `some` whose keys include the class."""

    def text(self) -> ir.Expr:
        """The keys, from after the opening quote."""
        if self.keys[0] is ANY_STRING:
            return _ANY_KEY
        shapes = [each for each in self.keys if isinstance(each, String)]
        texts = [strings.text(each, canonical=True, opened=True) for each in shapes]
        return texts[0] if len(texts) == 1 else ir.either(texts)


def named_keys(shape: Object) -> dict[str, bool]:
    """Every key that the shape mentions, and whether it keeps its place in this order."""
    names = dict(shape.declared)
    for mentioned in (shape.members, *(each.skipped for each in shape.every + shape.some)):
        if not names.keys() >= mentioned.keys():
            names |= {key: False for key in mentioned if key not in names}
    if not names.keys() >= shape.required:
        names |= dict.fromkeys(sorted(shape.required - names.keys()), False)
    return names


def value_of(shape: Object, key: str, context: Context) -> Node:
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
    classes = [KeyClass((ANY_STRING,), ANYTHING, _is_open(shape, context))]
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

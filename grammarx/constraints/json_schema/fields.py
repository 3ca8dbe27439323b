"""Constraints on a schema's strings: in place as `x-grammarx`, or by a pointer into the value.

A constraint governs the strings at its place and lets other values pass, as `pattern` does. But it
is never idle: where any value may stand it asks for a string, and where none may it is refused.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from typing import Any

from grammarx.constraints.base import Constraint
from grammarx.constraints.json_schema.document import Document, Site
from grammarx.constraints.json_schema.governed import Governed
from grammarx.constraints.json_schema.keywords import CONSTRAINT, FIELDS
from grammarx.constraints.json_schema.logic import Logic
from grammarx.constraints.json_schema.shapes import (
    ANY_SHAPES,
    ANY_STRING,
    ANYTHING,
    NOTHING,
    Array,
    Entries,
    Node,
    Object,
    Shape,
    Shapes,
    String,
)
from grammarx.engine.brief import brief
from grammarx.errors import InvalidConstraintError, UnsupportedError

_EVERY = "*"
_POINTER = re.compile("(?:/(?:[^~/]|~[01])*)*")
_INDEX = re.compile("0|[1-9][0-9]{0,3}")  # Each item before it costs a rule.
_SCALARS = [shape for shape in ANY_SHAPES if not isinstance(shape, Array | Object)]


def add_fields(schema: Any, fields: object) -> Any:
    """The schema with these constraints stored at its root, so that its text says everything."""
    if not isinstance(fields, Mapping) or not all(
        isinstance(pointer, str) and isinstance(each, Constraint)
        for pointer, each in fields.items()
    ):
        raise InvalidConstraintError(
            'fields must map JSON pointers to constraints, as in {"/items/*/code": Regex(...)}, '
            f"not {brief(fields)}"
        )
    root = {} if schema is True else schema
    if not fields or not isinstance(root, Mapping):
        return schema
    stored = dict(root.get(FIELDS) or {})
    for pointer, constraint in fields.items():
        _steps(pointer)
        if pointer in stored:
            raise _refusal(pointer, "the schema has a constraint for it already; join them with &")
        stored[pointer] = constraint.to_json()
    return {**root, FIELDS: stored}


def in_place(site: Site) -> Constraint:
    return site.document.constraint(site, site.schema[CONSTRAINT])


def governed(logic: Logic, shapes: Shapes, site: Site) -> Shapes:
    """The part of `shapes` that satisfies the `x-grammarx` at this site."""
    wanted = _wanted([shapes], Governed(in_place(site), logic.limits, site.unsupported))
    return logic.intersect(shapes, wanted)


def _wanted(branches: list[Shapes], language: Governed) -> Shapes:
    """What the constraint allows at a place, given what each branch of the schema allows there."""
    kinds = [set(map(type, shapes)) for shapes in branches]
    if not any(String in each for each in kinds):
        raise language.refusal("a constraint governs strings, and the value there is never one")
    strings = String(wanted=(language,))
    if all(each == set(map(type, ANY_SHAPES)) for each in kinds):
        return (strings,)
    return [strings if shape is ANY_STRING else shape for shape in ANY_SHAPES]


def by_pointer(document: Document) -> dict[str, Constraint]:
    root = document.root.root
    stored = root.get(FIELDS, {}) if type(root) is dict else {}
    site = Site(document, root, FIELDS)
    return {pointer: document.constraint(site, each) for pointer, each in stored.items()}


def with_fields(logic: Logic, root: Node, document: Document) -> Node:
    """The part of the whole value that satisfies each constraint that has a pointer."""
    result, site = root, Site(document, document.root.root, FIELDS)
    for pointer, constraint in by_pointer(document).items():
        steps, refusal = _steps(pointer), partial(_refusal, pointer)
        if not (branches := _shapes_at(logic, root, steps)):
            raise refusal("the schema declares no such place; correct the pointer")
        node = Node(_wanted(branches, Governed(constraint, logic.limits, refusal)))
        for step in reversed(steps):
            node = Node([*_SCALARS, *_holding(step, node, site)])
        result = logic.all_of(result, node)
    return result


def _refusal(pointer: str, problem: str) -> UnsupportedError:
    message = f"fields[{pointer!r}] cannot be enforced: {problem}"
    return UnsupportedError(message, feature="fields", pointer=pointer)


def _steps(pointer: str) -> list[str]:
    if not _POINTER.fullmatch(pointer):
        raise InvalidConstraintError(
            f'a key of fields must be a JSON pointer, such as "/items/*/name", not {brief(pointer)}'
        )
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def _holding(step: str, node: Node, site: Site) -> tuple[Array, Object]:
    """The containers whose value at this step, if they have one, satisfies the node."""
    if step == _EVERY:
        return Array(rest=node), Object(every=(Entries(ANYTHING, {}, node, site),))
    prefix = (*[ANYTHING] * int(step), node) if _INDEX.fullmatch(step) else ()
    return Array(prefix), Object({step: node})


def _shapes_at(logic: Logic, root: Node, steps: list[str]) -> list[Shapes]:
    branches = [logic.shapes(root)]
    for step in steps:
        nodes = (node for shape in chain(*branches) for node in _inside(logic, shape, step))
        branches = [logic.shapes(node) for node in dict.fromkeys(nodes)]
    return branches


def _inside(logic: Logic, shape: Shape, step: str) -> Iterator[Node]:
    """A key that is merely not forbidden does not count, so that a misspelt one is noticed."""
    if isinstance(shape, Array):
        if step == _EVERY:
            yield from (*shape.prefix, shape.rest)
        elif _INDEX.fullmatch(step):
            yield shape.item(int(step))
    elif isinstance(shape, Object):
        described = [each for each in shape.every if each.declares and each.value is not NOTHING]
        if step == _EVERY:
            yield from (logic.value_of(shape, key, sure=False) for key in shape.declared)
            yield from (each.value for each in described)
            if not (shape.lists_keys or described):
                yield ANYTHING
        elif (
            step in shape.declared
            or not shape.lists_keys
            or any(logic.has_key(each.keys, step, False) for each in described)
        ):
            yield logic.value_of(shape, step, sure=False)


def constraints_at(logic: Logic, root: Node, pointer: str) -> list[Constraint]:
    """Those that govern the string at this pointer, in some branch of the schema."""
    strings = [
        each
        for each in chain(*_shapes_at(logic, root, _steps(pointer)))
        if isinstance(each, String)
    ]
    return [
        each.constraint for shape in strings for each in shape.wanted if isinstance(each, Governed)
    ]


def change_constraints(document: Document, change: Callable[[Constraint], Constraint]) -> None:
    """Edit the document in place."""
    for schema, _ in document.subschemas():
        if CONSTRAINT in schema:
            schema[CONSTRAINT] = change(in_place(Site(document, schema, CONSTRAINT))).to_json()
    for pointer, constraint in by_pointer(document).items():
        document.root.root[FIELDS][pointer] = change(constraint).to_json()

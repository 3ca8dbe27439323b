"""`oneOf`: each branch, less the other branches that it overlaps.

Comparing all pairs would be quadratic, so shapes are first filed under their *tags*: the values
that they list, or those of the property that best tells the objects apart.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable

from grammarx.constraints.json_schema.logic import Logic
from grammarx.constraints.json_schema.shapes import (
    Array,
    Constant,
    Object,
    Shape,
    Shapes,
)


def exactly_one(logic: Logic, context: Shapes, branches: list[Shapes]) -> Shapes:
    """The part of `context` that lies in exactly one branch."""
    entries = [(index, shape) for index, shapes in enumerate(branches) for shape in shapes]
    key = _best_tag_key(logic, [shape for _, shape in entries if isinstance(shape, Object)])
    tags = [_tags(logic, shape, key) for _, shape in entries]
    by_type: dict[type, list[int]] = defaultdict(list)
    by_tag: dict[tuple[type, Hashable], list[int]] = defaultdict(list)
    for position, (_, shape) in enumerate(entries):
        by_type[type(shape)].append(position)
        for tag in tags[position] or [None]:
            by_tag[type(shape), tag].append(position)

    kept: list[Shape] = []
    for (index, shape), own_tags in zip(entries, tags, strict=True):
        inside = logic.intersect(context, (shape,))
        if not inside:
            continue
        near = by_type[type(shape)]
        if own_tags:
            near = sorted({p for tag in (None, *own_tags) for p in by_tag[type(shape), tag]})
        logic.spend(len(near) // 4)
        kept += logic.subtract(inside, [entries[p][1] for p in near if entries[p][0] != index])
    return kept


def _listed(shape: Shape) -> Collection[Hashable] | None:
    if isinstance(shape, Constant):
        return (shape,)
    return None if isinstance(shape, Array | Object) else shape.values


def _tags(logic: Logic, shape: Shape, key: str | None) -> Collection[Hashable] | None:
    if not isinstance(shape, Object):
        return _listed(shape)
    if key is None or key not in shape.required or key not in shape.members:
        return None
    options = list(map(_listed, logic.shapes_if_known(shape.members[key]) or ()))
    if None in options:
        return None
    return [tag for option in options for tag in option or ()]


def _best_tag_key(logic: Logic, objects: list[Object]) -> str | None:
    shared = Counter(key for shape in objects for key in sorted(shape.required))
    variety = {
        key: len({tag for shape in objects for tag in _tags(logic, shape, key) or ()})
        for key, count in shared.most_common(8)
        if count > 1
    }
    return max(variety, key=variety.__getitem__, default=None)

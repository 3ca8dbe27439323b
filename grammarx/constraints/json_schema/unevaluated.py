"""`unevaluatedProperties` and `unevaluatedItems`, from what each shape says it has evaluated.

More evaluation never makes an instance invalid. So it is enough that the shapes cover each set of
branches that can succeed together, without saying that the other branches fail.
"""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from grammarx.constraints.json_schema.document import Site
from grammarx.constraints.json_schema.logic import Logic
from grammarx.constraints.json_schema.shapes import (
    ANY_STRING,
    ANYTHING,
    Array,
    Entries,
    Node,
    Object,
    Shape,
    Shapes,
)


def any_combination(logic: Logic, context: Shapes, branches: list[Node]) -> Shapes:
    """`anyOf`, with a shape for each set of branches."""
    kept: list[Shape] = []
    for branch in branches:
        together = logic.restrict([s for s in kept if isinstance(s, Array | Object)], branch)
        kept += [*logic.restrict(context, branch), *together]
    return kept


def close_object(logic: Logic, shape: Shape, node: Node, site: Site) -> Shape:
    if not isinstance(shape, Object) or ANY_STRING in shape.evaluated:
        return shape
    names = {name: None for keys in shape.evaluated for name in sorted(keys.values or ())}
    patterns = [keys for keys in shape.evaluated if keys.values is None]
    keys = Node(logic.subtract((ANY_STRING,), patterns)) if patterns else ANYTHING
    rest = Entries(keys, names, node, site, declares=True)
    return replace(shape, every=(*shape.every, rest), evaluated=(ANY_STRING,))


def close_array(logic: Logic, shape: Shape, node: Node) -> Shape:
    if not isinstance(shape, Array) or shape.evaluated is None:
        return shape
    neither = reduce(logic.all_of, map(logic.negation, (node, *shape.evaluated_by)))
    closing = Array((ANYTHING,) * shape.evaluated, logic.negation(neither), evaluated=None)
    return logic.meet(shape, closing) or shape

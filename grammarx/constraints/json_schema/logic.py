"""Intersection, union and subtraction of schemas in normal form.

Every operation is exact. Emptiness is only ever used to drop a shape, or to skip a subtraction,
so it may answer "perhaps not" whenever it gives up: the kernel finds what is really dead.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping

from grammarx.constraints.json_schema import numbers, strings
from grammarx.constraints.json_schema.shapes import (
    ANY_ARRAY,
    ANY_NUMBER,
    ANY_OBJECT,
    ANY_SHAPES,
    ANY_STRING,
    ANYTHING,
    NOTHING,
    Array,
    Constant,
    Count,
    Node,
    Number,
    Object,
    Shape,
    Shapes,
    String,
    lengths_outside,
    smaller,
)
from grammarx.engine.limits import Limits

_PROBE_DEPTH = 4
"""How many levels of values the test for emptiness looks into."""
_MAX_NESTED_PROBES = 6
"""How often that test may start again inside itself, which bounds the Python stack."""

_UNCONSTRAINED = {id(shape) for shape in (ANY_NUMBER, ANY_STRING, ANY_ARRAY, ANY_OBJECT)}


class CycleError(Exception):
    """A node's shapes were needed while they were being worked out."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes
        """That node, then all that were being worked out, innermost first."""


class Logic:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._work = 0
        self._probes = 0
        self._expanding: dict[Node, None] = {}
        self._intersections: dict[tuple[Node, ...], Node] = {}
        self._negations: dict[Node, Node] = {ANYTHING: NOTHING, NOTHING: ANYTHING}
        self._empty: dict[tuple[Node, int], bool] = {}

    def spend(self, work: int) -> None:
        self._work += work
        if self._work > self.limits.max_schema_work:
            what = "the work of splitting this schema into cases"
            self.limits._check("max_schema_work", self._work, what)

    def all_of(self, first: Node, second: Node) -> Node:
        if first is second or second is ANYTHING or first is NOTHING:
            return first
        if first is ANYTHING or second is NOTHING:
            return second
        parts = tuple(dict.fromkeys((first.parts or (first,)) + (second.parts or (second,))))
        if parts not in self._intersections:
            self.spend(2 + len(parts) // 8)
            negated = {part.negates for part in parts}
            node = Node() if negated.isdisjoint(parts) else NOTHING
            if node is not NOTHING:
                node.parts = parts
            self._intersections[parts] = node
        return self._intersections[parts]

    def negation(self, node: Node) -> Node:
        if node.negates is not None:
            return node.negates
        if node not in self._negations:
            self._negations[node] = Node()
            self._negations[node].negates = node
        return self._negations[node]

    def shapes(self, node: Node) -> Shapes:
        if node.shapes is not None:
            return node.shapes
        if node.expand and node.is_flat:
            node.shapes = node.expand()
        elif node in self._expanding or self._probes > _MAX_NESTED_PROBES:
            raise CycleError([node, *reversed(self._expanding)])
        else:
            self._expanding[node] = None
            try:
                depth = len(self._expanding) - 1 if not self._probes else 0
                self.limits._check("max_depth", depth, "a chain of subschemas and references")
                node.shapes = node.expand() if node.expand else self._derive(node)
            finally:
                del self._expanding[node]
        # It refers back to the reader, which would leave all this to the cycle collector.
        node.expand = None
        return node.shapes

    def _derive(self, node: Node) -> Shapes:
        # A long `allOf` narrows a property one step at a time, so start from the last step.
        before = self._intersections.get(node.parts[:-1])
        if before is not None and before.shapes is not None:
            return self.restrict(before.shapes, node.parts[-1])
        return self.restrict(ANY_SHAPES, node)

    def restrict(self, shapes: Shapes, node: Node) -> Shapes:
        """The part of `shapes` that satisfies `node`."""
        if node.parts:
            # Subtracting last spares most of the complement.
            for part in sorted(node.parts, key=lambda part: part.negates is not None):
                shapes = self.restrict(shapes, part)
            return shapes
        if node.negates is None:
            return self.intersect(shapes, self.shapes(node))
        if not node.negates.parts:
            return self.subtract(shapes, self.shapes(node.negates))
        return self.restrict_to_any(shapes, list(map(self.negation, node.negates.parts)))

    def restrict_to_any(self, shapes: Shapes, nodes: list[Node]) -> Shapes:
        """The part of `shapes` that satisfies at least one of the nodes."""
        kept: list[Shape] = []
        for shape in shapes:
            pieces: list[Shape] = []
            for node in nodes:
                pieces += self.restrict((shape,), node)
            kept += [shape] if any(piece is shape for piece in pieces) else pieces
        return kept

    def intersect(self, left: Shapes, right: Shapes) -> Shapes:
        if left is ANY_SHAPES or right is ANY_SHAPES:
            return right if left is ANY_SHAPES else left
        self.spend(len(left) * len(right) // 16)
        kept = []
        for a in left:
            same_type = [b for b in right if type(b) is type(a)]
            for b in same_type:
                shape = self.meet(a, b)
                if shape is not None and (
                    shape is a
                    or shape is b
                    or len(same_type) == 1 == len(left)
                    or not self.is_empty(shape)
                ):
                    kept.append(shape)
        return kept

    def subtract(self, shapes: Shapes, removed: Shapes) -> Shapes:
        for other in removed:
            kept: list[Shape] = []
            self.spend(len(shapes) // 8)
            for shape in shapes:
                if type(shape) is not type(other) or self.overlap(shape, other) is None:
                    kept.append(shape)
                else:
                    pieces = (self.overlap(shape, piece) for piece in self._outside(shape, other))
                    kept += [piece for piece in pieces if piece is not None]
            shapes = kept
        return shapes

    def overlap(self, a: Shape, b: Shape) -> Shape | None:
        """The intersection of two shapes, or None if it can be shown to be empty."""
        shape = self.meet(a, b)
        return None if shape is None or self.is_empty(shape) else shape

    def meet(self, a: Shape, b: Shape) -> Shape | None:
        """The intersection of two shapes, or None if it is plainly empty."""
        if type(a) is not type(b):
            return None
        if a is b or id(b) in _UNCONSTRAINED:
            return a
        if id(a) in _UNCONSTRAINED:
            return b
        if isinstance(a, Object) and isinstance(b, Object):
            return self._meet_objects(a, b)
        if isinstance(a, Array) and isinstance(b, Array):
            return self._meet_arrays(a, b)
        if isinstance(a, String) and isinstance(b, String):
            self.spend(4 + (len(a.values or a.excluded) + len(b.values or b.excluded)) // 8)
            return strings.intersect(a, b)
        if isinstance(a, Number) and isinstance(b, Number):
            self.spend(4 + (len(a.values or a.excluded) + len(b.values or b.excluded)) // 8)
            return numbers.intersect(a, b)
        return None

    def _meet_arrays(self, a: Array, b: Array) -> Array | None:
        least, most = max(a.least, b.least), smaller(a.most, b.most)
        length = max(len(a.prefix), len(b.prefix))
        self.spend(4 + length + len(a.counts) + len(b.counts))
        if most is not None and least > most:
            return None
        return Array(
            tuple(self.all_of(a.item(index), b.item(index)) for index in range(length)),
            self.all_of(a.rest, b.rest),
            least,
            most,
            tuple(dict.fromkeys(a.counts + b.counts)),
            a.unique or b.unique,
            a.repeating or b.repeating,
            None if a.evaluated is None or b.evaluated is None else max(a.evaluated, b.evaluated),
            a.evaluated_by + b.evaluated_by,
        )

    def _meet_objects(self, a: Object, b: Object) -> Object | None:
        self.spend(4 + len(b.members) + (len(a.members) + len(a.required)) // 8)
        members = dict(a.members)
        for key, node in b.members.items():
            members[key] = self.all_of(members[key], node) if key in members else node
        required = a.required | b.required
        least, most = max(a.least, b.least), smaller(a.most, b.most)
        if most is not None and max(least, len(required)) > most:
            return None
        if NOTHING in map(members.get, required):
            return None
        return Object(
            members,
            required,
            _merge_order(a.declared, b.declared),
            a.every + b.every,
            a.some + b.some,
            least,
            most,
            a.lists_keys or b.lists_keys,
            a.evaluated + b.evaluated,
        )

    def _outside(self, shape: Shape, other: Shape) -> Iterable[Shape]:
        """Shapes that cover all of `shape` that is not in `other`, and none of `other`."""
        if isinstance(other, Constant):
            return ()
        if isinstance(other, Number):
            return numbers.complement(other)
        if isinstance(other, String):
            return strings.complement(other)
        if isinstance(other, Array):
            return self._outside_array(other)
        assert isinstance(shape, Object)
        return self._outside_object(shape, other)

    def _outside_array(self, other: Array) -> Iterator[Array]:
        for least, most in lengths_outside(other.least, other.most):
            yield Array(least=least, most=most)
        for index, node in enumerate(other.prefix):
            if node is not ANYTHING:
                yield Array((*[ANYTHING] * index, self.negation(node)), least=index + 1)
        start = len(other.prefix)
        if other.rest is NOTHING:
            yield Array(least=start + 1)
        elif other.rest is not ANYTHING:
            yield Array(counts=(Count(self.negation(other.rest), start, 1, None),))
        for count in other.counts:
            for least, most in lengths_outside(count.least, count.most):
                if most == 0:
                    yield Array((ANYTHING,) * count.start, self.negation(count.node))
                else:
                    yield Array(counts=(count._replace(least=least, most=most),))
        if other.unique:
            yield Array(least=2, repeating=other.unique)
        if other.repeating:
            yield Array(unique=other.repeating)

    def _outside_object(self, shape: Object, other: Object) -> Iterator[Object]:
        for least, most in lengths_outside(other.least, other.most):
            yield Object(least=least, most=most)
        # A piece that keeps the tags of `other` is not split again by a branch with other tags.
        tags = {key: node for key, node in other.members.items() if self._is_tag(node)}
        kept: dict[str, Node] = {}
        for key in dict.fromkeys([*tags, *sorted(other.required), *other.members]):
            node = other.members.get(key, ANYTHING)
            wrong = NOTHING if node is shape.members.get(key) else self.negation(node)
            present = other.required.intersection(kept)
            if key in other.required:
                yield Object(kept | {key: wrong}, present)
            elif wrong is not NOTHING:
                yield Object(kept | {key: wrong}, present | {key})
            if key in tags:
                kept = kept | {key: node}
        for entries in other.every:
            if entries.value is not ANYTHING and not any(entries is own for own in shape.every):
                yield Object(kept, some=(entries._replace(value=self.negation(entries.value)),))
        for entries in other.some:
            failing = entries._replace(value=self.negation(entries.value), declares=False)
            yield Object(kept, every=(failing,))

    def _is_tag(self, node: Node) -> bool:
        """Whether it allows just one string."""
        shapes = self.shapes_if_known(node) if node.is_flat else None
        if not shapes or len(shapes) > 1:
            return False
        return isinstance(shapes[0], String) and len(shapes[0].values or ()) == 1

    def value_of(self, shape: Object, key: str, sure: bool) -> Node:
        """Values that are surely allowed under a key or, without `sure`, all that may be."""
        node = shape.members.get(key, ANYTHING)
        for entries in shape.every:
            if key not in entries.skipped and self.has_key(entries.keys, key, not sure):
                node = self.all_of(node, entries.value)
        return node

    def has_key(self, keys: Node, key: str, sure: bool) -> bool:
        return keys is ANYTHING or any(
            isinstance(shape, String) and strings.holds(shape, key, sure)
            for shape in self.shapes(keys)
        )

    def is_empty(self, shape: Shape) -> bool:
        """True only if no value has the shape."""
        if isinstance(shape, Constant | Number):
            return False
        if isinstance(shape, String):
            self.spend(8 * len(shape.wanted + shape.unwanted))
            return strings.is_empty(shape)
        # A tag that tells two objects apart is usually at the top, so look there first.
        return self._probe(lambda: any(self._is_void(shape, d) for d in (0, _PROBE_DEPTH)))

    def is_unsatisfiable(self, node: Node) -> bool:
        """True only if no value satisfies the node."""
        return self._probe(lambda: self._has_no_value(node, _PROBE_DEPTH))

    def shapes_if_known(self, node: Node) -> Shapes | None:
        """The node's shapes, unless they depend on some that are still being worked out."""
        self._probe(lambda: self._has_no_value(node, 0))
        return node.shapes

    def _probe(self, test: Callable[[], bool]) -> bool:
        self._probes += 1
        try:
            return test()
        except CycleError:
            return False
        finally:
            self._probes -= 1

    def _has_no_value(self, node: Node, depth: int) -> bool:
        if (node, depth) not in self._empty:
            try:
                shapes = self.shapes(node)
            except CycleError:
                return False
            self._empty[node, depth] = not shapes or (
                depth > 0 and all(self._is_void(shape, depth - 1) for shape in shapes)
            )
        return self._empty[node, depth]

    def _is_void(self, shape: Shape, depth: int) -> bool:
        if isinstance(shape, Constant | Number | String):
            return self.is_empty(shape)
        if isinstance(shape, Array):
            length = min(shape.least, len(shape.prefix) + 1)
            needs = [[shape.item(index)] for index in range(length)]
            needs += [
                [
                    self.all_of(item, count.node)
                    for item in (*shape.prefix[count.start :], shape.rest)
                ]
                for count in shape.counts
                if count.least
            ]
        else:
            needs = [[self.value_of(shape, key, sure=False)] for key in sorted(shape.required)]
            needs += [self._candidates(shape, index) for index in range(len(shape.some))]
        self.spend(1 + len(needs))
        return any(all(self._has_no_value(node, depth) for node in need) for need in needs)

    def _candidates(self, shape: Object, index: int) -> list[Node]:
        """Nodes that cover every value with which an entry could satisfy `shape.some[index]`."""
        wanted = shape.some[index]
        named = dict.fromkeys(shape.members)
        other = wanted.value
        for entries in shape.every:
            keys = self.all_of(wanted.keys, self.negation(entries.keys))
            if not any(isinstance(s, String) and not self.is_empty(s) for s in self.shapes(keys)):
                named |= dict.fromkeys(entries.skipped)
                other = self.all_of(other, entries.value)
        self.spend(len(named))
        return [other] + [
            self.all_of(self.value_of(shape, key, sure=False), wanted.value)
            for key in named
            if key not in wanted.skipped and self.has_key(wanted.keys, key, sure=False)
        ]


def _merge_order(first: Mapping[str, bool], second: Mapping[str, bool]) -> Mapping[str, bool]:
    if not first or not second:
        return first or second
    merged = dict(first)
    for key, ordered in second.items():
        if not merged.get(key):
            merged.pop(key, None)
            merged[key] = ordered
    return merged

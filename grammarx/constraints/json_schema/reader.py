"""From the keywords of a document's subschemas to nodes and shapes."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

from grammarx.constraints.json_schema import fields, scalar_keywords, unevaluated
from grammarx.constraints.json_schema.document import Document, Resource, Schema, Site
from grammarx.constraints.json_schema.keywords import (
    ASSERTIONS,
    CONSTRAINT,
    FIELDS,
    FINITE,
    FORMAT,
    NUMERAL,
    PATTERN_SYNTAX,
)
from grammarx.constraints.json_schema.logic import CycleError, Logic
from grammarx.constraints.json_schema.number_text import Numerals
from grammarx.constraints.json_schema.one_of import exactly_one
from grammarx.constraints.json_schema.scalar_keywords import count_range, read_pattern, read_values
from grammarx.constraints.json_schema.shapes import (
    ANY_ARRAY,
    ANY_INTEGER,
    ANY_NUMBER,
    ANY_OBJECT,
    ANY_SHAPES,
    ANY_STRING,
    ANYTHING,
    NOTHING,
    Array,
    Constant,
    Count,
    Entries,
    Node,
    Number,
    Object,
    Shape,
    Shapes,
    String,
)
from grammarx.errors import InvalidConstraintError, LimitError

_TYPES: dict[str, Shapes] = {
    "null": (Constant.NULL,),
    "boolean": (Constant.TRUE, Constant.FALSE),
    "integer": (ANY_INTEGER,),
    "number": (ANY_NUMBER,),
    "string": (ANY_STRING,),
    "array": (ANY_ARRAY,),
    "object": (ANY_OBJECT,),
}
_TYPE_NODES = {name: Node(shapes) for name, shapes in _TYPES.items()}
_ONLY_TYPE = frozenset(["type"])
_NON_OBJECTS = [shape for shape in ANY_SHAPES if shape is not ANY_OBJECT]
_NON_STRINGS = [shape for shape in ANY_SHAPES if shape is not ANY_STRING]
_EVERY_TYPE = [name for name in _TYPES if name != "integer"]

_NUMERIC = frozenset(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"])
_TYPE_KEYWORDS = {
    "null": frozenset(),
    "boolean": frozenset(),
    "integer": _NUMERIC,
    "number": _NUMERIC,
    "string": frozenset(["minLength", "maxLength", "pattern", "format", FORMAT]),
    "array": frozenset(["items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains"]),
    "object": frozenset(
        ["properties", "patternProperties", "additionalProperties", "propertyNames", "required"]
    )
    | {"minProperties", "maxProperties"},
}
_LEAF = _NUMERIC | _TYPE_KEYWORDS["string"] | {"type", "enum", "const", PATTERN_SYNTAX}
_LISTING = ("enum", "const")
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_DEPENDENCIES = ("dependencies", "dependentRequired", "dependentSchemas")
_OBJECT_SIZES = ("minProperties", "maxProperties")
_UNEVALUATED = frozenset(["unevaluatedItems", "unevaluatedProperties"])
_BESIDE_REFERENCE = frozenset(["$ref", CONSTRAINT, FINITE])
"""Up to draft 7, `$ref` hides all other keywords."""
_APPLICATORS = _UNEVALUATED.union(
    _BESIDE_REFERENCE, _REFERENCES, _DEPENDENCIES, [NUMERAL, "allOf", "anyOf", "oneOf", "not", "if"]
)


class _Scope(NamedTuple):
    resource: Resource
    dynamic: tuple[Resource, ...] = ()
    """The resources with dynamic anchors that were entered on the way here, outermost first."""
    tracked: bool = False
    """Whether an `unevaluated` keyword needs to know what this subschema evaluates."""

    def enter(self, resource: Resource) -> _Scope:
        is_new = resource.dynamic_anchors and resource not in self.dynamic
        return _Scope(resource, (*self.dynamic, resource) if is_new else self.dynamic, self.tracked)

    def untracked(self) -> _Scope:
        return _Scope(self.resource, self.dynamic) if self.tracked else self


class Reader:
    def __init__(self, document: Document, logic: Logic) -> None:
        self._document = document
        self._logic = logic
        self._nodes: dict[tuple[int, _Scope] | str, Node] = {}
        self.references: dict[Node, Site] = {}
        """The latest reference to each node that could be part of a loop."""

    def root(self) -> Node:
        resource = self._document.root
        node = self._node(resource.root, _Scope(resource).enter(resource))
        has_fields = type(resource.root) is dict and FIELDS in resource.root
        return fields.with_fields(self._logic, node, self._document) if has_fields else node

    def check_constraints(self) -> None:
        """Refuse a constraint on a string that is malformed or out of place."""
        document = self._document
        places = [each for each in document.subschemas() if CONSTRAINT in each[0]]
        fields.by_pointer(document)
        for schema, _ in places:
            fields.in_place(Site(document, schema, CONSTRAINT))
        # Compiling reports these. By then a limit may be higher, and a quote may have its source.
        with suppress(CycleError, InvalidConstraintError, LimitError):
            self.root()
            for schema, resource in places:
                self._logic.shapes(self._node(schema, _Scope(resource).enter(resource)))

    def _node(self, schema: Any, scope: _Scope, reference: Site | None = None) -> Node:
        document, aliases = self._document, 0
        while type(schema) is dict:
            if id(schema) in document.resources:
                scope = scope.enter(document.resources[id(schema)])
            used = ASSERTIONS[scope.resource.draft].intersection(schema)
            if used == _ONLY_TYPE and type(schema["type"]) is str:
                return _TYPE_NODES[schema["type"]]
            if "$ref" not in used:
                break
            if scope.resource.draft <= 7:
                used &= _BESIDE_REFERENCE
            if len(used) > 1:
                break
            reference = Site(document, schema, "$ref")
            if aliases > len(document.references):
                raise loop_error(reference)
            self._logic.spend(4 if aliases > 1 else 0)
            aliases += 1
            schema, scope = self._follow(reference, scope)
        else:
            return ANYTHING if schema else NOTHING
        if not used:
            return ANYTHING
        # Equal leaves share a node, so that they share a rule and cancel out in a subtraction.
        key = repr([(k, schema[k]) for k in used]) if used <= _LEAF else (id(schema), scope)
        node = self._nodes.get(key)
        if node is None:
            node = self._nodes[key] = Node()
            node.is_flat = used.isdisjoint(_APPLICATORS)
            expand = self._own if node.is_flat else self._combined
            node.expand = partial(expand, schema, used, scope)
        if reference and not node.is_flat:
            self.references[node] = reference
        return node

    def _follow(self, site: Site, scope: _Scope) -> tuple[Any, _Scope]:
        target, home = self._document.resolve(site, scope.resource)
        anchor = site.schema[site.keyword].partition("#")[2]
        if site.keyword != "$ref" and home.dynamic_anchors.get(anchor) is target:
            home = next((r for r in scope.dynamic if anchor in r.dynamic_anchors), home)
            target = home.dynamic_anchors[anchor]
        return target, scope if home is scope.resource else scope.enter(home)

    def _own(self, schema: Schema, used: frozenset[str], scope: _Scope) -> Shapes:
        """The shapes of all keywords but those that apply a subschema in place."""
        names = schema.get("type", _EVERY_TYPE)
        site = Site(self._document, schema, "type")
        shapes: list[Shape] = []
        for name in (names,) if type(names) is str else dict.fromkeys(names):
            if used.isdisjoint(_TYPE_KEYWORDS[name]):
                shapes += _TYPES[name]
            elif name == "object":
                shapes.append(self._object(site, used, scope))
            elif name == "array":
                shapes.append(self._array(site, used, scope))
            elif name == "string":
                shapes.append(scalar_keywords.read_string(site, self._logic.limits))
            else:
                shapes.append(scalar_keywords.read_number(site, name == "integer" or None))
        result: Shapes = shapes
        for keyword in () if used.isdisjoint(_LISTING) else _LISTING:
            if keyword in used:
                values = schema["enum"] if keyword == "enum" else [schema["const"]]
                listed = read_values(values, Site(self._document, schema, keyword))
                result = self._logic.intersect(result, listed)
        return result

    def _array(self, site: Site, used: frozenset[str], scope: _Scope) -> Array:
        schema, inner = site.schema, scope.untracked()
        prefix, rest = schema["prefixItems"] if "prefixItems" in used else (), schema.get("items")
        if type(rest) is list:
            if prefix:
                raise site.at("items").malformed("must be a schema, after prefixItems")
            prefix, rest = rest, schema.get("additionalItems")
        shape = Array(
            tuple(self._node(item, inner) for item in prefix),
            ANYTHING if rest is None else self._node(rest, inner),
            *count_range(site, "Items"),
            evaluated=len(prefix) if rest is None else None,
        )
        if schema.get("uniqueItems"):
            shape.unique = site.at("uniqueItems")
        if "contains" in used:
            node = self._node(schema["contains"], inner)
            draft = scope.resource.draft
            least, most = count_range(site, "Contains", 1) if draft > 7 else (1, None)
            shape.counts = (Count(node, 0, least, most),) if least or most is not None else ()
            shape.evaluated_by = (node,) if scope.tracked and draft > 2019 else ()
        return shape

    def _object(self, site: Site, used: frozenset[str], scope: _Scope) -> Object:
        schema, inner = site.schema, scope.untracked()
        members = {key: self._node(sub, inner) for key, sub in schema.get("properties", {}).items()}
        required = schema.get("required", ())
        declared = dict.fromkeys(members, True)
        for key in required:
            declared.setdefault(key, False)
        every = []
        patterns: list[String] = []
        for source, sub in schema.get("patternProperties", {}).items():
            place = site.at("patternProperties")
            patterns.append(String(wanted=(read_pattern(source, place, self._logic.limits),)))
            every.append(Entries(Node(patterns[-1:]), {}, self._node(sub, inner), place, True))
        if "additionalProperties" in used:
            keys = ANYTHING
            if patterns:
                keys = Node([String(unwanted=tuple(each.wanted[0] for each in patterns))])
            node = self._node(schema["additionalProperties"], inner)
            place = site.at("additionalProperties")
            every.append(Entries(keys, members, node, place, True))
            patterns = [ANY_STRING]
        if "propertyNames" in used:
            keys = self._logic.negation(self._node(schema["propertyNames"], inner))
            every.append(Entries(keys, {}, NOTHING, site.at("propertyNames")))
        return Object(
            members,
            frozenset(required),
            declared,
            tuple(every),
            (),
            *((0, None) if used.isdisjoint(_OBJECT_SIZES) else count_range(site, "Properties")),
            lists_keys="properties" in used or "patternProperties" in used,
            evaluated=(String(values=frozenset(members)), *patterns) if scope.tracked else (),
        )

    def _combined(self, schema: Schema, used: frozenset[str], scope: _Scope) -> Shapes:
        logic = self._logic
        if not used.isdisjoint(_UNEVALUATED):
            scope = scope._replace(tracked=True)
        # The schema's own keywords come first, as they rule out the most cases.
        shapes = self._own(schema, used, scope) if used - _APPLICATORS else ANY_SHAPES
        merged = [k for k in schema if k in used and k in ("properties", "allOf", *_REFERENCES)]
        if "properties" in merged[1:]:
            shapes = [_without_order(shape) for shape in shapes]
        for keyword in merged:
            if keyword == "allOf":
                for sub in schema["allOf"]:
                    if type(sub) is dict and sub.keys() == {"oneOf"}:
                        # What is known so far, such as a required tag, may keep the branches apart.
                        shapes = self._one_of(shapes, sub, scope)
                    else:
                        shapes = logic.intersect(shapes, logic.shapes(self._node(sub, scope)))
            elif keyword != "properties":
                site = Site(self._document, schema, keyword)
                target = self._node(*self._follow(site, scope), site)
                shapes = logic.intersect(shapes, logic.shapes(target))
            elif keyword != merged[0]:
                order = Object(declared=dict.fromkeys(schema["properties"], True))
                shapes = logic.intersect(shapes, (*_NON_OBJECTS, order))
        if "anyOf" in used:
            branches = [self._node(sub, scope) for sub in schema["anyOf"]]
            shapes = self._any_of(shapes, branches, scope)
        if "oneOf" in used:
            shapes = self._one_of(shapes, schema, scope)
        if "not" in used:
            shapes = logic.subtract(
                shapes, logic.shapes(self._node(schema["not"], scope.untracked()))
            )
        if "if" in used:
            shapes = self._conditional(shapes, schema, scope)
        for branches in self._dependencies(schema, used, scope):
            shapes = self._any_of(shapes, branches, scope)
        if NUMERAL in used:
            numbers = logic.restrict(
                [Number(finite=True)], self._node(schema[NUMERAL], scope.untracked())
            )
            spelled = String(wanted=(Numerals(tuple(cast(list[Number], numbers))),))
            shapes = logic.intersect(shapes, [*_NON_STRINGS, spelled])
        if CONSTRAINT in used:
            shapes = fields.governed(logic, shapes, Site(self._document, schema, CONSTRAINT))
        if schema.get(FINITE):
            shapes = logic.intersect(shapes, self._finite(Site(self._document, schema, FINITE)))
        return self._closed(shapes, schema, used, scope.untracked())

    def _finite(self, site: Site) -> Shapes:
        node = self._nodes.setdefault(FINITE, Node())
        if node.shapes is None:
            containers = Array(rest=node), Object(every=(Entries(ANYTHING, {}, node, site),))
            node.shapes = (*Constant, Number(finite=True), ANY_STRING, *containers)
        return node.shapes

    def _any_of(self, shapes: Shapes, branches: list[Node], scope: _Scope) -> Shapes:
        if scope.tracked:
            return unevaluated.any_combination(self._logic, shapes, branches)
        if shapes is ANY_SHAPES:
            return [shape for branch in list(map(self._logic.shapes, branches)) for shape in branch]
        return self._logic.restrict_to_any(shapes, branches)

    def _one_of(self, shapes: Shapes, schema: Schema, scope: _Scope) -> Shapes:
        branches = [self._node(sub, scope) for sub in schema["oneOf"]]
        return exactly_one(self._logic, shapes, list(map(self._logic.shapes, branches)))

    def _conditional(self, shapes: Shapes, schema: Schema, scope: _Scope) -> Shapes:
        logic = self._logic
        test = self._node(schema["if"], scope)
        then, otherwise = (self._node(schema.get(k, True), scope) for k in ("then", "else"))
        passed = logic.restrict(logic.restrict(shapes, test), then)
        # Where `then` asks nothing, `else` may overlap `if`, unless it would count as evaluating.
        if then is not ANYTHING or (scope.tracked and otherwise is not ANYTHING):
            shapes = logic.subtract(shapes, logic.shapes(test))
        return [*passed, *logic.restrict(shapes, otherwise)]

    def _dependencies(
        self, schema: Schema, used: frozenset[str], scope: _Scope
    ) -> Iterator[list[Node]]:
        """For each dependency, its two ways to hold."""
        for keyword in _DEPENDENCIES:
            for key, need in schema[keyword].items() if keyword in used else ():
                keys = [key, *need] if type(need) is list else [key]
                present = Node(
                    [Object(required=frozenset(keys), declared=dict.fromkeys(keys, False))]
                )
                if type(need) is not list:
                    present = self._logic.all_of(present, self._node(need, scope))
                yield [Node([*_NON_OBJECTS, Object({key: NOTHING})]), present]

    def _closed(
        self, shapes: Shapes, schema: Schema, used: frozenset[str], scope: _Scope
    ) -> Shapes:
        if "unevaluatedProperties" in used:
            node = self._node(schema["unevaluatedProperties"], scope)
            site = Site(self._document, schema, "unevaluatedProperties")
            shapes = [unevaluated.close_object(self._logic, shape, node, site) for shape in shapes]
        if "unevaluatedItems" in used:
            node = self._node(schema["unevaluatedItems"], scope)
            shapes = [unevaluated.close_array(self._logic, shape, node) for shape in shapes]
        return shapes


def _without_order(shape: Shape) -> Shape:
    if not isinstance(shape, Object):
        return shape
    return replace(shape, declared=dict.fromkeys(shape.declared, False))


def loop_error(reference: Site) -> InvalidConstraintError:
    return reference.malformed(
        "leads back to itself without entering a property or item; remove the loop"
    )

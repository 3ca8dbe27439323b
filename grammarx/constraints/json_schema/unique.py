"""`uniqueItems`, in two ways.

Where the items' texts form a regular set with one spelling for each value, they are the keys of a
collection, which compare as bytes. That is the faster way. Any other JSON values go to the kernel's
list of distinct items, which knows that keys may come in any order and that 1.0 is 1.
"""

from __future__ import annotations

from contextlib import suppress
from itertools import combinations

from grammarx.constraints.json_schema.containers import Context
from grammarx.constraints.json_schema.document import Site
from grammarx.constraints.json_schema.escapes import DecodedGrammar
from grammarx.constraints.json_schema.keys import key_classes, named_keys, named_values
from grammarx.constraints.json_schema.layout import Layout, Whitespace
from grammarx.constraints.json_schema.shapes import NOTHING, Array, Node, Number, Object, Shape
from grammarx.engine import ir
from grammarx.errors import UnsupportedError

_MAX_MEMBERS = 64
"""Up to here, the kernel tracks listed values faster as members than as a class."""
_MAX_SPARES = 64
"""A list of distinct items first works out as many as it needs, in quadratic time."""


def may_repeat(shape: Array, context: Context) -> bool:
    """False if no two positions can hold the same value."""
    most, logic = shape.longest, context.logic
    if most is None or most > max(len(shape.prefix), 1):
        return True
    pairs = combinations(shape.prefix[:most], 2)
    return not all(logic.is_unsatisfiable(logic.all_of(*pair)) for pair in pairs)


def unique_rules(shape: Array, site: Site, context: Context) -> list[int]:
    with suppress(UnsupportedError):
        return _as_keys(shape, site, context, allows_fractions=shape.least > _MAX_SPARES)
    if obstacle := _obstacle(shape, context):
        try:
            return _as_keys(shape, site, context, allows_fractions=True)
        except UnsupportedError:
            raise site.unsupported(f"{obstacle}; remove the keyword and check the result") from None
    return [
        context.grammar.distinct_items(
            *context.layout.array,
            [context.canonical_rule(node, style) for node in _items(shape)],
            shape.least,
            shape.longest,
        )
        for style in _styles(shape, context)
    ]


def _items(shape: Array) -> list[Node]:
    """By position. The last goes on."""
    items = [*shape.prefix, shape.rest][: shape.longest]
    return items if len(set(items)) > 1 else items[:1]


def _styles(shape: Array, context: Context) -> list[Whitespace]:
    """The items of one array all have the same whitespace."""
    if context.options.whitespace != "flexible":
        return [context.options.whitespace]
    shapes = (each for item in _items(shape) for each in context.logic.shapes(item))
    has_parts = any(isinstance(each, Array | Object) for each in shapes)
    return ["spaced", "compact"] if has_parts else ["compact"]


def _obstacle(shape: Array, context: Context) -> str | None:
    """Why the kernel's list of distinct items will not do."""
    if not context.notation.is_json or isinstance(context.grammar, DecodedGrammar):
        return "such items are compared only in plain JSON, not in another style or inside a string"
    if shape.counts:
        return "such items cannot be compared beside contains"
    if shape.least > 1 and len(_items(shape)) > 1:
        return "a tuple whose positions differ may ask for only one item"
    nodes = _items(shape)
    reached = set(nodes)
    for node in nodes:
        for inner in context.logic.shapes(node):
            context.logic.spend(4)
            if _makes_up_entries(inner, context):
                return "an item has a minProperties or a unique minItems that needs more entries"
            parts = [each for each in dict.fromkeys(_parts(inner)) if each not in reached]
            reached.update(parts)
            nodes += parts
    return None


def _makes_up_entries(shape: Shape, context: Context) -> bool:
    """A collection plans such entries together, which a list that follows it cannot count on."""
    if isinstance(shape, Array):
        return bool(shape.unique) and shape.least > 1
    return (
        isinstance(shape, Object)
        and shape.least > len(shape.required) + 1
        and bool(key_classes(shape, context))
    )


def _parts(shape: Shape) -> list[Node]:
    if isinstance(shape, Array):
        return [*shape.prefix, shape.rest]
    if isinstance(shape, Object):
        return [*shape.members.values(), *(entries.value for entries in shape.every)]
    return []


def _as_keys(shape: Array, site: Site, context: Context, allows_fractions: bool) -> list[int]:
    """Where a number may have a fraction, this way leaves out 1.0, so it is the second choice."""
    logic, most = context.logic, shape.longest
    item, *differing = _items(shape)
    if differing:
        raise site.unsupported("it is on a tuple")
    members: list[tuple[bytes, int | None, bool, bool]] = []
    classes = [(item, False)]
    texts = context.notation.listed_texts(logic.shapes(item))
    if shape.counts:
        node, *bounds = shape.counts[0]
        if len(shape.counts) > 1 or bounds != [0, 1, None]:
            raise site.unsupported("it is combined with more than one plain contains")
        classes = [
            (logic.all_of(item, node), True),
            (logic.all_of(item, logic.negation(node)), False),
        ]
    elif texts and len(texts) <= _MAX_MEMBERS:
        members, classes = [(text, None, False, False) for text in texts], []
    rules = []
    for style in _styles(shape, context):
        speller = _Speller(style, site, context, allows_fractions)
        keys = [(speller.value(node, context.level + 1), None, needed) for node, needed in classes]
        brackets = context.layout.array
        rules.append(context.grammar.collection(*brackets, None, members, keys, shape.least, most))
    return rules


class _Speller:
    def __init__(
        self, style: Whitespace, site: Site, context: Context, allows_fractions: bool
    ) -> None:
        self._allows_fractions = allows_fractions
        self._style = style
        self._site = site
        self._context = context
        self._enclosing: set[Node] = set()
        self._known: dict[tuple[Node, int], ir.Expr] = {}

    def _refusal(self, what: str) -> UnsupportedError:
        return self._site.unsupported(f"its items may {what}")

    def value(self, node: Node, level: int) -> ir.Expr:
        if (node, level) in self._known:
            return self._known[node, level]
        if node in self._enclosing:
            raise self._refusal("nest without end")
        self._enclosing.add(node)
        logic = self._context.logic
        shapes = logic.shapes(node)
        scalars = [piece for shape in shapes for piece in self._in_one_spelling(shape)]
        options = self._context.notation.lexemes(scalars, canonical=True)
        containers = [s for s in shapes if isinstance(s, Array | Object) and not logic.is_empty(s)]
        logic.spend(8 + len(containers) ** 2)
        # Two shapes might write one value with its keys in different orders.
        if any(logic.overlap(*pair) for pair in combinations(containers, 2)):
            raise self._refusal("fit several branches at once")
        for shape in containers:
            punctuation = self._context.notation.layout(self._style, level)
            if isinstance(shape, Array):
                options += self._array(shape, punctuation, level + 1)
            else:
                options += self._object(shape, punctuation, level + 1)
        self._enclosing.remove(node)
        self._known[node, level] = ir.either(options)
        return self._known[node, level]

    def _in_one_spelling(self, shape: Shape) -> list[Shape]:
        if not isinstance(shape, Number) or shape.whole is not None or shape.values is not None:
            return [shape]
        if not self._allows_fractions:
            raise self._refusal("hold 1.0")
        return [shape._replace(whole=True), shape._replace(whole=False)]

    def _array(self, shape: Array, punctuation: Layout, level: int) -> list[ir.Expr]:
        if shape.counts or shape.repeating or (shape.unique and may_repeat(shape, self._context)):
            raise self._refusal("hold arrays with contains or uniqueItems")
        empty, opener, separator, closer = punctuation.array
        least, most = shape.least, shape.longest
        options = [] if least else [empty]
        if most is not None and most < max(least, 1):
            return options
        first, *later = [self.value(node, level) for node in shape.prefix[:most] or [shape.rest]]
        written = len(later) + 1
        tail = ir.EMPTY
        if most is None or most > written:
            more = ir.concat([separator, self.value(shape.rest, level)])
            tail = ir.repeat(more, max(least - written, 0), most and most - written)
        for index in range(len(later), 0, -1):
            tail = ir.repeat(ir.concat([separator, later[index - 1], tail]), int(index < least), 1)
        return [*options, ir.concat([opener, first, tail, closer])]

    def _object(self, shape: Object, punctuation: Layout, level: int) -> list[ir.Expr]:
        context = self._context
        if key_classes(shape, context):
            raise self._refusal("hold objects with undeclared keys")
        values = named_values(shape, named_keys(shape), context)
        values = {k: v for k, v in values.items() if v is not NOTHING or k in shape.required}
        limits_size = shape.most is not None and shape.most < len(values)
        if shape.some or limits_size or shape.least > max(len(shape.required), 1):
            raise self._refusal("hold objects with size bounds or negated keywords")
        if context.options.any_order and len(values) > 1:
            raise self._refusal("hold objects whose keys come in any order")
        empty, opener, separator, closer = punctuation.object
        starts: list[ir.Expr] = []
        tail = ir.EMPTY
        for key, node in reversed(values.items()):
            entry = [
                ir.literal(context.notation.key(key)),
                punctuation.link,
                self.value(node, level),
            ]
            is_required = key in shape.required
            if is_required:
                starts.clear()
            starts.append(ir.concat([*entry, tail]))
            tail = ir.concat([ir.repeat(ir.concat([separator, *entry]), int(is_required), 1), tail])
        filled = ir.concat([opener, ir.either(starts), closer])
        return [filled] if shape.required or shape.least else [empty, filled]

"""`uniqueItems`: the items are the keys of a collection, which compare as bytes.

So each value must have exactly one spelling, and the spellings must form a regular set. That holds
for scalars, and for arrays and objects that are not recursive and have only named keys.
"""

from __future__ import annotations

from itertools import combinations

from grammarx.constraints.json_schema import scalars
from grammarx.constraints.json_schema.containers import Context
from grammarx.constraints.json_schema.document import Site
from grammarx.constraints.json_schema.keys import key_classes, named_keys, value_of
from grammarx.constraints.json_schema.layout import Layout, Whitespace, layout
from grammarx.constraints.json_schema.shapes import NOTHING, Array, Node, Object
from grammarx.constraints.json_schema.text import spell
from grammarx.engine import ir
from grammarx.errors import UnsupportedError

_MAX_MEMBERS = 64
"""Up to here, the kernel tracks listed values faster as members than as a class."""


def may_repeat(shape: Array, context: Context) -> bool:
    """False if no two positions can hold the same value."""
    most, logic = shape.longest, context.logic
    if most is None or most > max(len(shape.prefix), 1):
        return True
    pairs = combinations(shape.prefix[:most], 2)
    return not all(logic.is_unsatisfiable(logic.all_of(*pair)) for pair in pairs)


def unique_rules(shape: Array, site: Site, context: Context) -> list[int]:
    logic, most = context.logic, shape.longest
    positions = len(shape.prefix) + 1 if most is None else min(most, len(shape.prefix) + 1)
    item, *differing = dict.fromkeys(map(shape.item, range(positions)))
    if differing:
        raise site.unsupported("it is on a tuple whose items may be equal; give them one schema")
    members: list[tuple[bytes, int | None, bool, bool]] = []
    classes = [(item, False)]
    if shape.counts:
        node, *bounds = shape.counts[0]
        if len(shape.counts) > 1 or bounds != [0, 1, None]:
            raise site.unsupported("it is combined with more than one plain contains; drop one")
        classes = [
            (logic.all_of(item, node), True),
            (logic.all_of(item, logic.negation(node)), False),
        ]
    elif (texts := scalars.listed_texts(logic.shapes(item))) and len(texts) <= _MAX_MEMBERS:
        members, classes = [(text, None, False, False) for text in texts], []
    styles = [context.options.whitespace]
    if styles == ["flexible"]:
        has_parts = any(isinstance(each, Array | Object) for each in logic.shapes(item))
        styles = ["spaced", "compact"] if has_parts else ["compact"]
    rules = []
    for style in styles:
        speller = _Speller(style, site, context)
        keys = [(speller.value(node, context.level + 1), None, needed) for node, needed in classes]
        brackets = context.layout.array
        rules.append(context.grammar.collection(*brackets, None, members, keys, shape.least, most))
    return rules


class _Speller:
    def __init__(self, style: Whitespace, site: Site, context: Context) -> None:
        self._style = style
        self._site = site
        self._context = context
        self._enclosing: set[Node] = set()
        self._known: dict[tuple[Node, int], ir.Expr] = {}

    def _refusal(self, what: str) -> UnsupportedError:
        return self._site.unsupported(
            f"its items may {what}; limit them to scalars and to plain arrays and objects with "
            "additionalProperties: false, or remove the keyword and check the result"
        )

    def value(self, node: Node, level: int) -> ir.Expr:
        if (node, level) in self._known:
            return self._known[node, level]
        if node in self._enclosing:
            raise self._refusal("nest without end")
        self._enclosing.add(node)
        logic = self._context.logic
        shapes = logic.shapes(node)
        options = scalars.lexemes(shapes, canonical=True)
        containers = [s for s in shapes if isinstance(s, Array | Object) and not logic.is_empty(s)]
        logic.spend(8 + len(containers) ** 2)
        # Two shapes might write one value with its keys in different orders.
        if any(logic.overlap(*pair) for pair in combinations(containers, 2)):
            raise self._refusal("fit several branches at once")
        for shape in containers:
            punctuation = layout(self._style, level)
            if isinstance(shape, Array):
                options += self._array(shape, punctuation, level + 1)
            else:
                options += self._object(shape, punctuation, level + 1)
        self._enclosing.remove(node)
        self._known[node, level] = ir.either(options)
        return self._known[node, level]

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
        values = {key: value_of(shape, key, context) for key in named_keys(shape)}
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
            entry = [ir.literal(spell(key)[1:]), punctuation.link, self.value(node, level)]
            is_required = key in shape.required
            if is_required:
                starts.clear()
            starts.append(ir.concat([*entry, tail]))
            tail = ir.concat([ir.repeat(ir.concat([separator, *entry]), int(is_required), 1), tail])
        filled = ir.concat([opener, ir.either(starts), closer])
        return [filled] if shape.required or shape.least else [empty, filled]

"""From nodes to rules: a rule for each node, with an alternative for each of its shapes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from grammarx.constraints.json_schema.arrays import array_rules
from grammarx.constraints.json_schema.containers import Context, Options
from grammarx.constraints.json_schema.document import Document
from grammarx.constraints.json_schema.layout import Whitespace
from grammarx.constraints.json_schema.logic import CycleError, Logic
from grammarx.constraints.json_schema.notation import EntryNotation, Notation
from grammarx.constraints.json_schema.objects import object_rules
from grammarx.constraints.json_schema.reader import Reader, loop_error
from grammarx.constraints.json_schema.shapes import Array, Node, Object, Shapes
from grammarx.constraints.json_schema.strings import without_needless_escapes
from grammarx.constraints.json_schema.style import JSON_STYLE, ArgumentStyle, Frame
from grammarx.engine import ir
from grammarx.errors import UnsupportedError

_MIN_INDENTED_LEVELS = 32
"""Rules cannot count, so in recursive values the indentation has to stop growing somewhere."""


class _Place(NamedTuple):
    """Where a value stands."""

    level: int
    """How many containers are around it, where the whitespace depends on that."""
    frame: Frame | None = None
    """What surrounds it, if it is an entry's or an item's own value."""
    fixed: Whitespace | None = None
    """If it is written in its canonical spelling, the whitespace of that."""


_TOP = _Place(0)
_Pending = list[tuple[_Place, Node, int]]


def lower(
    document: Document, options: Options, target: ir.Target, style: ArgumentStyle = JSON_STYLE
) -> int:
    whitespace = style.whitespace or options.whitespace
    options = options._replace(
        whitespace=whitespace, any_order=style.any_order or options.any_order
    )
    logic = Logic(target.limits)
    reader = Reader(document, logic)
    last_level = 0
    if isinstance(options.whitespace, int):
        last_level = max(document.depth, _MIN_INDENTED_LEVELS)
    try:
        return _Lowering(logic, options, Notation(style, target), last_level).run(reader.root())
    except CycleError as cycle:
        looping = next(node for node in cycle.nodes if node in reader.references)
        raise loop_error(reader.references[looping]) from None


class _Rules(dict[Node, int]):
    """The rules for the values at one place. A new one is made empty, and waits to be filled."""

    def __init__(self, place: _Place, grammar: ir.Grammar, pending: _Pending) -> None:
        self._place = place
        self._grammar = grammar
        self._pending = pending

    def __missing__(self, node: Node) -> int:
        rule = self[node] = self._grammar.rule()
        self._pending.append((self._place, node, rule))
        return rule


class _Lowering:
    """Works through a list rather than by recursion, so depth costs no stack."""

    def __init__(self, logic: Logic, options: Options, notation: Notation, last_level: int) -> None:
        self._logic = logic
        self._options = options
        self._target = notation.target
        self._style = notation.style
        self._last_level = last_level
        self._notation = notation
        self._rules: dict[_Place, _Rules] = {}
        self._containers: dict[tuple[_Place | None, Array | Object], list[int]] = {}
        self._contexts: dict[_Place | None, Context] = {}
        self._pending: _Pending = []

    @cached_property
    def _entries(self) -> EntryNotation:
        return EntryNotation(self._style, self._target)

    def run(self, root: Node) -> int:
        start = self._arguments(root) if self._style.entry else self._at(_TOP)[root]
        pending, add = self._pending, self._target.grammar.add
        while pending:
            place, node, rule = pending.pop()
            shapes = node.shapes or self._logic.shapes(node)
            if self._options.plain_strings:
                shapes = list(map(without_needless_escapes, shapes))
            ways = self._framed(place.frame, shapes) if place.frame else self._bare(place, shapes)
            for symbols in ways:
                add(rule, symbols)
        self._contexts.clear()  # They refer back to this object.
        return start

    def _arguments(self, root: Node) -> int:
        shapes = self._logic.shapes(root)
        objects = [shape for shape in shapes if isinstance(shape, Object)]
        if shapes and not objects:
            raise UnsupportedError(
                "this format writes arguments by name, so the schema must describe an object; "
                "make it a property of one",
                feature="type",
            )
        rules = [rule for shape in objects for rule in self._container(None, shape)]
        return self._target.rule(*([rule] for rule in rules))

    def _bare(self, place: _Place, shapes: Shapes) -> list[Sequence[ir.Symbol]]:
        scalars, rules = [], []
        for shape in shapes:
            if isinstance(shape, (Array, Object)):
                rules += self._container(place, shape)
            else:
                scalars.append(shape)
        ways = self._notation.scalars(scalars, place.fixed is not None) if scalars else []
        for rule in rules:
            ways.append([rule])
        return ways

    def _framed(self, frame: Frame, shapes: Shapes) -> Iterator[Sequence[ir.Symbol]]:
        entries = self._entries
        yield from entries.framed(frame, shapes)
        for shape in shapes:
            if isinstance(shape, (Array, Object)):
                kind = "array" if isinstance(shape, Array) else "object"
                head, tail = map(entries.fixed, entries.around(frame, kind))
                for rule in self._container(None if entries.style.item else _TOP, shape):
                    yield [head, rule, tail]

    def _at(self, place: _Place) -> _Rules:
        if place not in self._rules:
            self._rules[place] = _Rules(place, self._target.grammar, self._pending)
        return self._rules[place]

    def _container(self, place: _Place | None, shape: Array | Object) -> list[int]:
        """With no place, it is written as entries or items."""
        rules = self._containers.get((place, shape))
        if rules is None:
            context = self._contexts.get(place)
            if context is None:
                context = self._in_brackets(place) if place else self._in_entries()
                self._contexts[place] = context
            if isinstance(shape, Array):
                rules = array_rules(shape, context)
            else:
                rules = list(object_rules(shape, context))
                if place and len(self._style.key_quotings) > 1:
                    for other in self._other_key_quotes(context):
                        rules += object_rules(shape, other)
            self._containers[place, shape] = rules
        return rules

    def _other_key_quotes(self, context: Context) -> Iterator[Context]:
        """Keys compare as bytes, so each way to quote them has a collection of its own."""
        for index in range(1, len(self._style.key_quotings)):
            notation = Notation(self._style, self._target, index)
            layout = notation.layout(context.options.whitespace, context.level)
            yield context._replace(notation=notation, layout=layout)

    def _in_brackets(self, place: _Place) -> Context:
        options = self._options
        if place.fixed is not None:
            options = options._replace(whitespace=place.fixed)
        level = min(place.level + 1, self._last_level)
        rules = self._at(_Place(level, None, place.fixed))
        return Context(
            self._logic,
            self._target.grammar,
            options,
            place.level,
            self._notation,
            self._notation.layout(options.whitespace, place.level),
            rule=rules.__getitem__,
            value_rule=lambda node, _: rules[node],
            canonical_rule=lambda node, fixed: self._at(_Place(level, None, fixed))[node],
        )

    def _in_entries(self) -> Context:
        head, tail = self._style.frame(self._style.entry)

        def value_rule(node: Node, key: str | None) -> int:
            return self._at(_Place(0, Frame(head, tail.replace("$key", key or ""))))[node]

        return self._in_brackets(_TOP)._replace(
            notation=self._entries,
            layout=self._entries.entries(),
            rule=self._at(_Place(0, self._style.frame(self._style.item))).__getitem__,
            value_rule=value_rule,
        )

"""From nodes to rules: a rule for each node, with an alternative for each of its shapes."""

from __future__ import annotations

from functools import partial

from grammarx.constraints.json_schema import scalars
from grammarx.constraints.json_schema.arrays import array_rules
from grammarx.constraints.json_schema.containers import Context, Options
from grammarx.constraints.json_schema.document import Document
from grammarx.constraints.json_schema.layout import layout
from grammarx.constraints.json_schema.logic import CycleError, Logic
from grammarx.constraints.json_schema.objects import object_rules
from grammarx.constraints.json_schema.reader import Reader, loop_error
from grammarx.constraints.json_schema.shapes import Array, Node, Object
from grammarx.engine import ir

_MIN_INDENTED_LEVELS = 32
"""Rules cannot count, so in recursive values the indentation has to stop growing somewhere."""


def lower(document: Document, options: Options, target: ir.Target) -> int:
    logic = Logic(target.limits)
    reader = Reader(document, logic)
    last_level = 0
    if isinstance(options.whitespace, int):
        last_level = max(document.depth, _MIN_INDENTED_LEVELS)
    try:
        return _Lowering(logic, options, target.grammar, last_level).run(reader.root())
    except CycleError as cycle:
        looping = next(node for node in cycle.nodes if node in reader.references)
        raise loop_error(reader.references[looping]) from None


class _Lowering:
    """Works through a list rather than by recursion, so depth costs no stack."""

    def __init__(
        self, logic: Logic, options: Options, grammar: ir.Grammar, last_level: int
    ) -> None:
        self._logic = logic
        self._options = options
        self._grammar = grammar
        self._last_level = last_level
        self._rules: dict[tuple[int, Node], int] = {}
        self._containers: dict[tuple[int, Array | Object], list[int]] = {}
        self._contexts: dict[int, Context] = {}
        self._pending: list[tuple[int, Node, int]] = []

    def run(self, root: Node) -> int:
        start = self._rule(0, root)
        add = self._grammar.add
        while self._pending:
            level, node, rule = self._pending.pop()
            shapes = self._logic.shapes(node)
            for lexeme in scalars.lexemes(shapes):
                add(rule, [lexeme])
            for shape in shapes:
                if isinstance(shape, (Array, Object)):
                    for container in self._container(level, shape):
                        add(rule, [container])
        self._contexts.clear()  # They refer back to this object.
        return start

    def _rule(self, level: int, node: Node) -> int:
        rule = self._rules.get((level, node))
        if rule is None:
            rule = self._rules[level, node] = self._grammar.rule()
            self._pending.append((level, node, rule))
        return rule

    def _container(self, level: int, shape: Array | Object) -> list[int]:
        if (level, shape) not in self._containers:
            if level not in self._contexts:
                self._contexts[level] = Context(
                    self._logic,
                    self._grammar,
                    self._options,
                    level,
                    layout(self._options.whitespace, level),
                    partial(self._rule, min(level + 1, self._last_level)),
                )
            context = self._contexts[level]
            self._containers[level, shape] = (
                array_rules(shape, context)
                if isinstance(shape, Array)
                else list(object_rules(shape, context))
            )
        return self._containers[level, shape]

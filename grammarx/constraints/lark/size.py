"""How large Lark would make a grammar, worked out before it tries.

Lark multiplies out optional parts, pastes terminals into each other and instantiates templates, so
a few lines can ask for billions of symbols.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from lark import Tree
from lark.load_grammar import REPEAT_BREAK_THRESHOLD

from grammarx.engine.limits import Limits


class _Size(NamedTuple):
    alternatives: int
    symbols: int

    def then(self, other: _Size) -> _Size:
        return _Size(
            self.alternatives * other.alternatives,
            self.symbols * other.alternatives + other.symbols * self.alternatives,
        )

    def __or__(self, other: _Size) -> _Size:
        return _Size(self.alternatives + other.alternatives, self.symbols + other.symbols)


_TERMINAL = r"\b_?[A-Z][_A-Z0-9]*"
_NONE, _EMPTY, _SYMBOL = _Size(0, 0), _Size(1, 0), _Size(1, 1)


def check_symbols(count: int, limits: Limits) -> None:
    what = "the grammar, with its optional parts, repeats and templates written out,"
    limits._check("max_grammar_symbols", count, what)


def check_pasted_terminals(outline: str, limits: Limits) -> None:
    """For a file's text, less its literals and comments. Lark pastes terminals as it loads them."""
    definitions = re.findall(rf"(?m)^[ \t]*({_TERMINAL})[-+.\d \t]*:(.*(?:\n\s*\|.*)*)", outline)
    uses = {name: re.findall(_TERMINAL, body) for name, body in definitions}
    sizes: dict[str, int] = {}
    with suppress(CycleError):  # Lark reports it
        for name in TopologicalSorter(uses).static_order():
            sizes[name] = 1 + sum(sizes[used] for used in uses.get(name, ()))
            check_symbols(sizes[name], limits)


def check_size(definitions: Mapping[str, Any], limits: Limits) -> None:
    """Raise `LimitError` if these definitions of Lark's would grow past the limits."""
    _Estimate(definitions, limits).run()


class _Estimate:
    def __init__(self, definitions: Mapping[str, Any], limits: Limits) -> None:
        self._definitions, self._limits = definitions, limits
        self._total = 0
        self._pasted: dict[int, int] = {}
        self._instances: set[str] = set()
        self._rules: list[tuple[Any, dict[str, str]]] = []

    def run(self) -> None:
        for definition in self._definitions.values():
            if definition.tree is not None and definition.is_term:
                self._add(self._terminal(definition.tree))
            elif definition.tree is not None and not definition.params:
                self._rules.append((definition.tree, {}))
        while self._rules:
            tree, arguments = self._rules.pop()
            self._add(self._rule(tree, arguments, 0).symbols)

    def _add(self, symbols: int) -> None:
        self._total += symbols
        check_symbols(self._total, self._limits)

    def _terminal(self, node: Any) -> int:
        if not isinstance(node, Tree):
            return 1
        if id(node) not in self._pasted:
            self._pasted[id(node)] = sum(map(self._terminal, node.children))
        return self._pasted[id(node)]

    def _rule(self, node: Any, arguments: dict[str, str], depth: int) -> _Size:
        if node.data == "value":
            self._name(node, arguments)
            return _SYMBOL
        if node.data == "expansions":
            depth += 1
            self._limits._check("max_depth", depth, "the grammar's nesting")
        size = _NONE if node.data == "expansions" else _EMPTY
        for child in node.children:
            if isinstance(child, Tree):
                part = self._rule(child, arguments, depth)
                size = size | part if node.data == "expansions" else size.then(part)
                check_symbols(max(size), self._limits)
        if node.data == "expr":
            return self._repeat(size, *node.children[1:])
        return size | _EMPTY if node.data == "maybe" else size

    def _repeat(self, body: _Size, operator: str, *bounds: str) -> _Size:
        if operator == "?":
            return body | _EMPTY
        if operator != "~" or int(bounds[-1]) >= REPEAT_BREAK_THRESHOLD:
            self._add(2 * body.symbols)  # in rules of its own
            return _SYMBOL | _EMPTY if operator == "*" else _SYMBOL
        size, copies = _NONE, _EMPTY
        for count in range(int(bounds[-1]) + 1):
            if count >= int(bounds[0]):
                size |= copies
            copies = copies.then(body)
        return size

    def _name(self, node: Any, arguments: dict[str, str]) -> str:
        """What a value stands for. A template's new instance joins the rules to measure."""
        if not isinstance(node, Tree):
            name = str(getattr(node, "name", node))
            return arguments.get(name, name)
        first, *rest = (self._name(child, arguments) for child in node.children)
        instance = f"{first}{{{','.join(rest)}}}" if rest else first
        template = self._definitions.get(first) if node.data == "template_usage" else None
        if template and template.tree and instance not in self._instances:
            self._instances.add(instance)
            self._add(len(instance))  # a template that feeds itself makes ever longer names
            self._rules.append((template.tree, dict(zip(template.params, rest, strict=False))))
        return instance

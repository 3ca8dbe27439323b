"""Rules that spell words letter by letter, such as `word: LETTER+`, as single lexemes.

Left as rules, they end a lexeme at every byte of every token, which takes the parser through the
whole vocabulary for each mask. This serves grammars that ignore no text and whose terminals are
matched one by one. There a sequence of terminals means the same as their concatenation.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from lark.grammar import Rule

from grammarx.constraints.lark.terminals import Terminal
from grammarx.engine import ir

# Larger rules stay rules: a lexeme's states can grow far faster than a parser's.
_MOST_TERMINALS, _DEEPEST = 20_000, 30


class _Regular(NamedTuple):
    expr: ir.Expr
    min_width: int
    terminals: int = 1
    """How many it has, with every rule written out."""

    depth: int = 0
    has_letter_loop: bool = False


def folded_rules(rules: Iterable[Rule], terminals: Mapping[str, Terminal]) -> dict[str, ir.Expr]:
    """The lexeme for each rule that is regular and has a loop over letters."""
    known = {
        name: _Regular(each.lexeme, each.min_width)
        for name, each in terminals.items()
        if each.lexeme is each.matches and not each.is_nullable  # it has one width
    }
    bodies: dict[str, list[list[str]]] = defaultdict(list)
    for rule in rules:
        bodies[rule.origin.name].append([symbol.name for symbol in rule.expansion])
    waiting: dict[str, list[str]] = defaultdict(list)
    ready = list(bodies)
    while ready:
        name = ready.pop()
        used = (symbol for body in bodies[name] for symbol in body if symbol != name)
        if unknown := next((symbol for symbol in used if symbol not in known), None):
            waiting[unknown].append(name)
        elif regular := _as_regular(name, bodies[name], known):
            known[name] = regular
            ready += waiting.pop(name, [])
    # One that can be empty stays a rule, since a cycle of rules must read something.
    return {
        name: each.expr for name, each in known.items() if each.has_letter_loop and each.min_width
    }


def _as_regular(
    name: str, bodies: list[list[str]], known: Mapping[str, _Regular]
) -> _Regular | None:
    """`name: before name | middle | name after` is `before* middle after*`."""
    before, middle, after = [], [], []
    for body in bodies:
        if name not in body:
            middle.append(body)
        elif name not in body[1:]:
            after.append(body[1:])
        elif name not in body[:-1]:
            before.append(body[:-1])
        else:
            return None
    parts = [known[symbol] for body in (*before, *middle, *after) for symbol in body]
    terminals = sum(part.terminals for part in parts)
    depth = 1 + max((part.depth for part in parts), default=0)
    if not middle or terminals > _MOST_TERMINALS or depth > _DEEPEST:
        return None

    def any_of(options: list[list[str]]) -> ir.Expr:
        return ir.either([ir.concat([known[symbol].expr for symbol in body]) for body in options])

    def width(body: list[str]) -> int:
        return sum(known[symbol].min_width for symbol in body)

    expr = ir.concat([ir.repeat(any_of(before)), any_of(middle), ir.repeat(any_of(after))])
    loops = any(width(body) <= 1 for body in (*before, *after))
    loops |= any(part.has_letter_loop for part in parts)
    return _Regular(expr, min(map(width, middle)), terminals, depth, loops)

"""From an analysed grammar to the IR.

Ignored text is one lexeme, which stands at the start and after every terminal. Earley grammars
become plain rules. LALR and the Indenter become the kernel's LR parser, because their language
depends on the parser's state.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cache, lru_cache
from typing import Any

from grammarx.constraints.lark.analysis import Analysis
from grammarx.constraints.lark.direct import direct_terminals
from grammarx.constraints.lark.indenter import most_blocks_needed
from grammarx.constraints.lark.table import END, Table
from grammarx.engine import charset, ir


def lower(analysis: Analysis, max_ignored: int | None, target: ir.Target) -> int:
    if analysis.table is None:
        body = _plain_rules(analysis, max_ignored, target.grammar)
    else:
        body = [target.grammar.lr_parser(*_lr_parser(analysis, analysis.table, max_ignored))]
    lookbehinds = {c: None for each in analysis.terminals.values() for c in each.lookbehinds}
    opening = [ir.remember(list(lookbehinds))] if lookbehinds else []
    return target.rule([*opening, *body, ir.release(0)])


@lru_cache(maxsize=1024)
def _ignored_run(pieces: tuple[ir.Expr, ...], max_ignored: int | None) -> ir.Expr | None:
    if not pieces or max_ignored == 0:
        return None
    run = ir.repeat(ir.either(pieces))
    if max_ignored is None:
        return run
    return ir.both([run, ir.repeat(charset.ANY_CHAR, 0, max_ignored)])


def _plain_rules(
    analysis: Analysis, max_ignored: int | None, grammar: ir.Grammar
) -> list[ir.Symbol]:
    lexer = analysis.lexer()
    run = _ignored_run(lexer.ignored, max_ignored)
    ignored: list[ir.Symbol] = [] if run is None else [run]
    symbols: dict[str, list[ir.Symbol]] = defaultdict(lambda: [ir.NOTHING])
    symbols.update({name: [lexeme, *ignored] for name, lexeme in lexer.tokens.items()})
    for name in sorted(analysis.nullable):
        optional = grammar.rule()
        grammar.add(optional, symbols[name])
        grammar.add(optional, [])
        symbols[name] = [optional]
    rules = {name: grammar.rule() for name in dict.fromkeys(r.origin.name for r in analysis.rules)}
    symbols.update({name: [rule] for name, rule in rules.items()})
    for rule in analysis.rules:
        grammar.add(rules[rule.origin.name], [s for x in rule.expansion for s in symbols[x.name]])
    return [*ignored, rules[analysis.start]]


class _Numbering(dict[Any, int]):
    """Numbers each key when it is first looked up."""

    def __missing__(self, key: Any) -> int:
        self[key] = number = len(self)
        return number


class _Menus:
    """The lexeme of each terminal, in as few versions as the lexers allow.

    Lexers that agree on the terminals they share can use one menu: a terminal that the parser
    does not expect leads nowhere, whatever its lexeme.
    """

    def __init__(self) -> None:
        self._menus: list[dict[int, int]] = []

    def add(self, entries: dict[int, int]) -> int:
        for number, menu in enumerate(self._menus):
            if all(menu.get(terminal, lexeme) == lexeme for terminal, lexeme in entries.items()):
                menu.update(entries)
                return number
        self._menus.append(entries)
        return len(self._menus) - 1

    def rows(self, terminals: int) -> list[list[int]]:
        """Gaps take the commonest lexeme, so that more menus are equal once they are narrowed."""
        counts = Counter(entry for menu in self._menus for entry in menu.items())
        commonest = dict(entry for entry, _ in reversed(counts.most_common()))
        filled = (commonest | menu for menu in self._menus)
        return [[menu.get(terminal, 0) for terminal in range(terminals)] for menu in filled]


@lru_cache(maxsize=64)
def _lr_parser(analysis: Analysis, table: Table, max_ignored: int | None) -> tuple[Any, ...]:
    """The arguments of `Grammar.lr_parser`."""
    indentation = analysis.mode.indentation
    reserved, indenter = [], None
    if indentation:
        reserved = [indentation.newline, indentation.indent, indentation.dedent]
        indenter = indentation.tab_len, most_blocks_needed(analysis.rules, indentation)
    terminals = _Numbering({name: number for number, name in enumerate([END, *reserved])})
    lexemes = _Numbering({ir.NOTHING: 0})
    origins, followers, menus = _Numbering(), _Numbering(), _Menus()

    @cache
    def lexing(expected: frozenset[str]) -> tuple[int, int, int]:
        lexer = analysis.lexer(expected)
        entries = {terminals[t]: lexemes[lexer.tokens.get(t, ir.NOTHING)] for t in sorted(expected)}
        # Inside brackets, the Indenter drops newline tokens.
        dropped = [lexer.tokens[name] for name in reserved[:1] if name in lexer.tokens]
        outside = _ignored_run(lexer.ignored, max_ignored)
        inside = _ignored_run((*lexer.ignored, *dropped), max_ignored)
        return menus.add(entries), lexemes[outside or ir.NOTHING], lexemes[inside or ir.NOTHING]

    after_a_token = {0, *(target for state in table.states for target in state.shifts.values())}
    direct = direct_terminals(analysis, table)
    states = [
        (
            [
                (terminals[name], target, name in direct[number])
                for name, target in state.shifts.items()
            ],
            [(origins[name], target) for name, target in state.gotos.items()],
            [(origins[r.origin], r.length, followers[r.followers]) for r in state.reductions],
            lexing(state.expected) if number in after_a_token else (0, 0, 0),
            analysis.nesting[number],
        )
        for number, state in enumerate(table.states)
    ]
    follower_sets = [[terminals[name] for name in sorted(names)] for names in followers]
    return (
        states,
        table.final,
        list(lexemes),
        menus.rows(len(terminals)),
        follower_sets,
        indenter,
    )

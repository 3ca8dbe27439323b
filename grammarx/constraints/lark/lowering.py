"""From an analysed grammar to the IR.

Ignored text is one lexeme, which stands at the start and after every terminal. Earley grammars
become plain rules. LALR and the Indenter become the kernel's LR parser, because their language
depends on the parser's state.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import cache
from typing import Any

from grammarx.constraints import lr_table
from grammarx.constraints.lark.analysis import Analysis
from grammarx.constraints.lark.direct import direct_terminals
from grammarx.constraints.lark.indenter import most_blocks_needed
from grammarx.constraints.lark.letter_loops import folded_rules
from grammarx.constraints.lark.table import END, Table
from grammarx.engine import charset, ir
from grammarx.engine.memo import memoize

# A rehearsal takes about 7 ms, plus a third of the time that Lark takes to load the grammar.
_WORK_FOR_ANY, _WORK_PER_RULE, _WORK_PER_STATE = 60_000, 1000, 3000
_LARGE_VOCABULARY = 1000  # with fewer tokens, no mask is slow


def lower(analysis: Analysis, max_ignored: int | None, target: ir.Target) -> int:
    if analysis.table is None:
        body = _plain_rules(analysis, max_ignored, target.grammar)
    else:
        body = [target.grammar.lr_parser(_lr_table(analysis, analysis.table, max_ignored))]
    lookbehinds = {c: None for each in analysis.terminals.values() for c in each.lookbehinds}
    opening = [ir.remember(list(lookbehinds))] if lookbehinds else []
    if target.vocabulary is not None and target.vocabulary.size >= _LARGE_VOCABULARY:
        states = len(analysis.table.states) if analysis.table else 0
        work = _WORK_FOR_ANY + _WORK_PER_RULE * len(analysis.rules) + _WORK_PER_STATE * states
        target.rehearsal.for_summaries += work
    return target.rule([*opening, *body, ir.release(0)])


@memoize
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
    folded = {} if ignored else _letter_loops(analysis)
    symbols.update({name: [lexeme] for name, lexeme in folded.items()})
    kept = [rule for rule in analysis.rules if rule.origin.name not in folded]
    rules = {name: grammar.rule() for name in dict.fromkeys(rule.origin.name for rule in kept)}
    symbols.update({name: [rule] for name, rule in rules.items()})
    for rule in kept:
        grammar.add(rules[rule.origin.name], [s for x in rule.expansion for s in symbols[x.name]])
    return [*ignored, *symbols[analysis.start]]


@memoize
def _letter_loops(analysis: Analysis) -> dict[str, ir.Expr]:
    if not analysis.mode.is_dynamic:
        return {}
    usable = {name: t for name, t in analysis.terminals.items() if name not in analysis.exclude}
    return folded_rules(analysis.rules, usable)


class _Numbering(dict[Any, int]):
    """Numbers each key when it is first looked up."""

    def __missing__(self, key: Any) -> int:
        self[key] = number = len(self)
        return number


class _Lexers:
    """The lexeme of each terminal, in as few versions as Lark's lexers allow.

    Lexers that agree on the terminals they share can be one: a terminal that the parser does not
    expect leads nowhere, whatever its lexeme.
    """

    def __init__(self) -> None:
        self._lexers: list[dict[int, int]] = []

    def add(self, entries: dict[int, int]) -> int:
        for number, lexer in enumerate(self._lexers):
            if all(lexer.get(terminal, lexeme) == lexeme for terminal, lexeme in entries.items()):
                lexer.update(entries)
                return number
        self._lexers.append(entries)
        return len(self._lexers) - 1

    def rows(self, terminals: int) -> list[list[int]]:
        """Gaps take the commonest lexeme, so that more lookahead sets are equal."""
        counts = Counter(entry for lexer in self._lexers for entry in lexer.items())
        commonest = dict(entry for entry, _ in reversed(counts.most_common()))
        filled = (commonest | lexer for lexer in self._lexers)
        return [[lexer.get(terminal, 0) for terminal in range(terminals)] for lexer in filled]


@memoize
def _lr_table(analysis: Analysis, table: Table, max_ignored: int | None) -> lr_table.LrTable:
    indentation = analysis.mode.indentation
    reserved, indenter = [], None
    if indentation:
        reserved = [indentation.newline, indentation.indent, indentation.dedent]
        max_assumed = most_blocks_needed(analysis.rules, indentation)
        indenter = lr_table.Indenter(indentation.tab_len, max_assumed)
    terminals = _Numbering({name: number for number, name in enumerate([END, *reserved])})
    lexemes = _Numbering({ir.NOTHING: 0})
    origins, followers, lexers = _Numbering(), _Numbering(), _Lexers()

    @cache
    def lexing(expected: frozenset[str]) -> lr_table.Lexing:
        lexer = analysis.lexer(expected)
        entries = {terminals[t]: lexemes[lexer.tokens.get(t, ir.NOTHING)] for t in sorted(expected)}
        # Inside brackets, the Indenter drops newline tokens.
        dropped = [lexer.tokens[name] for name in reserved[:1] if name in lexer.tokens]
        outside = _ignored_run(lexer.ignored, max_ignored) or ir.NOTHING
        inside = _ignored_run((*lexer.ignored, *dropped), max_ignored) or ir.NOTHING
        return lr_table.Lexing(lexers.add(entries), lexemes[outside], lexemes[inside])

    after_a_token = {0, *(target for state in table.states for target in state.shifts.values())}
    direct = direct_terminals(analysis, table)
    states = [
        lr_table.State(
            shifts={terminals[name]: target for name, target in state.shifts.items()},
            direct={terminals[name] for name in direct[number] & state.shifts.keys()},
            gotos={origins[name]: target for name, target in state.gotos.items()},
            reductions=[
                lr_table.Reduction(origins[each.origin], each.length, followers[each.followers])
                for each in state.reductions
            ],
            lexing=lexing(state.expected) if number in after_a_token else lr_table.Lexing(),
            nesting=lr_table.Nesting(*analysis.nesting[number]),
        )
        for number, state in enumerate(table.states)
    ]
    follower_sets = [[terminals[name] for name in sorted(names)] for names in followers]
    return lr_table.LrTable(
        states, table.final, list(lexemes), lexers.rows(len(terminals)), follower_sets, indenter
    )

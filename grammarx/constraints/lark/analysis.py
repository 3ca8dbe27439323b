"""A grammar in plain rules, translated terminals and, where it needs one, an LR table."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from itertools import product

from lark.grammar import Rule

from grammarx.constraints.lark import table
from grammarx.constraints.lark.indenter import Nesting, nesting_of_states
from grammarx.constraints.lark.lexers import Lexer, OrderedLexers, dynamic_lexer
from grammarx.constraints.lark.options import Mode
from grammarx.constraints.lark.size import check_size, check_symbols
from grammarx.constraints.lark.source import Source, lark_errors
from grammarx.constraints.lark.terminals import translate
from grammarx.constraints.spelling import check_size as check_text_size
from grammarx.engine.limits import Limits
from grammarx.engine.memo import charge, memoize
from grammarx.errors import InvalidConstraintError

_BYTES_PER_ACTION = 100  # an entry of a dict here, and another once the table is lowered


class Analysis:
    """Everything that depends on neither the vocabulary nor the bound on ignored text."""

    def __init__(self, source: Source, mode: Mode, exclude: Collection[str], limits: Limits):
        self.source, self.mode, self.start, self.exclude = source, mode, mode.start, exclude
        self._always = mode.indentation.always_accept if mode.indentation else ()
        check_text_size([source.text, *(text for _, text in source.imports)], limits)
        with lark_errors(lambda: source):
            check_size(source.builder._definitions, limits)
            self.definitions = source.builder.build()
            self._check_start()
            terminals, rules, ignore = self.definitions.compile([mode.start], set(self._always))
        self.rules: list[Rule] = rules
        self.ignore: list[str] = ignore
        self._check_names(terminal.name for terminal in terminals)
        self.terminals = {
            each.name: translate(each, source, mode.lexer, each.name in exclude, limits)
            for each in terminals
        }
        self.nullable = {
            name
            for name, each in self.terminals.items()
            if each.is_nullable and name not in exclude
        }
        self.table: table.Table | None = None
        self._lexers: OrderedLexers | None = None
        if mode.parser == "lalr" or mode.indentation:
            build = table.lalr_table if mode.parser == "lalr" else table.ambiguous_table
            self.rules = _with_optional(self.rules, self.nullable, limits)
            with lark_errors(lambda: source):
                self.table = build(self.rules, mode.start)
            charge(_BYTES_PER_ACTION * sum(len(s.shifts) + len(s.gotos) for s in self.table.states))
            self.nesting = (
                nesting_of_states(source, self.rules, self.table, mode.indentation)
                if mode.indentation
                else [Nesting()] * len(self.table.states)
            )

    def lexer(self, expected: Iterable[str] = ()) -> Lexer:
        """The lexer that Lark uses where its parser expects these terminals."""
        if self.mode.is_dynamic:
            complete = self.mode.lexer == "dynamic_complete"
            return dynamic_lexer(self.terminals.values(), self.ignore, self.exclude, complete)
        if self._lexers is None:
            self._lexers = OrderedLexers(self.terminals.values(), self.ignore, self.exclude)
        is_basic = self.mode.lexer == "basic"
        return self._lexers.over(self.terminals if is_basic else [*expected, *self._always])

    def _check_start(self) -> None:
        definitions = self.definitions.rule_defs
        rules = [str(name) for name, params, tree, _ in definitions if tree and not params]
        if self.start not in rules:
            advice = f"pass start= one of {', '.join(rules[:8])}" if rules else "define it"
            raise InvalidConstraintError(f"the grammar has no rule {self.start!r}; {advice}")

    def _check_names(self, used: Iterable[str]) -> None:
        patterns = set(used)
        known = patterns.union(name for name, _ in self.definitions.term_defs)
        for name in self.exclude:
            if name not in known:
                raise InvalidConstraintError(
                    f"exclude names {name!r}, but the grammar has no such terminal; "
                    "give the name as the grammar spells it"
                )
        for name in self.ignore:
            if name not in patterns:
                problem = f"{name} is ignored but has no pattern; define it"
                message, fields = self.source.placed(problem, name)
                raise InvalidConstraintError(message, **fields)


analyse = memoize(Analysis)


def _with_optional(rules: list[Rule], nullable: Collection[str], limits: Limits) -> list[Rule]:
    """The rules that Lark would make if each of these terminals were followed by `?`.

    A repeat of them becomes optional in turn, because a repeat of nothing is an LALR conflict.
    """
    if not nullable:
        return rules
    optional = set(nullable)
    repeats = [rule for rule in rules if rule.origin.name.startswith("__") and rule.expansion]
    while found := {
        rule.origin.name
        for rule in repeats
        if rule.origin.name not in optional and all(s.name in optional for s in rule.expansion)
    }:
        optional |= found
    sizes = (len(r.expansion) << sum(s.name in optional for s in r.expansion) for r in rules)
    check_symbols(sum(sizes), limits)
    written_out = []
    for rule in rules:
        for choice in product(*((s, None) if s.name in optional else (s,) for s in rule.expansion)):
            symbols = [symbol for symbol in choice if symbol]
            if rule.origin.name not in optional or symbols not in ([], [rule.origin]):
                written_out.append(Rule(rule.origin, symbols, rule.order, rule.alias, rule.options))
    return list(dict.fromkeys(written_out))

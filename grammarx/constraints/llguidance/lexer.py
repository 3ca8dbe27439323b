"""From productions to a `RuleSet`, with the lexemes that llguidance's lexer would take.

That lexer runs all the expected terminals at once, and never goes back. It stops as soon as a lazy
one matches. Otherwise it reads on until the next byte would fit none of them, and takes those that
match what it read. Ignored text wins over a terminal that matches the same.

XGrammar has no lexer, so there a terminal may end at any match. Only free text that is `lazy` up to
a trigger still wins over the others.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property

from grammarx.constraints.llguidance import patterns
from grammarx.constraints.llguidance.contexts import END, IGNORED, Contexts, Item, Terminals
from grammarx.constraints.llguidance.patterns import Bytes, Pattern
from grammarx.constraints.llguidance.productions import Embedded, Productions, Terminal
from grammarx.constraints.llguidance.productions import Symbol as Written
from grammarx.constraints.llguidance.schemas import InlineSchema
from grammarx.constraints.markers import before_stop
from grammarx.constraints.rules.lexemes import stopping_at
from grammarx.constraints.rules.rule_set import Counted, RuleSet, Symbol
from grammarx.constraints.rules.tokens import Capped
from grammarx.constraints.spelling import ANY_BYTE, ANY_BYTES
from grammarx.engine import charset, ir

_JSON_STARTS = patterns.first_bytes(charset.from_text('{["-0123456789tfn'))
_TOKEN_NAME_START = patterns.first_bytes(charset.from_text("<"))


@dataclass(frozen=True)
class _TokenCap:
    """`max_tokens`. llguidance cuts the lexeme off at that token, finished or not.

    An expression can count only bytes. So that is done exactly for a vocabulary of single bytes.
    With any other, the lexeme may end at any match, and must once it has used its tokens.
    """

    matches: ir.Expr
    greedy: ir.Expr
    prefixes: ir.Expr
    max_tokens: int

    def _lower(self, target: ir.Target) -> ir.Symbol:
        count, vocabulary = self.max_tokens, target.vocabulary
        cut_off = ir.both([self.prefixes, ir.repeat(ANY_BYTE, count, count)])
        if vocabulary is None:
            return ir.either([self.matches, cut_off])
        if any(text and len(text) > 1 for text in vocabulary.token_bytes):
            return Capped(self.matches, count)._lower(target)
        shorter = ir.both([self.greedy, ir.repeat(ANY_BYTE, 1, count)])
        return target.rule([ir.either([shorter, cut_off])])


def _non_empty(pattern: Pattern) -> ir.Expr:
    return ir.minus(pattern.expr, ir.EMPTY) if pattern.nullable else pattern.expr


class Lexer:
    def __init__(self, productions: Productions, is_nested: bool = False) -> None:
        self._productions, self._is_nested = productions, is_nested
        self._has_lexer = productions.has_lexer
        self._terminals = Terminals(productions)
        self._ignored = productions.ignored and Terminal(productions.ignored)
        self._ignores_once = productions.grammar.options.get("ignore_once", False)
        self._lexeme = cache(self._find_lexeme)
        self._first_bytes = cache(self._find_first_bytes)
        self._next_bytes = cache(self._find_next_bytes)
        self._outruns = cache(self._find_outruns)
        self._preempts = cache(self._find_preempts)
        self._has_conditions = False
        """Whether the last lexeme can leave one open."""

    @cached_property
    def _followers(self) -> dict[Written, int]:
        return self._terminals.followers()

    @cached_property
    def _contexts(self) -> Contexts | None:
        """None if no terminal's lexeme depends on another, as in most small grammars."""
        terminals = [each for each in self._terminals.all if isinstance(each, Terminal)]
        if self._ignored or any(
            self._preempts(rival, terminal) or self._outruns(rival, terminal)
            for terminal in terminals
            for rival in self._terminals.overlapping(terminal)
        ):
            return Contexts(self._productions, self._terminals)
        return None

    def add_rules(self, rules: RuleSet, start: int, max_ignored: int | None) -> None:
        productions = self._productions
        ids = [start, *(rules.rule() for _ in range(1, productions.rule_count))]
        rules.captures.update({ids[rule]: each for rule, each in productions.captures.items()})
        gap, inner_gap = self._gaps(max_ignored)
        rules.ignored.update(gap + inner_gap)
        embedded: dict[Embedded, Symbol] = {}
        for index, (rule, written) in enumerate(productions.all):
            leads = rule == 0 and gap and self._can_start_with_gap(index)
            symbols: list[Symbol] = list(gap) if leads else []
            for dot, symbol in enumerate(written):
                if isinstance(symbol, int):
                    symbols.append(ids[symbol])
                    continue
                if isinstance(symbol, Counted):
                    symbols.append(symbol._replace(rule=ids[symbol.rule]))
                    continue
                if isinstance(symbol, Embedded):
                    if symbol not in embedded:
                        embedded[symbol] = _embed(symbol, rules, max_ignored)
                    symbols.append(embedded[symbol])
                elif symbol.before_stop and self._is_stop_written_again(symbol):
                    symbols.append(_up_to_stop(*symbol.before_stop, rules, ids[rule]))
                else:
                    symbols.append(self._lexeme(symbol, self._rivals(symbol, (index, dot))))
                if gap:
                    symbols += self._gap_after(symbol, (index, dot), gap, inner_gap)
            rules.add(ids[rule], symbols)
        rules.leaves_conditions_open |= self._has_conditions or bool(gap)

    def _gaps(self, max_ignored: int | None) -> tuple[list[ir.Expr], list[ir.Expr]]:
        """Any ignored text, and such text where it may not end the output."""
        if not self._ignored or max_ignored == 0:
            return [], []
        pattern, most = self._ignored.pattern, 1 if self._ignores_once else None
        plain = ir.repeat(pattern.expr, 0, most)
        run = ir.repeat(ir.minus(pattern.expr, pattern.unfinished(True)), 0, most)
        # A comment must run to the end of its line. Plain whitespace needs no such condition.
        after = patterns.one_of(self._first_bytes(~0))
        stops_short = ir.minus(ir.concat([plain, after]), ir.concat([run, after]))
        if not (self._has_lexer and self._exists(stops_short)):
            run = plain
        if max_ignored is not None:
            run = ir.both([run, ir.repeat(charset.ANY_CHAR, 0, max_ignored)])
        return [run], [ir.either([ir.EMPTY, ir.concat([run, ir.negate(ir.at_end())])])]

    def _can_start_with_gap(self, start: int) -> bool:
        """By an option, or after a first terminal that matched nothing."""
        assert self._contexts
        first = self._terminals.members(self._contexts.rivals.get((start, 0), 0))
        return self._productions.grammar.options.get("allow_initial_skip", False) or any(
            isinstance(each, Terminal) and each.pattern.nullable for each in first
        )

    def _gap_after(
        self, leaf: Terminal | Embedded, use: Item, gap: list[ir.Expr], inner_gap: list[ir.Expr]
    ) -> list[ir.Expr]:
        """llguidance takes ignored text only where some terminal could come next."""
        assert self._contexts
        if use not in self._contexts.never_trailed or not self._has_lexer:
            return gap
        # Another terminal that matches the same text may have a parse that goes on.
        if isinstance(leaf, Terminal) and any(
            self._exists(ir.both([_non_empty(leaf.pattern), rival.pattern.expr]))
            for rival in self._expected(leaf, use)
            if self._followers[rival] != END
        ):
            return gap
        return [] if self._followers[leaf] == END else gap if self._is_nested else inner_gap

    def _exists(self, expr: ir.Expr) -> bool:
        return ir.example(expr, self._productions.limits.max_work) is not None

    def _find_first_bytes(self, terminals: int) -> Bytes:
        found, has_token = 0, False
        for each in self._terminals.members(terminals):
            if isinstance(each, Terminal):
                found |= each.pattern.first
            elif isinstance(each.part, InlineSchema | Productions):
                found |= _JSON_STARTS if isinstance(each.part, InlineSchema) else patterns.ALL_BYTES
            else:
                has_token = True
        # A token may be written as its name, which must then be able to end a lexeme.
        return found & ~_TOKEN_NAME_START if has_token else found

    def _find_next_bytes(self, terminal: Terminal) -> Bytes:
        followers = self._followers[terminal]
        if self._is_nested and followers & END:
            return patterns.ALL_BYTES & ~_TOKEN_NAME_START
        ignored = self._ignored.pattern.first if self._ignored and followers != END else 0
        return self._first_bytes(followers) | ignored

    def _find_outruns(self, rival: Terminal, terminal: Terminal) -> bool:
        """Whether the rival can make the lexer read on past a match that would otherwise stand."""
        ours, theirs = terminal.pattern, rival.pattern
        if not self._has_lexer:
            return False
        if terminal.lazy or terminal.can_end_anywhere or (rival.max_tokens and rival != terminal):
            return False
        if ours.text and ours.text == theirs.text:
            return False
        if not (next_bytes := self._next_bytes(terminal)):
            return False
        overrun = ir.both([_non_empty(ours), theirs.unfinished(True)])
        if rival is not terminal:
            overrun = ir.minus(overrun, ours.unfinished(True))
        return self._exists(ir.concat([overrun, patterns.one_of(next_bytes)]))

    def _find_preempts(self, rival: Terminal, terminal: Terminal) -> ir.Expr | None:
        """The matches of the terminal that the rival takes for itself, if there are any."""
        if not (self._has_lexer or (rival.lazy and self._starts_with_free_text(rival.pattern))):
            return None
        if rival is self._ignored:
            taken = None if terminal.lazy else rival.pattern.expr
        elif rival.lazy and not rival.max_tokens:
            rest = ir.repeat(ANY_BYTE, 1) if terminal.lazy else ANY_BYTES
            taken = ir.concat([_non_empty(rival.pattern), rest])
        else:
            return None
        return taken if taken and self._exists(ir.both([terminal.pattern.expr, taken])) else None

    def _starts_with_free_text(self, pattern: Pattern) -> bool:
        return not self._exists(ir.minus(ir.concat([charset.ANY_CHAR, pattern.expr]), pattern.expr))

    def _expected(self, terminal: Terminal, use: Item) -> list[Terminal]:
        """The other terminals that the lexer tries here, and that can start as this one does."""
        expected = self._contexts.rivals.get(use, 0) if self._contexts else 0
        return self._terminals.overlapping(terminal, expected)

    def _rivals(self, terminal: Terminal, use: Item) -> tuple[Terminal, ...]:
        """Those of them, and the ignored text, that change this terminal's lexeme."""
        rivals, ignored = self._expected(terminal, use), self._ignored
        if ignored and ignored.pattern.first & terminal.pattern.first and not self._ignores_once:
            assert self._contexts
            rivals += [ignored] * bool(self._contexts.rivals.get(use, 0) & IGNORED)
        return tuple(r for r in rivals if self._preempts(r, terminal) or self._outruns(r, terminal))

    def _find_lexeme(self, terminal: Terminal, rivals: tuple[Terminal, ...]) -> Symbol:
        own = _non_empty(terminal.pattern)

        def allowed(texts: ir.Expr) -> ir.Expr:
            texts = stopping_at(texts, own) if terminal.lazy else texts
            taken = [expr for rival in rivals if (expr := self._preempts(rival, terminal))]
            return ir.minus(texts, ir.either(taken)) if taken else texts

        greedy = matches = allowed(own)
        if longer := [each for each in (terminal, *rivals) if self._outruns(each, terminal)]:
            self._has_conditions |= bool(self._followers[terminal] & END)
            unfinished = ir.either([each.pattern.unfinished(True) for each in longer])
            goes_on = ir.concat([unfinished, ir.ahead(patterns.one_of(self._next_bytes(terminal)))])
            greedy = ir.minus(matches, goes_on)
        if terminal.max_tokens is None:
            return greedy
        if not self._has_lexer:
            return Capped(matches, terminal.max_tokens)
        prefixes = allowed(ir.either([own, terminal.pattern.unfinished(False)]))
        return _TokenCap(matches, greedy, prefixes, terminal.max_tokens)

    def _is_stop_written_again(self, terminal: Terminal) -> bool:
        """llguidance hands a stop to the next terminal if all that may follow start with it."""
        assert terminal.before_stop
        followers, stop = self._followers[terminal], terminal.before_stop[1]
        return not (self._ignored or terminal.max_tokens or followers & END) and all(
            isinstance(each, Terminal) and (each.pattern.text or "").startswith(stop)
            for each in self._terminals.members(followers)
        )


def _up_to_stop(body: Pattern, stop: str, rules: RuleSet, rule: int) -> Symbol:
    if capture := rules.captures.get(rule):
        rules.captures[rule] = capture._replace(ending=None, next_text=stop)
    lexeme = before_stop(body.expr, stop)
    return rules.nullable_lexeme(lexeme) if body.nullable else lexeme


def _embed(embedded: Embedded, rules: RuleSet, max_ignored: int | None) -> Symbol:
    part = embedded.part
    if isinstance(part, Productions):
        start = rules.rule()
        Lexer(part, is_nested=True).add_rules(rules, start, max_ignored)
        return start
    if isinstance(part, InlineSchema):
        return replace(part, bounds_whitespace=max_ignored is not None)
    return part

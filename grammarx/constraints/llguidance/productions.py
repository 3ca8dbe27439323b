"""From a grammar's nodes to plain rules over terminals.

Only what the start rule reaches is expanded, and a parametric rule once for each value that it is
called with.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from grammarx.constraints.llguidance import nodes, patterns
from grammarx.constraints.llguidance.nodes import Definition, Node
from grammarx.constraints.llguidance.patterns import Pattern
from grammarx.constraints.llguidance.schemas import InlineSchema
from grammarx.constraints.rules import errors
from grammarx.constraints.rules.lexemes import at_least, chunk_runs, stopping_at
from grammarx.constraints.rules.rule_set import Capture, Counted
from grammarx.constraints.rules.tokens import OneOf, OtherThan, RunWithout
from grammarx.engine import charset, ir
from grammarx.engine.limits import Limits
from grammarx.errors import InvalidConstraintError, UnsupportedError

# Written-out counts let `contexts` see what may follow each round. Larger ones stay counters.
_MOST_WRITTEN_OUT = 16
_FLAGS = {"i": re.I.value, "m": re.M.value, "s": re.S.value, "x": re.X.value, "u": 0}
_LEXEME_ATTRIBUTES = frozenset(("lazy", "stop", "suffix", "max_tokens", "max_chars"))


@dataclass(eq=False)
class Terminal:
    pattern: Pattern
    lazy: bool = False
    max_tokens: int | None = None
    can_end_anywhere: bool = False
    """For `stop=""`, which llguidance ends with an EOS token that it then hides."""

    before_stop: tuple[Pattern, str] | None = None
    """With a fixed `stop`: the body, and the stop."""


@dataclass(eq=False)
class Embedded:
    """What has a lexer of its own, or needs none."""

    part: OneOf | OtherThan | RunWithout | InlineSchema | Productions


Symbol = int | Terminal | Embedded | Counted


class Production(NamedTuple):
    rule: int
    symbols: list[Symbol]


class Productions:
    """Rule 0 is the start. XGrammar reads the same syntax, but `has_lexer` is false for it."""

    def __init__(
        self, text: str, grammar: nodes.Grammar, start: str, limits: Limits, has_lexer: bool
    ) -> None:
        self.text, self.grammar, self.limits, self.has_lexer = text, grammar, limits, has_lexer
        self.all: list[Production] = []
        self.rule_count = 1
        self.captures: dict[int, Capture] = {}
        self.used: set[str] = set()
        self.warnings: dict[str, None] = {}
        if grammar.options.get("no_forcing"):
            self.warnings["no_forcing has no effect: it only steers llguidance"] = None
        self._size = 0
        self.named_rules: dict[tuple[str, int], int] = {}
        """By name and parameter."""

        self._pending: list[tuple[Definition, int, int]] = []
        self._named: dict[str, Pattern | None] = {}
        # Equal lexemes are one terminal, or each of many tools would be a rival of all the others.
        self._sequence = cache(lambda *parts: patterns.sequence(list(parts)))
        self._lexemes: dict[tuple[object, ...], Terminal] = {}
        self._leaves: dict[Pattern | Node, Symbol] = {}
        if start not in grammar.definitions:
            problem = f"the start rule {start!r:.40} is not defined; add `{start:.40}: ...`"
            raise errors.invalid(text, grammar.offset, problem)
        ignored = [self._pattern(node) for node in grammar.ignored]
        self.ignored = patterns.options(ignored) if ignored else None
        self._add(0, self._call(nodes.Name(grammar.definitions[start].offset, start), None))
        while self._pending:
            self._expand(*self._pending.pop())

    def _add(self, rule: int, symbols: list[Symbol]) -> None:
        self._size += 1 + len(symbols)
        self.limits._check("max_grammar_symbols", self._size, "the grammar, written out,")
        self.all.append(Production(rule, symbols))

    def _rule(self, *alternatives: list[Symbol]) -> int:
        rule = self.rule_count
        self.rule_count += 1
        for symbols in alternatives:
            self._add(rule, symbols)
        return rule

    def _invalid(self, node: Node | Definition, problem: str) -> InvalidConstraintError:
        return errors.invalid(self.text, node.offset, problem)

    def _definition(self, node: nodes.Name) -> Definition:
        if node.name not in self.grammar.definitions:
            problem = f"{node.name!r:.40} is not defined; define or import it"
            raise self._invalid(node, problem)
        definition = self.grammar.definitions[node.name]
        if definition.is_parametric != (node.argument is not None):
            needs = "needs a parameter, as in ::0" if definition.is_parametric else "takes none"
            raise self._invalid(node, f"{node.name!r:.40} {needs}")
        self.used.add(node.name)
        return definition

    def _call(self, node: nodes.Name, parameter: int | None) -> list[Symbol]:
        definition = self._definition(node)
        if not definition.is_rule:
            return [self._terminal(self._pattern(node))]
        key = node.name, node.argument(parameter or 0) if node.argument else 0
        if key not in self.named_rules:
            self.named_rules[key] = self._rule()
            self._pending.append((definition, key[1], self.named_rules[key]))
        return [self.named_rules[key]]

    def _expand(self, definition: Definition, value: int, rule: int) -> None:
        attributes, body = definition.attributes, definition.body
        if "capture" in attributes:
            self.captures[rule] = Capture(attributes["capture"])
        if "temperature" in attributes:
            self.warnings[errors.temperature_warning(definition.name)] = None
        if "stop_capture" in attributes and not attributes.keys() & {"stop", "suffix"}:
            raise self._invalid(definition, "stop_capture needs a stop or a suffix beside it")
        is_grammar = isinstance(body, nodes.Json | nodes.Grammar)
        if attributes.get("max_tokens") == 0:
            self._add(rule, [])
        elif is_grammar and (caps := attributes.keys() & {"max_tokens", "max_chars"}):
            problem = f"{max(caps)} would cut this grammar off half-way; bound it from the inside"
            raise errors.unsupported(self.text, definition.offset, problem, max(caps))
        elif attributes.keys() & _LEXEME_ATTRIBUTES or (
            "temperature" in attributes and not is_grammar
        ):
            terminal = self._lexeme(definition, rule)
            ends_at_once = terminal.lazy and terminal.pattern.nullable and not self.has_lexer
            self._add(rule, [] if ends_at_once else [self._optional_if_nullable(terminal)])
        else:
            for symbols in self._alternatives(body, value if definition.is_parametric else None):
                self._add(rule, symbols)

    def _lexeme(self, definition: Definition, rule: int) -> Terminal:
        """A rule with attributes that make it one terminal."""
        attributes, body = definition.attributes, self._pattern(definition.body)
        terminal = Terminal(body, "lazy" in attributes, attributes.get("max_tokens"))
        written = attributes.get("stop") or attributes.get("suffix")
        if isinstance(written, nodes.Literal) and not written.text:
            terminal.can_end_anywhere = "stop" in attributes
        elif written:
            ending = self._pattern(written)
            terminal.pattern, terminal.lazy = self._sequence(body, ending), True
            if "stop" in attributes and ending.text and self.has_lexer:
                terminal.before_stop = body, ending.text
            names = attributes.get("capture"), attributes.get("stop_capture")
            self.captures[rule] = Capture(
                names[0], body.expr, ending.expr, names[1], hides_ending="stop" in attributes
            )
        if "max_chars" in attributes:
            # From there on the rule ends at its first match, with or without its stop or suffix.
            spent = at_least(body.expr, attributes["max_chars"])
            matches = stopping_at(ir.either([terminal.pattern.expr, spent]), spent)
            terminal.pattern, terminal.before_stop = patterns.opaque(matches), None
        if terminal.before_stop:  # What follows this rule decides whether its stop is written.
            return terminal
        return self._lexemes.setdefault(tuple(vars(terminal).values()), terminal)

    def _alternatives(self, node: Node, parameter: int | None) -> list[list[Symbol]]:
        options = node.parts if isinstance(node, nodes.Options) else [node]
        # Strings that lead to the same place lex alike as one terminal, which is far cheaper.
        strings = dict.fromkeys(
            each for each in options if type(each) is nodes.Literal and each.text
        )
        alternatives = []
        if strings:
            alternatives.append(
                [self._terminal(patterns.options(list(map(self._pattern, strings))))]
            )
        for option in options:
            if option in strings:
                continue
            if not isinstance(option, nodes.Conditional):
                alternatives.append(self._symbols(option, parameter))
            elif parameter is None:
                raise self._invalid(option, "%if needs a parametric rule, defined as name::_")
            elif option.condition(parameter):
                alternatives.append(self._symbols(option.body, parameter))
        return alternatives

    def _symbols(self, node: Node, parameter: int | None) -> list[Symbol]:
        if isinstance(node, nodes.Name):
            return self._call(node, parameter)
        if isinstance(node, nodes.Sequence):
            return [symbol for part in node.parts for symbol in self._symbols(part, parameter)]
        if isinstance(node, nodes.Options | nodes.Conditional):
            return [self._rule(*self._alternatives(node, parameter))]
        if isinstance(node, nodes.Repeat):
            return self._repeat(node, parameter)
        if isinstance(node, nodes.Both):
            raise self._invalid(
                node, "& works only in terminals; give this rule an upper-case name"
            )
        if isinstance(node, nodes.Literal) and not node.text:
            return []
        if node not in self._leaves:
            self._leaves[node] = self._leaf(node)
        return [self._leaves[node]]

    def _leaf(self, node: Node) -> Symbol:
        if isinstance(node, nodes.Tokens):
            return Embedded(OtherThan(node.tokens) if node.negated else OneOf(node.tokens))
        if isinstance(node, nodes.Json):
            return Embedded(InlineSchema.read(node.schema, self.text, node.offset))
        if isinstance(node, nodes.Grammar):
            nested = Productions(self.text, node, "start", self.limits, self.has_lexer)
            self.warnings |= nested.warnings
            self._size += nested._size
            return Embedded(nested)
        return self._terminal(self._pattern(node))

    def _terminal(self, pattern: Pattern) -> Symbol:
        if pattern not in self._leaves:
            self._leaves[pattern] = self._optional_if_nullable(Terminal(pattern))
        return self._leaves[pattern]

    def _optional_if_nullable(self, terminal: Terminal) -> Symbol:
        """The lexer never gives an empty lexeme."""
        return self._rule([], [terminal]) if terminal.pattern.nullable else terminal

    def _repeat(self, node: nodes.Repeat, parameter: int | None) -> list[Symbol]:
        body, least, most = node.body, node.least, node.most
        if isinstance(body, nodes.Tokens) and body.negated and least <= 1 and most is None:
            return [Embedded(RunWithout(body.tokens, at_least_one=bool(least)))]
        symbols = self._symbols(body, parameter)
        item = symbols[0] if len(symbols) == 1 else self._rule(symbols)
        required: list[Symbol]
        if (most or least) > _MOST_WRITTEN_OUT:
            required = [Counted(self._rule([item]), least, most or least)]
            if most is not None:
                return required
        else:
            required = [item] * least
        if most is None:
            loop = self._rule(required)
            self._add(loop, [loop, item])
            return [loop]
        optional: list[Symbol] = []
        for _ in range(most - least):
            optional = [self._rule([], [item, *optional])]
        return required + optional

    def _pattern(self, node: Node) -> Pattern:
        if isinstance(node, nodes.Literal):
            return patterns.literal(node.text, node.ignores_case)
        if isinstance(node, nodes.Regex):
            return self._regex(node)
        if isinstance(node, nodes.Name):
            return self._named_pattern(node)
        if isinstance(node, nodes.Sequence):
            return self._sequence(*map(self._pattern, node.parts))
        if isinstance(node, nodes.Options):
            return patterns.options(list(map(self._pattern, node.parts)))
        if isinstance(node, nodes.Repeat):
            return patterns.repeat(self._pattern(node.body), node.least, node.most)
        if isinstance(node, nodes.Both):
            return patterns.opaque(ir.both([self._pattern(part).expr for part in node.parts]))
        if isinstance(node, nodes.Not):
            return patterns.opaque(ir.minus(charset.ANY_TEXT, self._pattern(node.body).expr))
        if isinstance(node, nodes.Substrings):
            return patterns.opaque(chunk_runs(node.chunks, self.limits))
        raise self._not_a_pattern(node)

    def _not_a_pattern(self, node: Node) -> InvalidConstraintError:
        return self._invalid(
            node,
            "a terminal, and a rule with any attribute but capture, may hold only strings, "
            "regexes and terminals; move this into a plain rule",
        )

    def _named_pattern(self, node: nodes.Name) -> Pattern:
        definition = self._definition(node)
        # With no lexer and no ignored text, a plain rule means the same as a terminal.
        is_special = self.has_lexer or self.grammar.ignored or definition.attributes
        if definition.is_rule and (is_special or definition.is_parametric):
            raise self._not_a_pattern(node)
        if node.name not in self._named:
            self._named[node.name] = None
            self._named[node.name] = self._pattern(definition.body)
        if pattern := self._named[node.name]:
            return pattern
        raise self._invalid(node, f"{node.name:.40} contains itself, which only a plain rule may")

    def _regex(self, node: nodes.Regex) -> Pattern:
        if "l" in node.flags:
            raise self._invalid(node, "Rust's regexes have no flag l; leave it out")
        try:
            return patterns.regex(
                node.pattern, sum(map(_FLAGS.__getitem__, {*node.flags})), self.limits
            )
        except InvalidConstraintError as cause:
            raise self._invalid(node, str(cause)) from None
        except UnsupportedError as cause:
            raise errors.unsupported(self.text, node.offset, str(cause), cause.feature) from None

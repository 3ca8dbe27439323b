"""What is suspect in a grammar that loads. Faults that stop it from loading are errors instead."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import combinations
from typing import Any, Literal, NamedTuple

from lark.grammar import Rule, Symbol

from grammarx.authoring.overlaps import common_text
from grammarx.constraints.base import Constraint
from grammarx.constraints.derivations import Production, least_costs, reachable
from grammarx.constraints.gbnf import Gbnf, nodes, syntax
from grammarx.constraints.lark import Lark
from grammarx.constraints.lark.analysis import Analysis
from grammarx.constraints.lark.terminals import Terminal
from grammarx.constraints.llguidance import reading
from grammarx.constraints.places import Place, line_and_column
from grammarx.constraints.queries import lark_analysis
from grammarx.engine.limits import DEFAULT_LIMITS

_KEYWORDS_SHOWN = 5


class Finding(NamedTuple):
    message: str
    place: Place | None
    severity: Literal["warning", "note"] = "warning"


def diagnose(constraint: Constraint) -> list[Finding]:
    """The findings in the order of the file. Schemas and patterns have none."""
    findings: Iterable[Finding] = ()
    if isinstance(constraint, Gbnf):
        findings = _gbnf_findings(constraint)
    elif isinstance(constraint, Lark) and constraint.dialect == "llguidance":
        findings = _llguidance_findings(constraint)
    elif isinstance(constraint, Lark):
        analysis = lark_analysis(constraint)
        checks = (_lark_unused, _lark_unproductive, _lalr_conflicts, _overlaps, _keywords)
        findings = (finding for check in checks for finding in check(analysis))
    return sorted(dict.fromkeys(findings), key=lambda finding: finding.place or (0, 0))


def _unused(kind: str, name: str, start: str, place: Place | None) -> Finding:
    message = f"{kind} '{name}' is unused: '{start}' never reaches it; use it or remove it"
    return Finding(message, place)


def _unproductive(name: str, place: Place | None) -> Finding:
    message = f"rule '{name}' is unproductive: no text matches it; add an alternative that ends"
    return Finding(message, place)


def _gbnf_findings(grammar: Gbnf) -> Iterator[Finding]:
    written = syntax.parse(grammar.text, grammar.dialect)
    rules = {rule.name: rule for rule in written}
    uses = {name: [call.name for call in rule.references()] for name, rule in rules.items()}
    used = reachable(grammar.start, uses)
    productive = least_costs([each for rule in rules.values() for each in _productions(rule)])
    for rule in written:
        replaced = rules[rule.name] is not rule
        if not replaced and rule.name in used and rule.name in productive:
            continue
        place = line_and_column(grammar.text, rule.offset)
        if replaced:
            message = f"rule '{rule.name}' is defined again below, so this one is unused; use |"
            yield Finding(message, place)
        elif rule.name not in used:
            yield _unused("rule", rule.name, grammar.start, place)
        else:
            yield _unproductive(rule.name, place)


def _productions(rule: nodes.Rule) -> Iterator[Production]:
    yield rule.name, [(rule.name, len(rule.nodes) - 1)]
    for index, node in enumerate(rule.nodes):
        head = rule.name, index
        if isinstance(node, nodes.Reference):
            yield head, [node.name]
        elif isinstance(node, nodes.Sequence):
            yield head, [(rule.name, part) for part in node.parts]
        elif isinstance(node, nodes.Options):
            yield from ((head, [(rule.name, part)]) for part in node.parts)
        elif isinstance(node, nodes.Repeat):
            yield head, [(rule.name, node.body)] if node.least else []
        elif not isinstance(node, nodes.Chars) or node.chars:
            yield head, []


def _llguidance_findings(grammar: Lark) -> Iterator[Finding]:
    expanded = reading.productions(grammar.text, grammar.start, DEFAULT_LIMITS)
    productive = least_costs(
        [(rule, [s for s in symbols if isinstance(s, int)]) for rule, symbols in expanded.all]
    )
    ending = {name for (name, _), rule in expanded.named_rules.items() if rule in productive}
    for name, definition in expanded.grammar.definitions.items():
        if name in expanded.used and (name in ending or not definition.is_rule):
            continue
        place = line_and_column(grammar.text, definition.offset)
        if name in expanded.used:
            yield _unproductive(name, place)
        else:
            yield _unused("rule" if definition.is_rule else "terminal", name, grammar.start, place)


def _is_written(name: str) -> bool:
    """Lark puts `__` in the names that it makes for imports, loops and literals."""
    return "__" not in name


def _lark_unused(analysis: Analysis) -> Iterator[Finding]:
    def symbols(tree: Any) -> list[str]:
        values = tree.scan_values(lambda value: isinstance(value, Symbol)) if tree else ()
        return [symbol.name for symbol in values]

    uses = {str(name): symbols(tree) for name, _, tree, _ in analysis.definitions.rule_defs}
    used = reachable(analysis.start, uses) | analysis.terminals.keys()
    terminals = {name: tree for name, (tree, _) in analysis.definitions.term_defs if tree}
    # Lark has put each terminal's own tree in the place of its name within other terminals.
    inlined = {
        id(part) for name in used & terminals.keys() for part in terminals[name].iter_subtrees()
    }
    used |= {name for name, tree in terminals.items() if id(tree) in inlined}
    for kind, names in (("rule", uses), ("terminal", terminals)):
        for name in filter(_is_written, names.keys() - used):
            yield _unused(kind, name, analysis.start, analysis.source.locate(name))


def _lark_unproductive(analysis: Analysis) -> Iterator[Finding]:
    productions: list[Production] = [
        (rule.origin.name, [symbol.name for symbol in rule.expansion if not symbol.is_term])
        for rule in analysis.rules
    ]
    productive = least_costs(productions).keys()
    for name in {str(rule.origin.name) for rule in analysis.rules} - productive:
        if not name.startswith("__"):
            yield _unproductive(name, analysis.source.locate(name.partition("{")[0]))


def _shown(analysis: Analysis, name: str) -> str:
    """A terminal as the grammar spells it."""
    if name not in analysis.terminals:
        return "the end of the text" if name == "$END" else name
    pattern = analysis.terminals[name].definition.pattern
    is_named = any(name == defined for defined, _ in analysis.definitions.term_defs)
    return name if is_named and not name.startswith("__") else pattern.raw or repr(pattern.value)


def _lalr_conflicts(analysis: Analysis) -> Iterator[Finding]:
    def spelled(rule: Rule) -> str:
        symbols = [_shown(analysis, s.name) if s.is_term else s.name for s in rule.expansion]
        return f"`{' '.join([f'{rule.origin.name}:', *symbols])}`"

    terminals = defaultdict(list)
    for conflict in analysis.table.conflicts if analysis.table else ():
        terminals[conflict.dropped, conflict.winner].append(_shown(analysis, conflict.terminal))
    for (dropped, winner), names in terminals.items():
        before = f"conflict before {', '.join(names)}"
        # A loop in `rule` is named `__rule_star_0`.
        name = dropped.origin.name
        owner = name[2:].rsplit("_", 2)[0] if name.startswith("__") else name
        place = analysis.source.locate(owner.partition("{")[0])
        if winner:
            message = f"{spelled(winner)} wins over {spelled(dropped)} by priority"
            yield Finding(f"reduce/reduce {before}: {message}", place, "note")
        else:
            message = (
                f"LALR reads on and never ends {spelled(dropped)} there, which can refuse texts "
                "that the rules describe; rewrite the rule or use the Earley parser"
            )
            yield Finding(f"shift/reduce {before}: {message}", place)


def _rivals(analysis: Analysis) -> list[tuple[Terminal, Terminal]]:
    """The pairs of terminals that a lexer may try together, with no priority to part them."""
    groups: Collection[Collection[str]] = [analysis.terminals]
    if analysis.table and analysis.mode.lexer == "contextual":
        groups = {state.expected.union(analysis.ignore) for state in analysis.table.states}
    names = {
        pair
        for group in groups
        for pair in combinations(sorted(analysis.terminals.keys() & set(group)), 2)
    }
    pairs = [(analysis.terminals[one], analysis.terminals[other]) for one, other in sorted(names)]
    return [
        (one, other)
        for one, other in pairs
        if analysis.mode.is_dynamic or one.definition.priority == other.definition.priority
    ]


def _terminal_place(analysis: Analysis, terminal: Terminal) -> Place | None:
    return analysis.source.locate(_shown(analysis, terminal.name))


def _overlaps(analysis: Analysis) -> Iterator[Finding]:
    advice = (
        "where both may come, a text can have two parses"
        if analysis.mode.is_dynamic
        else "the lexer always takes the same one; give one a priority or change a pattern"
    )
    for one, other in _rivals(analysis):
        is_keyword = (one.string is None) != (other.string is None)
        if not is_keyword and (example := common_text(one, other)):
            names = f"{_shown(analysis, one.name)} and {_shown(analysis, other.name)}"
            message = f"terminals {names} overlap: both match {example!r}; {advice}"
            yield Finding(message, _terminal_place(analysis, other))


def _keywords(analysis: Analysis) -> Iterator[Finding]:
    """A string that a pattern also matches is usual, so each pattern gets one note for them all."""
    keywords = defaultdict(list)
    for pair in _rivals(analysis):
        keyword, pattern = sorted(pair, key=lambda terminal: terminal.string is None)
        if keyword.string and pattern.string is None and common_text(keyword, pattern):
            name = _shown(analysis, keyword.name)
            keywords[pattern].append(f"{name} ({keyword.string!r})" if name.isupper() else name)
    outcome = (
        "the dynamic lexer reserves no keywords, so it takes either"
        if analysis.mode.is_dynamic
        else "the lexer takes the keyword"
    )
    for pattern, names in keywords.items():
        more = f" and {len(names) - _KEYWORDS_SHOWN} more" if names[_KEYWORDS_SHOWN:] else ""
        listed = ", ".join(names[:_KEYWORDS_SHOWN]) + more
        message = f"terminal {_shown(analysis, pattern.name)} overlaps {listed}; {outcome}"
        yield Finding(message, _terminal_place(analysis, pattern), "note")

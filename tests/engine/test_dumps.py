"""The printed forms of the IR and of a matcher's state."""

from oracle import vocabulary_of

import grammarx as gx
from grammarx.engine import ir


def printed_rules(constraint):
    target = ir.Target(gx.Limits(), None)
    constraint._lower(target)
    return str(target.grammar)


def test_a_grammar_prints_each_alternative():
    grammar = ir.Grammar()
    pair, unused = grammar.rule(), grammar.rule()
    grammar.add(pair, [ir.literal(b"on"), pair, ir.literal(b"off")])
    grammar.add(pair, [])
    assert str(grammar).splitlines() == [
        f'rule{pair}: "on" rule{pair} "off"',
        "  | (empty)",
        f"rule{unused}: (nothing)",
    ]


def test_an_lr_table_prints_its_actions_and_lexemes():
    text = printed_rules(gx.Lark('start: "on" start? "off"', parser="lalr"))
    for part in ("LR table", "state 0", "shift to", "reduce 3", "go to", '"on"', '"off"'):
        assert part in text


def test_a_state_prints_its_lexeme_and_dotted_rule():
    tokens = vocabulary_of("on", "of", "f", "n")
    matcher = gx.compile(gx.Lark('start: "on" "off" "on"'), tokens).matcher()
    assert all(map(matcher.accept, [0, 1]))
    lexeme, item = matcher.describe().splitlines()
    assert "at most 3 bytes" in lexeme
    assert item.endswith('"on" "off" .')


def test_a_state_prints_its_lr_state_and_a_key_cut_inside_a_character():
    tokens = vocabulary_of("on", "off", '{"', b"\xc3", b"\xa9", '"', ":", "1", "}")
    matcher = gx.compile(gx.Lark('start: "on" "off"', parser="lalr"), tokens).matcher()
    assert matcher.accept(0)
    assert "LR state 0, shifting to" in matcher.describe()
    matcher = gx.compile(gx.JsonSchema({"type": "object"}), tokens).matcher()
    assert all(map(matcher.accept, [2, 3]))
    assert "recording" in matcher.describe()

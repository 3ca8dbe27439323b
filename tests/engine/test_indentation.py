"""The Indenter in the kernel: masks against the reference, and walks against Lark."""

import random

import pytest
from helpers.lark_oracle import Blocks, Judge
from oracle import BYTES, allowed, random_walk, vocabulary_of

import grammarx as gx

TERMINALS = "\n_NL: /(\\n[\\t ]*|#[^\\n]*)+/\n%declare _INDENT _DEDENT"
OUTLINE = 'start: node+\nnode: item _NL [_INDENT node+ _DEDENT]\nitem: "a" | "(" item* ")"'
TWO_LINES = 'start: "a" _NL _INDENT "a" _NL "aaa" _NL _DEDENT'
NESTED = 'start: "a" _NL _INDENT x x _DEDENT\nx: "a" _NL _INDENT "a" _NL "aa" _NL _DEDENT'
PRINTABLE = map(chr, range(32, 127))
PIECES = vocabulary_of(*PRINTABLE, *"\n\t", "  ", "\n  ", " a", "a\n", "  a\n  a", "b \n ", "# c")
SHORT_LINES = gx.Regex(r"([^\n]{0,6}\n)*")


def options(parser):
    return {"parser": parser, "postlex": Blocks()}


@pytest.mark.parametrize("side", [None, SHORT_LINES, gx.Avoid("b")], ids=["alone", "width", "ban"])
@pytest.mark.parametrize("parser", ["lalr", "earley"])
@pytest.mark.parametrize("rules", [OUTLINE, TWO_LINES, NESTED], ids=["outline", "two", "nested"])
def test_masks_equal_the_reference_and_never_dead_end(rules, parser, side):
    grammar, rng = gx.Lark(rules + TERMINALS, **options(parser)), random.Random(0)
    automaton = gx.compile(grammar & side if side else grammar, PIECES)
    judge = Judge(rules + TERMINALS, **options(parser))
    for budget in (1, 14, 30):
        text = random_walk(automaton, rng, budget, check_masks=True)
        assert judge(text), text
        assert not side or side.matches(text), text


def test_a_block_may_not_be_wider_than_its_later_lines_can_be():
    # With no tabs, a later line needs as many characters as the block is wide.
    terminals = "\n_NL: /(\\n *)+/\n%declare _INDENT _DEDENT"
    grammar = gx.Lark(TWO_LINES + terminals, **options("lalr"))
    matcher = gx.compile(grammar & SHORT_LINES, BYTES).matcher()
    assert all(map(matcher.accept, b"a\n   "))
    assert ord("a") in allowed(matcher)
    # One more blank would leave no room for "aaa".
    wider = matcher.fork()
    assert not wider.accept(ord(" ")) or ord("a") not in allowed(wider)

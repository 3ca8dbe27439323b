"""The shortcuts of the front end, against Lark itself."""

import itertools
import random

import lark
import pytest
from lark.parsers.lalr_analysis import LALR_Analyzer

import grammarx as gx
from grammarx.constraints.lark import table
from grammarx.constraints.lark.letter_loops import folded_rules


def random_grammar(rng):
    """Rules that mostly use later ones, with loops, optional parts and some recursion."""
    names = ["start", "b", "c", "d"]

    def symbol(index):
        terminals = ['"x"', '"y"', '"xy"', "/[yz]/", "/z(?!x)/"]
        choices = [*terminals, *names[index + 1 :] * 2, names[index], rng.choice(names)]
        return rng.choice(choices) + rng.choice(["", "", "", "+", "*", "?"])

    def body(index):
        return " ".join(symbol(index) for _ in range(rng.randint(1, 2)))

    return "\n".join(f'{name}: {body(i)} | {body(i)} | "z"' for i, name in enumerate(names))


def parses(parser, text):
    try:
        parser.parse(text)
    except lark.UnexpectedInput:
        return False
    return True


def test_folded_loops_match_what_lark_parses():
    rng, folded = random.Random(0), 0
    texts = ["".join(each) for n in range(4) for each in itertools.product("xyz", repeat=n)]
    for _ in range(30):
        source = random_grammar(rng)
        try:
            parser = lark.Lark(source, ambiguity="forest")
        except lark.GrammarError:
            continue
        grammar = gx.Lark(source)
        analysis = grammar._analysis()
        folded += bool(folded_rules(analysis.rules, analysis.terminals))
        for text in texts:
            assert grammar.matches(text) == parses(parser, text), (source, text)
    assert folded >= 5


@pytest.mark.parametrize("seed", range(3))
def test_lookaheads_are_larks_own(seed):
    def lookaheads(analyzer, rules):
        analysis = analyzer(lark.common.ParserConf(rules, {}, ["start"]))
        analysis.compute_lr0_states()
        analysis.compute_reads_relations()
        analysis.compute_includes_lookback()
        analysis.compute_lookaheads()
        return {frozenset(state.kernel): state.lookaheads for state in analysis.lr0_itemsets}

    rng, compared = random.Random(seed), 0
    for _ in range(15):
        try:
            rules = lark.Lark(random_grammar(rng)).rules
        except lark.GrammarError:
            continue
        assert lookaheads(table.Analyzer, rules) == lookaheads(LALR_Analyzer, rules)
        compared += 1
    assert compared >= 5

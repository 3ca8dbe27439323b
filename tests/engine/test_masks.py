"""Every fast path against the reference that tries each token."""

import itertools
import random
import re

import pytest
from mixed_constraints import CONSTRAINTS, awkward_vocabulary
from oracle import allowed, random_walk, reference_allowed, vocabulary_of

import grammarx as gx


@pytest.mark.parametrize("name", CONSTRAINTS)
@pytest.mark.parametrize("seed", range(3))
def test_masks_equal_the_reference_and_never_dead_end(name, seed):
    constraint, rng = CONSTRAINTS[name], random.Random(seed)
    automaton = gx.compile(constraint, awkward_vocabulary(constraint, seed))
    for _ in range(6):
        matcher = automaton.matcher()
        for _ in range(14):
            options = allowed(matcher)
            assert options == reference_allowed(matcher)
            assert options
            if not matcher.accept(rng.choice(options)) or matcher.is_finished:
                break
    for budget in (1, 1, 4, 8, 16):
        assert constraint.matches(random_walk(automaton, rng, budget, check_masks=True))


@pytest.mark.parametrize("name", ["counted", "lookaround", "nested", "guards", "phrases"])
def test_bytes_that_are_no_token_leave_no_dead_end(name):
    constraint, rng = CONSTRAINTS[name], random.Random(0)
    automaton = gx.compile(constraint, awkward_vocabulary(constraint, 0, singles=False))
    for budget in (1, 2, 3, 6, 12) * 3:
        assert constraint.matches(random_walk(automaton, rng, budget, check_masks=True))


@pytest.mark.parametrize("pattern", ["abc|ca", "(ab)+c?", "[ab]{3}c", "a(bc)*", "b[ac]{2}"])
def test_a_token_is_allowed_exactly_when_tokens_can_finish_the_text(pattern):
    pieces = ["ab", "c", "bc", "ca", "bab"]
    valid = [
        ids
        for length in range(6)
        for ids in itertools.product(range(len(pieces)), repeat=length)
        if re.fullmatch(pattern, "".join(pieces[i] for i in ids))
    ]
    if not valid:
        with pytest.raises(gx.EmptyLanguageError, match="cannot spell"):
            gx.compile(gx.Regex(pattern), vocabulary_of(*pieces))
        return
    automaton = gx.compile(gx.Regex(pattern), vocabulary_of(*pieces))
    for prefix in {ids[:length] for ids in valid for length in range(3)}:
        matcher = automaton.matcher()
        assert all(map(matcher.accept, prefix))
        ends = [(*ids, len(pieces)) for ids in valid if ids[: len(prefix)] == prefix]
        assert allowed(matcher) == sorted({ids[len(prefix)] for ids in ends})


def test_an_ambiguous_grammar_stays_polynomial():
    grammar = gx.Lark('start: e\ne: e e | "a" | "aa"')
    matcher = gx.compile(grammar, vocabulary_of("a", "aa", "aaaa", "b")).matcher()
    for _ in range(25):
        assert matcher.accept(2)
        assert allowed(matcher) == [0, 1, 2, 4]


def test_a_guard_does_not_outlive_its_part():
    constraint = CONSTRAINTS["released"]
    assert constraint.matches("aaaba")
    assert allowed(gx.compile(constraint, vocabulary_of("aaba", "aabb")).matcher()) == [0]


def test_an_atomic_group_may_end_on_a_lookbehind():
    assert gx.Regex("(?>a(?>c|(?<=a)))b").matches("ab")


@pytest.mark.parametrize("parser", ["earley", "lalr"])
def test_a_text_that_only_a_longer_rule_can_finish_is_allowed(parser):
    grammar = gx.Lark('start: A "b" | A "c" "c" "c"\nA: /a(?!b)/', parser=parser)
    automaton = gx.compile(grammar, vocabulary_of("a", "b", "c", "ab", "ac"))
    assert allowed(automaton.matcher()) == [0, 4]
    assert allowed(automaton.matcher(max_tokens=4)) == [4]


def test_a_ban_can_rule_out_the_shortest_value():
    schema = gx.JsonSchema({"anyOf": [{"const": 1}, {"const": [22]}]}, whitespace="compact")
    automaton = gx.compile(schema & gx.Avoid("1"), vocabulary_of("1", "2", "[", "]"))
    assert allowed(automaton.matcher()) == [2]

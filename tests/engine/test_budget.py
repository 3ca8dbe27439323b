import random

import fuzz
import pytest
from mixed_constraints import CONSTRAINTS, awkward_vocabulary
from oracle import BYTES, allowed, random_walk, reference_allowed, vocabulary_of

import grammarx as gx


def smallest_budget(automaton):
    with pytest.raises(gx.BudgetError) as refusal:
        automaton.matcher(max_tokens=0)
    return refusal.value.needed


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_needed_is_the_smallest_budget_that_is_accepted(name):
    automaton = gx.compile(CONSTRAINTS[name], awkward_vocabulary(CONSTRAINTS[name], 0))
    needed = smallest_budget(automaton)
    assert automaton.matcher(max_tokens=needed).tokens_left == needed
    with pytest.raises(gx.BudgetError, match=f"at least {needed}"):
        automaton.matcher(max_tokens=needed - 1)


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_slack_leaves_the_masks_alone(name):
    automaton = gx.compile(CONSTRAINTS[name], awkward_vocabulary(CONSTRAINTS[name], 1))
    free, budgeted, rng = automaton.matcher(), automaton.matcher(max_tokens=200), random.Random(0)
    for _ in range(20):
        assert allowed(budgeted) == allowed(free)
        token = rng.choice(allowed(free))
        assert budgeted.accept(token) == free.accept(token)


def test_every_allowed_sequence_ends_in_time():
    grammar = gx.Lark('start: "(" start ")" | "[" start "," start "]" | "x"')
    automaton = gx.compile(grammar, vocabulary_of(*"()[],x", "((", "x)", "))", "],"))
    pending, texts = [(automaton.matcher(max_tokens=7), [])], set()
    while pending:
        matcher, tokens = pending.pop()
        assert len(tokens) <= 7
        if matcher.is_finished:
            texts.add(automaton.vocabulary._spell(tokens).decode())
            continue
        assert allowed(matcher)
        for token in allowed(matcher):
            pending.append((matcher.fork(), [*tokens, token]))
            assert pending[-1][0].accept(token)
    assert all(map(grammar.matches, texts))
    assert {"x", "[x,x]", "(((((x)))))"} <= texts


def test_one_token_may_not_open_more_than_fits():
    automaton = gx.compile(gx.Regex("a|b.{40}"), BYTES)
    assert allowed(automaton.matcher(max_tokens=41)) == [ord("a")]
    assert allowed(automaton.matcher(max_tokens=42)) == [ord("a"), ord("b")]


def test_the_plan_counts_tokens_not_bytes():
    automaton = gx.compile(gx.Regex("a{12}"), vocabulary_of("a", "aaaa"))
    assert smallest_budget(automaton) == 4
    assert allowed(automaton.matcher(max_tokens=4)) == [1]


def test_a_huge_minimum_is_refused_without_planning_it():
    assert smallest_budget(gx.compile(gx.Regex("a{2000000000}"), BYTES)) == 2_000_000_001


def test_rollback_gives_the_budget_back():
    matcher = gx.compile(gx.Regex("a*"), BYTES).matcher(max_tokens=2)
    assert matcher.accept(ord("a"))
    assert not matcher.accept(ord("a"))
    matcher.rollback(1)
    assert allowed(matcher) == [ord("a"), 256]


def test_a_key_in_progress_is_planned_however_dear_it_might_have_been():
    items = {"enum": ["r", ["a" * 12], ["b" * 12]]}
    unique = gx.JsonSchema({"type": "array", "items": items, "uniqueItems": True, "minItems": 2})
    text = f'[["{"b" * 12}"],"r"]'
    matcher = gx.compile(unique, BYTES).matcher(max_tokens=len(text) + 1)
    assert all(byte in allowed(matcher) and matcher.accept(byte) for byte in text.encode())


def test_a_plan_is_found_behind_endless_left_recursion():
    constraint = fuzz.RandomRules(1499609919)
    automaton = gx.compile(constraint, fuzz.VOCABULARY, fuzz.LIMITS)
    assert random_walk(automaton, random.Random(0), 6)


def test_accept_agrees_with_the_mask_where_merged_readings_have_a_shorter_plan():
    matcher = gx.compile(fuzz.RandomRules(1743869841), fuzz.VOCABULARY).matcher(max_tokens=6)
    assert all(map(matcher.accept, [fuzz.PIECES.index(b"aab")] * 2))
    assert allowed(matcher) == reference_allowed(matcher)

import pickle
import random
import re
from dataclasses import dataclass

import pytest
from helpers.random_patterns import random_pattern, texts_up_to
from oracle import BYTES, random_walk, vocabulary_of

import grammarx as gx

TEXTS = texts_up_to(5, "ab") + texts_up_to(3, "ab ")
PIECES = vocabulary_of("a", "b", " ", "ab", "ba", "aa", "b a")
NESTED = gx.Lark('start: "a" start "b" | "ab"')


@dataclass
class Ad:
    text: str


def random_combination(rng, depth, regular=False):
    """A constraint and its oracle."""
    if depth == 0:
        if not regular and rng.random() < 0.4:
            return NESTED, lambda t: t != "" and t == "a" * (len(t) // 2) + "b" * (len(t) // 2)
        pattern = rng.choice([random_pattern(rng, depth=2), "[ab ]*", "a*b*", "(?:..)*"])
        return gx.Regex(pattern), lambda t: bool(re.fullmatch(pattern, t))
    sign = rng.choice("+|&")
    a, in_a = random_combination(rng, rng.randrange(depth), regular)
    b, in_b = random_combination(rng, depth - 1, regular or (sign == "&" and not a._is_regular))
    if sign == "+":
        return a + b, lambda t: any(in_a(t[:i]) and in_b(t[i:]) for i in range(len(t) + 1))
    if sign == "|":
        return a | b, lambda t: in_a(t) or in_b(t)
    return a & b, lambda t: in_a(t) and in_b(t)


def test_random_combinations_mean_what_their_parts_mean():
    rng = random.Random(0)
    for _ in range(150):
        constraint, oracle = random_combination(rng, 3)
        valid = [text for text in TEXTS if oracle(text)]
        assert [text for text in TEXTS if constraint.matches(text)] == valid, constraint
        try:
            automaton = gx.compile(constraint, PIECES)
        except gx.EmptyLanguageError:
            assert not valid, constraint
            continue
        for _ in range(3):
            text = random_walk(automaton, rng, max_tokens=7, check_masks=True)
            assert oracle(text), (constraint, text)


def test_a_string_is_a_literal_on_either_side():
    assert ("a." + gx.Regex("b") + "*").matches("a.b*")
    assert not ("." | gx.Regex("b")).matches("a")
    assert ("ab" & NESTED).matches("ab")


def test_conditions_stay_inside_their_operand():
    assert (gx.Regex(r"a\b") + gx.Regex("(?<!a)b$") + "c").matches("abc")


def test_a_side_does_not_see_past_its_intersection():
    assert ((NESTED & gx.Regex("a*b*")) + "a").matches("aba")


def test_two_grammars_cannot_be_intersected():
    with pytest.raises(gx.UnsupportedError, match="one side must be regular"):
        (NESTED & gx.Phrase("ab")) & ("x" + gx.JsonSchema(Ad))


def test_other_operands_are_refused():
    with pytest.raises(gx.InvalidConstraintError, match="JsonSchema"):
        gx.Until("</think>") + Ad


@pytest.mark.parametrize(
    ("constraint", "text", "value"),
    [
        (gx.Phrase("whey") & gx.JsonSchema(Ad), '{"text": "whey"}', Ad("whey")),
        (gx.Until("</t>") + gx.JsonSchema(Ad), '{"é"}</t>{"text": "</t>"}', Ad("</t>")),
        ((gx.Regex(".*") + gx.JsonSchema(int) + ".") & gx.Avoid("x"), "1 or 234.", 234),
        (gx.JsonSchema(int) + "," + gx.JsonSchema(Ad), '12,{"text": ""}', (12, Ad(""))),
        (gx.JsonSchema(int) + gx.Regex("[0-9]!"), "123!", 12),
        (gx.JsonSchema(Ad) | gx.JsonSchema(int) | "none", "7", 7),
        (gx.JsonSchema(Ad) | "none", "none", "none"),
        (gx.Regex("[0-9]") + "1", "11", "11"),
    ],
)
def test_values_stay_typed(constraint, text, value):
    assert constraint.matches(text)
    assert constraint._value(text) == value


def test_generation_defaults_reach_every_part():
    grammar = gx.Lark('start: "a"\n%ignore " "')
    ready = grammar._for_generation()
    assert ready != grammar
    combined = ("x" + grammar | "y") & gx.Avoid("z")
    assert combined._for_generation() == ("x" + ready | "y") & gx.Avoid("z")


def test_required_phrases_are_those_of_every_valid_text():
    either = (gx.Phrase("a") & gx.Phrase("b")) | gx.Ordered("b", "c")
    constraint = either & gx.Phrase("d", "e") & gx.Avoid("f")
    assert constraint._requirements() == (("b",), ("a", "c"), ("d", "e"))


def test_combinations_are_values():
    a, b = gx.Regex("a"), gx.Choice(["b"])
    assert (a + b) + "c" == a + (b + "c") == pickle.loads(pickle.dumps(a + b + "c"))
    assert len({a + b, b + a, a | b, a & b}) == 4


def test_a_long_chain_costs_no_depth():
    chain = gx.Regex("a")
    for _ in range(2000):
        chain += "b"
    assert chain.matches("a" + "b" * 2000)


def nested(depth):
    constraint = gx.Regex("a")
    for level in range(depth):
        constraint = constraint + "b" if level % 2 else constraint | "c"
    return constraint


def test_nesting_has_a_named_limit():
    deepest = nested(gx.Limits().max_depth)
    assert pickle.loads(pickle.dumps(deepest))._for_generation() == deepest
    assert deepest.matches("cb")
    with pytest.raises(gx.LimitError, match="max_depth"):
        nested(10_000)
    with pytest.raises(gx.LimitError, match="max_depth"):
        gx.compile(nested(6), BYTES, gx.Limits(max_depth=5))

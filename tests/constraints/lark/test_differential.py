"""`gx.Lark` against Lark itself, on random grammars and on real ones."""

import random

import lark
import pytest
from helpers.data import regression_cases
from helpers.lark_oracle import (
    MODES,
    Blocks,
    Judge,
    random_grammar,
    random_indented_grammar,
    real_cases,
)
from helpers.random_patterns import texts_up_to
from oracle import BYTES, passes, random_walk, vocabulary_of

import grammarx as gx

SMALL_CASES = regression_cases("lark")
SHORT_TEXTS = texts_up_to(4, "abc ")
LETTERS = vocabulary_of(*texts_up_to(2, "abc ")[1:], "abc", "a b", "cab", "A")
LAYOUT = vocabulary_of(*"a()#\n\t ", "\n ", "  ", " a", "a\n", "\n  a", "\n a\n ", " a\n", ")\n\t")


def compare(grammar, options, texts, vocabulary, rng, walks=4):
    """How many texts both accept. Also walks the masks, and tries the texts near each walk."""
    try:
        judge = Judge(grammar, **options)
    except lark.GrammarError:
        with pytest.raises(gx.InvalidConstraintError):
            gx.Lark(grammar, **options)
        return 0
    constraint = gx.Lark(grammar, **options)
    accepted = [text for text in texts if judge(text)]
    assert [text for text in texts if constraint.matches(text)] == accepted, grammar
    try:
        automaton = gx.compile(constraint, vocabulary)
    except gx.EmptyLanguageError:
        assert not accepted, grammar
        return 0
    # `matches` does not prune dead ends, so only the masks can show a token wrongly refused.
    for text in rng.sample(accepted, min(len(accepted), 40)):
        assert passes(automaton, vocabulary.split(text.encode())), (grammar, text)
        assert passes(automaton, [vocabulary.split(c.encode())[0] for c in text]), (grammar, text)
    for _ in range(walks):
        text = random_walk(automaton, rng, max_tokens=rng.choice([4, 12]))
        assert judge(text), (grammar, text)
        cut = rng.randint(0, len(text))
        for near in (text[:cut], text[:cut] + text[cut + 1 :], text[:cut] + " " + text[cut:]):
            assert constraint.matches(near) == judge(near), (grammar, near)
    random_walk(automaton, rng, max_tokens=8, check_masks=True)
    return len(accepted)


@pytest.mark.parametrize(("parser", "lexer"), MODES)
def test_random_grammars(parser, lexer):
    accepted = 0
    for seed in range(50):
        rng = random.Random(seed)
        grammar = random_grammar(rng, conditions=lexer != "dynamic_complete")
        accepted += compare(grammar, {"parser": parser, "lexer": lexer}, SHORT_TEXTS, LETTERS, rng)
    assert accepted > 500


@pytest.mark.parametrize(("parser", "lexer"), MODES[2:])
def test_random_indented_grammars(parser, lexer):
    texts = texts_up_to(4, "a\n ") + texts_up_to(3, "a\n()#\t")
    options = {"parser": parser, "lexer": lexer, "postlex": Blocks()}
    accepted = 0
    for seed in range(30):
        rng = random.Random(seed)
        accepted += compare(random_indented_grammar(rng), options, texts, LAYOUT, rng, walks=10)
    assert accepted > 100


def check_verdicts(constraint, case):
    automaton = gx.compile(constraint, BYTES)
    for verdict, texts in ((True, case["accept"]), (False, case["reject"])):
        for text in texts:
            assert constraint.matches(text) == verdict, text
            assert passes(automaton, text.encode()) == verdict, text
    return automaton


@pytest.mark.parametrize("case", SMALL_CASES, ids=lambda case: case["id"])
def test_regression_cases(case):
    check_verdicts(gx.Lark(case["source"], **case["options"]), case)


def uses_excluded(judge, case, text):
    tokens = judge.parser.parse_interactive(text).exhaust_lexer()
    return any(token.type in case["exclude"] for token in tokens)


@pytest.mark.parametrize("case", real_cases(), ids=lambda case: case["id"])
def test_real_grammars(case):
    constraint = gx.Lark(case["path"], exclude=case["exclude"], **case["options"])
    judge, rng = Judge(case["path"], **case["options"]), random.Random(0)
    left_out = [
        text for text in case["accept"] if case["exclude"] and uses_excluded(judge, case, text)
    ]
    kept = [text for text in case["accept"] if text not in left_out]
    automaton = check_verdicts(constraint, {"accept": kept, "reject": case["reject"] + left_out})
    for _ in range(50):
        text = random_walk(automaton, rng, max_tokens=60)
        assert judge(text), text

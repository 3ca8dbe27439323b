"""Masks from summaries against those of the general walk, which shares no proof with them."""

import random

import pytest
from helpers.counters import counting
from lark.indenter import PythonIndenter
from oracle import allowed, random_walk, reference_allowed, vocabulary_of

import grammarx as gx
from grammarx.constraints.lark import lowering

BLOCKS = r"""
start: _NEWLINE? statement+
statement: NAME ("=" value)? _NEWLINE | "if" value ":" block | "try:" block "end:" block
block: _NEWLINE _INDENT statement+ _DEDENT
value: NAME | "(" value ")"
NAME: /[a-z]+/
_NEWLINE: (/\n[ \t]*/ | /#[^\n]*/)+
%ignore " "
%ignore /#[^\n]*/
%declare _INDENT _DEDENT
"""
SUMS = r"""
start: sum (";" sum)*
sum: sum "+" sum | sum "++" | "(" sum? ")" | "if" sum sum ("else" sum)? | NAME | NUMBER
NAME: /[a-z]+/
NUMBER: /[0-9]+(\.[0-9]+)?/
%ignore /[ \n]+/
%ignore /#[^\n]*/
"""
WORDS = r"""
start: (WORD | "to" WORD | NUMBER "d" | "(" start ")")+
WORD: /\b(?!to\b)[a-z]+\b/
NUMBER: /[0-9]+/
%ignore " "
"""
# Some stacks cannot be finished: the lexer takes every letter, and shifting wins every conflict.
DEAD_ENDS = r"""
start: "(" start ")" | "+" NAME NAME | ";" pair "=" | NAME
pair: "1" | "1" "=" pair
NAME: /[a-z]+/
"""
CASES = {
    "indenter": lambda: gx.Lark(BLOCKS, parser="lalr", postlex=PythonIndenter()),
    "ambiguous": lambda: gx.Lark(SUMS),
    "conflicts": lambda: gx.Lark(SUMS, parser="lalr"),
    "boundaries": lambda: gx.Lark(WORDS),
    "dead ends": lambda: gx.Lark(DEAD_ENDS, parser="lalr"),
    "gbnf": lambda: gx.Gbnf('root ::= ("(" root ")" | [a-z]+ | root "+" root)?'),
}
PIECES = [*"ad1.+=;:()# \t\n", "if", "to", "else", "try:", "end:", "  ", ":\n", "\n  "]


def vocabulary(seed):
    """Single bytes, and tokens that cross many lexemes."""
    rng = random.Random(seed)
    joined = ("".join(rng.choices(PIECES, k=rng.randint(2, 4))) for _ in range(250))
    return vocabulary_of(*sorted({*"".join(PIECES), *PIECES, *joined}))


def general(constraint):
    """The same texts. Summaries do not serve an `&`."""
    return constraint & gx.Regex("[^~]*")


@pytest.mark.parametrize("name", CASES)
def test_masks_equal_those_of_the_general_walk(name):
    constraint, rng, tokens = CASES[name](), random.Random(0), vocabulary(0)
    automata = [gx.compile(each, tokens) for each in (constraint, general(constraint))]
    summaries = 0
    for _ in range(8):
        quick, slow = (automaton.matcher() for automaton in automata)
        for _ in range(20):
            with counting() as done:
                options = allowed(quick)
            summaries += done["summaries"]
            assert options == allowed(slow) == reference_allowed(quick)
            token = rng.choice(options)
            assert quick.accept(token)
            assert slow.accept(token)
            if quick.is_finished:
                break
    assert summaries > 0


@pytest.mark.parametrize("name", CASES)
def test_walks_end_within_their_budgets(name):
    constraint, rng = CASES[name](), random.Random(1)
    automaton = gx.compile(constraint, vocabulary(1))
    for budget in (2, 6, 12, 25):
        assert constraint.matches(random_walk(automaton, rng, budget, check_masks=True))


@pytest.mark.parametrize("parser", ["earley", "lalr"])
def test_new_nesting_needs_no_new_summary(parser, usual_caches):
    tokens = vocabulary(2)
    matcher = gx.compile(gx.Lark(SUMS, parser=parser), tokens).matcher()

    def nest(depth):
        for token in tokens.encode(b"a") * depth:
            for each in (*tokens.encode(b"("), token, *tokens.encode(b"+")):
                assert each in allowed(matcher)
                assert matcher.accept(each)

    nest(6)
    with counting() as done:
        nest(30)
    assert done["states"] >= 90
    assert done["summaries"] == done["masks"] == done["completion_facts"] == 0


def test_a_deep_stack_is_not_followed_by_recursion(usual_caches):
    tokens = vocabulary_of("(", ")", "a", "))")
    grammar = gx.Lark('start: item\nitem: "(" item ")" | "a"', parser="lalr")
    matcher = gx.compile(grammar, tokens).matcher()
    assert all(matcher.accept(0) for _ in range(30_000))
    assert matcher.accept(2)
    assert allowed(matcher) == [1, 3]


def random_words(count):
    return sorted({"".join(random.Random(i).choices("abc", k=12)) for i in range(count)})


LETTERS = 'start: word+ "."\nword: letter+\nletter: "a" | "b" | "c"\n'


def test_a_loop_over_letters_is_one_lexeme():
    words = random_words(1500)
    with counting() as done:
        matcher = gx.compile(gx.Lark(LETTERS), vocabulary_of(*words, *"abc. ")).matcher()
        assert allowed(matcher) == list(range(len(words) + 3))
    assert done["tables"] <= 3


def test_a_loop_over_letters_with_ignored_text_goes_back_to_the_general_walk():
    words = random_words(20_000)
    grammar = gx.Lark(LETTERS + '%ignore " "')
    matcher = gx.compile(grammar, vocabulary_of(*words, *"abc. ")).matcher()
    with counting() as done:
        assert allowed(matcher) == [*range(len(words) + 3), len(words) + 4]
    assert done["masks"] == 1


def test_only_the_tokens_in_doubt_are_tried_singly():
    # A name would swallow the "a", so only a detour finishes the text. A budget needs its cost.
    grammar = gx.Lark('start: "(" NAME "+"? "a" | "1"\nNAME: /[a-z]+/')
    matcher = gx.compile(grammar, vocabulary_of("(", "(a", "1", "a", "+")).matcher(max_tokens=100)
    with counting() as done:
        options = allowed(matcher)
    assert options == reference_allowed(matcher) == [0, 1, 2]
    assert (done["masks"], done["single_tokens"]) == (0, 2)


def large_vocabulary():
    rng = random.Random(3)
    joined = {"".join(rng.choices(PIECES, k=rng.randint(2, 4))) for _ in range(1500)}
    return vocabulary_of(*sorted({*"".join(PIECES), *joined}))


@pytest.mark.parametrize("name", ["indenter", "ambiguous", "conflicts", "dead ends"])
def test_a_rehearsal_spares_later_work_and_changes_no_mask(name, monkeypatch, usual_caches):
    def walk():
        rng, masks = random.Random(0), []
        with counting() as compiling:
            automaton = gx.compile(CASES[name](), large_vocabulary())
        with counting() as masking:
            for _ in range(4):
                matcher = automaton.matcher(max_tokens=200)
                while matcher.length < 15 and not matcher.is_finished:
                    masks.append(allowed(matcher))
                    assert matcher.accept(rng.choice(masks[-1]))
        return masks, compiling["rehearsed"], masking["summaries"]

    masks, rehearsed, summaries = walk()
    monkeypatch.setattr(lowering, "_LARGE_VOCABULARY", 10**9)
    cold_masks, never, cold_summaries = walk()
    assert masks == cold_masks
    assert rehearsed > never == 0
    assert summaries < cold_summaries


def test_a_rehearsal_keeps_to_the_work_limit():
    limits = gx.Limits(max_work=20_000)
    with counting() as done:
        gx.compile(CASES["indenter"](), large_vocabulary(), limits)
    with counting() as free:
        gx.compile(CASES["indenter"](), large_vocabulary())
    assert 0 < done["rehearsed"] < free["rehearsed"]

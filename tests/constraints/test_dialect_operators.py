"""Every example in another engine's format, under `+`, `|` and `&`, and in the least budget."""

import random

import pytest
from dialect_examples import EBNF, LLGUIDANCE, TAGS, tag
from oracle import allowed, random_walk, reference_allowed, vocabulary_of
from tokenizers_for_tests import gpt2

import grammarx as gx

# Tokens of several letters can leave a lexeme half-way, and a mask must follow them out.
_WORDS = ["az", "zz", " z", "z!", "z;", "z<", "ab", "aab", "<f=", "</", "a>", '"}', "END", "1,"]
VOCABULARY = vocabulary_of(*(bytes([byte]) for byte in range(0xF5)), *_WORDS)

EXAMPLES = {
    **{f"lark: {name}": (gx.Lark, "llguidance", *each) for name, each in LLGUIDANCE.items()},
    **{f"ebnf: {name}": (gx.Gbnf, "xgrammar", *each) for name, each in EBNF.items()},
    **{f"tag: {name}": (gx.StructuralTag, None, *each) for name, each in TAGS.items()},
}


@pytest.mark.parametrize(
    ("kind", "dialect", "source", "accepted", "refused"), EXAMPLES.values(), ids=EXAMPLES
)
def test_operators_and_budgets(kind, dialect, source, accepted, refused):
    alone = kind(source, dialect=dialect) if dialect else kind(source)
    longest = max(map(len, accepted))
    framed = "§" + (alone | "¶") + "§"
    short = alone & gx.Regex(f"(?s).{{0,{longest}}}")
    for text in accepted + refused:
        assert framed.matches(f"§{text}§") == (text in accepted), text
        assert short.matches(text) == (text in accepted), text
    assert framed.matches("§¶§")
    assert not (alone & gx.Regex(f"(?s).{{{longest + 1},}}")).matches(accepted[0])
    assert (alone + alone).matches(accepted[0] + accepted[-1])
    rng = random.Random(0)
    for constraint in alone, framed, short:
        automaton = gx.compile(gx.from_json(constraint.to_json()), VOCABULARY)
        for budget in 1, 6:  # The walk raises a budget that is too small by what the error asks.
            assert constraint.matches(random_walk(automaton, rng, budget, check_masks=True))


_OPEN_KEYS = {"type": "json_schema", "json_schema": {"type": "object"}, "style": "qwen_xml"}


@pytest.mark.parametrize(
    ("constraint", "prefixes"),
    [
        (gx.StructuralTag(tag("", {"type": "any_text"}, "</think>")), ["a<", "a</t", "a</think"]),
        (gx.StructuralTag({"type": "any_text", "excludes": ["ing", '."']}), ["", "i", "in", "."]),
        (gx.StructuralTag(TAGS["dispatch"][0]), ["", "xa", "b!"]),
        (gx.StructuralTag(_OPEN_KEYS), ["<parameter=", "<parameter=a>1</parameter><parameter="]),
        (gx.Gbnf('root ::= [a-z]+ ("S" root)? | [a-z]{1,3} "-" root'), ["", "a", "a-"]),
    ],
)
def test_masks_of_free_text_on_a_real_vocabulary(constraint, prefixes):
    vocabulary, _ = gpt2()
    automaton = gx.compile(constraint, vocabulary)
    for prefix in prefixes:
        matcher = automaton.matcher()
        assert all(map(matcher.accept, vocabulary.split(prefix.encode())))
        assert allowed(matcher) == reference_allowed(matcher), prefix

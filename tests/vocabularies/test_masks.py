"""Slices and shared tables matter only in a large vocabulary, so they are checked on real ones."""

import pytest
import tokenizers_for_tests
from oracle import allowed, reference_allowed, vocabulary_of

import grammarx as gx

PERSON = {"type": "object", "properties": {"name": {"type": "string", "maxLength": 12}}}
SELECT = 'start: "select" NAME ("," NAME)* "from" NAME\nNAME: /[A-Za-z_]\\w*/\n%ignore " "'
COMMENTS = "\n%ignore /#.*\\n/\n%ignore /\\/\\*.*?\\*\\//"

CASES = [
    (gx.Regex(r".{1,14}"), "Grüße, 世界 again"[:14]),
    (gx.Regex(r"[a-z]{2,400}( \w+){1,3}\S*"), "hello big wörld?!"),
    (gx.Regex(r"[^,]*,[A-Z][a-z]{3,6}"), "one two,Three"),
    (gx.JsonSchema(PERSON), '{"name": "Ada \\"L\\"", "na": 1, "n": 2}'),
    (gx.Lark(SELECT), "select a, fromage from t"),
    (gx.Lark(SELECT, parser="lalr"), "select a, fromage from t"),
    (gx.Lark(SELECT + COMMENTS, parser="lalr", max_ignored=12), "select aя # a word\nfrom t"),
    (gx.Lark(SELECT + COMMENTS, max_ignored=12), "select/* a word */aé from t"),
    (gx.Phrase("whey") & gx.Avoid("cure"), "secure whey"),
]


@pytest.mark.parametrize(("constraint", "text"), CASES)
@pytest.mark.parametrize("name", ["smollm2", "mistral"])
def test_masks_equal_the_reference(name, constraint, text):
    vocabulary, encode = getattr(tokenizers_for_tests, name)()
    tokens = encode(text)
    automaton = gx.compile(constraint, vocabulary)
    free, tight = automaton.matcher(), automaton.matcher(max_tokens=len(tokens) + 4)
    for place, token in enumerate(tokens):
        for matcher in (free, tight) if place >= len(tokens) - 2 else (free,):
            assert allowed(matcher) == reference_allowed(matcher)
        assert free.accept(token)
        assert tight.accept(token)
    assert free.is_complete


@pytest.mark.parametrize("longest", [65_535, 65_536])
def test_a_wide_term_is_right_about_a_very_long_token(longest):
    # Past the first size, the trie is not listed in preorder.
    pieces = ["a ", "a b", "a b;", "a b;;", ";", "a " + "b" * (longest - 3) + ";", "a" * 99 + " ;b"]
    matcher = gx.compile(gx.Regex("[^;]+;"), vocabulary_of(*pieces)).matcher()
    assert allowed(matcher) == reference_allowed(matcher) == [0, 1, 2, 5]

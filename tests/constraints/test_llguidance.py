"""Lark grammars in llguidance's dialect, beside that engine where it is installed."""

import pickle
import random

import pytest
from dialect_examples import LLGUIDANCE
from helpers.random_llguidance import TEXTS, accepted_by_llguidance, random_grammar
from oracle import BYTES, passes, random_walk, vocabulary_of

import grammarx as gx
from grammarx.constraints.custom_grammars import custom_grammar
from grammarx.constraints.queries import for_generation


def dialect(text, **options):
    return gx.Lark(text, dialect="llguidance", **options)


@pytest.mark.parametrize(("text", "accepted", "refused"), LLGUIDANCE.values(), ids=LLGUIDANCE)
def test_examples(text, accepted, refused):
    grammar = dialect(text)
    automaton = gx.compile(grammar, BYTES)
    for each in accepted + refused:
        assert grammar.matches(each) == (each in accepted), each
        assert passes(automaton, each.encode()) == (each in accepted), each
    assert grammar.matches(random_walk(automaton, random.Random(0), max_tokens=12))
    assert all(map(for_generation(grammar).matches, (t for t in accepted if "   " not in t)))
    assert gx.from_json(grammar.to_json()) == pickle.loads(pickle.dumps(grammar)) == grammar


@pytest.mark.parametrize(("text", "accepted", "refused"), LLGUIDANCE.values(), ids=LLGUIDANCE)
def test_llguidance_agrees_on_the_examples(text, accepted, refused):
    peer = pytest.importorskip("llguidance")
    for each in accepted + refused:
        matcher = peer.LLMatcher(peer.LLTokenizer("byte"), text, log_level=0)
        assert not matcher.is_error()
        is_valid = all(map(matcher.consume_token, each.encode())) and matcher.is_accepting()
        assert is_valid == (each in accepted), each


def test_random_grammars_beside_llguidance():
    pytest.importorskip("llguidance")
    equal = 0
    for seed in range(40):
        text = random_grammar(random.Random(seed))
        ours, theirs = set(filter(dialect(text).matches, TEXTS)), accepted_by_llguidance(text)
        assert all(each.rstrip(" ") in ours for each in theirs - ours), text
        equal += ours == theirs
    assert equal >= 33


@pytest.mark.parametrize(
    ("text", "line", "column", "words"),
    [
        ('start: "a', 1, 8, "never closed"),
        ("start: a\n\na: b", 3, 4, "'b' is not defined"),
        ('start: "a"\nstart: "b"', 2, 1, "defined twice"),
        ('root: "a"', 1, 1, "'start' is not defined"),
        ('start: "a"{3,2}', 1, 11, "backwards"),
        ('start: "a"{-1,}', 1, 12, "whole number"),
        (r'start: "\q"', 1, 8, "bad escape"),
        ("start: /(?=a)/", 1, 8, "no lookarounds"),
        ('start: A\nA: "a" A', 2, 8, "contains itself"),
        ("start: A\nA: <think>", 2, 4, "plain rule"),
        ('start: "a" & "b"', 1, 8, "only in terminals"),
        ("start: <[5-1]>", 1, 8, "token ids"),
        ('start: a::1\na: "a"', 1, 8, "takes none"),
        ('start: "a" %if true', 1, 12, "parametric"),
        ('start[loud]: "a"', 1, 7, "no attribute"),
        ('start:\n| %json {"type": }', 2, 18, "needs JSON"),
        ('start:\n| %json {"type": "word"}', 2, 3, "word"),
        ('start: %regex {"substring": "a"}', 1, 8, "one field"),
        ("%import common.NOPE\nstart: NOPE", 1, 16, "common has no"),
    ],
)
def test_faults_are_placed(text, line, column, words):
    with pytest.raises(gx.InvalidConstraintError, match=words) as caught:
        gx.compile(dialect(text), BYTES)
    assert (caught.value.line, caught.value.column) == (line, column)


@pytest.mark.parametrize(
    "text",
    [
        'start.2: "a"',
        'start: list{"a"}',
        "start: @other",
        "start[max_tokens=9]: %json {}",
        "start[max_chars=9]: %json {}",
        'start: %json {"x-guidance": {"item_separator": ";"}}',
        '%llguidance {"allow_invalid_utf8": true}',
    ],
)
def test_what_cannot_be_enforced_is_refused(text):
    with pytest.raises(gx.UnsupportedError) as caught:
        dialect(text)
    assert caught.value.feature
    assert caught.value.line == 1


@pytest.mark.parametrize("option", [{"parser": "lalr"}, {"exclude": ["A"]}, {"import_paths": "."}])
def test_the_options_of_larks_own_dialect_are_refused(option):
    with pytest.raises(gx.InvalidConstraintError, match="one parser"):
        dialect('start: "a"', **option)


def test_an_error_in_larks_own_dialect_points_to_this_one():
    with pytest.raises(gx.InvalidConstraintError, match='try dialect="llguidance"'):
        gx.Lark('start: "a"{2,4}')
    with pytest.raises(gx.InvalidConstraintError) as caught:
        gx.Lark('start: "a"{2,')
    assert "llguidance" not in str(caught.value)


def test_what_only_steers_sampling_warns():
    with pytest.warns(UserWarning, match="temperature of rule 'start'"):
        assert dialect('start[temperature=0.5]: "warm"').matches("warm")


def test_limits():
    counter = dialect('start: n::0\nn::_: "a" n::incr([0:10]) | ""')
    with pytest.raises(gx.LimitError, match="max_grammar_symbols"):
        gx.compile(counter, BYTES, gx.Limits(max_grammar_symbols=1000))
    with pytest.raises(gx.LimitError, match="max_depth"):
        gx.compile(dialect("start: " + "(" * 5000 + '"a"' + ")" * 5000), BYTES)
    with pytest.raises(gx.LimitError, match="max_source_bytes"):
        gx.compile(dialect('start: "a"'), BYTES, gx.Limits(max_source_bytes=5))


def test_it_combines_and_each_operand_ends_its_own_lexemes():
    word = dialect('start: /[a-z]+/ "!"? | /[a-z]+/ "s"')
    assert (word + "s").matches("cats")
    assert (word | "1").matches("1")
    assert not (word & gx.Avoid("cat")).matches("cat!")
    assert (word & gx.Phrase("cat")).matches("cat!")


def test_ignored_text_can_be_bounded():
    grammar = dialect('start: "a" "b"\n%ignore " "', max_ignored=2)
    assert grammar.matches("a  b")
    assert not grammar.matches("a   b")


def test_max_tokens_cuts_a_lexeme_off_where_tokens_are_bytes():
    automaton = gx.compile(dialect('start: r "."\nr[max_tokens=2]: /[a-z]+;/'), BYTES)
    assert passes(automaton, b"a;.")
    assert passes(automaton, b"ab.")
    assert not passes(automaton, b"a.")
    assert not passes(automaton, b"ab;.")


def test_max_tokens_otherwise_finishes_the_lexeme():
    grammar = dialect('start: r "."\nr[max_tokens=2]: /[a-z]+;/')
    automaton = gx.compile(grammar, vocabulary_of("ab", "a", ";", "."))
    assert passes(automaton, [0, 0, 2, 3])
    assert not passes(automaton, [0, 0, 0, 2, 3])
    assert not passes(automaton, [0, 0, 3])


def test_a_custom_tool_falls_back_on_lark_and_re():
    assert custom_grammar("lark", "start: /[0-9]|[1-9][0-9]/").matches("42")
    assert custom_grammar("lark", "start: A\nA.2: /a(?!b)./").matches("ac")
    assert custom_grammar("regex", "[[:alpha:]]+").matches("ab")
    assert custom_grammar("regex", "(?=a).").matches("a")
    with pytest.raises(gx.InvalidConstraintError, match="Rust"):
        custom_grammar("regex", "(")

import enum
import pickle
import random
import re

import pytest
from helpers.data import regression_cases
from helpers.random_patterns import FEATURES, PLAIN, random_pattern, texts_up_to
from oracle import BYTES, allowed, passes, random_walk, vocabulary_of
from tokenizers_for_tests import gpt2

import grammarx as gx
from grammarx.constraints.regex.syntax import translate_terminal
from grammarx.engine import ir

CASES = regression_cases("regex")
TEXTS = texts_up_to(3) + texts_up_to(6, "ab")[15:]
PIECES = vocabulary_of(
    *"ab \nAÉ", b"\xc3", b"\xa9", "é", "ab", "aa", "ba", " a", "b\n", "aab", b"a\xc3"
)
FEATURE_SETS = [PLAIN, *((feature,) for feature in FEATURES), FEATURES]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_regression_case(case):
    regex = gx.Regex(case["source"], **case["options"])
    vocabulary, encode = gpt2()
    automaton = gx.compile(regex, vocabulary)
    for text in case["accept"] + case["reject"]:
        assert regex.matches(text) == (text in case["accept"]), text
        assert passes(automaton, encode(text)) == (text in case["accept"]), text


@pytest.mark.parametrize("features", FEATURE_SETS, ids="+".join)
def test_random_patterns_agree_with_re(features):
    rng = random.Random(str(features))
    for _ in range(120):
        pattern = random_pattern(rng, features)
        regex, oracle = gx.Regex(pattern), re.compile(pattern)
        for text in TEXTS:
            assert regex.matches(text) == bool(oracle.fullmatch(text)), (pattern, text)


@pytest.mark.parametrize("features", FEATURE_SETS, ids="+".join)
def test_walks_have_exact_masks_and_end_in_a_match(features):
    rng = random.Random(f"walk {features}")
    for _ in range(60):
        pattern = random_pattern(rng, features)
        valid = list(filter(re.compile(pattern).fullmatch, TEXTS))
        try:
            automaton = gx.compile(gx.Regex(pattern), PIECES)
        except gx.EmptyLanguageError:
            assert not valid, pattern
            continue
        for text in valid[:10]:
            assert passes(automaton, PIECES._tokens.split(text.encode())), (pattern, text)
        for _ in range(3):
            text = random_walk(automaton, rng, max_tokens=8, check_masks=True)
            assert re.fullmatch(pattern, text), (pattern, text)


def test_terminals_end_where_re_match_ends():
    rng = random.Random(1)
    for _ in range(150):
        pattern = random_pattern(rng)
        terminal = translate_terminal(pattern, 0, gx.Limits())
        for text in rng.sample(TEXTS, 12):
            match = re.match(pattern, text)
            for end in range(len(text) + 1):
                rest = ir.literal(text[end:].encode())
                expr = ir.closed(ir.concat([ir.first_match(terminal.expr), rest]))
                expected = match is not None and match.end() == end
                assert ir.accepts(expr, text.encode()) == expected, (pattern, text, end)
            if match and match.end():
                assert any(low <= ord(text[0]) <= high for low, high in terminal.first_chars)


@pytest.mark.parametrize(
    ("pattern", "count"),
    [
        ("a(?<=a)", 0),
        ("(?<=a)b", 1),
        ("a?(?<!b)", 1),
        (r"\bif\b", 1),
        (r"if\b", 0),
        ("a(?<=ba)", 1),
    ],
)
def test_terminals_name_the_lookbehinds_that_reach_before_them(pattern, count):
    assert len(translate_terminal(pattern, 0, gx.Limits()).lookbehinds) == count


@pytest.mark.parametrize("pattern", [r"(a|b)\1", r"(a)(?!\1).", r"(a)(?>\1|b)b", r"(a)?(?(1)b| )"])
def test_a_loose_terminal_is_a_superset(pattern):
    expr = ir.closed(translate_terminal(pattern, 0, gx.Limits(), loosely=True).expr)
    valid = list(filter(re.compile(pattern).fullmatch, TEXTS))
    assert valid
    assert all(ir.accepts(expr, text.encode()) for text in valid)


@pytest.mark.parametrize(
    ("pattern", "flags", "texts"),
    [
        ("k+s", re.I, ["KK\u212a\u017f", "ks", "kz"]),
        ("k+s", re.I | re.A, ["K\u212as", "KS"]),
        ("straße", re.I, ["STRASSE", "STRA\u1e9eE"]),
        (r"\d+ \s # digits", re.X, ["1\u0663\x1c", "1 ", "1  "]),
        ("^a$.^b$", re.M | re.S, ["a\nb", "a b", "a\nb\n"]),
        ("a$\n?", 0, ["a", "a\n", "a\n\n"]),
        ("(?:a|ab){2}+", 0, ["aa", "aba", "aab"]),
        ("(?>(?:a|ab){2})", 0, ["aa", "aba", "aab"]),
        ("(?>a(?>c|(?<=a)))b", 0, ["ab", "acb"]),
        (r"\B", 0, [""]),
        (r"(?=.*\d)(?=.*[A-Z])(?!.*\s).{6,}", 0, ["Passw0rd", "passw0rd", "Pass w0rd", "P0"]),
        (r"\ud800|\N{SNOWMAN}", 0, ["☃", "\ufffd"]),
        ("a{1000}b{0,4294967294}", 0, ["a" * 999, "a" * 1000, "a" * 1000 + "bb"]),
    ],
)
def test_corners_agree_with_re(pattern, flags, texts):
    for text in texts:
        assert gx.Regex(pattern, flags).matches(text) == bool(re.fullmatch(pattern, text, flags))


@pytest.mark.parametrize(
    ("pattern", "feature", "line", "column"),
    [
        (r"(a)\\1b\1", "backreference", 1, 8),
        ("(?P<q>['\"]).*\n(?P=q)", "backreference", 2, 1),
        ("(<)?a(?(1)>)", "conditional", 1, 6),
    ],
)
def test_references_are_refused_in_place(pattern, feature, line, column):
    with pytest.raises(gx.UnsupportedError, match=f"line {line}, column {column}") as caught:
        gx.Regex(pattern)
    assert (caught.value.feature, caught.value.line, caught.value.column) == (feature, line, column)


@pytest.mark.parametrize(
    ("pattern", "column"),
    [
        ("ab(c", 3),
        ("a**", 3),
        ("x[z-a]", 3),
        (r"\p{L}", 1),
        (r"(a)\1(", 6),
        ("[(?<=](?<=a)(?<!b+)", 13),
    ],
)
def test_malformed_patterns_are_refused_in_place(pattern, column):
    with pytest.raises(gx.InvalidConstraintError) as caught:
        gx.Regex(pattern)
    assert (caught.value.line, caught.value.column) == (1, column)


@pytest.mark.parametrize(
    "arguments",
    [(b"a",), (None,), ("a", "i"), ("a", re.L), ("a", re.A | re.U), ("a", -1), ("a{99999999999}",)],
)
def test_bad_arguments(arguments):
    with pytest.raises(gx.InvalidConstraintError):
        gx.Regex(*arguments)


@pytest.mark.parametrize("pattern", ["[^\\s\\S]", "a(?!)", "a^b", r"(?=a)b", "a*+a", r"a\bb"])
def test_an_empty_language_is_named(pattern):
    with pytest.raises(gx.EmptyLanguageError):
        gx.compile(gx.Regex(pattern), BYTES)


@pytest.mark.parametrize("depth", [250, 20_000])
def test_deep_nesting_names_its_limit(depth):
    with pytest.raises(gx.LimitError, match="max_depth"):
        gx.compile(gx.Regex("(" * depth + "a" + ")" * depth), BYTES)


def test_limits_can_be_moved():
    deep = gx.Regex("(" * 220 + "a" + ")" * 220)
    assert passes(gx.compile(deep, BYTES, gx.Limits(max_depth=250)), b"a")
    for constraint in gx.Regex("a" * 11), gx.Choice(["a" * 6, "b" * 6]):
        with pytest.raises(gx.LimitError, match="max_source_bytes"):
            gx.compile(constraint, BYTES, gx.Limits(max_source_bytes=10))


def test_an_exponential_automaton_is_built_only_as_needed():
    automaton = gx.compile(gx.Regex("(a|b)*a(a|b){40}"), PIECES)
    text = random_walk(automaton, random.Random(0), max_tokens=60)
    assert text[-41] == "a"


def test_a_regex_is_a_value():
    regex = gx.Regex("a+", re.I)
    assert regex == gx.Regex(re.compile("a+", re.I)) == pickle.loads(pickle.dumps(regex))
    assert len({regex, gx.Regex("a+", re.I), gx.Regex("a+")}) == 2
    with pytest.raises(AttributeError):
        regex.pattern = "b"


def test_choice_is_exactly_its_options():
    rng = random.Random(0)
    for _ in range(30):
        options = rng.sample(TEXTS, rng.randint(1, 40))
        choice = gx.Choice(options)
        assert {text for text in TEXTS if choice.matches(text)} == set(options)


def test_choice_allows_a_prefix_to_end_or_go_on():
    vocabulary = vocabulary_of("no", "ne", "n", "o", ".*")
    matcher = gx.compile(gx.Choice(["no", "none", ".*"]), vocabulary).matcher()
    assert allowed(matcher) == [0, 2, 4]
    matcher.accept(0)
    assert allowed(matcher) == [1, 5]


def test_choice_of_many_nested_prefixes():
    choice = gx.Choice(["a" * length for length in range(0, 3000, 2)])
    assert choice.matches("a" * 2000)
    assert not choice.matches("a" * 2001)


def test_choice_takes_a_string_enumeration():
    color = enum.Enum("Color", {"RED": "red"}, type=str)
    assert gx.Choice(color) == gx.Choice(["red"])


@pytest.mark.parametrize("options", ["yes", [1, 2], None, [b"a"]])
def test_choice_refuses_other_things(options):
    with pytest.raises(gx.InvalidConstraintError):
        gx.Choice(options)


def test_choice_of_nothing_is_empty():
    with pytest.raises(gx.EmptyLanguageError):
        gx.compile(gx.Choice([]), BYTES)

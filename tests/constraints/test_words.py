import json
import pickle
import random
import re
import string
from functools import reduce
from operator import and_

import pytest
from helpers.random_patterns import texts_up_to
from oracle import BYTES, allowed, passes, random_walk, vocabulary_of
from tokenizers_for_tests import gpt2

import grammarx as gx

LETTERS = "aAb !京"
TEXTS = texts_up_to(4, LETTERS)
PIECES = vocabulary_of(*LETTERS, "aa", "ab", " a", "b ", "a b", "!a", b"\xe4", b"\xba\xac")


def spans(text, phrase):
    """Where the phrase stands in the text, by the documented rule."""
    for word in phrase.alternatives:
        pattern = re.escape(word)
        if phrase.whole_word:
            before, after = r"(?<![^\W京])", r"(?![^\W京])"
            pattern = before * (word[0] != "京") + pattern + after * (word[-1] != "京")
        for match in re.finditer(f"(?=({pattern}))", text, re.I * phrase.ignore_case):
            yield match.span(1)


def holds_in_order(text, phrases):
    end = 0
    for phrase in phrases:
        end = min((stop for start, stop in spans(text, phrase) if start >= end), default=None)
        if end is None:
            return False
    return True


def random_phrase(rng):
    words = ["".join(rng.choices(LETTERS, k=rng.choice([1, 1, 2, 3]))) for _ in range(3)]
    options = {"whole_word": rng.random() < 0.7, "ignore_case": rng.random() < 0.3}
    return gx.Phrase(*words[: rng.randint(1, 3)], **options)


def random_case(rng):
    """A word constraint and its oracle."""
    phrases = [random_phrase(rng) for _ in range(rng.choice([1, 1, 2, 3]))]
    first = phrases[0]
    if len(phrases) > 1:
        return gx.Ordered(*phrases), lambda text: holds_in_order(text, phrases)
    if rng.random() < 0.5:
        return first, lambda text: holds_in_order(text, phrases)
    avoid = gx.Avoid(first.alternatives, whole_word=first.whole_word, ignore_case=first.ignore_case)
    return avoid, lambda text: not holds_in_order(text, phrases)


def test_random_constraints_agree_with_the_rule():
    rng = random.Random(0)
    for _ in range(80):
        constraint, oracle = random_case(rng)
        for text in TEXTS:
            assert constraint.matches(text) == oracle(text), (constraint, text)


def test_walks_through_pairs_meet_both():
    rng = random.Random(1)
    for _ in range(80):
        (left, left_oracle), (right, right_oracle) = random_case(rng), random_case(rng)
        try:
            automaton = gx.compile(left & right, PIECES)
        except gx.EmptyLanguageError:
            assert not any(left_oracle(text) and right_oracle(text) for text in TEXTS)
            continue
        for _ in range(3):
            text = random_walk(automaton, rng, max_tokens=10, check_masks=True)
            assert left_oracle(text), (left, right, text)
            assert right_oracle(text), (left, right, text)


@pytest.mark.parametrize(
    ("constraint", "accepted", "rejected"),
    [
        (
            gx.Phrase("cat"),
            ["cat", "a cat.", "我的cat很好"],
            ["cats", "_cat", "écat", "Cat", "cat고"],
        ),
        (gx.Phrase("北京"), ["我爱北京天安门", "in北京2008"], ["北 京"]),
        (gx.Phrase("ラーメン", "แมว"), ["私はラーメンが好き", "ฉันรักแมวมาก"], ["ラーメ"]),
        (gx.Phrase("C++"), ["C++", "(C++)"], ["C++x", "ObjC++"]),
        (gx.Phrase("ha ha!"), ["ha ha ha!"], ["ha ha ha"]),
        (gx.Avoid("miracle"), ["", "miracles"], ["A MIRACLE!", "mİracle", "miracle-cure"]),
        (gx.Avoid("cure", whole_word=False), ["cur e"], ["secured"]),
        (gx.Avoid(), ["", "anything"], []),
        (gx.Ordered("a", "a"), ["a a"], ["a", "aa"]),
        (gx.Ordered("scared", gx.Phrase("ran", "fled")), ["scared, he fled"], ["ran, scared"]),
        (
            gx.Template(["the", "", "School of", "", "in"]),
            ["At the Ross School of Business in Ann Arbor", "the O'Neil\nSchool of Sci-Fi in"],
            ["the School of Art in", "the Big Ross School of Art in", "the A School of B inn"],
        ),
        (gx.Template(["a", range(3), "b"]), ["a b", "a x b", "a x y b"], ["ab", "a x y z b"]),
        (gx.Template(["a", "", range(1, 3), "b"]), ["a x y b", "a x y z b"], ["a x b"]),
        (gx.Template(["Dear", "", ","]), ["Dear Ada,", "Dear Ada ,x"], ["Dear,", "DearAda,"]),
        (gx.Template(["", "is", range(2, 5)]), ["it is so good"], ["is so good", "it is good"]),
        (gx.Template([range(2), "is", range(2)]), ["is", "it is"], ["this", "isn"]),
        (gx.Template(["", ""]), ["a b"], ["a", "a,b"]),
        (gx.Template(["我", "", "你"]), ["我喜欢你"], ["我你"]),
        (gx.Template(["the", "end"], ignore_case=True), ["The End"], ["theend"]),
    ],
    ids=lambda value: repr(value)[:40] if isinstance(value, gx.Constraint) else "",
)
def test_examples(constraint, accepted, rejected):
    assert [text for text in accepted + rejected if constraint.matches(text)] == accepted


def test_a_banned_word_may_grow_into_another_but_not_end():
    vocabulary = vocabulary_of("cure", "s", " ")
    matcher = gx.compile(gx.Avoid("cure"), vocabulary).matcher()
    assert matcher.accept(0)
    assert allowed(matcher) == [0, 1]


def test_walks_never_leak_a_banned_word():
    vocabulary = vocabulary_of("cu", "re", "cure", " Cure", "C", "URE", " ", ".", "s", "e c", "ur")
    automaton = gx.compile(gx.Avoid("cure") & gx.Phrase("cures"), vocabulary)
    rng = random.Random(0)
    for _ in range(200):
        text = random_walk(automaton, rng, max_tokens=12)
        assert re.search(r"\bcures\b", text)
        assert not re.search(r"(?i)\bcure\b", text)


def test_twenty_phrases_in_free_text():
    words = [f"{letter}{letter}ord" for letter in string.ascii_lowercase[:20]]
    constraint = reduce(and_, map(gx.Phrase, words))
    text = random_walk(gx.compile(constraint, gpt2()[0]), random.Random(0), max_tokens=70)
    assert all(re.search(rf"(?a)\b{word}\b", text) for word in words)


def test_ten_thousand_banned_words():
    rng = random.Random(0)
    words = [
        "".join(rng.choices(string.ascii_lowercase, k=rng.randint(4, 10))) for _ in range(10_000)
    ]
    vocabulary, encode = gpt2()
    automaton = gx.compile(gx.Avoid(words), vocabulary)
    for word in rng.sample(words, 3):
        assert not passes(automaton, encode(f"So {word.title()}."))
        assert passes(automaton, encode(f"So {word}_1."))


@pytest.mark.parametrize(
    "constraint",
    [
        gx.Phrase("cure") & gx.Avoid("CURE"),
        gx.Ordered("a", "miracle cure") & gx.Avoid("cure"),
        gx.Regex("[0-9]+") & gx.Phrase("whey"),
        reduce(and_, map(gx.Phrase, string.ascii_lowercase), gx.Avoid("q")),
        gx.JsonSchema({"type": "integer"}) & gx.Phrase("whey"),
        gx.JsonSchema({"enum": ["miracle"]}) & gx.Avoid("miracle"),
    ],
    ids=lambda constraint: repr(constraint)[:40],
)
def test_a_contradiction_fails_to_compile(constraint):
    with pytest.raises(gx.EmptyLanguageError):
        gx.compile(constraint, BYTES)


STRING = gx.JsonSchema({"type": "string"})


@pytest.mark.parametrize(
    ("text", "holds"),
    [
        (r'"best"', True),
        (r'"\nbest"', True),
        (r'"\u0062est\u0020"', True),
        (r'"\\best"', True),
        (r'"\ud83d\ude00best"', True),
        (r'"\best"', False),
        (r'"\u0061best"', False),
        (r'"best\u00E9"', False),
        (r'"\\u0062est"', False),
        (r'"\u000best"', False),
    ],
)
def test_words_read_json_escapes_decoded(text, holds):
    assert bool(re.search(r"\bbest\b", json.loads(text))) == holds
    assert (STRING & gx.Phrase("best")).matches(text) == holds
    assert (gx.Avoid("best") & STRING).matches(text) != holds
    assert (STRING & (gx.Template(["best"]) | gx.Ordered("other"))).matches(text) == holds
    assert ((gx.Until(":") + STRING) & gx.Avoid("best")).matches(r"\( \u:" + text) != holds


def test_keys_are_read_and_prose_may_hold_backslashes():
    assert not (gx.JsonSchema({"type": "object"}) & gx.Avoid("cure")).matches(r'{"\u0063ure": 1}')
    assert not ((gx.Until(":") + STRING) & gx.Avoid("cure")).matches(r'\cure:""')


@pytest.mark.parametrize("prose", [gx.Regex(".*") + STRING, STRING + gx.Regex(".*")])
def test_prose_that_may_end_anywhere_can_be_watched(prose):
    constraint = prose & gx.Avoid("cure") & gx.Phrase("whey")
    assert constraint.matches(random_walk(gx.compile(constraint, BYTES), random.Random(0)))
    assert constraint.matches(r'"whey\u2014cure\u00e9 cureλ"')
    assert not constraint.matches(r'"whey cure\u0964"')
    assert not constraint.matches(r'"whey\u03bb"')


@pytest.mark.parametrize("opening", ["", "n:"])
def test_walks_beside_json_cannot_dodge_a_ban(opening):
    vocabulary = vocabulary_of(*'"\\nab :', "\\u006", "1", "2", "\\n", "ab", '"a', 'b"')
    subject = opening + STRING if opening else STRING
    automaton = gx.compile(subject & gx.Avoid("ab", "n a") & gx.Phrase("b"), vocabulary)
    rng = random.Random(0)
    for _ in range(60):
        text = random_walk(automaton, rng, max_tokens=14, check_masks=True)
        value = json.loads(text.removeprefix(opening))
        assert re.search(r"\bb\b", value), text
        assert not re.search(r"\b(ab|n a)\b", value), text


def test_a_word_list_as_people_save_it(tmp_path):
    path = tmp_path / "banned.txt"
    path.write_bytes("\ufeffmiracle\r\n\r\n  magic cure \r\nmiracle\r\n".encode())
    assert gx.Avoid(path, "best") == gx.Avoid("miracle", "magic cure", "best")
    with pytest.raises(gx.InvalidConstraintError, match=r"missing\.txt"):
        gx.Phrase(tmp_path / "missing.txt")
    path.write_text("\n")
    with pytest.raises(gx.InvalidConstraintError, match="is empty"):
        gx.Avoid(path)


@pytest.mark.parametrize(
    "build",
    [
        gx.Phrase,
        gx.Ordered,
        lambda: gx.Phrase(""),
        lambda: gx.Avoid(3),
        lambda: gx.Avoid([b"a"]),
        lambda: gx.Ordered("a", gx.Regex("b")),
        lambda: gx.Template("the"),
        lambda: gx.Template([]),
        lambda: gx.Template(["a", 2]),
        lambda: gx.Template(["a", range(0, 5, 2)]),
        lambda: gx.Template(["a", range(2, 2)]),
    ],
)
def test_bad_arguments(build):
    with pytest.raises(gx.InvalidConstraintError):
        build()


def test_word_constraints_are_values():
    constraints = [gx.Phrase("a"), gx.Phrase("a", whole_word=False), gx.Avoid("a")]
    constraints += [gx.Ordered("a"), gx.Template(["a"]), gx.Template(["a", range(2)])]
    assert pickle.loads(pickle.dumps(constraints)) == constraints
    assert len(set(constraints)) == len(constraints)


def test_a_banned_word_that_no_text_can_hold_bans_nothing():
    matcher = gx.compile(gx.Avoid("\ud800", "a"), BYTES).matcher()
    assert matcher.after(b"b").is_complete
    assert not matcher.after(b"a").is_complete

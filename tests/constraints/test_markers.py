import random

import pytest
from helpers.random_patterns import texts_up_to
from oracle import allowed, passes, random_walk

import grammarx as gx

TEXTS = ["a", " ", "<", "/", "t", ">", "</", "t>", "7", "<add>"]
CLOSE, OTHER, EOS = len(TEXTS), len(TEXTS) + 1, len(TEXTS) + 2
VOCABULARY = gx.Vocabulary(
    [*(text.encode() for text in TEXTS), None, None, None],
    eos_ids=[EOS],
    special={"</t>": CLOSE, "<other>": OTHER, "<eos>": EOS},
)
SPELLED = [TEXTS.index("</"), TEXTS.index("t>")]
SEVEN = TEXTS.index("7")


@pytest.mark.parametrize("marker", ["a", "ab", "aa", "aba", "abab", "aab"])
def test_until_ends_at_the_first_occurrence(marker):
    until = gx.Until(marker)
    for text in texts_up_to(7, "ab"):
        assert until.matches(text) == (
            marker in text and text.find(marker) + len(marker) == len(text)
        )


def test_a_marker_may_be_a_special_token_or_text():
    automaton = gx.compile(gx.Until("</t>") + "7", VOCABULARY)
    assert passes(automaton, [0, CLOSE, SEVEN])
    assert passes(automaton, [0, *SPELLED, SEVEN])
    assert not passes(automaton, [*SPELLED, CLOSE, SEVEN])
    assert not passes(automaton, [OTHER, CLOSE, SEVEN])


def test_a_marker_may_mix_text_and_special_tokens():
    automaton = gx.compile(gx.Until("</t> <other>"), VOCABULARY)
    assert passes(automaton, [0, CLOSE, 1, OTHER])
    assert passes(automaton, [0, *SPELLED, 1, OTHER])


@pytest.mark.parametrize("cap", [2, 3, 6])
def test_the_cap_closes_the_thinking_and_leaves_the_rest_free(cap):
    constraint = gx.Until("</t>", max_tokens=cap) + gx.Regex("7{8}")
    automaton = gx.compile(constraint, VOCABULARY)
    assert passes(automaton, [*[0] * (cap - 2), *SPELLED, *[SEVEN] * 8])
    assert not passes(automaton, [*[0] * (cap - 1), *SPELLED, *[SEVEN] * 8])
    assert constraint.matches("a" * 50 + "</t>" + "7" * 8)


@pytest.mark.parametrize("cap", [None, 4, 50])
def test_the_budget_leaves_room_for_the_answer(cap):
    constraint = (gx.Until("</t>", max_tokens=cap) + gx.Regex("7{5}")) & gx.Avoid("a")
    automaton = gx.compile(constraint, VOCABULARY)
    rng = random.Random(0)
    for _ in range(30):
        text = random_walk(automaton, rng, max_tokens=12, check_masks=True)
        assert text.endswith("</t>77777")
        assert constraint.matches(text)


def test_token_is_only_the_special_token():
    constraint = gx.Token("</t>") + "7"
    assert allowed(gx.compile(constraint, VOCABULARY).matcher()) == [CLOSE]
    assert constraint.matches("</t>7")


def test_token_may_be_an_added_text_token():
    assert passes(gx.compile(gx.Token("<add>"), VOCABULARY), [TEXTS.index("<add>")])


@pytest.mark.parametrize(("name", "advice"), [("<othr>", "mean '<other>'"), ("<eos>", "EOS")])
def test_a_token_that_cannot_be_written_is_named(name, advice):
    with pytest.raises(gx.EmptyLanguageError, match=advice):
        gx.compile(gx.Token(name), VOCABULARY)


def test_free_text_holds_no_special_token():
    for constraint in gx.Avoid("b"), gx.Phrase("a") & gx.Avoid("b"), gx.Regex("(?s).*"):
        automaton = gx.compile(gx.Token("</t>") + constraint, VOCABULARY)
        assert passes(automaton, [CLOSE, 0])
        assert not passes(automaton, [CLOSE, 0, CLOSE])


def test_words_take_a_special_token_as_a_boundary():
    automaton = gx.compile(
        gx.Phrase("a") & gx.Avoid("7") & (gx.Until("</t>") + gx.Regex("7*")), VOCABULARY
    )
    assert passes(automaton, [0, CLOSE, SEVEN, SEVEN])
    assert not passes(automaton, [0, CLOSE, SEVEN])


@pytest.mark.parametrize("banned", ["other", "a<o", "r>7", "a<other>7"])
def test_a_special_token_cannot_hide_a_banned_phrase(banned):
    with pytest.raises(gx.EmptyLanguageError):
        gx.compile(("a" + gx.Token("<other>") + "7") & gx.Avoid(banned), VOCABULARY)


def test_part_of_a_word_in_a_name_does_not_ban_the_token():
    assert passes(gx.compile(gx.Token("<other>") & gx.Avoid("the", "<b>"), VOCABULARY), [OTHER])


@pytest.mark.parametrize("arguments", [("",), (3,), ("a", 0), ("a", 2.5), ("a", True)])
def test_bad_arguments(arguments):
    with pytest.raises(gx.InvalidConstraintError):
        gx.Until(*arguments)


def test_a_marker_that_names_eos_is_ordinary_text_and_has_a_budget_that_works():
    name = "e" * 20
    automaton = gx.compile(gx.Until(name), gx.Vocabulary([b"e", None], [1], special={name: 1}))
    with pytest.raises(gx.BudgetError) as caught:
        automaton.matcher(max_tokens=3)
    assert caught.value.needed == 21
    assert random_walk(automaton, random.Random(0), 21) == name

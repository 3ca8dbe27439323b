import math
from collections import Counter

import pytest
from helpers.scripted_model import EOS, logprob_of, random_model, scripted

import grammarx as gx

PATHS = {
    "The": {"dog": 0.6, "cat": 0.3, "hen": 0.1},
    "dog": {"ran": 0.7, "sat": 0.3},
    "cat": {"ran": 0.6, "sat": 0.4},
    "hen": {"ran": 0.6, "sat": 0.4},
    "ran": {EOS: 1},
    "sat": {EOS: 1},
}
SENTENCE = gx.Regex(" (dog|cat|hen) (ran|sat)")


def only(wanted):
    return lambda text, done: not done or text == wanted


def test_it_steps_back_once_for_each_dead_end():
    llm = scripted(PATHS)
    result = llm.generate("The", SENTENCE, check=only(" cat ran"), max_attempts=3)
    assert result.text == " cat ran"
    assert result.logprob == pytest.approx(math.log(0.3 * 0.6))
    with pytest.raises(gx.NoValidOutputError, match="max_attempts") as caught:
        llm.generate("The", SENTENCE, check=only(" cat ran"), max_attempts=2)
    assert caught.value.text == " dog ran"


@pytest.mark.parametrize("options", [{}, {"num_beams": 2}, {"temperature": 1.0, "top_p": 0.5}])
def test_every_way_is_tried_before_it_gives_up(options):
    llm = scripted(PATHS)
    assert llm.generate("The", SENTENCE, check=only(" hen sat"), **options).text == " hen sat"
    with pytest.raises(gx.NoValidOutputError) as caught:
        llm.generate("The", SENTENCE, check=only(" cow sat"), **options)
    assert SENTENCE.matches(caught.value.text)
    assert "max_attempts" not in str(caught.value)


def test_done_comes_with_eos_and_with_the_length_limit():
    llm = scripted(PATHS)
    calls = []

    def check(text, done):
        calls.append((text, done))
        return True

    assert llm.generate("The", check=check).text == " dog ran"
    assert (" dog ran", True) in calls
    assert (" dog", False) in calls
    calls.clear()
    assert llm.generate("The", max_new_tokens=1, check=check).text == " dog"
    assert (" dog", True) in calls
    assert all(done for _, done in calls)


def test_failing_candidates_get_no_probability_and_the_rest_keep_their_odds():
    llm = scripted(PATHS)
    result = llm.generate(
        "The",
        max_new_tokens=1,
        check=lambda text, done: text != " dog",
        temperature=1.0,
        seed=0,
        num_return_sequences=200,
    )
    counts = Counter(one.text for one in [result, *result.alternatives])
    assert counts.keys() == {" cat", " hen"}
    assert 130 < counts[" cat"] < 170


@pytest.mark.parametrize("beams", [1, 3])
def test_the_cache_is_right_after_stepping_back(beams):
    llm = random_model(["a", "b", "c"])
    constraint = gx.Regex("( [abc]){4}")
    for wanted in (" a b c a", " c c c c", " b a a b"):
        options = {"check": only(wanted), "num_beams": beams, "max_attempts": 200}
        result = llm.generate("The a", constraint, **options)
        assert result.text == wanted
        expected = logprob_of(llm, "The a", [*result.tokens, 0])
        assert result.logprob == pytest.approx(expected, abs=1e-3)


def test_a_check_that_passes_everything_changes_nothing():
    llm = random_model(["a", "b", "c", "d"])
    for options in ({}, {"repetition_penalty": 3.0}, {"num_beams": 3}):
        arguments = "The", gx.Phrase("d d"), 10
        checked = llm.generate(*arguments, check=lambda text, done: True, **options)
        assert checked.tokens == llm.generate(*arguments, **options).tokens


def test_characters_of_several_tokens_cost_no_steps_back():
    llm = random_model(["a"], with_bytes=True)
    wanted = "é你😀"

    def check(text, done):
        return text == wanted if done else wanted.startswith(text)

    assert llm.generate("The", check=check, max_attempts=0).text == wanted


def test_each_prompt_of_a_batch_steps_back_alone():
    llm = scripted(PATHS)
    results = llm.generate(["The"] * 2, SENTENCE, check=only(" hen sat"), num_beams=2)
    assert [result.text for result in results] == [" hen sat"] * 2


def test_a_real_model_obeys_a_check_and_a_constraint_together(gpt2):
    def short_new_words(text, done):
        words = text.split()
        return all(len(word) <= 5 for word in words) and len(set(words)) == len(words)

    for beams in (1, 3):
        result = gpt2.generate(
            "The old man", gx.Phrase("boat"), 12, num_beams=beams, check=short_new_words
        )
        assert short_new_words(result.text, True)
        assert gx.Phrase("boat").matches(result.text)

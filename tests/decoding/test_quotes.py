"""The search for a whole quote, on models whose every probability is known."""

import math

import pytest
from helpers.scripted_model import speller

import grammarx as gx

SOURCE = gx.Quote("It rains; Hutton was first, then Lyell")


def test_a_sentence_of_the_models_own_gives_way_to_a_quote_that_it_can_end():
    llm = speller({"It was Hutton": 0.9, "Hutton": 0.1})
    assert llm.generate("The", SOURCE, repair=False).text.startswith("It")
    result = llm.generate("The", SOURCE)
    assert (result.text, result.fields[""].overruled) == ("Hutton", True)
    assert result.logprob == pytest.approx(math.log(0.1), abs=1e-3)
    assert "".join(llm.stream("The", SOURCE)) == "Hutton"


def test_a_full_stop_that_the_source_lacks_ends_the_quote():
    llm = speller({"Hutton.": 0.9, "Hutton was first": 0.09, "Hutton": 0.01})
    assert llm.generate("The", SOURCE, repair=False).text == "Hutton was first"
    result = llm.generate("The", SOURCE)
    assert result.text == "Hutton"
    assert result.logprob == pytest.approx(math.log(0.01), abs=1e-3)
    assert llm.generate("The", SOURCE, min_new_tokens=8).text == "Hutton was first"


def test_a_quote_that_the_model_chose_itself_is_not_searched():
    llm = speller({"It rains": 0.3, "It": 0.25, "Lyell": 0.45})
    assert llm.generate("The", SOURCE).text == "It rains"
    assert set(llm.model.passes) == {1}


@pytest.mark.parametrize("budget", [17, 64])
def test_a_long_quote_is_not_traded_for_a_short_one(budget):
    llm = speller({"Well": 0.9, "Hutton was first, then Lyell": 0.09, "It": 0.01})
    assert llm.generate("The", SOURCE, budget).text == "Hutton was first, then Lyell"[: budget - 1]


def test_a_deadline_still_gives_a_quote():
    result = speller({"It was Hutton": 1.0}).generate("The", SOURCE, max_time=1e-9)
    assert SOURCE.matches(result.text)

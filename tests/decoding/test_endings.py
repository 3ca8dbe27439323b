"""How an output ends, other than by the model's choice: stop strings, time and sentences."""

import pytest
from helpers.scripted_model import logprob_of, random_model, speller

import grammarx as gx
from grammarx.decoding import options as options_module

STORY = "The end came. It was late. Then the long"


def test_a_stop_string_is_no_part_of_the_text_or_the_stream():
    llm = speller({"one ENx two END three": 1})
    stream = llm.stream("The", stop=["END", "three"])
    assert "".join(stream) == stream.result.text == "one ENx two "
    assert not stream.result.budget_shaped
    assert "".join(llm.stream("The", None, 6, stop="END")) == "one EN"


@pytest.mark.parametrize("stop", ["", [""], 7, [b"x"]])
def test_a_stop_is_text(stop):
    with pytest.raises(gx.InvalidInputError, match="stop"):
        speller({}).generate("The", stop=stop)


@pytest.mark.parametrize("options", [{}, {"num_beams": 2}, {"temperature": 1, "particles": 2}])
@pytest.mark.parametrize("passes", [0, 3])
def test_max_time_closes_the_output_validly(options, passes, monkeypatch):
    llm = speller({'{"a": ["one", "two", "three", "four"]}': 1})
    late = property(lambda _: len(llm.model.passes) >= passes)
    monkeypatch.setattr(options_module.Options, "is_late", late)
    schema = {"properties": {"a": {"minItems": 2, "type": "array"}}, "required": ["a"]}
    constraint = gx.JsonSchema(schema | {"type": "object"}, whitespace="spaced")
    result = llm.generate("The", constraint, max_time=60, **options)
    assert constraint.matches(result.text)
    assert result.budget_shaped
    assert "two" not in result.text


def test_max_time_keeps_the_budget_and_the_true_probability():
    llm = random_model(["a", "b", "c"])
    result = llm.generate("The", gx.Phrase("b c") & gx.Phrase("a"), 4, max_time=0)
    assert len(result.tokens) == 3
    assert result.logprob == pytest.approx(logprob_of(llm, "The", [*result.tokens, 0]), abs=1e-3)
    assert llm.generate("The", max_time=0).budget_shaped
    with pytest.raises(gx.InvalidInputError, match="max_attempts"):
        llm.generate("The", max_time=1, check=lambda *_: True)


@pytest.mark.parametrize("options", [{}, {"num_beams": 2}, {"temperature": 1.0}])
def test_prose_is_taken_back_to_the_end_of_a_sentence(options):
    llm = speller({STORY[3:] + " night began.": 1})
    result = llm.generate("The", gx.Avoid("blood"), 36, **options)
    assert result.text == " end came. It was late."
    assert result.budget_shaped
    assert result.logprob == pytest.approx(logprob_of(llm, "The", [*result.tokens, 0]), abs=1e-3)
    assert len(llm.generate("The", gx.Avoid("blood"), 36, repair=False, **options).text) == 35


def test_a_stream_holds_back_what_may_be_cut():
    stream = speller({STORY[3:]: 1}).stream("The", gx.Avoid("blood"), 36)
    assert "".join(stream) == stream.result.text == " end came. It was late."


def test_a_sentence_is_closed_only_where_the_model_might_and_the_phrases_are_in():
    llm = speller({" dog ran far away from home": 0.9, " dog ran far.": 0.1})
    assert llm.generate("The", gx.Avoid("cat"), 20).text == " dog ran far."
    assert llm.generate("The", gx.Phrase("away"), 25).text.startswith(" dog ran far away")

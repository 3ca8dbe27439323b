"""Repair, and beams beside greedy search, on models whose every probability is known."""

import datetime
import math

import pytest
from helpers.scripted_model import speller
from pydantic import BaseModel

import grammarx as gx

ISO = gx.Regex("[0-9]{4}-[0-9]{2}-[0-9]{2}")
COPIES = {"03/14/2024": 0.9, "2024-03-14": 0.06, "2023-01-01": 0.04}


class Dated(BaseModel):
    date: datetime.date
    paid: bool


DATED = gx.JsonSchema(Dated, whitespace="spaced")


def in_json(values):
    return {f'{{"date": "{date}", "paid": true}}': chance for date, chance in values.items()}


def passes(llm, *arguments, **options):
    llm.model.passes.clear()
    llm.generate("The", *arguments, **options)
    return list(llm.model.passes)


@pytest.mark.parametrize("jump_forward", [True, False])
def test_a_value_that_the_mask_bent_is_written_again(jump_forward):
    llm = speller(COPIES)
    assert llm.generate("The", ISO, repair=False).text.startswith("03")
    result = llm.generate("The", ISO, jump_forward=jump_forward)
    assert result.text == "2024-03-14"
    assert result.logprob == pytest.approx(math.log(0.06), abs=1e-3)


def test_only_the_value_is_searched_and_the_rest_goes_on():
    result = speller(in_json(COPIES)).generate("The", DATED)
    assert result.value == Dated(date=datetime.date(2024, 3, 14), paid=True)
    assert [name for name, field in result.fields.items() if field.overruled] == ["", "/date"]


def test_it_costs_nothing_where_the_model_agrees():
    llm = speller(in_json({"2024-03-14": 0.95, "2023-01-01": 0.05}))
    assert passes(llm, DATED) == passes(llm, DATED, repair=False)


def test_digits_are_chosen_as_a_whole_in_the_same_passes():
    llm = speller(in_json({"2019-09-23": 0.4, "2020-09-23": 0.3, "2023-09-23": 0.3}))
    assert llm.generate("The", DATED, repair=False).value.date.year != 2019
    result = llm.generate("The", DATED)
    assert result.value.date.year == 2019
    assert not result.fields["/date"].overruled
    assert len(passes(llm, DATED)) == len(passes(llm, DATED, repair=False))


def test_free_text_is_not_traded_for_a_shorter_one():
    llm = speller({'"a long name"': 0.9, '""': 0.1})
    assert llm.generate("The", gx.JsonSchema({"type": "string", "maxLength": 6})).value == "a long"


def test_a_date_is_not_traded_for_null():
    llm = speller({'"03/14/2024"': 0.7, "null": 0.29, '"2024-03-14"': 0.01})
    assert llm.generate("The", datetime.date | None).value == datetime.date(2024, 3, 14)


def test_a_string_that_was_only_too_short_is_not_traded_for_another():
    source = "left or right, turn left"
    old_text = gx.JsonSchema({"type": "string"}, fields={"": gx.Quote(source, unique=True)})
    llm = speller({'"left"': 0.9, '"right"': 0.09, '"turn left"': 0.01})
    assert llm.generate("The", old_text).value == "turn left"


def test_a_space_that_announced_a_refused_value_is_taken_back():
    llm = speller({"[1, 2]": 0.9, "[1, true]": 0.1}, words=["true"])
    result = llm.generate("The", tuple[int, bool])
    assert result.tokens == llm.tokenizer.encode("[1, true]")


def test_a_number_ends_where_the_model_ended_it():
    llm = speller({"57.": 0.9, "5777": 0.1})
    assert [llm.generate("The", int, repair=repair).text for repair in (True, False)] == [
        "57",
        "5777",
    ]


def test_a_number_does_not_end_at_its_thousands():
    result = speller({"54,000": 0.9, "54000": 0.1}).generate("The", int)
    assert (result.text, result.fields[""].overruled) == ("54000", True)
    assert speller({"54, I think": 0.9, "54": 0.09, "540": 0.01}).generate("The", int).text == "54"


def test_a_stream_takes_nothing_back():
    stream = speller(in_json(COPIES)).stream("The", DATED)
    pieces = list(stream)
    assert len(pieces) > 1
    assert "".join(pieces) == stream.result.text == '{"date": "2024-03-14", "paid": true}'


def test_each_prompt_of_a_batch_is_repaired_alone():
    llm = speller(COPIES)
    results = llm.generate(["The"] * 3, [ISO, None, gx.Regex("[0-9/]+")])
    assert [result.text for result in results] == ["2024-03-14", "03/14/2024", "03/14/2024"]


def test_a_repair_fits_the_smallest_budget():
    result = speller(COPIES).generate("The", ISO, 11)
    assert result.text == "2024-03-14"


def test_a_number_that_the_budget_cut_is_not_traded_for_one_that_fits():
    llm = speller({'["15.25"]': 0.9, "[15.25]": 0.099, "[1525]": 0.001})
    result = llm.generate("The", list[float], len("[15.2]") + 1)
    assert (result.text, result.fields["/0"].budget_shaped) == ("[15.2]", True)


def test_samples_are_not_repaired():
    results = speller(COPIES).generate(["The"] * 8, ISO, temperature=1.0, seed=0)
    assert any(result.text.startswith("03") for result in results)


def test_explain_shows_what_was_taken_back():
    explanation = gx.explain(speller(in_json(COPIES)), "The", DATED)
    [step] = [step for step in explanation.steps if step.replaces]
    assert (step.text, step.replaces[:2]) == ("2", "03")
    for shown in (str(explanation), explanation.to_html()):
        assert "stepped back from" in shown
        assert "/date" in shown


def test_beams_are_never_less_likely_than_greedy_search():
    llm = speller({"ax": 0.3, "bcd": 0.175, "bce": 0.175, "cde": 0.175, "cdf": 0.175})
    pattern = gx.Regex("[a-f]{3}|ax")
    greedy = llm.generate("The", pattern)
    for beams in (2, 3):
        for options in ({}, {"length_penalty": 0.0}):
            result = llm.generate("The", pattern, num_beams=beams, **options)
            assert result.logprob > greedy.logprob - 0.01
    trapped = speller({"03/": 0.3, "04/": 0.3, "05/": 0.3, "2024-03-14": 0.1})
    assert trapped.generate("The", ISO, num_beams=2, repair=False).text != "2024-03-14"
    assert trapped.generate("The", ISO, num_beams=2).text == "2024-03-14"


def test_beams_do_not_favour_long_labels():
    llm, choice = speller({"no": 0.6, "not applicable": 0.4}), gx.Choice(["no", "not applicable"])
    assert llm.generate("The", choice, num_beams=2).text == "no"
    assert llm.generate("The", choice, num_beams=2, length_penalty=1.0).text == "not applicable"
    assert llm.generate("The", choice, num_beams=2, repair=False).text == "not applicable"

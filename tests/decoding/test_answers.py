"""Descriptions, thinking, ranking and words, through `Model`."""

import math
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
from helpers.scripted_model import logprob_of, random_model, speller

import grammarx as gx
from grammarx.decoding.task import Thinking

NUMBER = gx.Regex("[0-9]+")
SUM = " 2+2 is 4"
ANSWER = " answer is 4"  # The scripted model starts afresh at the "The" that leads into the answer.


def first_prompt(llm, *arguments, **options):
    return llm.tokenizer.decode(llm._task(*arguments, **options).prompt_ids)


def test_only_a_chat_is_given_a_description(smollm2):
    assert gx.describe(NUMBER) in first_prompt(smollm2, "How many?", NUMBER)
    assert first_prompt(smollm2, "How many?", NUMBER, chat=False) == "How many?"
    plain = first_prompt(smollm2, "How many?", None)
    assert first_prompt(smollm2, "How many?", NUMBER, describe=False) == plain


@pytest.mark.parametrize(
    "options", [{}, {"num_beams": 2}, {"temperature": 1, "particles": 2}, {"check": lambda *_: 1}]
)
def test_the_answer_follows_the_thinking(options):
    llm = speller({SUM: 0.9, ANSWER: 0.09, "7": 0.01})
    assert llm.generate("The", NUMBER, 2).text == "7"
    result = llm.generate("The", NUMBER, 2, think=len(SUM), seed=0, **options)
    assert (result.thinking, result.text) == (SUM.strip(), "4")
    assert (result.prompt_tokens, result.thinking_tokens, len(result.tokens)) == (1, len(SUM), 1)
    assert result.logprob == pytest.approx(0, abs=1e-3)
    assert result.message["content"] == "4"
    assert llm.tokenizer.decode(result._path.thought) == f"{SUM}\n\nThe answer is "


def test_a_stream_and_an_explanation_hold_only_the_answer():
    llm = speller({SUM: 0.9, ANSWER: 0.1})
    assert "".join(llm.stream("The", NUMBER, think=20)) == "4"
    [step, _] = gx.explain(llm, "The", NUMBER, think=20).steps
    assert (step.text, step.probability) == ("4", pytest.approx(1, abs=1e-3))


@pytest.mark.parametrize(("think", "thinking", "answer"), [(30, "hmm", "1"), (2, "hm", "2")])
def test_a_models_own_marker_is_completed_or_supplied(think, thinking, answer):
    llm = speller({"hmm\n</t>\n\n1": 0.9, "hm\n</t>\n\n2": 0.1})
    markers = SimpleNamespace(stop="</t>", closing="\n</t>\n\n")
    task = replace(llm._task("The", NUMBER), thinking=Thinking.of(llm.tokenizer, think, markers))
    [result] = llm._complete([task], think=think)
    assert (result.thinking, result.text) == (thinking, answer)


def test_rank_gives_the_probabilities_of_whole_options():
    llm = random_model(["a", "b", "c"])
    options = [" a", " a b", " c b a"]

    def chances(prompt):
        return [math.exp(logprob_of(llm, prompt, [*llm.tokenizer.encode(o), 0])) for o in options]

    divided = [one / base for one, base in zip(chances("The b"), chances("The"), strict=True)]
    for baseline, weights in [(None, chances("The b")), ("The", divided)]:
        ranking = llm.rank("The b", options, ignore_case=False, baseline=baseline)
        shares = [weight / sum(weights) for weight in weights]
        assert [ranking[option] for option in options] == pytest.approx(shares, abs=1e-4)
        assert list(ranking.values()) == sorted(ranking.values(), reverse=True)


def test_rank_sums_over_letter_cases():
    llm = speller({"no": 0.4, "Yes": 0.3, "YES": 0.2, "yes": 0.1})
    assert llm.rank("The", ["no", "yes"]) == pytest.approx({"yes": 0.6, "no": 0.4}, abs=1e-3)
    assert llm.rank("The", ["no", "yes"], ignore_case=False)["no"] == pytest.approx(0.8, abs=1e-3)
    assert llm.rank("The", ["yes", "YES"])["YES"] == pytest.approx(1 / 3, abs=1e-3)
    assert llm.generate("The", gx.Choice(["No", "yEs"], ignore_case=True)).value == "yEs"


def test_rank_refuses_what_it_cannot_score():
    with pytest.raises(gx.InvalidInputError, match="cannot spell"):
        random_model(["a"]).rank("The", [" a", "zebra"])


def test_a_banned_word_gets_no_letters_glued_on():
    llm = speller({" Paris": 0.9, " Lyon": 0.1}, words=["Paris"])
    assert llm.generate("The", gx.Avoid("Paris"), 8, repair=False).text.startswith(" Paris")
    for options in ({}, {"num_beams": 2}, {"temperature": 1.0}):
        assert llm.generate("The", gx.Avoid("Paris"), 8, **options).text == " Lyon"


def test_greedy_search_works_phrases_in(gpt2):
    words = gx.Phrase("boat") & gx.Phrase("storm")
    tokens = gpt2.generate("The old man", words, 20).tokens
    assert words.matches(gpt2.tokenizer.decode(tokens[:16]))
    assert not re.match(r"\W*(boat|storm)", gpt2.tokenizer.decode(tokens))

import math
import operator
import re
from functools import reduce
from itertools import product

import pytest
import torch
from helpers.scripted_model import EOS, logprob_of, random_model, scripted
from pydantic import BaseModel

import grammarx as gx

DOGS = {
    "The": {"dog": 0.5, "nice": 0.4, "car": 0.09, "is": 0.01},
    "dog": {"and": 0.5, "is": 0.3, "runs": 0.2},
    "nice": {"woman": 0.5, "house": 0.4, "is": 0.1},
    "The is": {"fast": 0.1, "the": 0.9},
    "dog is": {"slow": 0.4, "fast": 0.3, "mad": 0.3},
    "fast": {EOS: 1},
}
WORDS = [a + b for a, b in product("bdklmn", ("a", "o", "ix", "um"))]
GERMAN = "translate English to German: How old are you?"


@pytest.fixture(scope="module")
def tiny():
    return random_model(WORDS)


def every(result):
    return [result, *result.alternatives]


def has(text, *words):
    return all(re.search(rf"\b(?:{word})\b", text) for word in words)


def all_of(words):
    return reduce(operator.and_, map(gx.Phrase, words))


@pytest.mark.parametrize("budget", [5, 8, 40])
@pytest.mark.parametrize("with_bytes", [False, True])
@pytest.mark.parametrize("api", ["phrase", "regex", "ids"])
def test_each_bank_keeps_a_beam(api, with_bytes, budget):
    llm = scripted(DOGS, with_bytes)
    options = {"num_beams": 3, "max_new_tokens": budget}
    if api == "ids":
        output = llm.model.generate(
            **llm.tokenizer("The", return_tensors="pt"),
            force_words_ids=[llm.tokenizer.encode(" is fast")],
            custom_generate=gx.constrained_beam_search,
            **options,
        )
        text = llm.tokenizer.decode(output[0], skip_special_tokens=True)
    else:
        constraint = gx.Phrase("is fast") if api == "phrase" else gx.Regex("(?s).* is fast.*")
        text = "The" + llm.generate("The", constraint, **options).text
    assert llm.model.seen[1] == ["The is", "The dog", "The nice"]
    assert llm.model.seen[2] == ["The is fast", "The dog is", "The dog and"]
    assert text == "The dog is fast"


def test_a_broken_phrase_falls_back():
    llm = scripted(DOGS)
    banks = {}

    def watch(beams):
        banks.update({llm.tokenizer.decode(beam.tokens): beam.bank for beam in beams})

    task = llm._task("The", gx.Phrase("is fast"), 10)
    llm._complete([task], num_beams=8, _on_beams=watch)
    assert [banks[text] for text in (" dog", " dog is", " dog is fast")] == [0, 1, 2]
    assert banks[" dog is slow"] == 0


@pytest.mark.parametrize("early_stopping", [False, True, "never"])
@pytest.mark.parametrize("length_penalty", [0.0, 1.0, 2.0])
@pytest.mark.parametrize("extra", [{}, {"repetition_penalty": 1.5, "min_new_tokens": 2}])
def test_with_no_constraint_it_is_ordinary_beam_search(extra, length_penalty, early_stopping):
    options = {"num_beams": 4, "max_new_tokens": 9, "length_penalty": length_penalty, **extra}
    for seed in range(3):
        llm = random_model(WORDS[:6], seed=seed)
        expected = llm.model.generate(
            **llm.tokenizer("The ba", return_tensors="pt"),
            num_return_sequences=4,
            early_stopping=early_stopping,
            **options,
        )
        result = llm.generate("The ba", early_stopping=early_stopping, **options)
        assert [found.tokens for found in every(result)] == [
            [token for token in row if token] for row in expected[:, 2:].tolist()
        ]


@pytest.mark.parametrize("length_penalty", [0.0, 1.0])
def test_results_are_distinct_and_ranked_by_their_true_scores(tiny, length_penalty):
    constraint = gx.Phrase("ba ko") & gx.Phrase("lix", "mum") & gx.Avoid("da")
    result = tiny.generate("The", constraint, 12, num_beams=6, length_penalty=length_penalty)
    found = every(result)
    assert len({one.text for one in found}) == 6
    for one in found:
        assert has(one.text, "ba ko", "lix|mum")
        assert not has(one.text, "da")
        assert one.logprob == pytest.approx(logprob_of(tiny, "The", [*one.tokens, 0]), abs=1e-3)
    scores = [one.logprob / (len(one.tokens) + 1) ** length_penalty for one in found]
    assert scores == sorted(scores, reverse=True)


def test_a_batch_gives_what_each_prompt_gives_alone(tiny):
    prompts = ["The", "The ba bo bix", "The num"]
    constraints = [gx.Phrase("ka ko"), None, gx.Ordered("lo", "la")]
    budgets = [6, 9, 12]
    together = tiny.generate(prompts, constraints, budgets, num_beams=3)
    for result, *row in zip(together, prompts, constraints, budgets, strict=True):
        alone = tiny.generate(*row, num_beams=3)
        assert [one.tokens for one in every(result)] == [one.tokens for one in every(alone)]


@pytest.mark.parametrize("beams", [2, 5])
def test_more_phrases_than_beams_fit_any_budget_that_can_hold_them(tiny, beams):
    words = WORDS[:20]
    with pytest.raises(gx.BudgetError) as caught:
        tiny.generate("The", all_of(words), 10, num_beams=beams)
    for budget in (caught.value.needed, 50):
        result = tiny.generate("The", all_of(words), budget, num_beams=beams)
        assert has(result.text, *words)
        assert len(result.tokens) < budget


def test_each_step_is_one_pass_over_the_beams_however_many_phrases_there_are(tiny):
    shapes = []
    hook = tiny.model.register_forward_pre_hook(
        lambda module, args, kwargs: shapes.append(kwargs["input_ids"].shape), with_kwargs=True
    )
    tiny.generate("The ba", all_of(WORDS[:12]), 20, num_beams=4)
    hook.remove()
    assert shapes[0] == (4, 2)
    assert set(shapes[1:]) == {(4, 1)}
    assert len(shapes) <= 20


def test_beams_find_the_likeliest_choice_that_greedy_search_misses():
    llm = scripted(
        {
            "The": {"dog": 0.6, "cat": 0.4},
            "dog": {"ran": 0.4, "sat": 0.3, "ate": 0.3},
            "cat": {"sat": 0.9, "ran": 0.1},
            "ran": {EOS: 1},
            "sat": {EOS: 1},
        }
    )
    choice = gx.Choice([" dog ran", " dog sat", " cat sat"])
    assert llm.generate("The", choice).text == " dog ran"
    found = every(llm.generate("The", choice, num_beams=5))
    assert [one.text for one in found] == [" cat sat", " dog ran", " dog sat"]


def test_sampled_beams_are_seeded_and_reach_phrases_outside_the_nucleus(tiny):
    def sample(seed):
        options = {"num_beams": 3, "temperature": 1.0, "top_p": 0.5, "seed": seed}
        return tiny.generate("The", all_of(["ba ko", "num"]), 10, **options).text

    texts = [sample(seed) for seed in range(8)]
    assert all(has(text, "ba ko", "num") for text in texts)
    assert len(set(texts)) > 1
    assert sample(3) == texts[3]


def test_other_processors_are_obeyed_or_named(tiny):
    result = tiny.generate("The", gx.Phrase("ba"), 12, num_beams=4, no_repeat_ngram_size=1)
    assert all(len(set(one.tokens)) == len(one.tokens) for one in every(result))
    banned = tiny.tokenizer.encode(" ba")
    with pytest.raises(gx.NoValidOutputError, match="suppress_tokens"):
        tiny.generate("The", gx.Phrase("ba"), 6, num_beams=4, suppress_tokens=banned)


def test_score_steers_towards_unlikely_words_and_leaves_logprob_alone(tiny):
    def keywords(text):
        return 20 * len({"mix", "dum"} & set(text.split()))

    plain = tiny.generate("The", gx.Phrase("ko"), 8, num_beams=3)
    assert keywords(plain.text) < 40
    for beams in (1, 3):
        result = tiny.generate("The", gx.Phrase("ko"), 8, num_beams=beams, score=keywords)
        assert has(result.text, "ko", "mix", "dum")
        assert result.logprob == pytest.approx(
            logprob_of(tiny, "The", [*result.tokens, 0]), abs=1e-3
        )


@pytest.mark.parametrize("value", [None, "high", math.nan, math.inf])
def test_a_score_that_is_no_number_is_refused(tiny, value):
    with pytest.raises(gx.InvalidInputError, match="score gave"):
        tiny.generate("The", num_beams=2, score=lambda text: value)


def test_a_score_may_be_a_tensor_or_rule_texts_out(tiny):
    first = tiny.generate("The", None, 4, num_beams=2).text.split()[0]

    def score(text):
        return torch.tensor(-math.inf if first in text.split() else 0.0)

    assert first not in tiny.generate("The", None, 4, num_beams=2, score=score).text.split()


@pytest.mark.model
def test_a_forced_word_changes_the_translation_through_both_apis():
    llm = gx.Model("google-t5/t5-base", device="cpu")
    options = {"num_beams": 5, "no_repeat_ngram_size": 1, "max_new_tokens": 20}
    assert llm.generate(GERMAN, **options).text == "Wie alt bist du?"
    result = llm.generate(GERMAN, gx.Phrase("Sie"), **options)
    assert result.text == "Wie alt sind Sie?"
    assert result.logprob == pytest.approx(logprob_of(llm, GERMAN, [*result.tokens, 1]), abs=1e-3)
    output = llm.model.generate(
        **llm.tokenizer(GERMAN, return_tensors="pt"),
        force_words_ids=llm.tokenizer(["Sie"], add_special_tokens=False).input_ids,
        custom_generate=gx.constrained_beam_search,
        **options,
    )
    assert llm.tokenizer.decode(output[0], skip_special_tokens=True) == "Wie alt sind Sie?"


def test_phrases_are_worked_in_rather_than_left_to_the_end(gpt2):
    screams = ("scream", "screams", "screaming", "screamed")
    constraint = gx.Phrase("scared") & gx.Phrase(*screams)
    options = {"num_beams": 10, "no_repeat_ngram_size": 1}
    for result in gpt2.generate(["The soldiers", "The child"], constraint, 18, **options):
        assert has(gpt2.tokenizer.decode(result.tokens[:14]), "scared", "|".join(screams))


def test_beams_serve_a_schema_with_a_phrase(smollm2):
    class Ad(BaseModel):
        slogan: str

    constraint = gx.JsonSchema(Ad) & gx.Phrase("whey")
    result = smollm2.generate("A slogan for a drink, as JSON.", constraint, 24, num_beams=3)
    for one in every(result):
        assert has(Ad.model_validate_json(one.text).slogan, "whey")

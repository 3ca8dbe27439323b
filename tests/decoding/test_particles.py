"""Particles against the true distribution of a model whose outputs can be listed."""

import math
from collections import Counter
from itertools import product

import numpy as np
import pytest
from helpers.scripted_model import logprob_of, random_model, speller

import grammarx as gx
from grammarx.decoding.particles import _resample


def distance(llm, constraint, truth, count, **options):
    result = llm.generate(
        "The", constraint, 8, temperature=1.0, seed=0, num_return_sequences=count, **options
    )
    drawn = Counter(one.text for one in [result, *result.alternatives])
    assert drawn.keys() <= truth.keys()
    total = sum(truth.values())
    return sum(abs(drawn[text] / count - chance / total) for text, chance in truth.items()) / 2


def test_particles_follow_the_model_where_masks_do_not():
    llm = random_model(["a", "b", "c"], seed=5)
    texts = ["".join(words) + " c" for words in product([" a", " b"], repeat=2)]
    truth = {t: math.exp(logprob_of(llm, "The", [*llm.tokenizer.encode(t), 0])) for t in texts}
    pattern = gx.Regex("( [ab]){2} c")
    assert distance(llm, pattern, truth, 150, particles=32) < 0.1
    assert distance(llm, pattern, truth, 60) > 0.3


def test_a_rare_start_wins_if_only_it_ends_well():
    llm = speller({"ax": 0.999, "bc": 0.001})
    results = llm.generate(["The"] * 5, gx.Regex("[ab]c"), temperature=1.0, particles=2, seed=0)
    assert {result.text for result in results} == {"bc"}


@pytest.mark.parametrize("floor", [-math.inf, math.log(0.4)])
def test_resampling_keeps_each_weight_in_expectation(floor):
    weights = np.array([[0.5, 0.2, 0.1], [0.1, 0.06, 0.04]])
    mean = np.zeros_like(weights)
    for uniform in np.arange(0.001, 1, 0.002):
        rows, columns, kept = _resample(np.log(weights), 3, floor, uniform)
        assert len(set(zip(rows, columns, strict=True))) == len(rows) <= 3
        mean[rows, columns] += np.exp(kept) / 500
    assert mean == pytest.approx(weights, abs=0.002)


def test_a_seed_repeats_and_a_stream_gives_the_same():
    llm = random_model(["a", "b", "c"])
    options = {"temperature": 0.7, "top_p": 0.9, "particles": 3, "seed": 5}
    result = llm.generate("The", gx.Phrase("c a"), 6, **options)
    assert "".join(llm.stream("The", gx.Phrase("c a"), 6, **options)) == result.text
    assert result.logprob == pytest.approx(logprob_of(llm, "The", [*result.tokens, 0]), abs=1e-3)
    assert len(llm.generate("The", None, 3, min_new_tokens=3, **options).tokens) == 3


@pytest.mark.parametrize(
    "options", [{"temperature": 0}, {"num_beams": 2}, {"particles": 0}, {"stop": "a"}]
)
def test_what_particles_cannot_do_is_refused(options):
    with pytest.raises(gx.InvalidInputError, match=r"particles|stop"):
        random_model(["a"]).generate("The", **{"temperature": 1, "particles": 2} | options)

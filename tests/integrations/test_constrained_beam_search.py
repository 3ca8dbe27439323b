import random

import pytest
import torch
from helpers.scripted_model import logprob_of, random_model
from transformers import StoppingCriteria

import grammarx as gx

WORDS = list("abcdefghij")


@pytest.fixture(scope="module")
def tiny():
    return random_model(WORDS)


def search(llm, prompt="The a", **options):
    inputs = llm.tokenizer(prompt, return_tensors="pt", padding=True, padding_side="left")
    options = {"num_beams": 4, "max_new_tokens": 10, **options}
    return llm.model.generate(**inputs, custom_generate=gx.constrained_beam_search, **options)


def contains(ids, run):
    return any(ids[start : start + len(run)] == run for start in range(len(ids)))


def test_random_words_always_appear_in_the_generated_part(tiny):
    rng = random.Random(0)

    def run():
        return rng.choices(range(2, 6), k=rng.randint(1, 3))

    for _ in range(60):
        groups = [[run() for _ in range(rng.randint(1, 3))] for _ in range(rng.randint(1, 4))]
        budget = sum(min(map(len, group)) for group in groups) + rng.choice([0, 0, 1, 5])
        beams = rng.randint(1, 5)
        output = search(
            tiny,
            force_words_ids=[group if len(group) > 1 else group[0] for group in groups],
            num_beams=beams,
            num_return_sequences=beams,
            max_new_tokens=budget,
            do_sample=rng.random() < 0.3,
        )
        assert len(output) == beams
        for ids in output[:, 2:].tolist():
            assert len(ids) <= budget
            assert all(any(contains(ids, run) for run in group) for group in groups)


def test_an_overlapping_start_is_not_missed(tiny):
    wanted = [2, 2, 2, 3]
    output = search(
        tiny,
        constraints=[gx.PhrasalConstraint([2, 2, 3])],
        prefix_allowed_tokens_fn=lambda row, ids: [wanted[len(ids) - 2]],
        max_new_tokens=4,
    )
    assert output[0, 2:].tolist() == wanted


def test_one_alternative_may_start_another(tiny):
    output = search(tiny, constraints=[gx.DisjunctiveConstraint([[7, 8], [7, 8, 9]])])
    assert contains(output[0, 2:].tolist(), [7, 8])


def test_the_dictionary_holds_true_scores_for_a_padded_batch(tiny):
    prompts = ["The", "The a b"]
    output = search(
        tiny,
        prompts,
        force_words_ids=torch.tensor([[7, 8]]),
        num_return_sequences=3,
        length_penalty=0.5,
        return_dict_in_generate=True,
        output_scores=True,
        output_logits=True,
        output_hidden_states=True,
    )
    rows = output.sequences[:, 3:].tolist()
    assert len(set(map(tuple, rows[:3]))) == len(set(map(tuple, rows[3:]))) == 3
    assert len(output.scores) == len(output.logits) == len(output.hidden_states)
    steps = tiny.model.compute_transition_scores(
        output.sequences, output.scores, output.beam_indices
    )
    for number, ids in enumerate(rows):
        ids = ids[: ids.index(0) + 1] if 0 in ids else ids
        expected = logprob_of(tiny, prompts[number // 3], ids)
        assert steps[number].sum().item() == pytest.approx(expected, abs=1e-3)
        score = output.sequences_scores[number].item()
        assert score == pytest.approx(expected / len(ids) ** 0.5, abs=1e-3)


def test_with_no_words_it_returns_what_generate_returns(tiny):
    inputs = tiny.tokenizer("The a", return_tensors="pt")
    options = {"num_beams": 4, "max_new_tokens": 10, "num_return_sequences": 4}
    assert search(tiny, **options).tolist() == tiny.model.generate(**inputs, **options).tolist()


class Twice:
    """A user's own constraint: an id twice, with anything between."""

    def __init__(self, token):
        self.token, self.seen = token, 0

    def advance(self):
        return self.token

    def does_advance(self, token_id):
        return token_id == self.token

    def update(self, token_id):
        self.seen += token_id == self.token
        return token_id == self.token, self.seen == 2, False

    def remaining(self):
        return 2 - self.seen

    def copy(self, stateful=False):
        twin = Twice(self.token)
        twin.seen = self.seen if stateful else 0
        return twin


class Backwards(gx.PhrasalConstraint):
    def __init__(self, token_ids):
        super().__init__(token_ids[::-1])


@pytest.mark.parametrize("budget", [5, 12])
def test_users_own_constraints_mix_with_forced_words(tiny, budget):
    twice = Twice(9)
    constraints = [twice, Backwards([4, 5])]
    output = search(tiny, constraints=constraints, force_words_ids=[[11]], max_new_tokens=budget)
    ids = output[0, 2:].tolist()
    assert ids.count(9) >= 2
    assert contains(ids, [5, 4])
    assert 11 in ids
    assert twice.seen == 0


def test_the_classes_keep_the_old_interface():
    phrase = gx.PhrasalConstraint([5, 6])
    assert (phrase.seqlen, phrase.advance(), phrase.remaining()) == (2, 5, 2)
    assert phrase.update(5) == (True, False, False)
    twin = phrase.copy(stateful=True)
    assert phrase.update(7) == (False, False, True)
    assert (phrase.fulfilled_idx, twin.fulfilled_idx, twin.copy().fulfilled_idx) == (-1, 0, -1)
    assert twin.update(6) == (True, True, False)
    assert (twin.completed, twin.advance(), twin.remaining()) == (True, None, 0)
    either = gx.DisjunctiveConstraint([[1, 2], [1, 3], [4]])
    assert either.advance() == [1, 4]
    either.update(1)
    assert either.advance() == [2, 3]
    assert not either.does_advance(4)


@pytest.mark.parametrize("forced_eos", [None, 0])
def test_too_small_a_budget_is_refused_with_one_that_works(tiny, forced_eos):
    options = {"force_words_ids": [[2, 3], [4, 5, 6]], "forced_eos_token_id": forced_eos}
    with pytest.raises(gx.BudgetError) as caught:
        search(tiny, max_new_tokens=4, **options)
    ids = search(tiny, max_new_tokens=caught.value.needed, **options)[0, 2:].tolist()
    assert contains(ids, [2, 3])
    assert contains(ids, [4, 5, 6])


def test_a_word_that_is_also_banned_is_an_error(tiny):
    with pytest.raises(gx.NoValidOutputError, match="bad_words_ids"):
        search(tiny, force_words_ids=[[5]], bad_words_ids=[[5]])


def test_a_stopping_criterion_waits_for_the_words(tiny):
    class AtOnce(StoppingCriteria):
        def __call__(self, input_ids, scores):
            return torch.ones(len(input_ids), dtype=torch.bool)

    ids = search(tiny, force_words_ids=[[7, 8]], stopping_criteria=[AtOnce()])[0, 2:].tolist()
    assert ids[-2:] == [7, 8]


@pytest.mark.parametrize(
    "words", [[], [[]], [5], [["Sie"]], [[-1]], [[1.5]], [[[2], 3]], [[2, 0]], [[999]], "Sie"]
)
def test_malformed_words_are_refused(tiny, words):
    with pytest.raises(gx.InvalidConstraintError):
        search(tiny, force_words_ids=words)


def test_a_text_constraint_is_sent_to_model(tiny):
    with pytest.raises(gx.InvalidConstraintError, match=r"grammarx\.Model"):
        search(tiny, constraints=[gx.Phrase("a")])


def test_an_encoder_decoder_batch_with_its_hidden_states(t5):
    prompts = ["translate English to German: Hello.", "translate English to German: I like tea."]
    word = t5.tokenizer.encode("Freund", add_special_tokens=False)
    output = t5.model.generate(
        **t5.tokenizer(prompts, return_tensors="pt", padding=True),
        force_words_ids=[word],
        num_beams=3,
        max_new_tokens=12,
        return_dict_in_generate=True,
        output_hidden_states=True,
        custom_generate=gx.constrained_beam_search,
    )
    assert all(contains(ids, word) for ids in output.sequences.tolist())
    assert output.encoder_hidden_states
    assert output.decoder_hidden_states

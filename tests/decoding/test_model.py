"""`Model` on real models: sampling, batches, budgets, jump-forward, healing and streaming."""

import pickle
import re
from contextlib import contextmanager

import lark
import pytest
import torch
import transformers
from helpers.data import ROBOT
from pydantic import BaseModel

import grammarx as gx

DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
SENTENCE = r"[A-Z][a-z]+( [a-z]+){2,}\."


class Person(BaseModel):
    name: str
    age: int


class Order(BaseModel):
    customer_is_a_member: bool
    number_of_items_ordered: int
    needs_gift_wrapping: bool


@contextmanager
def counted_passes(llm):
    passes = []
    with llm.model.register_forward_hook(lambda *_: passes.append(None)):
        yield passes


def teacher_forced_logprob(llm, prompt, tokens):
    prompt_ids = llm.tokenizer(prompt)["input_ids"]
    tokens = [*tokens, llm.tokenizer.eos_token_id]
    with torch.no_grad():
        if llm.model.config.is_encoder_decoder:
            logits = llm.model(torch.tensor([prompt_ids]), labels=torch.tensor([tokens])).logits[0]
        else:
            logits = llm.model(torch.tensor([prompt_ids + tokens[:-1]])).logits[0, -len(tokens) :]
    return float(logits.log_softmax(-1)[range(len(tokens)), tokens].sum())


def test_type_gives_an_instance(smollm2):
    result = smollm2.generate("Ada Lovelace died at 36.", Person)
    assert result.value == Person.model_validate_json(result.text)
    assert result.value.name == "Ada Lovelace"
    assert smollm2.tokenizer.decode(result.tokens) == result.text
    assert not result.budget_shaped
    assert pickle.loads(pickle.dumps(result)) == result


def test_grammar_file_and_chat_messages(smollm2):
    messages = [{"role": "user", "content": "Guide the robot home."}]
    result = smollm2.generate(messages, gx.Lark(ROBOT), 14)
    lark.Lark(ROBOT.read_text()).parse(result.text)


def test_unconstrained_is_what_transformers_writes(gpt2):
    options = {"max_new_tokens": 10, "no_repeat_ngram_size": 1, "repetition_penalty": 1.1}
    expected = gpt2.model.generate(**gpt2.tokenizer("The child", return_tensors="pt"), **options)
    result = gpt2.generate("The child", **options)
    assert result.tokens == expected[0, 2:].tolist()
    assert result.budget_shaped


def test_stop_strings_end_only_unconstrained_text(gpt2):
    assert gpt2.generate("One, two, three, four", stop_strings=["six"]).text == ", five, six"
    with pytest.raises(gx.InvalidInputError, match="stop_strings"):
        gpt2.generate("One", gx.Regex(DATE), stop_strings=["-"])


def test_encoder_decoder(t5):
    prompt = "translate English to German: The house is big."
    assert t5.generate(prompt).text == "Das Haus ist groß."
    assert t5.generate(prompt, gx.Regex(r"Das Gebäude ist \w+\.")).text == "Das Gebäude ist groß."
    with pytest.raises(gx.EmptyLanguageError, match=r"'\{'"):
        t5.generate(prompt, gx.Regex(r"\{"))


@pytest.mark.parametrize("name", ["gpt2", "t5"])
def test_a_row_writes_in_a_batch_what_it_writes_alone(name, gpt2, t5):
    llm = {"gpt2": gpt2, "t5": t5}[name]
    prompts = ["The moon landing took place on the", "Why", "Hello there"]
    patterns = [DATE, SENTENCE, "The answer is, of course, (yes|no), as you know"]
    constraints, budgets = [gx.Regex(pattern) for pattern in patterns], [12, 8, 20]
    together = llm.generate(prompts, constraints, budgets)
    for prompt, pattern, budget, result in zip(prompts, patterns, budgets, together, strict=True):
        assert re.fullmatch(pattern, result.text)
        assert len(result.tokens) < budget
        assert result.tokens == llm.generate(prompt, gx.Regex(pattern), budget).tokens
        expected = teacher_forced_logprob(llm, prompt, result.tokens)
        assert result.logprob == pytest.approx(expected, abs=0.01)
    assert llm.generate([]) == []


def test_a_seed_repeats_and_leaves_the_global_generator_alone(t5):
    def samples(seed):
        results = t5.generate(["Hello"] * 3, gx.Regex(SENTENCE), 8, 1.5, 0.95, seed)
        return [result.text for result in results]

    state = torch.get_rng_state()
    first = samples(1)
    assert all(re.fullmatch(SENTENCE, text) for text in first)
    assert len(set(first)) == 3
    assert first == samples(1) != samples(2)
    assert torch.equal(state, torch.get_rng_state())


def test_extra_samples_are_alternatives(t5):
    result = t5.generate("Hello", gx.Regex(SENTENCE), 8, 1.0, seed=0, num_return_sequences=3)
    logprobs = [one.logprob for one in [result, *result.alternatives]]
    assert len(logprobs) == 3
    assert logprobs == sorted(logprobs, reverse=True)


def test_the_smallest_budget_works_and_is_reported(smollm2):
    with counted_passes(smollm2) as passes, pytest.raises(gx.BudgetError) as caught:
        smollm2.generate("Ada Lovelace died at 36.", Person, 3)
    assert not passes
    result = smollm2.generate("Ada Lovelace died at 36.", Person, caught.value.needed)
    assert isinstance(result.value, Person)
    assert len(result.tokens) < caught.value.needed
    assert result.budget_shaped


def test_the_budget_shrinks_to_the_context_window(gpt2):
    config = transformers.GPT2Config(n_layer=1, n_embd=8, n_head=1, n_positions=16)
    llm = gx.Model(transformers.GPT2LMHeadModel(config).eval(), gpt2.tokenizer)
    for result in llm.generate(["a " * 9 + "a", "a"], gx.Regex("[a-z]+!")):
        assert re.fullmatch("[a-z]+!", result.text)
    with pytest.raises(gx.BudgetError, match="context"):
        llm.generate("a " * 12, gx.Regex(DATE))
    with pytest.raises(gx.InvalidInputError, match="shorten the prompt"):
        llm.generate("a " * 20)


def test_jump_forward_saves_passes(smollm2):
    constraint = gx.JsonSchema(Order, whitespace="spaced")
    prompt = "A member orders 3 items, without wrapping."
    with counted_passes(smollm2) as passes:
        result = smollm2.generate(prompt, constraint)
    assert isinstance(result.value, Order)
    assert len(passes) <= 0.5 * len(result.tokens)
    assert result.tokens == smollm2.tokenizer.encode(result.text, add_special_tokens=False)


def test_jump_forward_respects_other_processors(gpt2):
    [banned] = gpt2.tokenizer.encode(" world")
    result = gpt2.generate("Say", gx.Choice(["hello world again"]), suppress_tokens=[banned])
    assert result.text == "hello world again"
    assert banned not in result.tokens
    with pytest.raises(gx.NoValidOutputError, match="min_new_tokens"):
        gpt2.generate("Say", gx.Choice(["yes"]), min_new_tokens=9)


@pytest.mark.parametrize(
    ("prompt", "constraint", "start"),
    [
        ("http:", None, "//"),
        ("The link is http:", gx.Regex(r"[a-z/.]+"), "//"),
        ("I live in the United ", None, "States"),
        ("I live in the United ", gx.Choice(["Kingdom", "Hats"]), "Kingdom"),
        ("It was a truly wonderfu", None, "l "),
        ("I visited San Fran", None, "cisco"),
        ("The child", None, ""),
        ("The cat sat on the mat", None, ""),
    ],
)
def test_healing(gpt2, prompt, constraint, start):
    result = gpt2.generate(prompt, constraint, 4)
    assert result.text.startswith(start)
    assert gpt2.tokenizer.decode(result.tokens) == result.text
    assert len(result.tokens) <= 4
    assert result.logprob < 0
    assert constraint is None or constraint.matches(result.text)
    if not start:
        assert result == gpt2.generate(prompt, constraint, 4, token_healing=False)


def test_healing_can_be_turned_off(gpt2):
    assert not gpt2.generate("http:", None, 2, token_healing=False).text.startswith("//")


def test_healing_writes_no_banned_token(gpt2):
    banned = [gpt2.tokenizer.encode(" States")]
    result = gpt2.generate("I live in the United ", None, 2, bad_words_ids=banned)
    assert result.text.startswith(("Arab", "Kingdom"))


def test_healing_keeps_the_smallest_budget(gpt2):
    with pytest.raises(gx.BudgetError) as caught:
        gpt2.generate("It was in ", gx.Regex(DATE), 1)
    result = gpt2.generate("It was in ", gx.Regex(DATE), caught.value.needed, 1.0, seed=0)
    assert re.fullmatch(DATE, result.text)
    assert len(result.tokens) < caught.value.needed


def test_stream_yields_whole_characters(gpt2):
    request = ("Emoji: ", gx.Regex("[😀-😏]{2}[一-龥]{2}"), 16, 1.0, 1.0, 3)
    stream = gpt2.stream(*request)
    pieces = list(stream)
    assert len(pieces) > 1
    assert all(piece and "\ufffd" not in piece for piece in pieces)
    assert "".join(pieces) == stream.result.text == gpt2.generate(*request).text


def test_stream_runs_the_model_only_as_it_is_read(t5):
    with counted_passes(t5) as passes:
        stream = t5.stream("translate English to German: The house is big.")
        assert next(stream) == "Das"
    assert len(passes) == 1
    assert "".join(stream) == " Haus ist groß."


def test_empty_prompt(gpt2):
    assert re.fullmatch(DATE, gpt2.generate("", gx.Regex(DATE), 8).text)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prompt": 7}, "a prompt is"),
        ({"prompt": "\ud800"}, "not a character"),
        ({"prompt": [{"content": "x"}]}, "message 0"),
        ({"prompt": [{"role": "user", "content": "x"}]}, "no chat template"),
        ({"prompt": ["a", "b"], "constraint": [None]}, "one for each"),
        ({"constraint": "[0-9]"}, "Regex"),
        ({"max_new_tokens": 0}, "max_new_tokens"),
        ({"temperature": -1}, "temperature"),
        ({"top_p": 0}, "top_p"),
        ({"num_beams": 1.5}, "num_beams"),
        ({"temprature": 1}, "temprature"),
        ({"max_length": 9}, "max_new_tokens"),
        ({"repetition_penalty": -1.0}, "penalty"),
    ],
)
def test_bad_input(gpt2, arguments, message):
    with pytest.raises(gx.InvalidInputError, match=message):
        gpt2.generate(**{"prompt": "x", **arguments})


def test_stream_refuses_beams_before_it_is_read(gpt2):
    with pytest.raises(gx.InvalidInputError, match="use generate"):
        gpt2.stream("x", num_beams=2)


def test_a_folder_that_holds_no_model(tmp_path):
    with pytest.raises(gx.InvalidInputError, match="cannot load"):
        gx.Model(tmp_path)

"""The processor in each mode of `generate`, on real models, with budgets too tight to be lucky."""

import re
from typing import Literal

import lark
import pytest
import torch
import transformers
from pydantic import BaseModel, Field

import grammarx as gx


class Person(BaseModel):
    name: str
    age: int = Field(ge=0, le=130)
    mood: Literal["calm", "cross"]


BUDGET = 22
DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
SENTENCE = r"[A-Z][a-z]+( [a-z]+){2,}\."
BRACKETS = 'start: "(" start* ")" | "[" /[a-z]+/ "]"'
PROMPTS = ["Describe Ada Lovelace at length:", "Who?"]


def encode(llm, prompts):
    rows = [llm.tokenizer(prompt)["input_ids"] for prompt in prompts]
    width = max(map(len, rows))
    gaps = [width - len(row) for row in rows]
    pad = llm.tokenizer.pad_token_id
    pad = llm.tokenizer.eos_token_id if pad is None else pad
    return {
        "input_ids": torch.tensor([[pad] * n + row for n, row in zip(gaps, rows, strict=True)]),
        "attention_mask": torch.tensor([[0] * n + [1] * (width - n) for n in gaps]),
    }


def texts_of(llm, rows, eos_ids=None):
    """Each row up to its EOS, which it must have."""
    eos_ids = eos_ids or [llm.tokenizer.eos_token_id]
    texts = []
    for row in rows.tolist():
        end = next(index for index, token in enumerate(row) if token in eos_ids)
        assert set(row[end:]) <= {*eos_ids, llm.tokenizer.pad_token_id}
        texts.append(llm.tokenizer.decode(row[:end], clean_up_tokenization_spaces=False))
    return texts


def generate(llm, processor, prompts=PROMPTS[:1], budget=BUDGET, **options):
    inputs = encode(llm, prompts)
    torch.manual_seed(0)
    rows = llm.model.generate(
        **inputs, logits_processor=[processor], max_new_tokens=budget, **options
    )
    start = 1 if llm.model.config.is_encoder_decoder else inputs["input_ids"].shape[1]
    return texts_of(llm, rows[:, start:], options.get("eos_token_id"))


def assert_all_match(pattern, texts, count):
    assert len(texts) == count
    assert [text for text in texts if not re.fullmatch(pattern, text)] == []


@pytest.fixture(scope="module")
def stranger(gpt2):
    """An assistant that shares GPT-2's tokenizer and disagrees with it almost everywhere."""
    torch.manual_seed(0)
    config = transformers.GPT2Config(n_layer=1, n_embd=16, n_head=2)
    model = transformers.GPT2LMHeadModel(config).eval()
    model.generation_config.update(num_assistant_tokens=4, assistant_confidence_threshold=0.0)
    return model


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ({}, 2),
        ({"do_sample": True, "num_return_sequences": 2}, 4),
        ({"num_beams": 2, "num_return_sequences": 2}, 4),
        ({"num_beams": 2, "do_sample": True, "temperature": 1.5}, 2),
    ],
    ids=["greedy", "sampling", "beams", "beam-sampling"],
)
def test_padded_batch(gpt2, options, count):
    processor = gx.LogitsProcessor(Person, gpt2.tokenizer, BUDGET)
    texts = generate(gpt2, processor, PROMPTS, **options)
    assert len([Person.model_validate_json(text) for text in texts]) == count


def test_one_constraint_per_prompt(t5):
    processor = gx.LogitsProcessor([gx.Regex(DATE), gx.Regex(SENTENCE)], t5.tokenizer, 9)
    texts = generate(t5, processor, PROMPTS, 9, num_beams=3, num_return_sequences=2)
    assert_all_match(DATE, texts[:2], 2)
    assert_all_match(SENTENCE, texts[2:], 2)
    with pytest.raises(gx.InvalidInputError, match="2 constraints"):
        generate(t5, processor)


@pytest.mark.parametrize("do_sample", [False, True])
@pytest.mark.parametrize("words", [["a"], ["yes", "no"]])
def test_more_beams_than_outputs(gpt2, words, do_sample):
    processor = gx.LogitsProcessor(gx.Choice(words), gpt2.tokenizer, 6)
    options = {"num_beams": 5, "num_return_sequences": 5, "do_sample": do_sample}
    assert set(generate(gpt2, processor, budget=6, **options)) <= set(words)


@pytest.mark.parametrize("do_sample", [False, True])
def test_assisted_decoding(gpt2, stranger, do_sample):
    processor = gx.LogitsProcessor(gx.Regex(SENTENCE), gpt2.tokenizer, 10)
    texts = generate(gpt2, processor, budget=10, assistant_model=stranger, do_sample=do_sample)
    assert_all_match(SENTENCE, texts, 1)
    if not do_sample:
        assert texts == generate(gpt2, processor, budget=10)


def test_assistant_with_another_tokenizer(smollm2, gpt2, stranger):
    processor = gx.LogitsProcessor(gx.Regex(SENTENCE), smollm2.tokenizer, 7)
    tokenizers = {"tokenizer": smollm2.tokenizer, "assistant_tokenizer": gpt2.tokenizer}
    texts = generate(smollm2, processor, budget=7, assistant_model=stranger, **tokenizers)
    assert_all_match(SENTENCE, texts, 1)
    assert texts == generate(smollm2, processor, budget=7)


def test_prompt_lookup(gpt2):
    prompts = ["([a][b]) ([a][b]) ([a][b]<|endoftext|> ([a] (("]
    processor = gx.LogitsProcessor(gx.Lark(BRACKETS), gpt2.tokenizer, 10)
    texts = generate(gpt2, processor, prompts, 10, prompt_lookup_num_tokens=4)
    lark.Lark(BRACKETS).parse(texts[0])
    assert texts == generate(gpt2, processor, prompts, 10)


@pytest.mark.parametrize("options", [{}, {"do_sample": True}, {"num_beams": 3, "do_sample": True}])
def test_encoder_decoder_with_wide_logits(t5, options):
    processor = gx.LogitsProcessor(gx.Regex(SENTENCE), t5.tokenizer, 8)
    for _ in range(2):
        assert_all_match(SENTENCE, generate(t5, processor, PROMPTS, 8, **options), 2)


def test_forced_first_token_is_not_text(t5):
    start = t5.tokenizer.convert_tokens_to_ids("<extra_id_0>")
    processor = gx.LogitsProcessor(gx.Regex(SENTENCE), t5.tokenizer, 9)
    rows = t5.model.generate(
        **encode(t5, PROMPTS),
        logits_processor=[processor],
        max_new_tokens=9,
        forced_bos_token_id=start,
    )
    assert rows[:, 1].tolist() == [start, start]
    assert_all_match(SENTENCE, texts_of(t5, rows[:, 2:]), 2)


def test_inputs_embeds(gpt2):
    processor = gx.LogitsProcessor(gx.Regex(DATE), gpt2.tokenizer, 7)
    for prompt in PROMPTS:
        embeds = gpt2.model.get_input_embeddings()(encode(gpt2, [prompt])["input_ids"])
        rows = gpt2.model.generate(
            inputs_embeds=embeds, logits_processor=[processor], max_new_tokens=7
        )
        assert_all_match(DATE, texts_of(gpt2, rows), 1)


def test_pipeline(gpt2):
    processor = gx.LogitsProcessor(gx.Regex(DATE), gpt2.tokenizer, 7)
    pipe = transformers.pipeline("text-generation", model=gpt2.model, tokenizer=gpt2.tokenizer)
    outputs = pipe(PROMPTS, logits_processor=[processor], max_new_tokens=7, return_full_text=False)
    assert_all_match(DATE, [output[0]["generated_text"] for output in outputs], 2)


def test_several_eos_ids(gpt2):
    eos_ids = [gpt2.tokenizer.eos_token_id, *gpt2.tokenizer.encode("\n")]
    processor = gx.LogitsProcessor(gx.Regex(r"[^\n]*\."), gpt2.tokenizer, 6, eos_ids)
    inputs = encode(gpt2, ["Chapter one\nIt rained.\nChapter two\nIt"])
    rows = gpt2.model.generate(
        **inputs, logits_processor=[processor], max_new_tokens=6, eos_token_id=eos_ids
    )
    assert rows[0, -1] == eos_ids[1]
    assert gpt2.tokenizer.decode(rows[0, :-1]).endswith(".")


@pytest.mark.parametrize("between", ["<|endoftext|>", "<|endoftext|>And then:", "\n", " And then:"])
def test_next_turn_extends_the_last_output(gpt2, between):
    processor = gx.LogitsProcessor(gx.Regex(DATE), gpt2.tokenizer, 7)
    ids = encode(gpt2, ["When:"])["input_ids"]
    for _ in range(2):
        rows = gpt2.model.generate(
            ids, attention_mask=torch.ones_like(ids), logits_processor=[processor], max_new_tokens=7
        )
        assert_all_match(DATE, texts_of(gpt2, rows[:, ids.shape[1] :]), 1)
        ids = torch.cat([rows[:, :-1], torch.tensor([gpt2.tokenizer.encode(between)])], dim=1)


def test_reset_before_a_prompt_that_holds_part_of_the_output(gpt2):
    processor = gx.LogitsProcessor(gx.Regex(DATE), gpt2.tokenizer, 7)
    options = {"logits_processor": [processor], "max_new_tokens": 7}
    ids = gpt2.model.generate(**encode(gpt2, ["When:"]), **options)[:, :4]
    processor.reset()
    assert_all_match(DATE, texts_of(gpt2, gpt2.model.generate(ids, **options)[:, 4:]), 1)


def test_kept_logits_and_scores_are_intact(gpt2):
    processor = gx.LogitsProcessor(gx.Regex(DATE), gpt2.tokenizer, 7)
    output = gpt2.model.generate(
        **encode(gpt2, ["When:"]),
        logits_processor=[processor],
        max_new_tokens=7,
        return_dict_in_generate=True,
        output_logits=True,
        output_scores=True,
    )
    assert all(logits.isfinite().all() for logits in output.logits)
    assert [int(scores.argmax()) for scores in output.scores] == output.sequences[0, 2:].tolist()


@pytest.mark.parametrize("options", [{}, {"do_sample": True}, {"num_beams": 3}])
def test_starved_by_another_processor(t5, options):
    processor = gx.LogitsProcessor(gx.Choice(["yes", "no"]), t5.tokenizer, 12)
    with pytest.raises(gx.NoValidOutputError, match="min_new_tokens"):
        generate(t5, processor, PROMPTS, 12, min_new_tokens=8, **options)


def test_beam_search_outlives_a_starved_beam(gpt2):
    processor = gx.LogitsProcessor(gx.Choice(["1-1-1", "7+2=9"]), gpt2.tokenizer, 8)
    texts = generate(gpt2, processor, ["1-"], 8, num_beams=4, no_repeat_ngram_size=1)
    assert texts == ["7+2=9"]


def test_finished_rows_survive_a_ban_on_padding(gpt2):
    processor = gx.LogitsProcessor([gx.Choice(["a"]), gx.Regex(SENTENCE)], gpt2.tokenizer, 8)
    prompts = ["One:", "Two:"]
    texts = generate(gpt2, processor, prompts, 8, do_sample=True, no_repeat_ngram_size=1)
    assert texts[0] == "a"
    assert re.fullmatch(SENTENCE, texts[1])


def test_too_small_a_budget_fails_before_generation(gpt2):
    with pytest.raises(gx.BudgetError) as caught:
        gx.LogitsProcessor(Person, gpt2.tokenizer, 3)
    needed = caught.value.needed
    processor = gx.LogitsProcessor(Person, gpt2.tokenizer, needed)
    Person.model_validate_json(generate(gpt2, processor, budget=needed)[0])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_any_walk_of_branches_and_steps_back_gets_a_fresh_matchers_mask(gpt2, dtype):
    constraint = gx.Regex("[a-c]{40}")
    automaton = gx.compile(constraint, gpt2.vocabulary)
    processor = gx.LogitsProcessor(constraint, gpt2.tokenizer, 41)
    torch.manual_seed(1)
    ids = torch.tensor([[5, 6]] * 3 + [[7, 8]] * 3)
    for step in range(30):
        scores = torch.randn(6, gpt2.vocabulary.size).to(dtype)
        got = processor(ids, scores)
        matchers = [automaton.matcher(41) for _ in ids]
        for matcher, row in zip(matchers, ids.tolist(), strict=True):
            assert all(map(matcher.accept, row[2:]))
        bitmask = torch.empty((6, (scores.shape[1] + 31) // 32), dtype=torch.int32).numpy()
        gx.fill_bitmasks(matchers, bitmask)
        gx.apply_bitmask(scores, bitmask)
        assert torch.equal(got, scores)
        ids = torch.cat([ids, got.argmax(dim=1, keepdim=True)], dim=1)
        ids = ids[torch.randint(3, (6,)) + torch.tensor([0, 0, 0, 3, 3, 3])]
        if step % 4 == 3:
            ids = ids[:, :-3]


@pytest.mark.parametrize("rows", [2, 300])
@pytest.mark.parametrize("width", [10_016, 10_021])
def test_the_copy_is_exact_for_large_batches_and_odd_widths(rows, width):
    texts = [str(number).encode() for number in range(10_000)]
    vocabulary = gx.Vocabulary([*texts, None], eos_ids=[len(texts)])
    pattern = r"[125][0-9]*"
    legal = torch.zeros(width, dtype=torch.bool)
    legal[: len(texts)] = torch.tensor([text[:1] in b"125" for text in texts])
    ids = torch.zeros((rows, 1), dtype=torch.long)
    scores = torch.randn((rows, width), generator=torch.Generator().manual_seed(0))
    masked = gx.LogitsProcessor(gx.Regex(pattern), vocabulary)(ids, scores)
    assert torch.equal(masked, scores.masked_fill(~legal, -torch.inf))
    assert scores.isfinite().all()

    scores[-1, legal] = -torch.inf
    with pytest.raises(gx.NoValidOutputError):
        gx.LogitsProcessor(gx.Regex(pattern), vocabulary)(ids, scores)


@pytest.mark.parametrize("rows", [1, 3, 48])
def test_in_place_gives_what_a_copy_gives(gpt2, rows):
    copying, in_place = (
        gx.LogitsProcessor(gx.Regex("[0-9]{1,2}"), gpt2.tokenizer, in_place=flag)
        for flag in (False, True)
    )
    one, eos = gpt2.tokenizer.encode("1")[0], gpt2.tokenizer.eos_token_id
    ids = torch.ones((rows, 3), dtype=torch.long)
    for column in ([one] * rows, [one] + [eos] * (rows - 1), None):
        scores = torch.randn(rows, 50_272)
        expected = copying(ids, scores)
        assert in_place(ids, scores) is scores
        assert torch.equal(scores, expected)
        if column:
            ids = torch.cat([ids, torch.tensor(column)[:, None]], dim=1)


def test_in_place_spares_a_forced_first_token_and_shared_rows(t5):
    processor = gx.LogitsProcessor(gx.Regex(DATE), t5.tokenizer, in_place=True)
    forced = torch.full((1, 32_128), -torch.inf)
    forced[0, t5.tokenizer.convert_tokens_to_ids("<extra_id_0>")] = 0
    assert torch.equal(processor(torch.zeros((1, 1), dtype=torch.long), forced.clone()), forced)
    processor.reset()
    shared = torch.zeros(1, 32_128)
    assert processor(torch.ones((2, 3), dtype=torch.long), shared.expand(2, -1)).isinf().any()
    assert not shared.isinf().any()
    with pytest.raises(gx.InvalidInputError, match="in_place"):
        gx.LogitsProcessor(gx.Regex(DATE), t5.tokenizer, in_place="yes")


def test_bad_input(gpt2):
    for constraint in ("[0-9]+", [], None):
        with pytest.raises(gx.InvalidInputError):
            gx.LogitsProcessor(constraint, gpt2.tokenizer)
    with pytest.raises(gx.InvalidInputError, match="max_new_tokens"):
        gx.LogitsProcessor(gx.Regex("a"), gpt2.tokenizer, 0)
    processor = gx.LogitsProcessor(gx.Regex("a"), gpt2.tokenizer)
    with pytest.raises(gx.InvalidInputError, match="own tokenizer"):
        processor(torch.tensor([[1]]), torch.zeros(1, 100))
    with pytest.raises(gx.InvalidInputError, match="two torch tensors"):
        processor([1], torch.zeros(100))

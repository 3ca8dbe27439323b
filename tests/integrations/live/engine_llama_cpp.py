import os
import re

import pytest
from integrations.live.cases import BUDGET, CASES, PERSON, PROMPT
from llama_cpp import Llama, LogitsProcessorList
from llama_cpp.llama_speculative import LlamaPromptLookupDecoding
from tokenizers import Tokenizer

import grammarx as gx
from grammarx.integrations.llama_cpp import LogitsProcessor, generate, vocabulary

GGUF = os.environ["GRAMMARX_GGUF"]
CONTEXT = 256


@pytest.fixture(scope="module")
def llama():
    return Llama(GGUF, n_ctx=CONTEXT, n_threads=1, n_threads_batch=1, seed=0, verbose=False)


def complete(llama, prompt, processor, **options):
    return llama(prompt, logits_processor=LogitsProcessorList([processor]), **options)["choices"][0]


def test_the_converted_model_makes_sense(llama):
    assert (
        "Paris"
        in llama("The capital of France is", max_tokens=4, temperature=0)["choices"][0]["text"]
    )


def test_the_vocabulary_is_the_tokenizers():
    tokenizer = Tokenizer.from_file(os.path.join(os.environ["GRAMMARX_MODEL"], "tokenizer.json"))
    expected, found = gx.Vocabulary.from_tokenizer(tokenizer), vocabulary(GGUF)
    assert found._texts == expected._texts
    assert found.special == expected.special
    assert tokenizer.token_to_id("<|im_end|>") in found.eos_ids


@pytest.mark.parametrize("name", CASES)
def test_one_processor_keeps_chat_after_chat_valid_and_within_budget(llama, name):
    constraint, judge = CASES[name]
    processor = LogitsProcessor(constraint, llama, max_tokens=BUDGET)
    for temperature in (0, 1.5):
        (choice,) = llama.create_chat_completion(
            [{"role": "user", "content": PROMPT}],
            logits_processor=LogitsProcessorList([processor]),
            max_tokens=BUDGET,
            temperature=temperature,
        )["choices"]
        assert choice["finish_reason"] == "stop"
        assert judge(choice["message"]["content"])
        assert processor.text == choice["message"]["content"]


def test_a_prompt_that_extends_the_last_output_starts_afresh(llama):
    processor = LogitsProcessor(gx.Regex("[0-9]{3}"), llama)
    prompt = "Digits: "
    for ending in ("", ".", "<|im_end|>", ""):
        text = complete(llama, prompt, processor, max_tokens=None)["text"]
        assert re.fullmatch("[0-9]{3}", text)
        prompt += text + ending


def test_the_context_is_a_budget_too(llama):
    constraint, judge = CASES["schema"]
    choice = complete(
        llama, " a" * (CONTEXT - 20), LogitsProcessor(constraint, llama), max_tokens=None
    )
    assert choice["finish_reason"] == "stop"
    assert judge(choice["text"])


def test_an_output_with_no_room_is_not_reported_as_finished(llama):
    processor = LogitsProcessor(PERSON, llama)
    choice = complete(llama, " a" * (CONTEXT - 3), processor, max_tokens=None)
    assert choice["finish_reason"] == "length"


def test_special_tokens_are_kept_in_the_processors_text(llama):
    processor = LogitsProcessor(gx.Token("<repo_name>") + "ok", llama, max_tokens=8)
    complete(llama, "Hello", processor, max_tokens=8)
    assert processor.text == "<repo_name>ok"


def test_what_cannot_work_is_refused_before_sampling(llama):
    with pytest.raises(gx.BudgetError):
        LogitsProcessor(PERSON, llama, max_tokens=3)
    with pytest.raises(gx.VocabularyError, match="GGUF"):
        vocabulary(__file__)
    drafting = Llama(GGUF, n_ctx=32, draft_model=LlamaPromptLookupDecoding(), verbose=False)
    with pytest.raises(gx.InvalidInputError, match="draft_model"):
        LogitsProcessor(PERSON, drafting)


def test_generate_keeps_the_constraint_under_logit_bias(llama):
    (seven,), (letter,) = (llama.tokenize(text, add_bos=False) for text in (b"7", b"x"))
    result = generate(
        llama, "Digits: ", gx.Regex("[0-9]{3}"), 8, logit_bias={seven: 50, letter: 99}
    )
    assert result.text == "777"


def test_generate_gives_a_typed_value_from_a_chat(llama):
    result = generate(llama, [{"role": "user", "content": PROMPT}], PERSON, BUDGET)
    assert result.value.keys() == PERSON["properties"].keys()


def test_generate_raises_where_a_chat_formats_stop_string_cuts_the_output(llama, monkeypatch):
    monkeypatch.setattr(llama, "chat_format", "chatml")
    with pytest.raises(gx.NoValidOutputError, match="stop string"):
        generate(llama, [{"role": "user", "content": "Hi"}], gx.Choice(["a<|im_end|>b"]), 16)

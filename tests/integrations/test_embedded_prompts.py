import warnings
from functools import cache

import pytest
from helpers.commands import run_command
from tokenizers import Tokenizer, processors
from transformers import AutoConfig, AutoTokenizer

import grammarx as gx
from grammarx.integrations.prompts import with_embedded_prompt

BERT = "google-bert/bert-base-uncased"
GPT2 = "openai-community/gpt2"
T5 = "google-t5/t5-small"
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
load = cache(AutoTokenizer.from_pretrained)


def bare(tokenizer, text):
    return tokenizer.encode(text, add_special_tokens=False)


@pytest.mark.parametrize(("name", "leading"), [(BERT, 1), (GPT2, 0), (T5, 0), (SMOLLM2, 0)])
def test_a_prompt_survives_saving_and_can_be_replaced_and_removed(name, leading, tmp_path):
    original = load(name)
    gx.embed_prompt(gx.embed_prompt(original, "earlier"), "Search for $A:").save_pretrained(
        tmp_path
    )
    AutoConfig.from_pretrained(name).save_pretrained(tmp_path)
    loaded = AutoTokenizer.from_pretrained(tmp_path)
    removed = gx.embed_prompt(loaded, None)
    alone = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    prompt = bare(original, "Search for $A:")

    assert gx.embedded_prompt(loaded) == gx.embedded_prompt(alone) == "Search for $A:"
    assert gx.embedded_prompt(original) is gx.embedded_prompt(removed) is None
    for texts in [(":) Héllo  world",), ("a question", "an answer"), ("",)]:
        before, after = original(*texts), loaded(*texts)
        expected = [*before.input_ids[:leading], *prompt, *before.input_ids[leading:]]
        assert after.input_ids == alone.encode(*texts).ids == expected
        assert after.keys() == before.keys()
        if "token_type_ids" in before:
            assert after.token_type_ids == [0] * len(prompt) + before.token_type_ids
        assert removed(*texts) == before
        assert bare(loaded, texts[0]) == bare(original, texts[0])
    for setting in ("chat_template", "special_tokens_map", "model_max_length", "padding_side"):
        assert getattr(loaded, setting) == getattr(original, setting)
    assert set(loaded.all_special_ids) == set(original.all_special_ids)
    assert loaded.get_vocab() == original.get_vocab()


def test_input_does_not_merge_into_the_prompt():
    tokenizer = load(GPT2)
    assert len(bare(tokenizer, "something")) == 1
    embedded = gx.embed_prompt(tokenizer, "some")
    assert embedded.encode("thing") == bare(tokenizer, "some") + bare(tokenizer, "thing")


def test_a_trailing_space_warns_only_if_it_becomes_a_token():
    with pytest.warns(UserWarning, match="token of its own"):
        assert gx.embedded_prompt(gx.embed_prompt(load(GPT2), "query: ")) == "query: "
    with warnings.catch_warnings(action="error"):
        assert gx.embedded_prompt(gx.embed_prompt(load(BERT), "Query: ")) == "Query: "


@pytest.mark.parametrize("kind", [processors.BertProcessing, processors.RobertaProcessing])
def test_post_processors_that_are_not_templates(kind):
    original = Tokenizer.from_str(load(BERT).backend_tokenizer.to_str())
    original.post_processor = kind(("[SEP]", 102), ("[CLS]", 101))
    original.enable_truncation(8)
    embedded = gx.embed_prompt(original, "query")
    before, after = original.encode("a", "b"), embedded.encode("a", "b")
    assert after.ids == [101, original.token_to_id("query"), *before.ids[1:]]
    assert after.type_ids == [0, *before.type_ids]
    assert len(embedded.encode("word " * 20).ids) == 8
    assert gx.embed_prompt(embedded, None).encode("a", "b").ids == before.ids


def test_the_last_calls_padding_and_truncation_do_not_reach_the_prompt():
    tokenizer = AutoTokenizer.from_pretrained(BERT)
    tokenizer("a", padding="max_length", truncation=True, max_length=4)
    embedded = gx.embed_prompt(tokenizer, "one two three four five")
    assert embedded.decode(embedded.encode("six")) == "[CLS] one two three four five six [SEP]"


def test_a_chat_gets_the_prompt_where_the_post_processor_would_put_it():
    chat = gx.embed_prompt(load(SMOLLM2), "Be brief.")
    text = chat.apply_chat_template([{"role": "user", "content": "Hi"}], tokenize=False)
    assert with_embedded_prompt(chat, bare(chat, text)) == chat.encode(text)
    bert = gx.embed_prompt(load(BERT), "query")
    assert with_embedded_prompt(bert, load(BERT).encode("hi")) == bert.encode("hi")


@pytest.mark.parametrize("prompt", [3, " ", "\ud800"])
def test_a_prompt_that_makes_no_tokens_is_refused(prompt):
    with pytest.raises(gx.InvalidInputError, match="prompt"):
        gx.embed_prompt(load(BERT), prompt)


def test_only_tokenizers_can_hold_a_prompt():
    with pytest.raises(gx.InvalidInputError, match="AutoTokenizer"):
        gx.embed_prompt(BERT, "query")


def test_the_command_sets_shows_and_removes(tmp_path, capsys):
    status, _, errors = run_command(capsys, "prompt", GPT2, "--set", "query: ", "-o", tmp_path)
    assert status == 0
    assert "token of its own" in errors
    assert run_command(capsys, "prompt", tmp_path)[:2] == (0, "query: \n")
    assert run_command(capsys, "prompt", tmp_path / "tokenizer.json", "--set", "passage:")[0] == 0
    assert gx.embedded_prompt(AutoTokenizer.from_pretrained(tmp_path)) == "passage:"
    assert run_command(capsys, "prompt", tmp_path, "--remove")[0] == 0
    assert run_command(capsys, "prompt", tmp_path)[:2] == (0, "")


def test_the_command_refuses_bad_input(tmp_path, capsys):
    for arguments in (
        [GPT2, "--set", "a"],
        [GPT2, "--set", "a", "--remove"],
        [tmp_path],
        [__file__],
    ):
        status, printed, errors = run_command(capsys, "prompt", *arguments)
        assert (status, printed) == (2, "")
        assert "error: " in errors


@pytest.mark.parametrize("fixture", ["smollm2", "gpt2", "t5"])
@pytest.mark.model
def test_a_model_applies_the_prompt_once_and_never_to_its_output(fixture, request):
    plain = request.getfixturevalue(fixture)
    llm = gx.Model(plain.model, gx.embed_prompt(plain.tokenizer, "Zebra note:"))
    prompt = bare(plain.tokenizer, "Zebra note:")
    constraint = gx.Regex("It is a .{5}") & gx.Phrase("river")
    result = llm.generate(
        "Say something.", constraint, max_new_tokens=10, token_healing=False, describe=False
    )
    assert result._prompt_ids == prompt + plain._task("Say something.", None, 1).prompt_ids
    assert result.text == "It is a river"
    assert prompt[0] not in result.tokens

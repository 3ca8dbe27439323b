"""Vocabularies, against each tokenizer's own `decode`."""

import copy
import gc
import pickle
import random
import weakref

import numpy as np
import pytest
import tokenizers_for_tests as real
from oracle import allowed, passes, random_walk
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import ByT5Tokenizer, TokenizersBackend
from transformers.convert_slow_tokenizer import TikTokenConverter

import grammarx as gx

LOADERS = {
    "gpt2": lambda: real.hub_tokenizer("openai-community/gpt2"),
    "smollm2": lambda: real.hub_tokenizer("HuggingFaceTB/SmolLM2-135M-Instruct"),
    "t5": lambda: real.hub_tokenizer("google-t5/t5-small"),
    "mistral": real.mistral_tokenizer,
}
SPACE = decoders.Replace("▁", " ")
STRIP = decoders.Strip(" ", 1, 0)


@pytest.fixture(scope="module", params=LOADERS)
def tokenizer(request):
    """A real tokenizer, with added tokens that the decoders treat in different ways."""
    tokenizer = copy.deepcopy(LOADERS[request.param]())
    tokenizer.add_tokens(["<think>", "é x", "Ġéé", "▁{{", "   ", "日本語"])
    tokenizer.add_special_tokens({"extra_special_tokens": ["<|call|>"]})
    return tokenizer


def toy(*steps):
    pieces = ["</s>", "▁", "a", "▁a", "▁▁", "a▁b", " c", "<0x20>", "<0x41>", "Ġa"]
    tokenizer = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, []))
    tokenizer.add_special_tokens(["</s>"])
    if steps:
        tokenizer.decoder = decoders.Sequence(list(steps))
    return tokenizer


def text_ids(vocab):
    return [i for i, text in enumerate(vocab._texts) if text]


def decode(tokenizer, ids):
    return tokenizer.decode(ids, clean_up_tokenization_spaces=False)


def assert_spells_as_decoded(vocab, backend, rows):
    spelled = [vocab._spell(row).decode(errors="replace") for row in rows]
    assert spelled == backend.decode_batch(rows, skip_special_tokens=False)


def test_every_token_spells_what_it_decodes_to_first_and_later(tokenizer):
    vocab = gx.Vocabulary.from_tokenizer(tokenizer)
    ids = text_ids(vocab)
    assert len(ids) > len(tokenizer) - len(vocab.special) - 20
    anchor = tokenizer.convert_tokens_to_ids("a")
    rows = [[i] for i in ids] + [[anchor, i, anchor] for i in ids]
    assert_spells_as_decoded(vocab, tokenizer.backend_tokenizer, rows)


def test_random_walks_decode_to_valid_text(tokenizer):
    vocab = gx.Vocabulary.from_tokenizer(tokenizer)
    automaton = gx.compile(gx.Regex(r" ?[a-cé]{1,3} , [é-ü一-龥😀 ]{2,5}"), vocab)
    rng = random.Random(0)
    for _ in range(30):
        matcher, ids = automaton.matcher(), []
        while not matcher.is_finished:
            ids.append(rng.choice(allowed(matcher)))
            matcher.accept(ids[-1])
        assert decode(tokenizer, ids[:-1]) == vocab._spell(ids).decode()


def test_added_tokens_are_text_and_special_tokens_are_not(tokenizer):
    vocab = gx.Vocabulary.from_tokenizer(tokenizer)
    think, call = tokenizer.convert_tokens_to_ids(["<think>", "<|call|>"])
    anything = set(allowed(gx.compile(gx.Regex("(?s).+"), vocab).matcher()))
    assert think in anything
    assert vocab.special["<|call|>"] == call
    assert not anything & {call, *tokenizer.all_special_ids}


def test_mid_text_encoding_is_the_usual_split(tokenizer):
    vocab = gx.Vocabulary.from_tokenizer(tokenizer)
    _, *usual = tokenizer.encode("The quick brown fox", add_special_tokens=False)
    assert vocab._encode(b" quick brown fox") == usual
    for text in [b"hello", b"a  b ", b"x<think>y", "é".encode()]:
        assert b"".join(vocab._texts[i] for i in vocab._encode(text)) == text


def test_mid_text_encoding_of_special_names_and_partial_characters():
    vocab, _ = real.gpt2()
    for text in [b"<|endoftext|>", b"\xa9 caf\xc3"]:
        assert b"".join(vocab._texts[i] for i in vocab._encode(text)) == text
    assert real.t5()[0]._encode(b"{") == []


def test_llama3_as_a_tokenizers_object_has_the_bytes_of_its_tiktoken_file(monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    expected, _ = real.llama3()
    converter = TikTokenConverter(
        str(real.package_file("llama_models", "llama3/tokenizer.model")),
        extra_special_tokens=sorted(expected.special, key=expected.special.get),
    )
    vocab = gx.Vocabulary.from_tokenizer(converter.converted())
    assert vocab._texts == expected._texts
    assert vocab.special == expected.special
    assert vocab.eos_ids == (128001, 128009)


@pytest.mark.parametrize("name", ["llama3", "llama4", "tekken", "mistral", "gpt2", "smollm2"])
def test_the_usual_tokens_of_a_text_pass(name):
    vocab, encode = getattr(real, name)()
    text = " naïve 🧬 日本語\n\t<s>  x"
    automaton = gx.compile(gx.Choice([text]), vocab)
    assert passes(automaton, encode(text))
    assert not passes(automaton, encode(text[1:]))


@pytest.mark.parametrize(
    ("steps", "drops_space", "left_out"),
    [
        ([decoders.ByteLevel()], False, []),
        ([decoders.ByteLevel(), STRIP], True, []),
        ([SPACE, decoders.ByteFallback(), decoders.Fuse()], False, []),
        ([SPACE, decoders.ByteFallback(), decoders.Fuse(), STRIP], True, []),
        ([decoders.Metaspace(prepend_scheme="never")], False, []),
        ([decoders.Metaspace()], True, ["▁▁", "a▁b", " c"]),
        ([decoders.Metaspace(), decoders.ByteFallback()], True, ["▁▁", "a▁b", " c", "<0x20>"]),
    ],
)
def test_decoder_pipelines(steps, drops_space, left_out):
    tokenizer = toy(*steps)
    vocab = gx.Vocabulary.from_tokenizer(tokenizer)
    ids = text_ids(vocab)
    assert vocab._drops_leading_space == drops_space
    assert [tokenizer.id_to_token(i) for i in range(1, vocab.size) if i not in ids] == left_out
    assert_spells_as_decoded(vocab, tokenizer, [[a, b, c] for a in ids for b in ids for c in ids])


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        ([], "no decoder"),
        ([decoders.BPEDecoder()], "BPEDecoder"),
        ([decoders.CTC()], "CTC"),
        ([decoders.Fuse(), decoders.Replace("aa", "b")], "Replace"),
        ([decoders.ByteFallback(), decoders.Metaspace()], "Metaspace"),
        ([SPACE, decoders.Fuse(), decoders.Strip(" ", 2, 0)], "Strip"),
        ([decoders.Metaspace(), decoders.Fuse(), STRIP], "Strip"),
    ],
)
def test_inexact_decoders_are_refused_by_name(steps, named):
    with pytest.raises(gx.VocabularyError, match=named):
        gx.Vocabulary.from_tokenizer(toy(*steps))


def test_other_tokenizers_that_cannot_be_read_are_refused():
    class Shouting(TokenizersBackend):
        def _decode(self, *args, **kwargs):
            return super()._decode(*args, **kwargs).upper()

    custom = toy()
    custom.decoder = decoders.Decoder.custom(object())
    for tokenizer, reason in [
        (real.hub_tokenizer("google-bert/bert-base-uncased"), "WordPiece"),
        (Shouting(tokenizer_object=toy(SPACE)), r"its decode\(\)"),
        (custom, "custom Python code"),
        (ByT5Tokenizer(), "ByT5Tokenizer is not"),
        ("gpt2", "str is not"),
    ]:
        with pytest.raises(gx.VocabularyError, match=reason):
            gx.Vocabulary.from_tokenizer(tokenizer, eos_ids=[0])


def test_the_unknown_token_is_never_text():
    tokenizer = Tokenizer(models.BPE({"a": 0, "<?>": 1, "</s>": 2}, [], unk_token="<?>"))
    tokenizer.decoder = decoders.Metaspace()
    assert text_ids(gx.Vocabulary.from_tokenizer(tokenizer, eos_ids=2)) == [0]


def test_gaps_between_ids():
    tokenizer = Tokenizer(models.BPE({"a": 0, "b": 5, "</s>": 7}, []))
    tokenizer.decoder = decoders.ByteLevel()
    vocab = gx.Vocabulary.from_tokenizer(tokenizer, eos_ids=7)
    assert (vocab.size, text_ids(vocab)) == (8, [0, 5])


def test_a_tokenizer_without_eos_needs_eos_ids():
    tokenizer = Tokenizer(models.BPE({"a": 0, "b": 1}, []))
    tokenizer.decoder = decoders.ByteLevel()
    with pytest.raises(gx.VocabularyError, match="pass eos_ids"):
        gx.Vocabulary.from_tokenizer(tokenizer)
    assert gx.Vocabulary.from_tokenizer(tokenizer, eos_ids=np.array([1])).eos_ids == (1,)


def test_reading_leaves_the_tokenizer_as_it_was():
    tokenizer = toy(decoders.Metaspace())
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer.enable_truncation(1)
    before = tokenizer.to_str()
    assert gx.Vocabulary.from_tokenizer(tokenizer)._encode(b"aaa") == [2, 2, 2]
    assert tokenizer.to_str() == before


def test_wider_logits_and_several_eos_ids():
    vocab = gx.Vocabulary.from_tokenizer(toy(SPACE), eos_ids=[0, 3], size=70)
    matcher = gx.compile(gx.Regex("( a)?"), vocab).matcher()
    assert vocab.size == 70
    assert allowed(matcher) == [0, 1, 3]
    assert matcher.accept(3)
    assert matcher.is_finished


def test_logits_may_leave_out_added_tokens_but_no_others():
    tokenizer = toy(SPACE)
    tokenizer.add_special_tokens(["<image>"])
    assert gx.Vocabulary.from_tokenizer(tokenizer, size=10).special == {"</s>": 0}
    with pytest.raises(gx.VocabularyError, match="width of the logits"):
        gx.Vocabulary.from_tokenizer(tokenizer, size=9)


def test_the_cache_follows_changes_to_the_tokenizer():
    tokenizer = toy(SPACE)
    first = gx.Vocabulary.from_tokenizer(tokenizer)
    assert gx.Vocabulary.from_tokenizer(tokenizer, eos_ids=[0], size=10) is first
    assert gx.Vocabulary.from_tokenizer(tokenizer, eos_ids=[1]) is not first
    tokenizer.add_tokens(["new"])
    assert gx.Vocabulary.from_tokenizer(tokenizer)._texts[10] == b"new"
    tokenizer.add_special_tokens(["new"])
    assert gx.Vocabulary.from_tokenizer(tokenizer).special["new"] == 10
    tokenizer.decoder = decoders.Metaspace()
    assert gx.Vocabulary.from_tokenizer(tokenizer)._drops_leading_space


def test_the_cache_does_not_outlive_the_tokenizer():
    tokenizer = toy(SPACE)
    vocab = weakref.ref(gx.Vocabulary.from_tokenizer(tokenizer))
    assert vocab() is not None
    del tokenizer
    gc.collect()
    assert vocab() is None


def test_pickling():
    vocab, _ = real.t5()
    restored = pickle.loads(pickle.dumps(vocab))
    assert (restored.size, restored.eos_ids) == (32128, (1,))
    assert restored.special == vocab.special
    assert restored._encode(b" the end") == vocab._encode(b" the end")
    masks = [allowed(gx.compile(gx.Regex("[a-z]+"), v).matcher()) for v in (vocab, restored)]
    assert masks[0] == masks[1]


def test_a_space_is_kept_when_the_output_continues_a_prompt():
    vocab = gx.Vocabulary([b" a", b"a", None], [2], drops_leading_space=True)
    assert allowed(gx.compile(gx.Regex("a"), vocab).matcher()) == [0, 1]
    assert allowed(gx.compile(gx.Regex("a"), vocab._without_dropped_space()).matcher()) == [1]


def test_tokens_that_are_never_text():
    texts = [b"a", b"", None, b"\xff", b"a\xf5", b"a", b"a"]
    vocab = gx.Vocabulary(texts, eos_ids=[5], special={"<x>": 6})
    automaton = gx.compile(gx.Regex("(?s).+"), vocab)
    assert allowed(automaton.matcher()) == [0]
    assert set(random_walk(automaton, random.Random(0))) == {"a"}
    assert vocab._spell([0, 6, 5]) == b"a<x>"


@pytest.mark.parametrize(
    ("arguments", "place"),
    [
        ((["a", None], [1]), r"token_bytes\[0\]"),
        (({b"a": 0}, [0]), "token_bytes must"),
        ((None, [0]), "token_bytes must"),
        (([], [0]), "eos_ids holds 0"),
        (([b"a", None], []), "eos_ids is empty"),
        (([b"a", None], [-1]), "eos_ids holds -1"),
        (([b"a", None], [1.0]), "eos_ids holds 1.0"),
        (([b"a", None], None), "eos_ids holds None"),
        (([b"a", None], [1], {"<x>": 2}), r"special\['<x>'\] holds 2"),
        (([b"a", None], [1], {1: "<x>"}), "special must"),
    ],
)
def test_malformed_vocabularies(arguments, place):
    with pytest.raises(gx.VocabularyError, match=place):
        gx.Vocabulary(*arguments)

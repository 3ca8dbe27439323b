import random

import pytest
import tokenizers_for_tests
from oracle import allowed

import grammarx as gx

SCHEMA = {
    "type": "object",
    "properties": {
        "name_of_the_person": {"type": "string", "maxLength": 4},
        "größe": {"enum": ["klein", "kleiner", "😀 big"]},
        "is_a_member": {"type": "boolean"},
    },
    "required": ["name_of_the_person", "größe", "is_a_member"],
    "additionalProperties": False,
}
TOKENIZERS = ["gpt2", "smollm2", "llama3", "mistral"]


def start(name, constraint, budget=None):
    vocabulary, encode = getattr(tokenizers_for_tests, name)()
    return gx.compile(constraint, vocabulary).matcher(budget), encode


@pytest.mark.parametrize("name", [*TOKENIZERS, "t5"])
def test_a_fixed_text_is_split_as_usual(name):
    text = "The quick brown fox jumps over 1234 lazy dogs."
    matcher, encode = start(name, gx.Choice([text]))
    assert matcher.forced_tokens() == encode(text)


@pytest.mark.parametrize("name", TOKENIZERS)
def test_forced_tokens_never_leave_the_usual_split(name):
    text = '{"name_of_the_person": "Ada", "größe": "kleiner", "is_a_member": true}'
    matcher, encode = start(name, gx.JsonSchema(SCHEMA, whitespace="spaced"))
    tokens, forced_steps = encode(text), 0
    for index, token in enumerate(tokens):
        forced = matcher.forced_tokens()
        assert forced == tokens[index : index + len(forced)]
        forced_steps += bool(forced)
        assert matcher.accept(token)
    assert forced_steps > len(tokens) / 2


def test_a_piece_that_could_merge_is_held_back():
    matcher, encode = start("gpt2", gx.Regex("The site is http:[a-z/]+"))
    assert matcher.forced_tokens() == encode("The site is http")
    matcher, _ = start("gpt2", gx.Regex("The site is http:[0-9]+"))
    assert matcher.forced_tokens() == encode("The site is http:")


def test_nothing_is_forced_where_the_text_may_end_or_branch():
    matcher, encode = start("gpt2", gx.Regex("yes( indeed)?|no"))
    assert matcher.forced_tokens() == []
    assert matcher.accept(*encode("yes"))
    assert matcher.forced_tokens() == []


def test_a_vocabulary_with_no_tokenizer_uses_the_fewest_tokens():
    vocabulary = gx.Vocabulary([b"a", b"b", b"ab", b"c", b"cd", b"d", None], eos_ids=[6])
    assert gx.compile(gx.Regex("ababc[ad]"), vocabulary).matcher().forced_tokens() == [2, 2]


def test_special_tokens_are_forced_among_text():
    vocabulary, encode = tokenizers_for_tests.smollm2()
    matcher = gx.compile("Hello there" + gx.Token("<|im_start|>") + "user", vocabulary).matcher()
    marker = vocabulary.special["<|im_start|>"]
    assert matcher.forced_tokens() == [*encode("Hello there"), marker, *encode("user")]


@pytest.mark.parametrize("name", TOKENIZERS)
@pytest.mark.parametrize("slack", [0, 3, 100])
def test_forced_tokens_are_accepted_at_any_point_of_any_walk(name, slack):
    constraint = gx.JsonSchema(SCHEMA, whitespace="spaced")
    with pytest.raises(gx.BudgetError) as caught:
        start(name, constraint, 1)
    first, _ = start(name, constraint, caught.value.needed + slack)
    rng = random.Random(slack)
    for _ in range(3):
        matcher = first.fork()
        while not matcher.is_finished:
            assert all(map(matcher.fork().accept, matcher.forced_tokens()))
            assert matcher.accept(rng.choice(allowed(matcher)))

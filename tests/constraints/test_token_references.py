"""Grammars and structural tags that name the model's tokens."""

import random

import pytest
from dialect_examples import tag
from oracle import passes, random_walk

import grammarx as gx

NAMES = ["<eos>", "<think>", "</think>", "<call>"]
EOS, THINK, END, CALL, WORD = range(256, 261)
VOCABULARY = gx.Vocabulary(
    [*(bytes([byte]) for byte in range(256)), None, None, None, None, b"word"],
    [EOS],
    {name: EOS + index for index, name in enumerate(NAMES)},
)


def lark(text):
    return gx.Lark(text, dialect="llguidance")


def token(name):
    return {"type": "token", "token": name}


DIGIT = {"type": "regex", "pattern": "[0-9]"}
THOUGHTS = [[THINK, END], [THINK, WORD, *"é".encode(), CALL, END]], [[THINK, END, END], b"<think>"]
CALLS = [[], [WORD, THINK, CALL, *b"1", END, WORD]], [[CALL, WORD], [CALL, *b"1"], [END]]
CASES = {
    "gbnf": (gx.Gbnf("root ::= <think> !</think>* </think>"), *THOUGHTS),
    "gbnf ids": (gx.Gbnf(f"root ::= <[{THINK}]> !<[{END}]>* Token({END})"), *THOUGHTS),
    "lark": (lark(f"start: <think> <[^{END}]>* </think>"), *THOUGHTS),
    "tag": (gx.StructuralTag(tag(token("<think>"), {"type": "any_tokens"}, token(END))), *THOUGHTS),
    "ranges": (lark(f"start: <[48-57,{CALL}]>+"), [[*b"07", CALL]], [b"a", [END]]),
    "any one": (lark('start: <[*]> "!"'), [[WORD, *b"!"], [END, *b"!"]], [b"!", b"ab!"]),
    "one other": (
        gx.StructuralTag({"type": "exclude_token", "exclude_tokens": ["word", END]}),
        [b"a", [CALL]],
        [[WORD], [END], b"ab"],
    ),
    "greedy text": (lark("start: /.*/ </think>"), [[*b"</think>", END]], [b"</think>"]),
    "eos": (lark('start: "a" <eos> "b"? | "b"'), [b"a", b"b"], [b"ab"]),
    "eos ends a tag": (gx.StructuralTag(tag("a", DIGIT, "<eos>")), [b"a1", b"a1<eos>"], [b"a"]),
    "gbnf dispatch": (
        gx.Gbnf(f"root ::= TokenTagDispatch(({CALL}, c), excludes=({END},))\nc ::= [0-9] </think>"),
        *CALLS,
    ),
    "token_dispatch": (
        gx.StructuralTag(
            {
                "type": "token_dispatch",
                "rules": [["<call>", tag("", DIGIT, token(END))]],
                "exclude_tokens": [END],
            }
        ),
        *CALLS,
    ),
    "token_triggered_tags": (
        gx.StructuralTag(
            {
                "type": "token_triggered_tags",
                "trigger_tokens": ["<call>"],
                "tags": [tag(token(CALL), DIGIT, token(END))],
                "exclude_tokens": ["</think>"],
            }
        ),
        *CALLS,
    ),
    **{
        f"text trigger {trigger}": (
            gx.StructuralTag(
                {
                    "triggers": [trigger],
                    "tags": [tag("<call>", DIGIT, "</think>")],
                    "excludes": ["</think>"],
                }
            ),
            [*CALLS[0], b"<call>1</think>"],
            [*CALLS[1], b"<call>x"],
        )
        for trigger in ("<call>", "<ca")
    },
}


@pytest.mark.parametrize(("constraint", "accepted", "refused"), CASES.values(), ids=CASES)
def test_tokens(constraint, accepted, refused):
    automaton = gx.compile(constraint, VOCABULARY)
    for tokens in accepted + refused:
        assert passes(automaton, tokens) == (tokens in accepted), tokens
    random_walk(automaton, random.Random(0), max_tokens=5, check_masks=True)


def test_in_plain_text_a_token_is_its_name_and_an_id_is_unknown():
    assert lark("start: /.*/ </think> | /.*/ /x/").matches("hm</think>")
    assert not gx.Gbnf("root ::= <think>").matches("<call>")
    with pytest.warns(UserWarning, match="no token ids"):
        assert gx.Gbnf("root ::= <[7]>").matches("whatever")


@pytest.mark.parametrize(("body", "words"), [("<thnk>", "'<think>'"), ("<[261]>", "end at 260")])
def test_a_token_that_the_vocabulary_lacks(body, words):
    with pytest.raises(gx.EmptyLanguageError, match=words):
        gx.compile(gx.Gbnf(f"root ::= {body}"), VOCABULARY)


def test_a_rule_may_have_the_name_of_a_macro():
    assert gx.Gbnf('root ::= Token ("," Token)*\nToken ::= [a-z]').matches("a,b")


@pytest.mark.parametrize(
    "constraint",
    [
        lark("start: <think> thought </think>\nthought[max_tokens=2]: /.*/"),
        gx.Gbnf("root ::= <think> thought </think>\nthought[max_tokens=2] ::= .*"),
        gx.StructuralTag(tag("<think>", {"type": "any_text", "max_tokens": 2}, "</think>")),
        gx.StructuralTag(tag("<think>", {"type": "any_tokens", "max_tokens": 2}, token(END))),
    ],
)
def test_max_tokens_caps_free_text(constraint):
    automaton = gx.compile(constraint, VOCABULARY)
    for count in range(5):
        assert passes(automaton, [THINK, *[WORD] * count, END]) == (count <= 2)

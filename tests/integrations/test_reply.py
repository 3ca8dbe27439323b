"""What the backends of other engines share: a request, its stop strings and its thinking."""

import itertools
import random
import re

import numpy as np
import pytest
from helpers import standard_requests as standard

import grammarx as gx
from grammarx.constraints.stops import up_to_stops
from grammarx.integrations import wire
from grammarx.integrations.follower import Follower
from grammarx.integrations.reply import Reply, Thinking

A, B, OPEN, CLOSE, NEWLINE, STOP, EOS = range(7)
VOCABULARY = gx.Vocabulary(
    [b"a", b"b", b"<", b">", b"\n", None, None], [EOS], special={"<stop>": STOP}
)
THINKING = Thinking([NEWLINE, CLOSE], lambda tokens: tokens[-1] == CLOSE, answer_openers=[OPEN])


def reply_to(pattern, budget, **options):
    return Reply(gx.compile(gx.Regex(pattern), VOCABULARY), budget, **options)


def allowed(reply):
    mask = np.zeros((1, 1), np.int32)
    reply.fill(mask, 0)
    return [token for token in range(VOCABULARY.size) if mask[0, 0] >> token & 1]


@pytest.mark.parametrize("pattern", ["a{3}b*", "<a+b"])
@pytest.mark.parametrize("budget", [6, 7, 12, 40])
def test_any_walk_thinks_then_answers_in_time_and_can_step_back(pattern, budget):
    rng = random.Random(budget)
    for _ in range(50):
        reply, masks = reply_to(pattern, budget, thinking=THINKING, blocked=[STOP]), []
        while not reply.is_finished:
            masks.append(allowed(reply))
            refused = set(range(VOCABULARY.size)) - {*masks[-1], STOP}
            assert not any(map(reply.accept, refused))
            # Thinking on is likelier than ending, so that walks reach the limit.
            assert reply.accept(rng.choice(masks[-1] + masks[-1][:1] * 8))
            if rng.random() < 0.2:
                length = rng.randrange(max(len(masks) - 3, 0), len(masks))
                reply.truncate(length)
                assert allowed(reply) == masks[length]
                del masks[length:]
        assert len(reply.tokens) <= budget
        assert re.fullmatch(f"[ab\n]*(>|(?=<)){pattern}", VOCABULARY.decode(reply.tokens))


def test_thinking_leaves_the_answer_half_of_the_budget():
    reply = reply_to("a+", 22, thinking=THINKING)
    assert reply.accept_all([B] * 20) == 10
    assert reply.accept_all([NEWLINE, CLOSE, *[A] * 20]) == 2 + 9


def test_a_budget_with_no_room_to_close_the_thinking_says_what_it_needs():
    with pytest.raises(gx.BudgetError) as caught:
        reply_to("aaa", 5, thinking=THINKING)
    assert caught.value.needed == 6


def test_trying_drafts_changes_nothing():
    follower = Follower(VOCABULARY, reply_to("ab", 9))
    assert follower.legal_count([A, B, EOS, A]) == 3
    assert not follower.try_extend([A, A])
    assert follower.try_extend([A, B, EOS])
    assert follower.is_finished


@pytest.mark.parametrize("stops", [["b"], ["aa"], ["ab", "ba"], ["ab", "c"]])
def test_what_a_server_keeps_before_a_stop_string_is_valid(stops):
    pattern = "a[abc]a*"
    constraint = up_to_stops(gx.Regex(pattern), stops)
    texts = ["".join(t) for size in range(6) for t in itertools.product("abc", repeat=size)]
    written = list(filter(constraint.matches, texts))
    assert all(re.fullmatch(pattern, re.split("|".join(stops), text)[0]) for text in written)
    untouched = {t for t in texts if re.fullmatch(pattern, t) and not any(s in t for s in stops)}
    assert untouched <= set(written)


def test_a_stop_string_can_still_end_a_text():
    assert up_to_stops(gx.Regex("[a-z]*"), ["end"]).matches("theend")


@pytest.mark.parametrize(
    ("fields", "valid", "invalid"),
    [
        ({"json": '{"type": "integer"}', "regex": None}, "1", "1.5"),
        ({"json": {"type": "array"}, "disable_any_whitespace": True}, "[1,2]", "[1, 2]"),
        ({"json_object": True}, '{"a": 1}', "[]"),
        ({"regex": r"\p{Greek}+"}, "αβ", "ab"),
        ({"regex": r"(?!0)[0-9]+"}, "10", "01"),
        ({"grammar": '# a comment\nroot ::= "a"+'}, "aa", "b"),
        ({"grammar": 'start: "a ::= b"'}, "a ::= b", "a"),
        ({"grammar": gx.Avoid("no").to_json()}, "yes", "no"),
        (
            {"structural_tag": standard.TAG},
            '<order>{"note": "", "sizes": ["S", "M"], "count": 7}</order>',
            "",
        ),
    ],
)
def test_a_request_becomes_its_constraint(fields, valid, invalid):
    constraint = wire.from_structured_outputs(fields)
    assert constraint.matches(valid)
    assert not constraint.matches(invalid)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"regex": "a", "choice": ["a"]},
        {"regex": "a", "backend": "other"},
        {"regex": 1},
        {"json_object": False},
        {"json": {}, "whitespace_pattern": " *"},
        {"json": "schema.json"},
        {"grammar": "sql"},
    ],
)
def test_fields_that_cannot_be_honoured_are_refused(fields):
    with pytest.raises(gx.GrammarxError):
        wire.from_structured_outputs(fields)

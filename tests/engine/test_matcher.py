import pickle

import numpy as np
import pytest
from oracle import BYTES, allowed, vocabulary_of

import grammarx as gx

A, B, EOS = ord("a"), ord("b"), 256


@pytest.fixture
def matcher():
    return gx.compile(gx.Regex("ab?"), BYTES).matcher()


def test_an_illegal_token_changes_nothing(matcher):
    assert not matcher.accept(B)
    assert not matcher.accept(EOS)
    assert allowed(matcher) == [A]


def test_complete_then_finished(matcher):
    assert matcher.accept(np.int64(A))
    assert (matcher.is_complete, matcher.is_finished, allowed(matcher)) == (True, False, [B, EOS])
    assert matcher.accept(EOS)
    assert (matcher.is_complete, matcher.is_finished, allowed(matcher)) == (True, True, [EOS])
    assert not matcher.accept(B)


def test_forks_are_independent_and_keep_their_history(matcher):
    matcher.accept(A)
    fork = matcher.fork()
    fork.accept(EOS)
    assert not matcher.is_finished
    fork.rollback(2)
    assert (allowed(fork), allowed(matcher)) == ([A], [B, EOS])


def test_any_eos_ends_and_equal_texts_are_both_allowed():
    vocabulary = gx.Vocabulary([b"a", b"a", None, b"", b"a", None], eos_ids=[4, 5])
    matcher = gx.compile(gx.Regex("a?"), vocabulary).matcher()
    assert allowed(matcher) == [0, 1, 4, 5]


def test_a_long_history_is_freed_without_recursion():
    matcher = gx.compile(gx.Regex("a*"), BYTES).matcher()
    assert all(matcher.accept(A) for _ in range(300_000))
    fork = matcher.fork()
    fork.rollback(299_999)
    del matcher
    assert fork.is_complete


def test_deep_output_and_long_right_recursion():
    vocabulary = vocabulary_of("(", ")", "x")
    matcher = gx.compile(gx.Lark('start: "(" start ")" | "x" start | "x"'), vocabulary).matcher()
    assert all(map(matcher.accept, [0] * 20_000 + [2] * 20_000 + [1] * 19_999))
    assert allowed(matcher) == [1]


@pytest.mark.parametrize("token", [-1, 257, 2**70, 1.0, "a", None, True])
def test_a_malformed_token_id_is_refused(matcher, token):
    with pytest.raises(gx.InvalidInputError, match="token id"):
        matcher.accept(token)


@pytest.mark.parametrize("count", [-1, 1, 2**64, None])
def test_rollback_past_the_start_is_refused(matcher, count):
    with pytest.raises(gx.InvalidInputError):
        matcher.rollback(count)


@pytest.mark.parametrize("budget", [-1, 2.5, "9"])
def test_a_malformed_budget_is_refused(budget):
    with pytest.raises(gx.InvalidInputError, match="max_tokens"):
        gx.compile(gx.Regex("a"), BYTES).matcher(max_tokens=budget)


@pytest.mark.parametrize(
    ("buffer", "row", "reason"),
    [
        (np.zeros((1, 8), np.int32), 0, "9 columns"),
        (np.zeros((1, 10), np.int32), 0, "9 columns"),
        (np.zeros((1, 9), np.int64), 0, "int32"),
        (np.zeros((1, 9), np.float32), 0, "int32"),
        (np.zeros((1, 9), ">i4"), 0, "int32"),
        (np.zeros(9, np.int32), 0, "two dimensions"),
        (np.zeros((1, 18), np.int32)[:, ::2], 0, "contiguous"),
        (np.frombuffer(bytes(36), np.int32).reshape(1, 9), 0, "writable"),
        (np.zeros((2, 9), np.int32), 2, "row"),
        (np.zeros((2, 9), np.int32), -1, "row"),
        ([[0] * 9], 0, "numpy array"),
        (None, 0, "numpy array"),
    ],
)
def test_a_malformed_buffer_is_refused(matcher, buffer, row, reason):
    with pytest.raises(gx.InvalidInputError, match=reason):
        matcher.fill_bitmask(buffer, row)


def test_fill_bitmasks_fills_each_row_and_no_other(matcher):
    later = matcher.fork()
    later.accept(A)
    expected, buffer = np.full((2, 4, 9), 7, np.int32)
    matcher.fill_bitmask(expected, 0)
    expected[1] = -1
    later.fill_bitmask(expected, 2)
    gx.fill_bitmasks([matcher, None, later], buffer)
    assert (buffer == expected).all()
    with pytest.raises(gx.InvalidInputError, match="rows"):
        gx.fill_bitmasks([matcher] * 5, buffer)
    with pytest.raises(gx.InvalidInputError, match="item 1"):
        gx.fill_bitmasks([matcher, "matcher"], buffer)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(("rows", "width"), [(1, 1), (3, 64), (2, 95), (2, 130), (40, 50_000)])
def test_apply_bitmask_on_numpy(dtype, rows, width):
    rng = np.random.default_rng(0)
    buffer = rng.choice([0, -1, 0x12345678, -2], (rows, -(-min(width, 50_000, 96) // 32)))
    buffer = np.tile(buffer, (1, max(1, width // 96))).astype(np.int32)
    bits = np.unpackbits(buffer.view(np.uint8), axis=1, bitorder="little")
    bits = np.pad(bits, ((0, 0), (0, 96)))[:, :width]
    for logits in (rng.random((rows, width)).astype(dtype), np.ones((width, rows), dtype).T):
        expected = np.where(bits, logits, -np.inf)
        gx.apply_bitmask(logits, buffer)
        assert (logits == expected).all()


@pytest.mark.parametrize(
    ("logits", "buffer"),
    [
        (np.zeros((2, 64), np.int32), np.zeros((2, 2), np.int32)),
        (np.zeros((2, 64)), np.zeros((1, 2), np.int32)),
        (np.zeros((2, 64)), np.zeros((2, 3), np.int32)),
        (np.zeros((2, 64)), np.zeros((2, 2), np.int64)),
        (np.zeros((1, 2, 64)), np.zeros((2, 2), np.int32)),
        (np.broadcast_to(0.0, (2, 64)), np.zeros((2, 2), np.int32)),
        ([0.0], np.zeros((1, 1), np.int32)),
        (np.zeros((2, 64)), None),
    ],
)
def test_apply_bitmask_refuses_a_mismatch(logits, buffer):
    with pytest.raises(gx.InvalidInputError):
        gx.apply_bitmask(logits, buffer)


def test_errors_keep_their_fields_across_processes():
    with pytest.raises(gx.BudgetError) as refusal:
        gx.compile(gx.Regex("abc"), BYTES).matcher(max_tokens=2)
    assert pickle.loads(pickle.dumps(refusal.value)).needed == 4

"""Caches stay within their bound, and change no mask and no verdict."""

import json
import random
import re

import numpy as np
import pytest
from helpers.counters import counting
from helpers.interrupting import HOPELESS
from oracle import BYTES, allowed, vocabulary_of

import grammarx as gx
from grammarx.engine import ir, memo

pytestmark = pytest.mark.usefixtures("usual_caches")


def letters():
    return vocabulary_of(*map(chr, range(32, 127)), "ab", "the", '":', '",')


def feed(matcher, text):
    mask = np.zeros((1, -(-matcher.vocabulary.size // 32)), np.int32)
    for token in matcher.vocabulary.split(text.encode()):
        matcher.fill_bitmask(mask)
        assert matcher.accept(token)


def random_text(rng, length, alphabet="abcdefghijklmnopqrstuvwxyz"):
    return "".join(rng.choices(alphabet, k=length))


def least_passing(attempt):
    """The least `max_work` with which `attempt(limits)` is not refused."""
    low, high = 0, 1 << 18
    while low < high:
        middle = (low + high) // 2
        try:
            attempt(gx.Limits(max_work=middle))
            high = middle
        except gx.LimitError:
            low = middle + 1
    return low


def test_a_compilations_verdict_is_the_same_cold_and_warm():
    grammar, warm = gx.Lark('start: X "c"\nX: /(a|b)*a(a|b){5}/'), letters()
    feed(gx.compile(grammar, warm).matcher(), "abababc")
    cold = least_passing(lambda limits: gx.compile(grammar, letters(), limits))
    assert cold > 1000
    assert least_passing(lambda limits: gx.compile(grammar, warm, limits)) == cold


def test_a_budgets_verdict_is_the_same_cold_and_warm():
    constraint, warm = gx.Regex("(ab){300}"), letters()

    def attempt(vocabulary):
        return lambda limits: gx.compile(constraint, vocabulary(), limits).matcher(302)

    attempt(lambda: warm)(gx.Limits())
    cold = least_passing(attempt(letters))
    assert cold > least_passing(lambda limits: gx.compile(constraint, letters(), limits))
    assert least_passing(attempt(lambda: warm)) == cold
    automaton = gx.compile(constraint, warm, gx.Limits(max_work=cold - 1))
    for _ in range(3):  # What a refused attempt has built does not help the next.
        with pytest.raises(gx.LimitError):
            automaton.matcher(302)


def test_an_admitted_request_is_not_refused_once_its_tables_are_gone():
    constraint = gx.Regex("(ab){60}")
    least = least_passing(lambda limits: gx.compile(constraint, letters(), limits).matcher(62))
    automaton = gx.compile(constraint, letters(), gx.Limits(max_work=least, cache_bytes=0))
    with counting() as done:
        for _ in range(3):
            feed(automaton.matcher(62), "ab" * 60)
    assert done["engines"] >= 3


def test_a_small_limit_evicts_nobody_elses_tables():
    vocabulary, schema = letters(), gx.JsonSchema({"type": "object"})
    feed(gx.compile(schema, vocabulary).matcher(), '{"a": [1, "b"]}')
    feed(
        gx.compile(gx.Regex("[a-z]{500}"), vocabulary, gx.Limits(cache_bytes=0)).matcher(),
        "x" * 500,
    )
    with counting() as done:
        feed(gx.compile(schema, vocabulary).matcher(), '{"a": [1, "b"]}')
    assert done["tables"] == 0


def test_a_hostile_compilation_leaves_little_in_the_shared_tables():
    vocabulary = letters()
    with pytest.raises(gx.LimitError), counting() as done:
        gx.compile(gx.Regex(HOPELESS), vocabulary, gx.Limits(max_work=3_000_000))
    assert vocabulary._tokens.cached_bytes < 25 * 1_500_000 < 25 * done["work"]


def test_kept_automata_share_one_bound():
    rng, vocabulary, limits = random.Random(0), letters(), gx.Limits(cache_bytes=2 << 20)
    kept, sizes = [], []
    with counting() as done:
        for _ in range(40):
            constraint = gx.JsonSchema({"type": "object"})
            kept.append(gx.compile(constraint, vocabulary, limits))
            feed(kept[-1].matcher(), f'{{"{random_text(rng, 300)}": 1}}')
            sizes.append(vocabulary._tokens.cached_bytes)
    assert 1 << 20 < max(sizes) < 2.2 * (1 << 20)
    assert done["engines_retired"] > 20
    feed(kept[0].matcher(), '{"still": "works"}')


def test_the_compilers_automata_count_against_the_bound():
    vocabulary, limits = letters(), gx.Limits(cache_bytes=1 << 20)
    compiler = gx.Compiler(vocabulary, limits)
    often, once = compiler.compile(gx.Regex("often")), compiler.compile(gx.Regex("once"))
    for number in range(100):
        compiler.compile(gx.Regex(str(number)))
        assert compiler.compile(gx.Regex("often")) is often
        assert vocabulary._tokens.cached_bytes < 1.2 * (1 << 20)
    assert compiler.compile(gx.Regex("once")) is not once


def test_a_long_sequence_moves_on_and_keeps_its_masks_and_its_history():
    pattern, rng = gx.Regex("(a|b)*a(a|b){12}c"), random.Random(0)
    roomy = gx.compile(pattern, letters()).matcher(5000)
    cramped = gx.compile(pattern, letters(), gx.Limits(cache_bytes=100_000)).matcher(5000)
    with counting() as done:
        for letter in random_text(rng, 3000, "ab"):
            feed(roomy, letter), feed(cramped, letter)
            assert allowed(cramped) == allowed(roomy)
    assert 0 < done["moves"] < 20
    roomy.rollback(2000), cramped.rollback(2000)
    assert (allowed(cramped), cramped.tokens_left) == (allowed(roomy), 4000)


def test_a_move_reads_the_tokens_again_and_plans_only_from_the_last():
    schema = gx.JsonSchema({"type": "array", "items": {"type": "string"}, "uniqueItems": True})
    rng, steps = random.Random(0), []
    text = json.dumps([random_text(rng, 6) for _ in range(300)])
    limits = gx.Limits(cache_bytes=100_000)
    matcher = gx.compile(schema & gx.Avoid("a"), letters(), limits).matcher(len(text) + 1)
    for character in text:
        with counting() as done:
            feed(matcher, character)
        steps.append(done)
    assert sum(step["moves"] for step in steps) > 0
    assert max(step["states"] for step in steps) < 20


def test_a_stack_larger_than_the_cache_seldom_moves():
    grammar = gx.Lark('start: "(" start ")" | /a+/', parser="lalr")
    matcher = gx.compile(grammar, vocabulary_of(*"()a"), gx.Limits(cache_bytes=4096)).matcher()
    with counting() as done:
        assert all(matcher.accept(0) for _ in range(3000))
    assert done["moves"] < 20


def test_rollback_frees_what_it_built():
    rng, vocabulary, sizes = random.Random(0), letters(), []
    matcher = gx.compile(gx.JsonSchema({"type": "object"}), vocabulary).matcher()
    feed(matcher, '{"a": 1, "')
    with counting() as done:
        for _ in range(3000):
            feed(matcher, random_text(rng, 30, "cdfgijklmnop"))
            matcher.rollback(30)
            sizes.append(vocabulary._tokens.cached_bytes)
    assert done["moves"] > 0
    assert max(sizes) < 24 << 20


def test_a_word_count_takes_the_same_work_for_each_word():
    def work_for(words):
        matcher = gx.compile(gx.Regex(r"(\w+\s*){1,500}"), letters()).matcher()
        with counting() as done:
            feed(matcher, "word " * words)
        return done["work"]

    assert work_for(400) < 12 * work_for(40)


@pytest.mark.parametrize(
    "pattern",
    [
        "(a+b*){5,7}",
        "(a|ab|b){6}b",
        "(a{1,5}b?){2,6}",
        "(a|aa){7,}b?",
        "a{5,6}b|a{7,8}b|a{10}b",
        "b*(a|b){5}(ab?){0,5}",
        "(a{5}|a{7})(b{5}|b{6})|a{6}b{5}",
        "(a?(?!bb)b?){5,6}(?<=ab)",
    ],
)
def test_merged_counts_match_what_re_does(pattern):
    regex, rng = gx.Regex(pattern), random.Random(pattern)
    texts = [random_text(rng, rng.randint(3, 14), "aab") for _ in range(400)]
    for text in texts + ["a" * i + "b" * j for i in range(13) for j in range(8)]:
        assert regex.matches(text) == bool(re.fullmatch(pattern, text)), text


def test_memos_hold_a_bounded_number_of_bytes():
    built = []

    @memo.memoize
    def large(number):
        built.append(number)
        return ir.literal(bytes(1 << 20))

    memo.forget()
    assert large(0) is large(0)
    for number in range(1, 2 + (memo.MOST_BYTES >> 20)):
        large(number)
    large(0)
    assert built.count(0) == 2


def test_checking_a_text_against_an_expression_is_metered():
    class Checking:
        def _lower(self, target):
            either = ir.byte_set(b"ab")
            expr = ir.concat([ir.repeat(either), ir.literal(b"a"), *[either] * 40])
            ir.accepts(expr, random_text(random.Random(0), 20_000, "ab").encode())
            return expr

    with pytest.raises(gx.LimitError, match="max_work"):
        gx.compile(Checking(), BYTES, gx.Limits(max_work=100_000))

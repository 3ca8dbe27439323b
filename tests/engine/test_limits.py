import json
import random
import re
import signal
import threading

import pytest
from helpers.counters import counting
from oracle import BYTES, allowed, random_walk, vocabulary_of

import grammarx as gx

# A Lark terminal's every way of ending must be known, and this one has 2**30 states.
EXPONENTIAL = gx.Lark('start: X "c"\nX: /(a|b)*a(a|b){30}/')


def test_a_limit_is_named_and_other_matchers_go_on():
    bystander = gx.compile(gx.Regex("ab"), BYTES).matcher()
    bystander.accept(97)
    with pytest.raises(gx.LimitError, match="max_work") as refusal:
        gx.compile(EXPONENTIAL, BYTES, gx.Limits(max_work=50_000))
    assert refusal.value.limit == "max_work"
    assert allowed(bystander) == [98]


def test_an_abandoned_compilation_leaves_the_shared_tables_sound():
    grammar = gx.Lark('start: (NAME | "(" start ")")+\nNAME: /[a-c]+(?!1)/\n%ignore " "')
    expected = allowed(gx.compile(grammar, vocabulary_of(*"abc1() ", "a(", "a1")).matcher())
    vocabulary, refusals = vocabulary_of(*"abc1() ", "a(", "a1"), 0
    for max_work in range(0, 100_000, 37):
        try:
            mask = allowed(gx.compile(grammar, vocabulary, gx.Limits(max_work=max_work)).matcher())
            break
        except gx.LimitError:
            refusals += 1
    assert refusals > 5
    assert mask == expected


def test_an_exponential_regex_is_followed_lazily():
    pattern = "(a|b)*a(a|b){30}"
    automaton = gx.compile(gx.Regex(pattern), vocabulary_of("a", "b", "ab", "bba"))
    assert re.fullmatch(pattern, random_walk(automaton, random.Random(0), 300))


def test_ctrl_c_interrupts_a_long_compilation():
    EXPONENTIAL._lower(gx.engine.ir.Target(gx.Limits(), None))  # so that the kernel is what runs
    # A background job starts with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    try:
        with pytest.raises(KeyboardInterrupt), counting() as done:
            gx.compile(EXPONENTIAL, vocabulary_of(*"abc"), gx.Limits(max_work=300_000_000))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert done["work"] < 100_000_000


@pytest.mark.usefixtures("usual_caches")
def test_the_vocabularys_cache_levels_off():
    vocabulary, limits, sizes = vocabulary_of(*"0123456789"), gx.Limits(cache_bytes=200_000), []
    for number in range(3000):
        allowed(gx.compile(gx.Regex(f"{number}[0-9]{{{number}}}"), vocabulary, limits).matcher())
        sizes.append(vocabulary._tokens.cached_bytes)
    assert 150_000 < max(sizes) < 600_000


@pytest.mark.parametrize("value", [-1, 1.5, None, True])
def test_a_malformed_limit_is_refused(value):
    with pytest.raises(gx.InvalidInputError, match="max_work"):
        gx.Limits(max_work=value)


def test_seven_phrases_fit_inside_a_schema():
    words = ["whey", "protein", "shake", "gym", "daily", "café", "two\nlines"]
    constraint = gx.JsonSchema(list[str])
    for word in words:
        constraint &= gx.Phrase(word)
    text = " ".join(json.loads(random_walk(gx.compile(constraint, BYTES), random.Random(0), 4)))
    assert all(word in text for word in words)

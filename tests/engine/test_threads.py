import multiprocessing
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from helpers.counters import counting
from helpers.interrupting import HOPELESS, StopError, during, on_another_thread, ticking
from mixed_constraints import CONSTRAINTS, awkward_vocabulary
from oracle import BYTES, allowed, vocabulary_of

import grammarx as gx
from grammarx import _kernel

PATIENT = gx.Limits(max_work=300_000_000)
A = ord("a") - 32  # in `wordy_vocabulary`


def walk(automaton, seed):
    matcher, rng, masks = automaton.matcher(max_tokens=30), random.Random(seed), []
    while not matcher.is_finished:
        masks.append(allowed(matcher))
        matcher = matcher.fork()
        matcher.accept(rng.choice(masks[-1]))
    return masks


@pytest.mark.parametrize("name", ["nested", "open object", "phrase in JSON", "keywords"])
@pytest.mark.parametrize("cache_bytes", [0, 50_000, 1 << 30])
def test_threads_and_eviction_change_no_mask(name, cache_bytes):
    constraint = CONSTRAINTS[name]
    alone = gx.compile(constraint, awkward_vocabulary(constraint, 0))
    limits = gx.Limits(cache_bytes=cache_bytes)
    shared = gx.compile(constraint, awkward_vocabulary(constraint, 0), limits)
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda seed: walk(shared, seed), range(32)))
    assert together == [walk(alone, seed) for seed in range(32)]


def racing(jobs):
    """The results of jobs that all start at the same moment, on a thread each."""
    start = threading.Barrier(len(jobs))
    with ThreadPoolExecutor(len(jobs)) as pool:
        return list(pool.map(lambda job: (start.wait(), job())[1], jobs))


def wordy_vocabulary():
    """Large enough that a cold mask releases the GIL."""
    rng = random.Random(0)
    words = {"".join(rng.choices('abcdef" ,:1', k=rng.randint(2, 6))) for _ in range(3000)}
    return vocabulary_of(*map(chr, range(32, 127)), *sorted(words))


def related_constraints():
    """They have lexemes in common, so threads want the same terms and tables at the same time."""
    text = {"type": "string", "pattern": "^[a-f ]*(ab|1)[a-f]{2,9}$"}
    return [
        gx.JsonSchema({"type": "array", "items": text, "minItems": 1}),
        gx.JsonSchema({"type": "object", "additionalProperties": text}),
        gx.JsonSchema(text) & gx.Avoid(["bad", "face"]),
        gx.Regex(r"(\w+\s*){1,40}(?<!c),"),
    ]


@pytest.mark.parametrize("cache_bytes", [20_000, 1 << 30])
def test_automata_that_race_for_one_vocabularys_tables_get_the_same_masks(cache_bytes):
    def job(constraint, vocabulary, seed):
        limits = gx.Limits(cache_bytes=cache_bytes)
        return lambda: walk(gx.compile(constraint, vocabulary, limits), seed)

    cases = [(constraint, seed) for constraint in related_constraints() for seed in range(2)]
    shared = wordy_vocabulary()
    together = racing([job(constraint, shared, seed) for constraint, seed in cases])
    assert together == [job(constraint, wordy_vocabulary(), seed)() for constraint, seed in cases]


def test_a_matcher_that_threads_share_by_mistake_loses_no_token():
    matcher = gx.compile(gx.Regex(r"(a|b)*a(a|b){20}"), wordy_vocabulary()).matcher()
    buffer = np.zeros((4, -(-matcher.vocabulary.size // 32)), np.int32)

    def job(token):
        for _ in range(200):
            gx.fill_bitmasks([matcher, matcher], buffer[2 * token : 2 * token + 2])
            assert matcher.fork().accept(A)
            assert matcher.accept(A + token)

    racing([lambda: job(0), lambda: job(1)])
    assert matcher.length == 400


def stalling(vocabulary=BYTES):
    """An automaton whose first mask is easy, and a matcher of it whose mask never ends."""
    automaton = gx.compile(gx.Regex(f"z(y|x{HOPELESS})|cd"), vocabulary, PATIENT)
    matcher = automaton.matcher()
    assert allowed(matcher) == [ord("c"), ord("z")]
    assert matcher.accept(ord("z"))
    return automaton, matcher


def test_long_calls_overlap_with_short_ones():
    def compile_and_walk():
        return walk(gx.compile(CONSTRAINTS["nested"], BYTES), 0)

    _, slow = stalling()
    for long_call in (
        lambda: allowed(slow),
        lambda: gx.compile(gx.Regex(HOPELESS), BYTES, PATIENT),
    ):
        assert during(long_call, lambda: on_another_thread(compile_and_walk)) == compile_and_walk()


def test_a_known_mask_does_not_wait_for_a_miss_in_its_own_automaton():
    automaton, slow = stalling()
    warm = automaton.matcher()
    mask = during(lambda: allowed(slow), lambda: on_another_thread(lambda: allowed(warm.fork())))
    assert mask == [ord("c"), ord("z")]


def test_a_signal_handler_may_use_the_automaton_that_it_interrupts():
    automaton, slow = stalling()
    other = automaton.matcher()

    def handler():
        with pytest.raises(gx.InvalidInputError, match="signal handler"):
            slow.accept(ord("y"))
        return other.accept(ord("c")), allowed(other), allowed(automaton.matcher())

    assert during(lambda: allowed(slow), handler) == (True, [ord("d")], [ord("c"), ord("z")])
    assert slow.accept(ord("y"))
    assert slow.is_complete


# Handlers run every 50 ms, so a call must outlast that. A faster machine needs a later limit.
GROWING_LIMITS = [3_000_000, 9_000_000, 27_000_000]


@pytest.mark.usefixtures("usual_caches")
def test_waiting_for_another_threads_miss_answers_signals():
    def stop():
        raise StopError

    def is_stopped_before_the_miss_ends(max_work):
        automaton = gx.compile(gx.Regex(f"z(y|x{HOPELESS})"), BYTES, gx.Limits(max_work=max_work))
        slow, waiting = automaton.matcher(), automaton.matcher()
        slow.accept(ord("z"))
        with ThreadPoolExecutor(1) as pool:
            miss = pool.submit(allowed, slow)
            time.sleep(max_work / 100_000_000)  # for the miss to take the lock
            with suppress(StopError), ticking(stop):
                waiting.accept(ord("z"))
            is_stopped = waiting.length == 0 and not miss.done()
        assert isinstance(miss.exception(), gx.LimitError)
        return is_stopped

    assert any(map(is_stopped_before_the_miss_ends, GROWING_LIMITS))


def test_a_handler_that_returns_does_not_restart_the_call():
    def is_interrupted_twice(max_work):
        ticks, limits = [], gx.Limits(max_work=max_work)
        noting = ticking(lambda: ticks.append(_kernel.work_done()))
        with noting, counting() as done, pytest.raises(gx.LimitError):
            gx.compile(gx.Regex(HOPELESS), vocabulary_of(*"ab"), limits)
        assert done["work"] < max_work + 1_100_000  # the limit, and a trial on the shared tables
        return len(set(ticks)) > 2

    assert any(map(is_interrupted_twice, GROWING_LIMITS))


@pytest.mark.skipif(len(getattr(os, "sched_getaffinity", lambda _: [])(0)) < 2, reason="one core")
def test_a_batch_shares_out_its_cold_masks():
    def matchers():
        vocabulary = wordy_vocabulary()
        patterns = [rf"[a-f ]*{a}[a-f]{{{n}}}" for a in "abc" for n in range(3, 9)]
        return [gx.compile(gx.Regex(pattern), vocabulary).matcher() for pattern in patterns] * 2

    batch = matchers()
    together, alone = np.zeros((2, len(batch), -(-batch[0].vocabulary.size // 32)), np.int32)
    with counting() as done:
        gx.fill_bitmasks(batch, together)
    for row, matcher in enumerate(matchers()):
        matcher.fill_bitmask(alone, row)
    assert done["helpers"] > 0
    assert (together == alone).all()
    with counting() as done:
        gx.fill_bitmasks(batch, together)
    assert (done["helpers"], done["known_masks"]) == (0, len(batch))


def test_a_signal_stops_a_batch_and_its_helpers():
    batch = [stalling()[1] for _ in range(3)]
    during(lambda: gx.fill_bitmasks(batch, np.zeros((3, 9), np.int32)), lambda: None)
    assert all(matcher.accept(ord("y")) for matcher in batch)


def test_a_row_that_passes_its_limit_fails_the_batch():
    pattern, limits = gx.Regex(f"y|x{HOPELESS}"), gx.Limits(max_work=50_000)
    batch = [gx.compile(pattern, BYTES, limits).matcher() for _ in range(4)]
    with pytest.raises(gx.LimitError, match="max_work"):
        gx.fill_bitmasks(batch, np.zeros((4, 9), np.int32))


def test_a_batch_large_enough_for_threads():
    vocabulary = gx.Vocabulary([b"a", b"b", *[None] * 200_000], eos_ids=[2])
    matchers = [gx.compile(gx.Regex(text), vocabulary).matcher() for text in "ab"] * 128
    buffer = np.full((256, 6251), -1, np.int32)
    gx.fill_bitmasks(matchers, buffer)
    assert buffer[:, 0].tolist() == [1, 2] * 128
    assert not buffer[:, 1:].any()


def in_child(action):
    """Gives `action()`, run in a forked process, or fails if that is stuck."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    worker = context.Process(target=lambda: theirs.send(action()))
    worker.start()
    theirs.close()
    try:
        assert ours.poll(60)
        return ours.recv()
    finally:
        worker.kill()
        worker.join()


needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork")


@needs_fork
def test_a_forked_worker_uses_the_parents_automaton():
    automaton = gx.compile(CONSTRAINTS["nested"], BYTES)
    assert in_child(lambda: walk(automaton, 1)) == walk(automaton, 1)


@needs_fork
def test_a_child_goes_on_with_an_automaton_that_another_thread_had_locked():
    automaton, slow = stalling()
    started = automaton.matcher()

    def child():
        return started.accept(ord("c")), allowed(started), allowed(automaton.matcher())

    result = during(lambda: allowed(slow), lambda: on_another_thread(lambda: in_child(child)))
    assert result == (True, [ord("d")], [ord("c"), ord("z")])


@needs_fork
def test_forking_beside_busy_threads():
    vocabulary, is_done = wordy_vocabulary(), threading.Event()
    limits = gx.Limits(cache_bytes=20_000)  # so that the threads never run out of cold work
    automata = [gx.compile(each, vocabulary, limits) for each in related_constraints()[:2]]

    def keep_busy(automaton):
        while not is_done.is_set():
            walk(automaton, 0)

    def walk_all():
        return [walk(automaton, 1)[:3] for automaton in automata]

    expected = walk_all()
    with ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(keep_busy, automaton) for automaton in automata]
        try:
            assert [in_child(walk_all) for _ in range(5)] == [expected] * 5
        finally:
            is_done.set()
    assert not any(job.exception() for job in busy)

import multiprocessing
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from mixed_constraints import CONSTRAINTS, awkward_vocabulary
from oracle import BYTES, allowed

import grammarx as gx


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


def test_long_calls_overlap_with_short_ones():
    def compile_long(count):
        grammar = gx.Lark(f'start: X "c"\nX: /(a|b)*a(a|b){{{count}}}/')
        return allowed(gx.compile(grammar, BYTES).matcher())

    short = gx.compile(gx.Regex("[ab]+c"), BYTES)
    with ThreadPoolExecutor(4) as pool:
        pending = [pool.submit(compile_long, count) for count in (5, 6, 7)]
        while not all(job.done() for job in pending):
            assert allowed(short.matcher()) == [97, 98]
    assert [job.result() for job in pending] == [[97, 98]] * 3


def test_a_batch_large_enough_for_threads():
    vocabulary = gx.Vocabulary([b"a", b"b", *[None] * 200_000], eos_ids=[2])
    matchers = [gx.compile(gx.Regex(text), vocabulary).matcher() for text in "ab"] * 128
    buffer = np.full((256, 6251), -1, np.int32)
    gx.fill_bitmasks(matchers, buffer)
    assert buffer[:, 0].tolist() == [1, 2] * 128
    assert not buffer[:, 1:].any()


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork")
def test_a_forked_worker_uses_the_parents_automaton():
    automaton = gx.compile(CONSTRAINTS["nested"], BYTES)
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    worker = context.Process(target=lambda: theirs.send(walk(automaton, 1)))
    worker.start()
    theirs.close()
    assert ours.recv() == walk(automaton, 1)
    worker.join()

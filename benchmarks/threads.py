"""How callers affect each other: a warm mask beside hostile input, and cold masks on two cores.

    python benchmarks/threads.py

It uses Llama 3's vocabulary and wall-clock time, so run it on a quiet machine.
"""

import json
import os
import random
import statistics
import sys
import threading
import time
from pathlib import Path

import numpy as np

import grammarx as gx

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from tokenizers_for_tests import llama3

LLAMA, encode = llama3()
WORDS = [
    text[1:].decode()
    for text in filter(None, LLAMA.token_bytes[:60_000])
    if text[:1] == b" " and text[1:].isalpha() and text.islower() and len(text) > 4
]
HOSTILE = [
    gx.Regex(r"(?=(a|b)*a(a|b){30}$)(a|b)*b(a|b){30}"),
    gx.Lark('start: X "c"\nX: /(a|b)*a(a|b){30}/'),
]
CASES = [{"anyOf": [{"required": [f"a{i}"]}, {"required": [f"b{i}"]}]} for i in range(40)]
ROWS, STEPS, ROUNDS = 16, 12, 5


def cold_vocabulary():
    return gx.Vocabulary(LLAMA.token_bytes, LLAMA.eos_ids)


def bitmask(rows):
    return np.zeros((rows, -(-LLAMA.size // 32)), np.int32)


def compile_hostile(vocabulary):
    for constraint in HOSTILE:
        try:
            gx.compile(constraint, vocabulary)
        except gx.LimitError:
            continue
        raise AssertionError(f"{constraint} was expected to pass max_work")


def read_hostile_schema(vocabulary):
    """This one is refused in Python, which holds the GIL."""
    try:
        gx.compile(gx.JsonSchema({"allOf": CASES}), vocabulary)
    except gx.LimitError:
        return
    raise AssertionError("the schema was expected to pass max_schema_work")


def warm_mask_beside(job):
    """Microseconds for each warm mask while `job(vocabulary)` runs on another thread."""
    vocabulary, mask, times = cold_vocabulary(), bitmask(1), []
    matcher = gx.compile(gx.JsonSchema({"type": "string"}), vocabulary).matcher()
    matcher.accept(encode('"')[0])
    matcher.fill_bitmask(mask)
    other = threading.Thread(target=job, args=[vocabulary])
    other.start()
    while other.is_alive():
        began = time.perf_counter()
        matcher.fill_bitmask(mask)
        times.append(1e6 * (time.perf_counter() - began))
        time.sleep(0.0001)
    return times


def cold_sequences():
    """A matcher and its tokens for each row. Each has its own bans, so its masks are new."""
    rng, vocabulary, rows = random.Random(0), cold_vocabulary(), []
    for _ in range(ROWS):
        constraint = gx.JsonSchema({"type": "string"}) & gx.Avoid(rng.sample(WORDS[3000:], 10))
        text = json.dumps(" ".join(rng.sample(WORDS[:3000], STEPS)))
        rows.append((gx.compile(constraint, vocabulary).matcher(), encode(text)[:STEPS]))
    return rows


def in_one_batch(rows):
    matchers, mask = [matcher for matcher, _ in rows], bitmask(len(rows))
    for step in range(STEPS):
        gx.fill_bitmasks(matchers, mask)
        assert all(matcher.accept(tokens[step]) for matcher, tokens in rows)


def on_two_threads(rows):
    pending = iter(rows)

    def serve():
        mask = bitmask(1)
        for matcher, tokens in pending:
            for token in tokens:
                matcher.fill_bitmask(mask)
                assert matcher.accept(token)

    threads = [threading.Thread(target=serve) for _ in range(2)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def masks_per_second(run, cores):
    os.sched_setaffinity(0, cores)
    rows = cold_sequences()
    began = time.perf_counter()
    run(rows)
    return ROWS * STEPS / (time.perf_counter() - began)


def main():
    print("| a warm mask, beside | median, µs | p99.9, µs | worst, µs |\n|---|--:|--:|--:|")
    for name, job in [
        ("nothing", lambda _: time.sleep(2)),
        ("a hostile regex and grammar", compile_hostile),
        ("a hostile schema", read_hostile_schema),
    ]:
        figures = np.percentile(warm_mask_beside(job), [50, 99.9, 100])
        print(f"| {name} | " + " | ".join(f"{figure:,.0f}" for figure in figures) + " |")

    first, second, *_ = sorted(os.sched_getaffinity(0))
    print("\n| cold masks per second | one core | two cores | ratio |\n|---|--:|--:|--:|")
    for name, run in [("`fill_bitmasks`", in_one_batch), ("two Python threads", on_two_threads)]:
        rounds = [
            (masks_per_second(run, {first}), masks_per_second(run, {first, second}))
            for _ in range(ROUNDS)
        ]
        one, two = map(statistics.median, zip(*rounds, strict=True))
        print(f"| {name} | {one:,.0f} | {two:,.0f} | {two / one:.2f} |")


if __name__ == "__main__":
    main()

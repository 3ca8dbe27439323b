"""Runs one engine over cases in a child process, which is replaced if a case takes too long."""

import gc
import multiprocessing
import os
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from engines import ENGINES

sys.path.insert(0, str(Path(__file__).parents[2] / "tests"))
import tokenizers_for_tests

# CPU time is steadier on a busy machine, but reading it takes as long as a step on a schema.
now = time.thread_time_ns if os.environ.get("GRAMMARX_CPU_TIME") else time.perf_counter_ns


@dataclass
class Outcome:
    """Times are in nanoseconds. A step is a mask and an accept; the first mask is timed apart."""

    verdict: str  # right, wrong, refused or timed out
    first_mask: int = 0
    repeated_first_mask: int = 0
    steps: list = field(default_factory=list)
    warm_steps: list = field(default_factory=list)
    megabytes: int = 0  # how far the process grew, from the compilation to the last timed step


@dataclass
class Run:
    outcomes: list = field(default_factory=list)
    setup_seconds: float = 0
    megabytes: int = 0  # the process's largest growth, between cases, from before that set-up


def _feed(engine, start, tokens, steps):
    fill, arguments, accept, is_complete = start()
    words = engine.mask[0]
    for token in tokens:
        began = now()
        fill(*arguments)
        filled = now()
        if not words[token >> 5] >> (token & 31) & 1:
            return False
        resumed = now()
        accept(token)
        steps.append(now() - resumed + filled - began)
    return bool(is_complete())


def _first_mask(engine, case):
    began = now()
    start = engine.compile(case)
    fill, arguments, _, _ = start()
    fill(*arguments)
    return start, now() - began


def measure(engine, case, encode):
    valid, invalid = [list(map(encode, texts)) for texts in (case.accept, case.reject)]
    outcome, baseline = Outcome("wrong"), _resident_megabytes()
    try:
        start, outcome.first_mask = _first_mask(engine, case)
    except Exception:
        return Outcome("refused")
    if not all(_feed(engine, start, encode(text), []) for text in case.earlier):
        return outcome
    if not all(_feed(engine, start, tokens, outcome.steps) for tokens in valid):
        return outcome
    outcome.megabytes = _resident_megabytes() - baseline
    for tokens in valid:
        _feed(engine, start, tokens, outcome.warm_steps)
    if not any(_feed(engine, start, tokens, []) for tokens in invalid):
        outcome.verdict = "right"
    _, outcome.repeated_first_mask = _first_mask(engine, case)
    return outcome


def _resident_megabytes():
    return psutil.Process().memory_info().rss >> 20


def _serve(name, vocabulary_name, connection):
    vocabulary, _ = getattr(tokenizers_for_tests, vocabulary_name)()

    def encode(text):  # with no leading space, which not every engine knows to drop
        return vocabulary.encode(text.encode())

    __import__(name.replace("-", "_"))
    baseline, began = _resident_megabytes(), now()
    engine = ENGINES[name](vocabulary)
    connection.send((now() - began) / 1e9)
    __import__("lark")  # or the first grammar would pay for it
    gc.freeze()  # or the collector would pause to scan the tokenizer
    while True:
        outcome = measure(engine, connection.recv(), encode)
        connection.send((outcome, _resident_megabytes() - baseline))


def run(name, vocabulary_name, cases, seconds_per_case):
    result, context, child = Run(), multiprocessing.get_context("spawn"), None
    for case in cases:
        if child is None:
            connection, theirs = context.Pipe()
            child = context.Process(
                target=_serve, args=(name, vocabulary_name, theirs), daemon=True
            )
            child.start()
            theirs.close()
            result.setup_seconds = connection.recv()
        connection.send(case)
        try:
            if not connection.poll(seconds_per_case):
                raise EOFError
            outcome, megabytes = connection.recv()
            result.megabytes = max(result.megabytes, megabytes)
        except EOFError:  # too slow, or it crashed
            outcome, child = Outcome("timed out"), child.kill()
        result.outcomes.append(outcome)
    if child:
        child.kill()
    return result


def run_apart(name, vocabulary_name, cases, seconds_per_case):
    """As `run`, with a new process for each case, so that no case warms another."""
    runs = [run(name, vocabulary_name, [case], seconds_per_case) for case in cases]
    return Run([each.outcomes[0] for each in runs])

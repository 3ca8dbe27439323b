"""Time from a Lark file to its first mask, beside Lark's own load time.

    GRAMMARX_DATA=DIR python benchmarks/lark_startup.py [NAME ...]

Each measurement is the CPU time of a fresh fork of one process, which has imported both libraries,
built Llama 3's vocabulary and loaded a one-line grammar with each. Nothing else is cached. The goal
is at most 1.5 times Lark's time plus 50 ms.
"""

import argparse
import gc
import logging
import multiprocessing
import statistics
import sys
import time
from pathlib import Path

import lark
import numpy as np

import grammarx as gx

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from helpers.lark_oracle import real_cases
from tokenizers_for_tests import llama3


def load_with_lark(case):
    lark.Lark.open(str(case["path"]), **case["options"])


def first_mask(constraint):
    vocabulary, _ = llama3()
    buffer = np.empty((1, -(-vocabulary.size // 32)), np.int32)
    gx.compile(constraint, vocabulary).matcher().fill_bitmask(buffer, 0)


def load_with_grammarx(case):
    first_mask(gx.Lark(case["path"], exclude=case["exclude"], **case["options"]))


def milliseconds(job, case):
    started = time.process_time()
    job(case)
    return 1000 * (time.process_time() - started)


def cold(job, case, repeats):
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        return statistics.median(pool.apply(milliseconds, (job, case)) for _ in range(repeats))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="the grammars to time; all by default")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    cases = [case for case in real_cases() if not arguments.names or case["id"] in arguments.names]
    if not cases:
        sys.exit("no grammars: set GRAMMARX_DATA to the folder that holds lark/cases.jsonl")
    lark.logger.setLevel(logging.ERROR)
    lark.Lark('start: "x"', parser="lalr")
    first_mask(gx.Lark('start: "x"', parser="lalr"))
    gc.freeze()  # or each fork would pay for copying the vocabulary's pages
    print(f"lark {lark.__version__}, median of {arguments.repeats}, in ms")
    print(f"{'grammar':24}{'parser':8}{'Lark':>8}{'grammarx':>10}{'goal':>8}")
    met = 0
    for case in cases:
        theirs = cold(load_with_lark, case, arguments.repeats)
        ours = cold(load_with_grammarx, case, arguments.repeats)
        goal = 1.5 * theirs + 50
        met += ours <= goal
        print(
            f"{case['id']:24}{case['options']['parser']:8}{theirs:8.0f}{ours:10.0f}{goal:8.0f}"
            f"{'' if ours <= goal else '  missed'}"
        )
    print(f"{met} of {len(cases)} meet the goal")


if __name__ == "__main__":
    main()

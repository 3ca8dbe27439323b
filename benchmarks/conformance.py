"""How many JSON schemas are enforced wholly right: real ones, and the official test suite's.

    python benchmarks/conformance.py [--data DIR] [--limit N] [--any-order] [--walks N] [--verbose]

Each text goes token by token through the masks of Llama 3's vocabulary. A schema is wholly right if
every valid text is accepted and every invalid one rejected. The exit status is 1 if an invalid text
was accepted, a random walk went wrong, or anything crashed.
"""

import argparse
import os
import random
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from helpers.data import read_cases
from helpers.schema_conformance import CRASH, INVALID_ACCEPTED, OUTCOMES, judge, walk_fault
from tokenizers_for_tests import llama3


def print_table(title, cases, any_order, verbose):
    outcomes, refusals = Counter(), Counter()
    for case in cases:
        outcome, detail = judge(case, *llama3(), any_order)
        outcomes[outcome] += 1
        if outcome == "refused":
            refusals[detail.partition(" ")[0]] += 1
        if verbose and detail:
            print(f"{case['id']}: {outcome}: {detail[:300]!a}", file=sys.stderr)
    print(f"\n| {title} | schemas | share |\n|---|--:|--:|")
    for outcome in OUTCOMES:
        print(f"| {outcome} | {outcomes[outcome]:,} | {outcomes[outcome] / len(cases):.2%} |")
    print("\nRefused for:", ", ".join(f"{name} {n}" for name, n in refusals.most_common()) or "-")
    return outcomes[INVALID_ACCEPTED] + outcomes[CRASH]


def print_walks(cases):
    rng = random.Random(0)
    walked = faults = 0
    for case in cases:
        fault = walk_fault(case["source"], llama3()[0], rng)
        walked += fault is not None
        if fault:
            faults += 1
            print(f"{case['id']}: {fault[:600]!a}", file=sys.stderr)
    print(f"\nRandom walks: {walked:,} schemas, {faults} with a dead end or an invalid output")
    return faults


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=os.environ.get("GRAMMARX_DATA"))
    parser.add_argument("--limit", type=int, help="use only the first N real schemas")
    parser.add_argument("--any-order", action="store_true", help="any_order for every real schema")
    parser.add_argument("--walks", type=int, default=0, help="also walk N real schemas at random")
    parser.add_argument("--verbose", action="store_true", help="list each schema that is not right")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give the test sets' folder with --data or GRAMMARX_DATA")
    real = read_cases(options.data / "maskbench.jsonl.xz")
    suite = read_cases(options.data / "schema-suite.jsonl")
    labelled = [case for case in real[: options.limit] if case["accept"] or case["reject"]]
    faults = print_table("Official suite, any_order", suite, True, options.verbose)
    if labelled:
        faults += print_table("MaskBench", labelled, options.any_order, options.verbose)
    if options.walks:
        faults += print_walks(real[: options.walks])
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())

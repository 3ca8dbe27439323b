"""The token budget's promise and its cost, on Llama 3's vocabulary.

    GRAMMARX_DATA=DIR python benchmarks/budget.py [--schemas 1000] [--timed 150]

Walks: random allowed tokens, at the smallest budget and at 24 and 120 tokens, must reach EOS in
time with a text that `jsonschema`, Lark or `re` accepts. `BudgetError.needed` is compared with the
shortest valid text as the tokenizer encodes it.

Cost: a step is one mask and one accept, on an automaton that is new. Valid texts are fed with no
budget, with one to spare, and to llguidance. Steps near the end are those of a walk at 24 tokens in
which the budget changes the mask.
"""

import argparse
import json
import logging
import os
import random
import re
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import lark
import llguidance
import llguidance.tiktoken
import numpy as np
from llama_models.llama3.tokenizer import Tokenizer

import grammarx as gx

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from helpers.data import read_cases, regression_cases
from helpers.lark_oracle import Judge, real_cases
from helpers.schema_oracle import is_valid
from helpers.walks import random_token, smallest_budget
from oracle import passes
from tokenizers_for_tests import llama3

SLACK = 256
VOCABULARY, encode = llama3()
MASKS = np.empty((2, -(-VOCABULARY.size // 32)), np.int32)


def regex_subjects():
    for case in regression_cases("regex"):
        source, options = case["source"], case.get("options", {})
        judge = partial(re.fullmatch, source, **options)
        yield case["id"], partial(gx.Regex, source, **options), judge


def grammar_subjects():
    for case in real_cases():
        make = partial(gx.Lark, case["path"], exclude=case["exclude"], **case["options"])
        yield case["id"], make, Judge(case["path"], **case["options"])


def schema_subjects(cases):
    for case in cases:
        yield case["id"], partial(gx.JsonSchema, case["source"]), partial(is_valid, case["source"])


def walk(automaton, budget, rng, near_end=None):
    """The text, or None if the walk stopped short or ran over."""
    matcher, tokens = automaton.matcher(budget), []
    while not matcher.is_finished and len(tokens) < budget:
        before = matcher.fork()
        started = time.thread_time_ns()
        matcher.fill_bitmask(MASKS, 0)
        elapsed = time.thread_time_ns() - started
        token = random_token(MASKS, rng)
        started = time.thread_time_ns()
        if token is None or not matcher.accept(token):
            return None
        elapsed += time.thread_time_ns() - started
        tokens.append(token)
        if near_end is not None:
            before.fill_unbudgeted(MASKS, 1)
            if not np.array_equal(*MASKS):
                near_end.append(elapsed)
    return VOCABULARY.decode_bytes(tokens).decode() if matcher.is_finished else None


def check_walks(kind, subjects, wanted=None):
    counts = Counter()
    for name, make, judge in subjects:
        if counts["cases"] == wanted:
            break
        try:
            automaton = gx.compile(make(), VOCABULARY)
        except gx.GrammarxError:
            counts["refused"] += 1
            continue
        counts["cases"] += 1
        needed = smallest_budget(automaton)
        usual = len(encode(automaton.matcher().completion().decode())) + 1
        if needed > 1.1 * usual + 2:
            counts["loose"] += 1
            print(f"{name}: needed is {needed}, against {usual}", file=sys.stderr)
        for budget in {needed, max(needed, 24), max(needed, 120)}:
            counts["walks"] += 1
            try:
                text = walk(automaton, budget, random.Random(f"{name} {budget}"))
                fault = (text is None or not judge(text)) and ascii(text)[:200]
            except gx.GrammarxError as error:
                fault = str(error)
            if fault:
                counts["failed"] += 1
                print(f"{name} at {budget} tokens: {fault}", file=sys.stderr)
    columns = ("cases", "refused", "walks", "failed", "loose")
    print(f"{kind:10}" + "".join(f"{counts[column]:9}" for column in columns), flush=True)
    return counts["failed"] + counts["loose"]


def feed_ns(constraint, tokens, budget):
    matcher = gx.compile(constraint, VOCABULARY).matcher(budget)
    started = time.thread_time_ns()
    for token in tokens:
        matcher.fill_bitmask(MASKS, 0)
        matcher.accept(token)
    return time.thread_time_ns() - started


def llguidance_ns(tokenizer, schema, tokens):
    grammar = llguidance.LLMatcher.grammar_from_json_schema(json.dumps(schema))
    matcher = llguidance.LLMatcher(tokenizer, grammar, log_level=0)
    address, size = MASKS.ctypes.data, MASKS[0].nbytes
    started = time.thread_time_ns()
    for token in tokens:
        matcher.unsafe_compute_mask_ptr(address, size)
        matcher.consume_token(token)
    elapsed = time.thread_time_ns() - started
    return None if matcher.is_error() else elapsed


def differing_masks(automaton, tokens, budget):
    matchers, count = [automaton.matcher(), automaton.matcher(budget)], 0
    for token in tokens:
        gx.fill_bitmasks(matchers, MASKS)
        count += not np.array_equal(*MASKS)
        for matcher in matchers:
            matcher.accept(token)
    return count


def measure_cost(cases, wanted):
    tokenizer = llguidance.tiktoken.lltokenizer_from_encoding(
        Tokenizer.get_instance().model, eos_token=VOCABULARY.eos_ids[0]
    )
    totals, near_end = Counter(), []
    for case in (case for case in cases if case["accept"]):
        if totals["cases"] == wanted:
            break
        tokens = encode(case["accept"][0])
        try:
            constraint = gx.JsonSchema(case["source"])
            automaton = gx.compile(constraint, VOCABULARY)
        except gx.GrammarxError:
            continue
        theirs = llguidance_ns(tokenizer, case["source"], tokens)
        if theirs is None or not passes(automaton, tokens):
            continue
        needed = smallest_budget(automaton)
        ample = len(tokens) + needed + SLACK
        totals.update(
            cases=1,
            steps=len(tokens),
            llguidance=theirs,
            free=min(feed_ns(constraint, tokens, None) for _ in range(3)),
            ample=min(feed_ns(constraint, tokens, ample) for _ in range(3)),
            differing=differing_masks(automaton, tokens, ample),
        )
        fresh = gx.compile(constraint, VOCABULARY)
        walk(fresh, max(needed, 24), random.Random(case["id"]), near_end)
    free, ample, theirs = (totals[key] / totals["steps"] for key in ("free", "ample", "llguidance"))
    near = np.mean(near_end)
    print(f"\nmean step on {totals['cases']} schemas, in µs")
    print(f"no budget      {free / 1000:8.1f}")
    print(f"with slack     {ample / 1000:8.1f}  {ample / free:.2f} of no budget", end="; ")
    print(f"{totals['differing']} of {totals['steps']} masks differ")
    print(f"near the end   {near / 1000:8.1f}  {near / theirs:.2f} of llguidance")
    print(f"llguidance     {theirs / 1000:8.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--schemas", type=int, default=1100, help="how many to walk")
    parser.add_argument("--timed", type=int, default=150, help="how many to time")
    arguments = parser.parse_args()
    if "GRAMMARX_DATA" not in os.environ:
        sys.exit("set GRAMMARX_DATA to the folder that holds maskbench.jsonl.xz and lark/")
    lark.logger.setLevel(logging.ERROR)
    path = Path(os.environ["GRAMMARX_DATA"]) / "maskbench.jsonl.xz"
    cases = read_cases(path, 2 * max(arguments.schemas, 2 * arguments.timed))
    if arguments.timed:  # First, so that no walk has warmed the vocabulary's tables.
        measure_cost(cases, arguments.timed)
    print(f"\n{'':10}    cases  refused    walks   failed    loose")
    faults = check_walks("regexes", regex_subjects())
    faults += check_walks("grammars", grammar_subjects())
    faults += check_walks("schemas", schema_subjects(cases), arguments.schemas)
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()

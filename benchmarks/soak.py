"""Random walks under budgets, on Llama 3's vocabulary: does every one finish, valid and quickly?

    GRAMMARX_DATA=DIR python benchmarks/soak.py [--walks 20000] [--seed 0] [KIND ...]

Each constraint is walked alone and `&` a dozen bans, at its smallest budget and at 8, 24 and 120
tokens, or at that many more than the smallest where they are too few. Half of the walks follow a
valid text for as long as the budget allows, if the constraint has one; the rest is random tokens.

A walk fails if it raises, gets stuck, runs over, or ends in a text that an outside judge refuses.
A step is one mask and one accept, in CPU time. The automaton is new for every four walks. Memory is
how far the process grew during one walk, which includes the vocabulary's shared tables.
"""

import argparse
import logging
import os
import random
import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import lark
import numpy as np

import grammarx as gx
from grammarx.authoring.sampling import samples
from grammarx.constraints.loading import resolve
from grammarx.engine.compiler import byte_automaton

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from helpers.data import ROOT, read_cases
from helpers.lark_oracle import Judge, real_cases
from helpers.schema_oracle import is_valid
from helpers.walks import BANNED, smallest_budget, walk
from tokenizers_for_tests import llama3

VOCABULARY, encode = llama3()
BUDGETS = (8, 24, 120)
SLOW_MS, LARGE_MB = 50, 100
# Lark's Earley parser can take minutes on a longer text, so `matches` judges those.
LONGEST_FOR_EARLEY = 100
HAS_BANNED = re.compile(rf"(?<![\w\\])({'|'.join(BANNED)})(?![\w\\])", re.IGNORECASE).search
TEMPTING = [token for word in BANNED for token in encode(word) + encode(f" {word}")]


class Subject(NamedTuple):
    name: str
    make: Callable[[], gx.Constraint]
    judge: Callable[[str], bool]
    texts: Sequence[str] = ()


def lark_subject(name, grammar, path, options, texts):
    parses = Judge(path, **options)

    def judge(text):
        is_too_long = options["parser"] == "earley" and len(text) > LONGEST_FOR_EARLEY
        return grammar.matches(text) if is_too_long else parses(text)

    return Subject(name, lambda: grammar, judge, texts)


def grammars(data):
    for case in real_cases():
        grammar = gx.Lark(case["path"], exclude=case["exclude"], **case["options"])
        yield lark_subject(case["id"], grammar, case["path"], case["options"], case["accept"])
    for name in sorted(path.stem for path in (ROOT / "grammars").glob("*.lark")):
        grammar = gx.load(name)
        texts = islice(samples(grammar, byte_automaton(grammar), random.Random(0), 200), 8)
        yield lark_subject(name, grammar, *resolve(name), list(texts))


def schemas(data, first=0, **options):
    for case in read_cases(data / "maskbench.jsonl.xz")[first:]:
        make = partial(gx.JsonSchema, case["source"], **options)
        yield Subject(case["id"], make, partial(is_valid, case["source"]), case["accept"])


def is_valid_call(tools, text):
    call = re.fullmatch(r"\s*<tool_call>(.*)</tool_call>\s*", text, re.DOTALL)
    name, arguments = re.fullmatch(r'[^:]*:\s*"([^"]*)"[^:]*:(.*)}\s*', call[1], re.DOTALL).groups()
    return any(tool["name"] == name and is_valid(tool["parameters"], arguments) for tool in tools)


def tool_sets(data):
    cases = read_cases(data / "accuracy" / "calls.jsonl")
    tools = list({case["tool"]["name"]: case["tool"] for case in cases}.values())
    for first in range(len(tools)):
        some = tools[first : first + 1 + first % 8]
        make = partial(gx.Tools, some, choice="required", format="hermes")
        yield Subject(some[0]["name"], make, partial(is_valid_call, some))


# Each kind's share of the walks. A kind with few constraints goes through them again.
KINDS = {
    "grammars": (grammars, 0.1),
    "tools": (tool_sets, 0.08),
    "schemas": (schemas, 0.57),
    "any_order": (partial(schemas, first=3000, any_order=True), 0.25),
}


def resident_mb():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20


def one_walk(automaton, budget, rng, judge, texts, tally, steps):
    """What was wrong with it, if anything."""
    opening = encode(rng.choice(texts)) if texts and rng.random() < 0.5 else ()
    before = resident_mb()
    try:
        done = walk(automaton, budget, rng, TEMPTING, opening)
    except gx.GrammarxError as error:
        tally["failed"] += 1
        return f"failed: {error}"
    worst_ms, grown = max(done.step_ns, default=0) / 1e6, resident_mb() - before
    steps += done.step_ns
    faults = {
        "failed": (done.text is None or not judge(done.text)) and ascii(done.text)[:200],
        "overran": done.overruns,
        "slow": worst_ms > SLOW_MS and f"{worst_ms:.0f} ms",
        "large": grown > LARGE_MB and f"{grown} MB",
    }
    tally.update(name for name, fault in faults.items() if fault)
    return "; ".join(f"{name}: {fault}" for name, fault in faults.items() if fault)


def soak(subjects, walks, seed, tallies, steps):
    for turn, (name, make, judge, texts) in enumerate(cycle(subjects)):
        if sum(tally["walks"] for tally in tallies) >= walks:
            return
        for banning in (False, True):
            tally = tallies[banning]
            try:
                constraint = make() & gx.Avoid(BANNED) if banning else make()
                automaton = gx.compile(constraint, VOCABULARY)
                smallest = smallest_budget(automaton)
            except gx.GrammarxError:
                tally["refused"] += 1
                continue

            def is_right(text, judge=judge, banning=banning):
                return judge(text) and not (banning and HAS_BANNED(text))

            for budget in (smallest, *(n if n > smallest else smallest + n for n in BUDGETS)):
                tally["walks"] += 1
                rng = random.Random(f"{seed} {turn} {budget}")
                fault = one_walk(automaton, budget, rng, is_right, texts, tally, steps[banning])
                if fault:
                    print(f"{name}{' & bans' * banning} at {budget}: {fault}", file=sys.stderr)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=", ".join(KINDS))
    parser.add_argument("--walks", type=int, default=20_000, help="at least how many in all")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    if "GRAMMARX_DATA" not in os.environ:
        sys.exit("set GRAMMARX_DATA to the folder that holds maskbench.jsonl.xz and lark/")
    if unknown := set(arguments.kinds) - KINDS.keys():
        parser.error(f"no such kind: {', '.join(sorted(unknown))}")
    lark.logger.setLevel(logging.ERROR)
    columns, failed = ("refused", "walks", "failed", "overran", "slow", "large"), 0
    print(f"| kind | {' | '.join(columns)} | mean ms | p99.9 | worst |\n|---{'|--:' * 9}|")
    for kind in arguments.kinds or KINDS:
        subjects, share = KINDS[kind]
        tallies, steps = (Counter(), Counter()), ([], [])
        found = subjects(Path(os.environ["GRAMMARX_DATA"]))
        soak(found, share * arguments.walks, arguments.seed, tallies, steps)
        for name, tally, times in zip((kind, f"{kind} & bans"), tallies, steps, strict=True):
            ms = np.array(times or [0]) / 1e6
            cells = [name, *(str(tally[column]) for column in columns)]
            cells += [f"{ms.mean():.2f}", f"{np.quantile(ms, 0.999):.0f}", f"{ms.max():.0f}"]
            print(f"| {' | '.join(cells)} |", flush=True)
            failed += tally["failed"]
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()

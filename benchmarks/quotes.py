"""How good quoted answers are, beside the free model's on the same prompt.

    python benchmarks/quotes.py [--data DIR] [--model NAME] [--first N] [--skip N]
                                [--no-example] [--show]

DIR holds accuracy/quotes.jsonl: questions whose answer is a piece of a passage. The score is
SQuAD's word F1. Both runs read the same tokens: the free model gets the sentence with which `Model`
describes a quote. One worked example shows how short an answer should be; without it, a small model
writes whole sentences. The exit status is 1 if an answer under `Quote` is not in its passage.
"""

import argparse
import json
import os
import re
import string
import sys
import warnings
from collections import Counter
from pathlib import Path
from statistics import mean

import torch

import grammarx as gx

BATCH = 24
"""The prompts of one batch stay in the model's cache for its second run."""
BUDGET = 32
EXAMPLE = {
    "passage": "The bridge was opened in 1932 and is painted dark green every ten years.",
    "question": "What colour is the bridge?",
    "answer": "dark green",
}


def words(text):
    bare = text.lower().translate(str.maketrans("", "", string.punctuation))
    return Counter(re.sub(r"\b(a|an|the)\b", " ", bare).split())


def word_f1(text, answer):
    given, wanted = words(text), words(answer)
    shared = (given & wanted).total()
    return shared and 2 * shared / (given.total() + wanted.total())


def asking(case):
    text = f"{case['passage']}\n\n{case['question']} Answer in a few words."
    return {"role": "user", "content": text}


def answers(llm, cases, with_example):
    """For each case, the free model's text and the quoted one."""
    example = [asking(EXAMPLE), {"role": "assistant", "content": EXAMPLE["answer"]}]
    prompts = [[*example * with_example, asking(case)] for case in cases]
    quotes = [gx.Quote(case["passage"]) for case in cases]
    free = llm.generate(prompts, None, BUDGET, system=gx.describe(quotes[0]))
    quoted = llm.generate(prompts, quotes, BUDGET)
    return [(one.text, other.text) for one, other in zip(free, quoted, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=os.environ.get("GRAMMARX_DATA"))
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--first", type=int, help="only the first N questions")
    parser.add_argument("--skip", type=int, help="leave out the first N questions")
    parser.add_argument("--no-example", action="store_true", help="show no worked example")
    parser.add_argument("--show", action="store_true", help="print each answer")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set GRAMMARX_DATA")
    lines = (options.data / "accuracy" / "quotes.jsonl").read_text(encoding="utf-8").splitlines()
    cases = list(map(json.loads, lines[options.skip : options.first]))
    llm = gx.Model(options.model, dtype=torch.float32)
    warnings.simplefilter("ignore", gx.BudgetWarning)
    texts = []
    for start in range(0, len(cases), BATCH):
        batch = cases[start : start + BATCH]
        texts += (found := answers(llm, batch, not options.no_example))
        for case, pair in zip(batch, found, strict=True) if options.show else ():
            print(json.dumps([case["answer"], *pair]), flush=True)
    print(f"| {len(cases)} questions | Verbatim | Word F1 |\n|---|--:|--:|")
    for name, column in zip(("free", "`Quote`"), zip(*texts, strict=True), strict=True):
        rows = list(zip(column, cases, strict=True))
        verbatim = sum(bool(text) and text in case["passage"] for text, case in rows)
        score = mean(word_f1(text, case["answer"]) for text, case in rows)
        print(f"| {name} | {verbatim} | {score:.3f} |")
    return int(verbatim < len(cases))


if __name__ == "__main__":
    sys.exit(main())

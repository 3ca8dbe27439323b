"""How often an answer is right, beside the free model and llguidance, on the same prompts.

    python benchmarks/accuracy.py --data DIR [--model NAME] [--tasks dates,sums] [--first N]

DIR holds accuracy/dates.jsonl, calls.jsonl, sums.jsonl and labels.jsonl. Odd lines (the first, the
third...) are for choosing wording and thresholds, with --tuning. Even lines are for reporting.
Outputs are kept in build/accuracy.jsonl, so a run resumes; delete that file after a change.
Passes are those that a case would take alone. The cases run in batches, which share them.
"""

import argparse
import datetime
import json
import os
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import torch
from pydantic import BaseModel

import grammarx as gx
from grammarx.decoding import completion

OUTPUTS = Path(__file__).parent.parent / "build" / "accuracy.jsonl"
BATCH = 25


class Dated(BaseModel):
    date: datetime.date


def topic_prompt(text):
    return f"What is the topic of this message?\n\n{text}"


def is_right_date(case, text):
    """The free model may spell the date in any usual way."""
    date = datetime.date.fromisoformat(case["answer"])
    forms = [
        "%Y-%m-%d",
        "%m/%d/%Y",
        "%d/%m/%Y",
        "%d.%m.%Y",
        "%B %-d, %Y",
        "%b %-d, %Y",
        "%-d %B %Y",
    ]
    return any(date.strftime(form) in text for form in forms)


def is_right_sum(case, text):
    return re.findall(r"-?\d+", text)[-1:] == [str(case["answer"])]


def is_right_topic(case, text):
    named = re.search("|".join(case["labels"]), text.lower())
    return named is not None and named[0] == case["answer"]


def is_right_call(case, text):
    try:
        value = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except ValueError:
        return False
    if value.keys() == {"name", "arguments"}:
        value = value["arguments"]
    return same(value, case["answer"])


def same(value, wanted):
    """BFCL's rule. An object lists each key's right values, with "" if it may be left out."""
    if isinstance(wanted, dict):
        return (
            isinstance(value, dict)
            and value.keys() <= wanted.keys()
            and all(
                any(same(value[key], one) for one in right) if key in value else "" in right
                for key, right in wanted.items()
            )
        )
    if isinstance(wanted, list):
        return (
            isinstance(value, list) and len(value) == len(wanted) and all(map(same, value, wanted))
        )
    if isinstance(value, str) and isinstance(wanted, str):
        value, wanted = (re.sub(r"[ ,./\-_*^]", "", text).lower() for text in (value, wanted))
    return value == wanted


class Task(NamedTuple):
    file: str
    prompt: Callable
    constraint: Callable
    is_right: Callable
    budget: int
    methods: tuple[str, ...] = ("free", "llguidance", "no repair", "default")


TASKS = {
    "dates": Task(
        "dates",
        lambda case: f"{case['text']} Give the date as JSON.",
        lambda case: gx.JsonSchema(Dated),
        is_right_date,
        32,
    ),
    "arguments": Task(
        "calls",
        lambda case: case["question"],
        lambda case: gx.JsonSchema(case["tool"]["parameters"]),
        is_right_call,
        80,
    ),
    "tool": Task(
        "calls",
        lambda case: case["question"],
        lambda case: gx.Tools([case["tool"]], choice="required", parallel=False),
        is_right_call,
        112,
        ("no repair", "default"),
    ),
    "sums": Task(
        "sums",
        lambda case: case["question"],
        lambda case: gx.JsonSchema(int),
        is_right_sum,
        80,
        ("free", "llguidance", "no repair", "default", "think=80"),
    ),
    "topics": Task(
        "labels",
        lambda case: topic_prompt(case["text"]),
        lambda case: gx.Choice(case["labels"]),
        is_right_topic,
        20,
        ("free", "llguidance", "first release", "no repair", "default", "rank"),
    ),
}
OPTIONS = {
    "first release": {"describe": False, "repair": False},
    "no repair": {"repair": False},
    "default": {},
    "think=80": {"think": 80},
}


@contextmanager
def counted_passes():
    """Each search's number of passes, by the identity of its result."""
    counts, search = {}, completion.search

    def counting(run, options):
        policy, answer, passes = search(run, options), None, 0
        try:
            while True:
                request = policy.send(answer)
                passes += isinstance(request, list)
                answer = yield request
        except StopIteration as stop:
            counts[id(stop.value[0])] = passes
            return stop.value

    with patch.object(completion, "search", counting):
        yield counts


@cache
def llguidance_tokenizer(llm):
    import llguidance.hf

    return llguidance.hf.from_tokenizer(llm.tokenizer, llm.vocabulary.size)


def llguidance_processor(llm, constraint):
    """For one prompt. Schemas get llguidance's defaults, but for free whitespace."""
    import llguidance
    import llguidance.numpy

    if isinstance(constraint, gx.Choice):
        grammar = llguidance.grammar_from("choice", json.dumps(constraint.options))
    else:
        spaced = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        grammar = llguidance.LLMatcher.grammar_from_json_schema(constraint.schema, spaced)
    matcher = llguidance.LLMatcher(llguidance_tokenizer(llm), grammar)
    bitmask, calls = llguidance.numpy.allocate_token_bitmask(1, llm.vocabulary.size), []

    def process(ids, scores):
        if calls and not matcher.consume_token(int(ids[0, -1])):
            raise RuntimeError(matcher.get_error())
        calls.append(None)
        llguidance.numpy.fill_next_token_bitmask(matcher, bitmask)
        gx.apply_bitmask(scores, bitmask)
        return scores

    return process


def with_llguidance(llm, prompts, constraints, budget):
    """Concurrent calls share their passes, and each can have a processor of its own."""

    def generate(prompt, processor):
        return llm.generate(prompt, None, budget, logits_processor=[processor])

    processors = [llguidance_processor(llm, constraint) for constraint in constraints]
    with ThreadPoolExecutor(len(prompts)) as pool:
        return list(pool.map(generate, prompts, processors))


def answers(llm, task, method, cases):
    """Each case's text, and its number of passes."""
    prompts, constraints = list(map(task.prompt, cases)), list(map(task.constraint, cases))
    if method == "rank":
        labels = cases[0]["labels"]
        rankings = llm.rank(prompts, labels, baseline=topic_prompt(""))
        return [(next(iter(ranking)), 1) for ranking in rankings]
    with counted_passes() as counts:
        if method == "free":
            results = llm.generate(prompts, None, task.budget)
        elif method == "llguidance":
            results = with_llguidance(llm, prompts, constraints, task.budget)
        else:
            results = llm.generate(prompts, constraints, task.budget, **OPTIONS[method])
    return [(result.text, counts[id(result)]) for result in results]


def measure(args, name, load):
    """For each method, each case with its text and passes."""
    task = TASKS[name]
    lines = (args.data / "accuracy" / f"{task.file}.jsonl").read_text().splitlines()
    numbers = range(0 if args.tuning else 1, len(lines), 2)[: args.first]
    cases = {number: json.loads(lines[number]) for number in numbers}
    methods = [method for method in task.methods if method in (args.methods or task.methods)]
    kept = map(json.loads, OUTPUTS.read_text().splitlines()) if OUTPUTS.exists() else ()
    done = {(row[2], row[3]): row[4:] for row in kept if row[:2] == [args.model, name]}
    # Batch by batch, so that the later methods find its prompts in the model's cache.
    for start in range(0, len(numbers), BATCH):
        for method in methods:
            if todo := [n for n in numbers[start : start + BATCH] if (method, n) not in done]:
                found = answers(load(), task, method, [cases[n] for n in todo])
                with OUTPUTS.open("a") as file:
                    for number, answer in zip(todo, found, strict=True):
                        done[method, number] = answer
                        print(json.dumps([args.model, name, method, number, *answer]), file=file)
    return {method: [(cases[n], *done[method, n]) for n in numbers] for method in methods}


def main():
    def names(text):
        return text.split(",")

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=os.environ.get("GRAMMARX_DATA"))
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--tasks", type=names, default=list(TASKS))
    parser.add_argument("--methods", type=names)
    parser.add_argument("--first", type=int, default=50, help="the most cases of each task")
    parser.add_argument("--tuning", action="store_true", help="the half that is not reported")
    parser.add_argument("--show", action="store_true", help="print the wrong answers")
    args = parser.parse_args()
    if args.data is None:
        parser.error("give --data, or set GRAMMARX_DATA")
    OUTPUTS.parent.mkdir(exist_ok=True)
    load = cache(lambda: gx.Model(args.model, dtype=torch.float32))
    totals = {"no repair": 0, "default": 0}
    print("| Task | Method | Right | Passes per case |\n|---|---|--:|--:|")
    for name in args.tasks:
        for method, rows in measure(args, name, load).items():
            wrong = [(case, text) for case, text, _ in rows if not TASKS[name].is_right(case, text)]
            right, passes = len(rows) - len(wrong), sum(row[2] for row in rows)
            totals[method] = totals.get(method, 0) + passes
            share = f"{right / len(rows):.0%} ({right} of {len(rows)})"
            print(f"| {name} | {method} | {share} | {passes / len(rows):.1f} |", flush=True)
            for case, text in wrong if args.show else ():
                print(f"    {text!r}, for {case['answer']}")
    if totals["no repair"] and totals["default"]:
        print(f"\nRepair adds {totals['default'] / totals['no repair'] - 1:.1%} to the passes.")


if __name__ == "__main__":
    main()

"""Our goals, as ratios to peers in one run. `--suites` chooses among lark, long and schemas.

L is llguidance's mean step on the real grammars that it loads, whatever its verdicts on them.
"""

import logging
import subprocess
import sys
import time
from pathlib import Path

import cases
import numpy as np
import report
import timing

VOCABULARY = "llama3"


def _lark_load_nanoseconds(case):
    import lark

    lark.logger.setLevel(logging.ERROR)
    options = {name: value for name, value in case.options.items() if name != "exclude"}
    began = time.thread_time_ns()
    lark.Lark.open(str(case.path), **options)
    return time.thread_time_ns() - began


def _all_right(run, chosen):
    for case, outcome in zip(chosen, run.outcomes, strict=True):
        if outcome.verdict != "right":
            sys.exit(f"no figures, since the verdict on {case.name} is {outcome.verdict!r}")
    print(f"\n{report.by_case(run, chosen)}", flush=True)
    return run.outcomes


def _grammars(arguments):
    chosen = cases.with_budget(cases.real_grammars(arguments.data), arguments.max_tokens)
    theirs = timing.run("llguidance", VOCABULARY, chosen, arguments.seconds)
    loaded = [outcome.steps for outcome in theirs.outcomes if outcome.steps]
    unit = np.hstack(loaded).mean()
    print(f"\nL is {unit / 1000:.0f} µs, on {len(loaded)} of {len(chosen)} grammars")
    if "lark" in arguments.suites:
        ours = _all_right(timing.run("grammarx", VOCABULARY, chosen, arguments.seconds), chosen)
        steps = np.hstack([outcome.steps for outcome in ours])
        yield "all real grammars, mean step from cold", steps.mean() / unit, 0.25, "L"
        yield "the slowest grammar's mean", max(np.mean(o.steps) for o in ours) / unit, 1.5, "L"
        yield "the slowest single step", steps.max() / unit, 50, "L"
        goals = [1.5 * _lark_load_nanoseconds(case) + 50e6 for case in chosen]
        latest = max(o.first_mask / goal for o, goal in zip(ours, goals, strict=True))
        yield "the latest first mask", latest, 1, "1.5 times Lark's load, plus 50 ms"
    if "long" in arguments.suites:
        chosen = cases.with_budget(cases.long_texts(), arguments.max_tokens)
        run = timing.run_apart("grammarx", VOCABULARY, chosen, arguments.seconds)
        python, one_file, _ = _all_right(run, chosen)
        yield "unseen Python files after others, mean", np.mean(python.steps) / unit, 0.05, "L"
        yield "a 20,000-token Python file", one_file.megabytes, 150, "MB"


def _schemas(arguments):
    chosen = cases.with_budget(
        cases.real_schemas(arguments.data, arguments.schemas), arguments.max_tokens
    )
    names = ("grammarx", "glrmask", "llguidance")
    runs = {name: timing.run(name, VOCABULARY, chosen, arguments.seconds) for name in names}
    print(f"\n{report.table(runs)}", flush=True)
    shared = report.right_in_all(runs.values())

    def ratio(peer, field, percentile=None):
        ours, theirs = (report.times(runs[name], shared, field) for name in ("grammarx", peer))
        if percentile is None:
            return ours.mean() / theirs.mean()
        return np.percentile(ours, percentile) / np.percentile(theirs, percentile)

    yield "schemas: step median", ratio("glrmask", "steps", 50), 0.25, "GLRMask"
    yield "schemas: step mean", ratio("glrmask", "steps"), 0.35, "GLRMask"
    yield "schemas: step p99", ratio("glrmask", "steps", 99), 0.5, "GLRMask"
    yield "schemas: step p99.9", ratio("glrmask", "steps", 99.9), 1, "GLRMask"
    yield "schemas: first mask median", ratio("llguidance", "first_mask", 50), 0.3, "llguidance"
    yield "schemas: first mask p99", ratio("llguidance", "first_mask", 99), 0.4, "llguidance"


def report_all(arguments):
    figures = []
    if {"lark", "long"} & set(arguments.suites):
        figures += _grammars(arguments)
    if "schemas" in arguments.suites:
        figures += _schemas(arguments)
    rows = [
        [name, f"{value:.3g}", f"{goal:g}", unit, "met" if value <= goal else "missed"]
        for name, value, goal, unit in figures
    ]
    print(
        f"\n{report.markdown(['figure', 'measured', 'at most', 'unit', 'goal'], rows)}\n",
        flush=True,
    )
    if arguments.processor:
        script = Path(__file__).parent.parent / "processor.py"
        subprocess.run([sys.executable, script, "--prompt-lengths", "32"], check=True)

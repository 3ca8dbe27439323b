"""Tables and the plot. Times are in microseconds, over the cases that every engine gets right."""

from collections import Counter

import numpy as np

VERDICTS = ("right", "refused", "wrong", "timed out")


def right_in_all(runs):
    outcomes = zip(*(run.outcomes for run in runs), strict=True)
    return [i for i, row in enumerate(outcomes) if all(each.verdict == "right" for each in row)]


def times(run, cases, field):
    return np.hstack([getattr(run.outcomes[i], field) for i in cases]) / 1000


def markdown(header, rows):
    def cell(value):
        if isinstance(value, float):
            return f"{value:,.1f}" if value < 100 else f"{value:,.0f}"
        return str(value)

    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join("| " + " | ".join(map(cell, line)) + " |" for line in lines)


def _verdicts(runs):
    rows = []
    for name, run in runs.items():
        counts = Counter(outcome.verdict for outcome in run.outcomes)
        rows.append([name, *map(counts.__getitem__, VERDICTS), run.setup_seconds, run.megabytes])
    return markdown(["engine", *VERDICTS, "vocabulary set-up, s", "memory, MB"], rows)


def table(runs):
    shared, rows = right_in_all(runs.values()), []
    for name, run in runs.items() if shared else ():
        steps, first = times(run, shared, "steps"), times(run, shared, "first_mask")
        median, *tail = np.percentile(steps, [50, 99, 99.9])
        again = times(run, shared, "warm_steps").mean()
        repeated = np.median(times(run, shared, "repeated_first_mask"))
        rows.append([name, median, steps.mean(), *tail, again])
        rows[-1] += [*np.percentile(first, [50, 99]), repeated]
    header = [f"{len(shared)} cases, µs", "step median", "mean", "p99", "p99.9", "warm mean"]
    header += ["first mask median", "p99", "repeated"]
    return f"{markdown(header, rows)}\n\n{_verdicts(runs)}"


def pairwise(runs):
    """The first engine alone, then beside each other one on the cases that both get right."""
    (ours, first), *peers = runs.items()
    rows = []
    for name, run in [(ours, first), *peers]:
        if shared := right_in_all([first, run]):
            means = [times(each, shared, "steps").mean() for each in (run, first)]
            starts = [np.median(times(each, shared, "first_mask")) for each in (run, first)]
            rows.append([name, len(shared), *means, *starts])
    header = [
        "µs",
        "cases",
        "step mean",
        f"{ours} on those",
        "first mask median",
        f"{ours} on those",
    ]
    return f"{markdown(header, rows)}\n\n{_verdicts(runs)}"


def by_case(run, cases):
    """One engine's steps, a row for each case."""
    rows = []
    for case, outcome in zip(cases, run.outcomes, strict=True):
        steps = np.array(outcome.steps) / 1000
        figures = ["", "", "", ""]
        if outcome.verdict == "right":
            figures = [np.median(steps), steps.mean(), steps.max(), outcome.first_mask / 1000]
        rows.append([case.name, outcome.verdict, len(steps), *figures, outcome.megabytes])
    header = ["µs", "verdict", "steps", "step median", "mean", "slowest", "first mask", "MB"]
    return markdown(header, rows)


def plot(runs, path):
    from matplotlib.figure import Figure

    shared = right_in_all(runs.values())
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    panels = {"steps": "A step: mask and accept", "first_mask": "Compile and first mask"}
    for axes, (field, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        for name, run in runs.items():
            ordered = np.sort(times(run, shared, field))
            axes.plot(ordered, np.linspace(0, 100, len(ordered)), label=name)
        axes.set(xscale="log", xlabel="microseconds", ylabel="% done within", title=title)
        axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.suptitle(f"{len(shared)} real JSON Schemas, each new to the engine")
    figure.savefig(path, dpi=110)

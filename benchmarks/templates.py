"""For how many chat templates the learned tool format is wholly right.

    python benchmarks/templates.py [FOLDER] [--cases N]

It reads the .jinja files in FOLDER, or else those of the trl package. A format is wholly right if
the template's own rendering of random valid calls is allowed and read back equal, invalid calls are
refused, and random walks through the masks parse and validate.
"""

import argparse
import random
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from helpers.templates import faults, rendered, trl_templates, with_template

import grammarx as gx


def judge(path, cases):
    tokenizer = with_template(path.read_text(encoding="utf-8"))
    if not rendered(tokenizer, [("book", {"text": "a", "seats": 1})]):
        return "writes no calls", ""
    try:
        format = gx.ToolFormat.from_tokenizer(tokenizer)
    except gx.UnsupportedError as error:
        return "refused", str(error)
    fault = next(faults(tokenizer, format, random.Random(path.stem), cases, cases // 2), None)
    return ("wrong", fault) if fault else ("right", "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--cases", type=int, default=6)
    options = parser.parse_args()
    paths = sorted(options.folder.glob("*.jinja")) if options.folder else trl_templates().values()
    outcomes = Counter()
    for path in paths:
        outcome, detail = judge(path, options.cases)
        outcomes[outcome] += 1
        if detail:
            print(f"{path.stem}: {outcome}: {detail}")
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))

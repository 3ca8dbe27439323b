"""Mask speed and start-up time beside other engines, as Markdown tables and a plot.

    python benchmarks/masks --data FOLDER [--schemas 200] [--plot docs/masks.png]
    python benchmarks/masks --data FOLDER --goals [--processor]

FOLDER (default: $GRAMMARX_DATA) holds the outside sets. Without it, only the everyday
regexes and grammars are run.
"""

import argparse
import os
import platform
import sys
from functools import partial
from importlib.metadata import version
from pathlib import Path

import cases
import goals
import report
import timing
from engines import ENGINES

SUITES = ("schemas", "lark", "regexes", "earley", "long", "llguidance", "tags")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("GRAMMARX_DATA"))
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument(
        "--vocabularies", nargs="+", choices=["mistral", "llama3", "llama4"], default=["llama3"]
    )
    parser.add_argument("--schemas", type=int, default=200, help="how many to run")
    parser.add_argument("--every", type=int, default=4, help="run every nth structural tag")
    parser.add_argument("--seconds", type=float, default=20, help="the time limit for one case")
    parser.add_argument("--max-tokens", type=int, help="a budget for grammarx, as Model gives it")
    parser.add_argument("--goals", action="store_true", help="print only the ratios to peers")
    parser.add_argument(
        "--processor", action="store_true", help="add the logits processor to those"
    )
    parser.add_argument("--plot", type=Path, help="where to write the plot of the schemas")
    return parser.parse_args()


def suites(arguments):
    available = {
        "regexes": ("Everyday regexes", cases.regexes),
        "earley": ("Everyday Earley grammars", cases.everyday_grammars),
        "long": ("Long texts", cases.long_texts),
    }
    if data := arguments.data:
        available["schemas"] = "Real schemas", lambda: cases.real_schemas(data, arguments.schemas)
        available["lark"] = "Real Lark grammars", lambda: cases.real_grammars(data)
        peers = partial(cases.peer_grammars, data)
        available["llguidance"] = "llguidance's grammars", partial(peers, "llguidance")
        available["tags"] = "Structural tags", partial(peers, "structural_tag", arguments.every)
    for name in filter(available.__contains__, arguments.suites):
        title, load = available[name]
        yield name, title, cases.with_budget(load(), arguments.max_tokens)


def main():
    arguments = parse_arguments()
    if arguments.goals:
        if not arguments.data:
            sys.exit("--goals needs --data")
        goals.report_all(arguments)
        return
    versions = ", ".join(f"{name} {version(name)}" for name in arguments.engines[1:])
    print(f"Python {platform.python_version()} on {platform.machine()}; {versions}")
    for vocabulary in arguments.vocabularies:
        for name, title, chosen in suites(arguments):
            if name == "long":  # no peer loads these grammars
                run = timing.run_apart("grammarx", vocabulary, chosen, arguments.seconds)
                print(f"\n### {title}, {vocabulary}\n\n{report.by_case(run, chosen)}", flush=True)
                continue
            runs = {
                engine: timing.run(engine, vocabulary, chosen, arguments.seconds)
                for engine in arguments.engines
                if chosen[0].kind in ENGINES[engine].kinds
            }
            print(f"\n### {title} ({len(chosen)}), {vocabulary}\n")
            # Peers read a dialect of Lark, so hardly any real grammar is right in all of them.
            print(report.pairwise(runs) if name == "lark" else report.table(runs), flush=True)
            if name == "schemas" and arguments.plot:
                report.plot(runs, arguments.plot)


if __name__ == "__main__":
    main()

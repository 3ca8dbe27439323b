"""Agreement with llguidance on its grammars, and with XGrammar on its structural tags.

    python benchmarks/dialects.py --data FOLDER [--walks 2] [--every 1] [--verbose]

It judges each set's texts. With --walks, each engine then writes random outputs over a real
vocabulary, and the other reads them.
"""

import argparse
import os
import random
import sys
from collections import Counter
from pathlib import Path

import numpy as np

import grammarx as gx

ROOT = Path(__file__).parents[1]
sys.path += [str(ROOT / "tests"), str(ROOT / "benchmarks" / "masks")]

from cases import Case  # noqa: E402
from engines import ENGINES  # noqa: E402
from helpers.dialect_conformance import constraint_of, faults, valid_cases  # noqa: E402
from tokenizers_for_tests import gpt2  # noqa: E402

PEERS = {"llguidance": "llguidance", "structural_tag": "xgrammar"}
MAX_TOKENS = 150


def walk(start, mask, vocabulary, hints, rng):
    """Random tokens up to EOS, or None if they do not get there.

    Uniform choices would never leave a string, so most steps go on with one of the valid texts,
    from any place at which the mask allows that.
    """
    fill, arguments, accept, _ = start()
    tokens, place, eos = [], 0, vocabulary.eos_ids[0]
    while len(tokens) < MAX_TOKENS:
        fill(*arguments)
        # XGrammar may set the bits that pad the last word.
        allowed = np.unpackbits(mask.view(np.uint8), count=vocabulary.size, bitorder="little")
        if allowed[eos] and rng.random() < 0.15:
            return tokens
        options = np.flatnonzero(allowed)
        if not len(options):
            return None
        places = np.flatnonzero(allowed[hints])
        if not len(places) or rng.random() < 0.15:
            token = int(rng.choice(options))
        else:
            place = place if place in places and rng.random() < 0.9 else rng.choice(places)
            token, place = int(hints[place]), place + 1
        if token == eos:
            return tokens
        accept(token)
        tokens.append(token)
    return None


def reads(start, tokens):
    _, _, accept, is_complete = start()
    return all(map(accept, tokens)) and is_complete()


def cause_of(row, text):
    """A first sorting of the differences. --verbose prints the rest."""
    if text.decode(errors="ignore").encode() != text:
        return "not UTF-8"
    return "the grammar has max_tokens" if "max_tokens" in row.get("features", ()) else "other"


def cross_walks(kind, cases, walks, verbose):
    vocabulary, encode = gpt2()
    ours, peer = ENGINES["grammarx"](vocabulary), ENGINES[PEERS[kind]](vocabulary)
    counts, causes = Counter(), {ours: Counter(), peer: Counter()}
    for row in cases:
        if row.get("special") or not row["accept"]:
            continue
        case = Case(row["id"], kind, row["source"], row["accept"])
        try:
            gx.compile(constraint_of(kind, case.source), vocabulary)
        except gx.GrammarxError:
            continue  # `faults` has reported it.
        starts = {engine: engine.compile(case) for engine in (ours, peer)}
        hints = np.array([token for text in case.accept for token in encode(text)], int)
        rng = random.Random(case.name)
        for writer, reader in [(ours, peer), (peer, ours)] * walks:
            tokens = walk(starts[writer], writer.mask[0], vocabulary, hints, rng)
            if tokens is None:
                continue
            counts[writer, "written"] += 1
            if reads(starts[reader], tokens):
                counts[writer, "read"] += 1
                continue
            text = b"".join(vocabulary.token_bytes[token] or b"" for token in tokens)
            causes[writer][cause := cause_of(row, text)] += 1
            if verbose and cause == "other":
                print(f"  {case.name}: only {writer.package}: {text!r}", flush=True)
    for writer, reader in (ours, peer), (peer, ours):
        read, written = counts[writer, "read"], counts[writer, "written"]
        print(f"  {reader.package} accepts {read} of {written} walks of {writer.package}")
        for cause, count in causes[writer].most_common():
            print(f"    {count} refused: {cause}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=os.environ.get("GRAMMARX_DATA"))
    parser.add_argument("--kinds", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--walks", type=int, default=0, help="for each case and engine")
    parser.add_argument("--every", type=int, default=1, help="take only every nth case")
    parser.add_argument("--verbose", action="store_true", help="print each difference")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("give --data, or set GRAMMARX_DATA")
    for kind in arguments.kinds:
        cases = valid_cases(arguments.data, kind)[:: arguments.every]
        found = faults(kind, cases)
        print(f"{kind}: {len(cases) - len(found)} of {len(cases)} cases are wholly right")
        for name, fault in found.items() if arguments.verbose else ():
            print(f"  {name}: {fault:.300}")
        if arguments.walks:
            cross_walks(kind, cases, arguments.walks, arguments.verbose)


if __name__ == "__main__":
    main()

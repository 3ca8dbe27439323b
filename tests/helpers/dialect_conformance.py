"""The two outside sets of other engines' grammars, and how a case of them is judged."""

import re
import warnings

import grammarx as gx
from helpers.data import read_cases

FILES = {"llguidance": "llguidance-lark.jsonl.xz", "structural_tag": "structural-tags.jsonl.xz"}


def valid_cases(folder, kind):
    """Each has a `source`, and texts to `accept` and `reject`."""
    cases = (case for case in read_cases(folder / FILES[kind]) if not case.get("invalid"))
    return [{**case, "source": case.get("grammar") or case["tag"]} for case in cases]


def constraint_of(kind, source):
    if kind == "structural_tag":
        return gx.StructuralTag(source)
    with warnings.catch_warnings(action="ignore"):  # about temperatures
        return gx.Lark(source, dialect="llguidance")


def wrong_texts(kind, case):
    """The peers judged the texts with a token for each byte, and one for each special name."""
    special = {name: 257 + index for index, name in enumerate(case.get("special", []))}
    pieces = [*(bytes([byte]) for byte in range(256)), None, *[None] * len(special)]
    try:
        constraint = constraint_of(kind, case["source"])
        automaton = gx.compile(constraint, gx.Vocabulary(pieces, [256], special))
    except gx.EmptyLanguageError:
        return case["accept"]

    def accepts(text):
        parts = re.split(f"({'|'.join(map(re.escape, special))})", text) if special else [text]
        tokens = [
            t for part in parts for t in ([special[part]] if part in special else part.encode())
        ]
        return all(map(automaton.matcher().accept, [*tokens, 256]))

    return [t for t in case["accept"] + case["reject"] if accepts(t) != (t in case["accept"])]


def faults(kind, cases):
    """By id, for each case that is not wholly right: its first wrong text, or its error."""
    found = {}
    for case in cases:
        try:
            if wrong := wrong_texts(kind, case):
                verb = "refuses" if wrong[0] in case["accept"] else "accepts"
                found[case["id"]] = f"{verb} {wrong[0]!r}"
        except gx.GrammarxError as error:
            found[case["id"]] = f"raises {error!r}"
    return found

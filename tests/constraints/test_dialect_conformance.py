"""The outside sets of other engines' grammars, whose baselines may only improve; stored forms."""

import json
import os
from pathlib import Path

import pytest
from dialect_examples import tag, text
from helpers.data import ROOT
from helpers.dialect_conformance import faults, valid_cases

import grammarx as gx


@pytest.mark.parametrize(("kind", "most_faults"), [("llguidance", 2), ("structural_tag", 0)])
def test_outside_sets(kind, most_faults):
    if "GRAMMARX_DATA" not in os.environ:
        pytest.skip("GRAMMARX_DATA is not set")
    cases = valid_cases(Path(os.environ["GRAMMARX_DATA"]), kind)
    found = faults(kind, cases)
    assert len(cases) > 150
    assert len(found) <= most_faults, found


# name: (constraint, a text that it accepts, one that it rejects)
STORED = {
    "regex-rust": (gx.Regex("[[:alpha:]]", dialect="rust"), "b", "a]"),
    "lark-llguidance": (gx.Lark("start: /a|ab/ /c/{2}", dialect="llguidance"), "abcc", "abc"),
    "gbnf-xgrammar": (gx.Gbnf(r'root ::= "\x3b1"', dialect="xgrammar"), "\u03b1", ";1"),
    "structural-tag": (gx.StructuralTag(tag("(", text("a"), [")", "]"])), "(a]", "(a"),
}


@pytest.mark.parametrize("name", STORED)
def test_golden_files_open_for_ever(name):
    constraint, valid, invalid = STORED[name]
    stored = (ROOT / "tests" / "golden" / "format-2" / f"{name}.json").read_text(encoding="utf-8")
    loaded = gx.from_json(stored)
    assert loaded == constraint
    assert loaded.matches(valid)
    assert not loaded.matches(invalid)
    assert json.loads(constraint.to_json()) == json.loads(stored)

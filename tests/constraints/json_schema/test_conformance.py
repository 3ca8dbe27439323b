"""The regression cases, and samples of the outside sets whose baselines may only improve."""

import os
import random
from collections import Counter
from pathlib import Path

import pytest
from helpers.data import read_cases, regression_cases
from helpers.schema_conformance import (
    CRASH,
    INVALID_ACCEPTED,
    KEY_ORDER,
    RIGHT,
    judge,
    walk_fault,
)
from tokenizers_for_tests import llama3

CASES = regression_cases("json_schema")


def outside_cases(name, limit=None):
    if "GRAMMARX_DATA" not in os.environ:
        pytest.skip("GRAMMARX_DATA is not set")
    return read_cases(Path(os.environ["GRAMMARX_DATA"]) / name, limit)


def outcomes(cases, any_order):
    counts = Counter(judge(case, *llama3(), any_order)[0] for case in cases)
    assert counts[INVALID_ACCEPTED] == counts[CRASH] == 0
    return counts


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_regression_case(case):
    assert judge(case, *llama3()) == (RIGHT, "")
    assert walk_fault(case["source"], llama3()[0], random.Random(0)) == ""


def test_official_suite():
    assert outcomes(outside_cases("schema-suite.jsonl"), any_order=True)[RIGHT] >= 338


def test_real_schemas():
    cases = outside_cases("maskbench.jsonl.xz", 400)
    counts = outcomes([c for c in cases if c["accept"] or c["reject"]], any_order=False)
    assert counts[RIGHT] >= 331
    assert counts[RIGHT] + counts[KEY_ORDER] >= 335


def test_walks_over_real_schemas():
    rng = random.Random(0)
    cases = outside_cases("maskbench.jsonl.xz", 100)
    faults = {case["id"]: walk_fault(case["source"], llama3()[0], rng) for case in cases}
    assert {name: fault for name, fault in faults.items() if fault} == {}
    assert list(faults.values()).count("") >= 95

"""Where the project's files are, and reading the sets of cases."""

import json
import lzma
from itertools import islice
from pathlib import Path

ROOT = Path(__file__).parents[2]
ROBOT = ROOT / "examples" / "robot.lark"


def read_cases(path, limit=None):
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in islice(lines, limit)]


def regression_cases(kind):
    """The cases that come with the project: "regex", "lark" or "json_schema"."""
    cases = read_cases(ROOT / "tests" / "data" / "cases.jsonl")
    return [case for case in cases if case["kind"] == kind]

"""Classes and case folding are found by shortcuts, so compare them over all of Unicode."""

import re

import pytest

from grammarx.constraints.regex.syntax import translate_terminal
from grammarx.engine.limits import Limits

EVERYTHING = "".join(map(chr, range(0x110000)))

CLASSES = [r"\w", r"\W", r"\d", r"\D", r"\s", r"\S", ".", r"[^\W\d]"]
FOLDED = ["k", "İ", "ß", "ς", "[^s]", "[a-z]", r"[^\Wµ]", r"[\u0100-\u2200]", "𐐀", "[𐐀x]", "[𐐀-𐐧]"]


@pytest.mark.parametrize("mode", [re.UNICODE, re.ASCII])
@pytest.mark.parametrize("pattern", CLASSES + [f"(?i:{pattern})" for pattern in FOLDED])
def test_one_character_patterns(pattern, mode):
    runs = re.finditer(f"{pattern}+", EVERYTHING, mode)
    expected = tuple((run.start(), run.end() - 1) for run in runs)
    assert translate_terminal(pattern, mode, Limits()).first_chars == expected


def test_no_later_plane_has_case():
    rest = EVERYTHING[0x20000:]
    assert rest.lower() == rest == rest.upper()

import json
import re
from pathlib import Path

import pytest

import grammarx as gx
from grammarx.constraints.queries import value_of

GOLDEN = Path(__file__).parent.parent / "golden" / "format-2" / "choice-ignore-case.json"
OPTIONS = ["New York", "US", "us", "Straße", "ÉTÉ", "a.b"]


@pytest.mark.parametrize(
    "text", ["new york", "NEW YORK", "uS", "STRAßE", "STRASSE", "été", "A.B", "axb", "", "new"]
)
def test_case_is_ignored_as_re_ignores_it(text):
    wanted = any(re.fullmatch(re.escape(option), text, re.IGNORECASE) for option in OPTIONS)
    assert gx.Choice(OPTIONS, ignore_case=True).matches(text) == wanted
    assert not gx.Choice(OPTIONS).matches(text)


def test_the_value_is_the_option_as_it_was_given():
    choice = gx.Choice(OPTIONS, ignore_case=True)
    values = [value_of(choice, text) for text in ("new york", "us", "US", "Us", "été")]
    assert values == ["New York", "us", "US", "US", "ÉTÉ"]
    assert value_of("City: " + choice + ".", "City: NEW YORK.") == "New York"


def test_only_a_choice_that_ignores_case_needs_format_2():
    stored = gx.from_json(GOLDEN.read_text())
    assert stored == gx.Choice(["Yes", "no"], ignore_case=True) != gx.Choice(["Yes", "no"])
    assert stored.matches("YES")
    assert json.loads(stored.to_json()) == json.loads(GOLDEN.read_text())
    assert json.loads(gx.Choice(["Yes"]).to_json())["grammarx"] == 1


def test_ignore_case_is_a_flag():
    with pytest.raises(gx.InvalidConstraintError, match="ignore_case"):
        gx.Choice(["yes"], "no")

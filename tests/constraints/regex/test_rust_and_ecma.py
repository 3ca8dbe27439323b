"""Rust's syntax against pydantic's engine, and ECMA's flags against `re`."""

import random
import re

import pytest
from pydantic_core import SchemaError, SchemaValidator, core_schema

import grammarx as gx
from grammarx.constraints.regex.lowering import search
from grammarx.constraints.regex.reading import parse
from grammarx.engine import ir

PIECES = r"""
a b K é ß ab . ^ $ | | ( ( ) ) (?: (?i) (?i: (?-i) (?m) (?s) (?x) (?mR) (?P<n> * + ? *? {2} {1,2}
{,2} { } ] \w \W \d \D \s \S \b \B \A \z \< \> \b{start} \b{end-half} \n \r \x61 \x{e9} \u212A \-
\e \1 \pL \p{Lu} \P{Ll} \p{Greek} \p{sc!=Latin} [ab] [^a] [a-z&&[^b]] [\w--a] [a-c~~b-k] []a]
[[:upper:]] [[:^alpha:]] [a-] [--a] [^\d\s] [\d-a] [b-a] [ (?-u:\w) (?i-u:k) (?= #
"""
RUST_PIECES = [*PIECES.split(), " ", "\n"]
LETTERS = "aabbkK\u212aéÉßẞσ1٣_ -]\n\r"


def finds(pattern, syntax, flags=0):
    expr = search(parse(pattern, syntax, flags).tree)
    return lambda text: ir.accepts(expr, text.encode())


def texts(rng):
    return ["".join(rng.choices(LETTERS, k=rng.randrange(5))) for _ in range(25)]


def test_rust_patterns_mean_what_they_mean_to_pydantic():
    rng = random.Random(0)
    compared = 0
    for _ in range(500):
        pattern = "".join(rng.choices(RUST_PIECES, k=rng.randint(1, 4)))
        try:
            oracle = SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
        except SchemaError:
            with pytest.raises(gx.InvalidConstraintError):
                parse(pattern, "rust")
            continue
        ours = finds(pattern, "rust")
        compared += 1
        for text in texts(rng):
            assert ours(text) == oracle(text), (pattern, text)
    assert compared > 200


@pytest.mark.parametrize("syntax", ["python", "ecma"])
@pytest.mark.parametrize(
    "pattern",
    [
        "(?i)^ab?k$",
        "a(?i:b)k",
        "(?i)a(?-i:b)",
        "(?m)^a$",
        "(?s)a.b",
        "(?x) a [ ] b # no",
        r"(?i)[^k]\bb",
    ],
)
def test_flags_in_a_search(pattern, syntax):
    rng = random.Random(0)
    ours = finds(pattern, syntax)
    for _ in range(300):
        text = "".join(rng.choices("aaAbbBkK \n", k=rng.randrange(4))) + rng.choice("abkK")
        assert ours(text) == bool(re.search(pattern, text)), text


def test_a_property_is_preferred_to_a_block_of_the_same_name():
    assert finds(r"\p{IDC}", "ecma")("a")
    assert not finds(r"\p{IDC}", "ecma")("\u2ff0")


@pytest.mark.parametrize("pattern", [r"\w", r"\W", r"[^\w]", r"\pL", r"\PL", r"\D"])
def test_no_version_of_unicode_refuses_a_rust_match(pattern):
    oracle = SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    ours = finds(pattern, "rust")
    for recent in "\U00031350\U00010d40\U000323b0\U00011de0":
        assert oracle(recent) or not ours(recent)

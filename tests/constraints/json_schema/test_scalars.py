"""Numbers against exact arithmetic, patterns against `regress`, formats against their parsers."""

import datetime
import ipaddress
import json
import random
import re
import uuid
from decimal import Decimal
from itertools import product

import pytest
import regress
from helpers.schema_oracle import is_valid
from oracle import BYTES, random_walk

import grammarx as gx
from grammarx.constraints.json_schema.formats import FORMATS

BOUNDS = [0, 1, -1, 9, 10, 99, 100, 101, 255, -128, 1999, 0.5, -0.5, 0.05, 0.25, 1.1, 19.99, 1e-3]


def test_random_number_schemas():
    rng = random.Random(0)
    for _ in range(150):
        schema = {"type": rng.choice(["integer", "number", "number"])}
        for names in (["minimum", "exclusiveMinimum"], ["maximum", "exclusiveMaximum"]):
            if rng.random() < 0.7:
                schema[rng.choice(names)] = rng.choice(BOUNDS)
        if rng.random() < 0.4:
            schema["multipleOf"] = rng.choice([1, 3, 20, 100, 0.01, 0.25, 1.5, 0.007])
        near = [
            Decimal(str(bound)) + Decimal(rng.choice(["0", "1", "0.01", "0.0001", "10"])) * sign
            for bound in rng.sample(BOUNDS, 8) + list(schema.values())[1:] * 4
            for sign in (1, -1)
        ]
        texts = [f"{value.normalize():f}" for value in near]
        if schema["type"] == "number":
            texts += [f"{value:.5f}" for value in near]
            texts += [f"{value:e}" for value in near if value and "multipleOf" not in schema]
        constraint = gx.JsonSchema(schema)
        if any(map(constraint.matches, texts)):
            automaton = gx.compile(constraint, BYTES)
            texts += [random_walk(automaton, rng, 10) for _ in range(5)]
        for text in texts:
            assert constraint.matches(text) == is_valid(schema, text), (schema, text)


@pytest.mark.parametrize(
    ("schema", "valid", "invalid"),
    [
        ('{"multipleOf": 0.01}', "19.99", "19.991"),
        ('{"maximum": 0.10000000000000000001}', "0.10000000000000000001", "0.10000000000000000002"),
        ('{"maximum": 9007199254740993}', "9007199254740993", "9007199254740994"),
        ('{"maximum": 1.7976931348623157e308}', "1.7e+308", "1.8e+308"),
        ('{"multipleOf": 1000000000}', "3000000000", "300000000"),
        ('{"multipleOf": 123456789, "minimum": 0, "maximum": 1e9}', "246913578", "246913579"),
        ('{"enum": [1e-7, 2]}', "1e-07", "1e-08"),
    ],
)
def test_numbers_are_exact(schema, valid, invalid):
    assert gx.JsonSchema(schema).matches(valid)
    assert not gx.JsonSchema(schema).matches(invalid)


PATTERNS = [
    *["a", "^a", "a$", "^$", "^a|b$", "(^a|b)n", "^(a$|b)", "a^", "$a", "^^a$$", "(^a)*b", ""],
    *["a{2,}b?", "^a{1,2}$", "^(a|n)+?$", "^(?<x>a)(?:b)", "[^]", "[]", "^[^a-b]*$", "^.$"],
    *[r"\ba", r"a\B", r"\bn", r"(?<=n)a", r"(?<!\n)a", r"^(?!a).", r"(?=.*a)(?=.*b)", r"a(?!b|$)"],
    *[r"^\w+$", r"\W\S", r"^\s$", r"\cJ", r"\x61\u0062", r"\u{1F642}", r"\uD83D\uDE42", r'["\\]'],
    *[r"^\p{L}+$", r"\P{Ll}", r"\p{Script=Greek}", r"[\p{Emoji_Presentation}a]", r"[\d\-a]"],
]
STRINGS = ["".join(s) for n in range(4) for s in product('abn\n"π🙂', repeat=n)]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns_agree_with_regress(pattern):
    constraint = gx.JsonSchema({"pattern": pattern})
    regex = regress.Regex(pattern, flags="u")
    for string, escaped in product(STRINGS, [False, True]):
        text = json.dumps(string, ensure_ascii=escaped)
        assert constraint.matches(text) == (regex.find(string) is not None), text


def test_stray_punctuation_in_a_pattern_is_itself():
    assert gx.JsonSchema({"pattern": r"^{a}]\_[\w-.]$"}).matches('"{a}]_-"')


def test_length_counts_code_points_however_they_are_spelled():
    constraint = gx.JsonSchema({"minLength": 2, "maxLength": 2})
    assert all(map(constraint.matches, ['"🙂é"', r'"\ud83d\ude42\u00E9"', r'"\n\/"']))
    assert not any(map(constraint.matches, [r'"\ud83d\ude42"', '"e\u0301e"', r'"a\ud83d"']))


EXAMPLES = {
    "date": (["2024-02-29", "0400-02-29"], ["2100-02-29", "2024-06-31", "24-01-01"]),
    "time": (["08:30:06.28Z", "23:59:59-08:00"], ["08:30:06", "24:00:00Z", "08:30:06+24:00"]),
    "date-time": (["1963-06-19t08:30:06z"], ["1963-06-19 08:30:06Z", "1990-02-31T15:59:59Z"]),
    "duration": (["P4DT12H30M5S", "P2W", "PT36H", "P1Y2M"], ["P", "PT", "P1Y2W", "P2D1Y", "PT1D"]),
    "email": (["te.s~t@a-b.com", '"a b"@c.d', "a@[127.0.0.1]"], ["a", ".a@b", "a..b@c", "a@b=c"]),
    "idn-email": (["실례@실례.테스트", "joe@example.com"], ["2962", "a@@b"]),
    "hostname": (["www.example.com", "1a", "a--b", "a" * 63], ["-a", "a-", "a_b", "a" * 64, ""]),
    "idn-hostname": (["실례.테스트", "münchen.de", "a-b.org"], ["\u302e실례.테스트", "-a", "a b"]),
    "ipv4": (["192.168.0.1"], ["256.0.0.1", "1.2.3", "01.2.3.4"]),
    "ipv6": (["::", "::1", "1:2:3:4:5:6:7:8", "::ffff:1.2.3.4"], ["1::2::3", "12345::", ":1"]),
    "uri": (["http://u:p@[::1]:80/a?b=c#d", "urn:a:b", "a:%20"], ["/a", "a:b c", "a:%2", "a:é"]),
    "uri-reference": (["", "/a", "//a/b?c", "#d", "a/b:c"], ["\\\\a", "#a#", ":a"]),
    "iri": (["http://ƒøø.ßår/?∂éœ=πîx#πîüx"], ["/é", "a:b c"]),
    "iri-reference": (["/âππ", "#ƒrägmênt"], ["#ƒräg\\mênt"]),
    "uuid": (["2EB8AA08-aa98-11ea-b4aa-73b441d16380"], ["2eb8aa08aa9811eab4aa73b441d16380"]),
    "uri-template": (["http://a/{term:1}/{?x,y*}"], ["http://a/{term", "{}"]),
    "json-pointer": (["", "/a~0/~1/", "/ "], ["a", "/~", "/~2"]),
    "relative-json-pointer": (["0", "1/a", "12#"], ["/a", "01", "-1", "0##"]),
    "regex": ([r"^([a-z]+|\d{2,10})\.x*?$", ".*"], ["(", "a**", "[z-a]", "a{3,2}", "\\"]),
}
PARSERS = {
    "date": datetime.date.fromisoformat,
    "time": lambda text: datetime.time.fromisoformat(text.upper()),
    "date-time": lambda text: datetime.datetime.fromisoformat(text.upper()),
    "idn-hostname": lambda text: text.encode("idna"),
    "ipv4": ipaddress.IPv4Address,
    "ipv6": ipaddress.IPv6Address,
    "uuid": uuid.UUID,
    "regex": lambda text: re.compile(text) and regress.Regex(text, flags="u"),
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats(name):
    constraint = gx.JsonSchema({"type": "string", "format": name})
    valid, invalid = EXAMPLES[name]
    assert [text for text in valid + invalid if constraint.matches(json.dumps(text))] == valid


@pytest.mark.parametrize("name", FORMATS)
def test_generated_formats_parse(name):
    schema = {"type": "string", "format": name}
    automaton = gx.compile(gx.JsonSchema(schema), BYTES)
    rng = random.Random(0)
    for _ in range(20):
        text = random_walk(automaton, rng, 60)
        assert is_valid(schema, text)
        if name in PARSERS:
            PARSERS[name](json.loads(text))


def test_other_formats_are_annotations():
    assert gx.JsonSchema({"type": "string", "format": "color"}).matches('"anything"')

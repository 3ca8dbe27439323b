"""Constraints that use every kind of rule, and vocabularies that cut them awkwardly."""

import random

from oracle import random_walk, vocabulary_of

import grammarx as gx

_WORD = {"type": "string", "pattern": "^[ab]{1,2}$"}

CONSTRAINTS = {
    "counted": gx.Regex(r"[a-z ]{2,9}(\.[0-9]{1,3})?é?"),
    "lookaround": gx.Regex(r"(?=.*\d)(?:(?!ab)[abc1 ])+(?<!c)\b"),
    "wide bound": gx.Regex(r"[a-z]{3,500}!"),
    "nested": gx.Lark('start: e\ne: e "+" e | "(" e ")" | /[a-c]+/ | /[0-9]+/\n%ignore " "'),
    "guards": gx.Lark("start: (A | B)+ C\nA: /ab?/\nB: /b+(?!c)/\nC: /(?<=b)c|cc/"),
    "keywords": gx.Lark(
        'start: ("let" N "=")? N ("," N)*\nN: /[a-z]+/\n%ignore / +/', parser="lalr"
    ),
    "open object": gx.JsonSchema(
        {"type": "object", "properties": {"a": {"type": "integer"}, "ab": {"const": "b"}}},
        whitespace="compact",
    ),
    "few keys": gx.JsonSchema(
        {"type": "object", "propertyNames": _WORD, "additionalProperties": {"const": 1}}
        | {"minProperties": 3},
        whitespace="compact",
    ),
    "keys with a pattern": gx.JsonSchema(
        {"type": "object", "propertyNames": {"pattern": "é"}, "minProperties": 3}
        | {"additionalProperties": {"const": 1}},
        whitespace="compact",
    ),
    "any order": gx.JsonSchema(
        {"type": "object", "properties": dict.fromkeys("abc", _WORD), "required": ["a", "c"]},
        any_order=True,
        extra_keys=False,
    ),
    "unique strings": gx.JsonSchema(
        {"type": "array", "items": {"type": "string"}, "uniqueItems": True, "minItems": 3},
        whitespace="compact",
    ),
    "unique with an ending": gx.JsonSchema(
        {"type": "array", "items": {"type": "string", "pattern": "^1+a$"}, "uniqueItems": True},
        whitespace="compact",
    ),
    "unique, of unequal length": gx.JsonSchema(
        {
            "type": "array",
            "items": {"enum": ["a" * 12, "b", [1]]},
            "uniqueItems": True,
            "minItems": 2,
        }
    ),
    "many members": gx.JsonSchema(
        {
            "properties": {
                a + b + c: {"const": 1} for a in "abc" for b in "abclet" for c in ("", "a", "bc")
            }
        }
        | {"type": "object", "required": ["ct"], "minProperties": 2, "maxProperties": 5},
        whitespace="compact",
    ),
    "many members in any order": gx.JsonSchema(
        {"items": {"enum": [a * 10 + b for a in (0, 1, 8, 9, 10, 11, 18) for b in (0, 1, 8, 9)]}}
        | {"type": "array", "uniqueItems": True, "minItems": 3},
    ),
    "unique numbers": gx.JsonSchema(
        {"type": "array", "items": {"type": "integer", "minimum": 8, "maximum": 12}}
        | {"uniqueItems": True, "minItems": 4},
        whitespace="compact",
    ),
    "contains": gx.JsonSchema(
        {"type": "array", "items": {"enum": [1, "a"]}, "contains": {"const": "a"}}
        | {"minContains": 2, "maxItems": 4}
    ),
    "phrases": gx.Phrase("ab") & gx.Phrase("c") & gx.Avoid("ba"),
    "phrase in JSON": gx.JsonSchema(list[str], whitespace="compact") & gx.Phrase("ab"),
    "released": gx.Lark("start: /a+/") + (gx.Lark('start: "ab"') & gx.Regex("a*b*")) + "a",
    "sequence": gx.Regex(r"a+$") + gx.JsonSchema(list[int]) + (gx.Regex(r"\bb*") | "c"),
}


def awkward_vocabulary(constraint, seed, singles=True):
    """Pieces of valid texts, cut anywhere. Unless `singles`, a and 1 are no tokens."""
    rng = random.Random(seed)
    small = vocabulary_of(*'abclet0189 .!+=,:()[]{}"\\', b"\xc3", b"\xa9")
    automaton = gx.compile(constraint, small)
    pieces = set(small._texts[:-1])
    for _ in range(12):
        text = random_walk(automaton, rng, 24).encode()
        for _ in range(10):
            start = rng.randrange(len(text))
            pieces.add(text[start : start + rng.randint(2, 9)])
    if not singles:
        pieces -= {b"a", b"1"}
    return vocabulary_of(*sorted(pieces), min(pieces))

"""Random grammars in llguidance's dialect over a tiny alphabet, where terminals overlap a lot."""

import itertools

TEXTS = ["".join(each) for size in range(6) for each in itertools.product("ab ", repeat=size)]
_LEAVES = ['"a"', '"b"', '"ab"', '"aab"', "/a+/", "/[ab]+/", "/b*/", "/ab?/", "/a[ab]b/", "T", "z"]
_COUNTS = ["*", "+", "?", "{2}", "{1,2}"]
_TERMINALS = ['"a" "b"+', "/[ab]*/ & ~/.*bb.*/", '("ab" | "b"){1,2}', '/a*/ " "']
_LEXEMES = [
    'z[lazy]: /[ab]*/ "b"',
    'z[suffix="ba"]: /[ab ]*/',
    "z[lazy]: /a+/",
    "z[stop=/bb?/]: /a*/",
    'z: "b" "a"',
]


def _body(rng, depth, rules):
    kind = rng.choice(["leaf", "sequence", "sequence", "options", "repeat"]) if depth else "leaf"
    if kind == "leaf":
        return rng.choice(_LEAVES + rules * 2)
    if kind == "repeat":
        return f"({_body(rng, depth - 1, rules)}){rng.choice(_COUNTS)}"
    parts = [_body(rng, depth - 1, rules) for _ in range(2)]
    return f"({(' ' if kind == 'sequence' else ' | ').join(parts)})"


def random_grammar(rng):
    return "\n".join(
        [
            f"start: {_body(rng, rng.randint(1, 3), ['x'])}",
            f'x: {_body(rng, 1, [])} | "b" {_body(rng, 1, ["x"])}',
            f"T: {rng.choice(_TERMINALS)}",
            rng.choice(_LEXEMES),
            rng.choice(["", "", '%ignore " "', "%ignore / +/"]),
        ]
    )


def accepted_by_llguidance(grammar):
    from llguidance import LLMatcher, LLTokenizer

    start = LLMatcher(LLTokenizer("byte"), LLMatcher.grammar_from_lark(grammar), log_level=0)
    assert not start.is_error(), start.get_error()
    accepted, pending = set(), [("", start)]
    for text, matcher in pending:
        if matcher.is_accepting():
            accepted.add(text)
        for character in "ab " * (len(text) < len(TEXTS[-1])):
            longer = matcher.deep_copy()
            if longer.consume_token(ord(character)):
                pending.append((text + character, longer))
    return accepted

import random
from itertools import product

import grammarx as gx
from grammarx.constraints.custom_grammars import custom_grammar

PIECES = ['"a"', '"ab"', '"+"', '"1+"', '"b"?', "INT", "INT*", "WORD", "DIGIT+", "rest"]
TEXTS = ["".join(each) for size in range(5) for each in product("ab1+", repeat=size)]


def test_a_custom_tool_means_what_llguidances_dialect_means():
    rng, plain = random.Random(0), 0
    for _ in range(40):
        first, second = (" ".join(rng.choices(PIECES, k=rng.randint(1, 2))) for _ in range(2))
        text = f'start: {first} | {second}\nrest: "+"*\n'
        text += "".join(f"%import common.{n}\n" for n in ("INT", "WORD", "DIGIT") if n in text)
        given, wanted = custom_grammar("lark", text), gx.Lark(text, dialect="llguidance")
        if given != wanted:
            plain += 1
            assert list(map(given.matches, TEXTS)) == list(map(wanted.matches, TEXTS)), text
    assert 10 < plain < 40

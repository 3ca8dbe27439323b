import random

import pytest
from dialect_examples import EBNF, LLGUIDANCE, TAGS

import grammarx as gx
from grammarx.constraints.captures import captures_of
from grammarx.constraints.rules.lexemes import chunk_runs
from grammarx.engine import ir


def lark(text):
    return gx.Lark(text, dialect="llguidance")


def test_a_name_gives_its_last_capture_without_ignored_text_around_it():
    captures = captures_of(lark(LLGUIDANCE["captures"][0]), "a= 1 , bc=23")
    assert captures == {"pair": "bc=23", "name": "bc", "sign": "="}
    assert captures.all("pair") == ["a= 1", "bc=23"]


ENDINGS = {
    "suffix": ('inner "!"\ninner[capture, suffix="<>"]: /.*/', "é<>!", "é", "é<>!"),
    "lazy": ('inner "!"\ninner[capture, lazy]: /.*<>/', "é<>!", "é<>", "é<>!"),
    "stop, written again": ('inner "<>"\ninner[capture, stop="<>"]: /.*/', "é<>", "é", "é<>"),
    "greedy": ("inner /[a-z0-9]+/\ninner[capture]: /[a-z]+/", "ab1c", "ab", "ab1c"),
    "json": ('"=" inner\ninner[capture]: %json {}', '={"a": 1}', '{"a": 1}', '={"a": 1}'),
    "nested": ('%lark {\nstart: inner "b"\ninner[capture]: "a"\n}', "ab", "a", "ab"),
    "recursive": ('inner "."\ninner[capture]: inner "+" "1" | "1"', "1+1.", "1+1", "1+1."),
}


@pytest.mark.parametrize(("rest", "text", "inner", "outer"), ENDINGS.values(), ids=ENDINGS)
def test_what_is_captured(rest, text, inner, outer):
    grammar = f"start[capture]: {rest}"
    assert captures_of(lark(grammar), text) == {"inner": inner, "start": outer}
    peer = pytest.importorskip("llguidance")
    matcher = peer.LLMatcher(peer.LLTokenizer("byte"), grammar)
    assert matcher.consume_tokens([*text.encode(), peer.LLTokenizer("byte").eos_token])
    assert dict(matcher.get_captures()) == {"inner": inner.encode(), "start": outer.encode()}


def test_a_stop_is_hidden_from_the_captures_around_it():
    grammar = lark('start[capture]: a "!"\na[stop=/;+/, stop_capture="end"]: /[a-z]*/')
    assert captures_of(grammar, "ab;!") == {"start": "ab!", "end": ";"}


def test_counts_and_cycles_decide_the_parse():
    counted = gx.Gbnf('root ::= a{0,3} b{2,90}\na[capture] ::= "x"\nb[capture] ::= "x"')
    for size in range(2, 9):
        assert len(captures_of(counted, "x" * size).all("a")) == min(size - 2, 3)
    cyclic = gx.Gbnf('root ::= (a | root | "")*\na[capture] ::= [a-z]+')
    assert "".join(captures_of(cyclic, "abc").all("a")) == "abc"


def test_captures_reach_through_operators_and_structural_tags():
    word = lark("start[capture]: /[a-z]+/")
    assert captures_of("<" + ((word & gx.Avoid("no")) | "1") + ">", "<ab>") == {"start": "ab"}
    assert captures_of(word | "1", "1") == captures_of(gx.Regex("(?P<a>1)"), "1") == {}
    assert captures_of(gx.StructuralTag(TAGS["grammars"][0]), "()xx") == {"start": "xx"}
    assert captures_of(gx.Gbnf(EBNF["dispatch"][0]), "hi <a>1") == {"n": "1"}


def test_runs_of_chunks_are_exactly_the_slices():
    rng = random.Random(0)
    for _ in range(50):
        chunks = rng.choices(["a", "b", "ab", "ba", ""], k=8)
        slices = {"".join(chunks[start:end]) for start in range(9) for end in range(9)}
        runs = chunk_runs(chunks, gx.Limits())
        for text in slices | {"".join(rng.choices("ab", k=size)) for size in range(9)}:
            assert ir.accepts(runs, text.encode()) == (text in slices), (chunks, text)

import itertools
import pickle
import random

import lark
import pytest
from oracle import BYTES, passes, random_walk, vocabulary_of

import grammarx as gx

SYNTAX = {
    "literal": ('root ::= "ab" "c"', ["abc"], ["", "ab", "abcd"]),
    "alternatives": ('root ::= "a" | "ab" | "b" "c"', ["a", "ab", "bc"], ["b", "ac"]),
    "empty alternative": ('root ::= | "a"', ["", "a"], ["aa"]),
    "empty string": ('root ::= "" | ()', [""], ["a"]),
    "ranges": ("root ::= [a-cx0-1]", ["a", "c", "x", "1"], ["d", "-", "2"]),
    "hyphens in a class": (r"root ::= [-a] [b-] [c\-e]", ["---", "abc", "abe"], ["abd"]),
    "negation": ("root ::= [^a-c^]", ["d", "\n", "é", "😀"], ["a", "^", "", "dd"]),
    "dot": ("root ::= . .", ["a\n", "é😀"], ["a", "abc"]),
    "unicode": ('root ::= [ぁ-ゟ]+ "é"', ["ひらé"], ["カé"]),
    "escapes": (r'root ::= "\t\r\n\\\"\[\]"', ['\t\r\n\\"[]'], ["t"]),
    "code points": (r'root ::= "\x41\xe9\u3042\U0001F600"', ["Aéあ😀"], ["A"]),
    "escapes in a class": (r"root ::= [\x30-\u0032\]\\\n]+", ["02]\\\n"], ["3", "n"]),
    "syntax inside literals": ('root ::= "#(|" [#"(|]', ['#(|"', "#(|#"], ["#(|"]),
    "star": ('root ::= "ab"*', ["", "abab"], ["a", "abb"]),
    "plus": ('root ::= ("a" | "b")+', ["a", "ba"], [""]),
    "optional": ('root ::= "a"? "b"', ["b", "ab"], ["aab"]),
    "exact count": ('root ::= "a"{2}', ["aa"], ["a", "aaa"]),
    "open count": ('root ::= "a"{2,}', ["aa", "aaaaa"], ["a"]),
    "closed count": ('root ::= "a" { 1 , 3 }', ["a", "aaa"], ["", "aaaa"]),
    "zero count": ('root ::= "a"{0} "b"{0,1}', ["", "b"], ["a"]),
    "stacked counts": ('root ::= "a"{2}+', ["aa", "aaaa"], ["aaa"]),
    "comments": ('# one\nroot ::= "a" # two | "b"\n\n# three', ["a"], ["b"]),
    "lines in a group": ('root ::= (\n  "a" # x\n\n  "b"\n)+\nx ::= "c"', ["abab"], ["abc"]),
    "lines around a bar": ('root ::=\n  "a" | # x\n  "b"\n  | "c"', ["a", "b", "c"], [""]),
    "names": ('root ::= a-1 B_2\na-1 ::= "a"\nB_2::="b"', ["ab"], ["a"]),
    "last definition wins": ('root ::= "a"\nroot ::= "b"', ["b"], ["a"]),
    "windows": ('\ufeffroot ::= a # x\r\n\r\na ::= "a" |\r\n "b"\r\n', ["a", "b"], ["a\r"]),
    "recursion": ('root ::= ("(" root ")")*', ["", "(())()"], ["(", "())"]),
    "left recursion": ('root ::= root "+" root | "1"', ["1", "1+1+1"], ["1+"]),
    "tail recursion": ('root ::= ws "a" ws\nws ::= ([ ] ws)?', ["a", "  a "], [" "]),
    "empty cycle": ('root ::= ws root ws | "a"\nws ::= " "*', ["a", " a  "], ["", "a a"]),
    "counted recursion": ('root ::= "[" root{2,3} "]" | "x"', ["[x[xxx]]"], ["[x]", "[xxxx]"]),
}


@pytest.mark.parametrize(("grammar", "accepted", "refused"), SYNTAX.values(), ids=SYNTAX)
def test_syntax(grammar, accepted, refused):
    constraint = gx.Gbnf(grammar)
    automaton = gx.compile(constraint, BYTES)
    for text in accepted + refused:
        assert constraint.matches(text) == (text in accepted), text
        assert passes(automaton, text.encode()) == (text in accepted), text


@pytest.mark.parametrize(
    ("grammar", "line", "column", "words"),
    [
        ('root ::= "a', 1, 10, "never closed"),
        ("root ::= [a", 1, 10, "never closed"),
        ('root ::= ("a"\nb ::= "b"', 1, 10, "never closed"),
        ('root ::= "a")', 1, 13, "closes nothing"),
        ('root ::= "a"\n  "b"', 2, 3, "expected a rule"),
        ('root = "a"', 1, 1, "expected a rule"),
        ('root ::= "a" |\nb ::= "b"', 2, 1, "starts inside"),
        ("root ::= *", 1, 10, "nothing to repeat"),
        ('root ::= "a"{,3}', 1, 13, "count is malformed"),
        ('root ::= "a"{3,2}', 1, 13, "backwards"),
        ("root ::= [0z-a]", 1, 12, "backwards"),
        ("root ::= []", 1, 10, "empty"),
        (r'root ::= "a\d"', 1, 12, "bad escape"),
        (r"root ::= [\x4]", 1, 11, "bad escape"),
        (r'root ::= "\U00110000"', 1, 11, "bad escape"),
        ("root ::= 'a'", 1, 10, "double quotes"),
        ('root ::= a\na ::= "a" b', 2, 11, "'b' is not defined"),
        ('start ::= "a"', None, None, "'root' is not defined"),
        ("", None, None, "'root' is not defined"),
    ],
)
def test_faults_are_placed(grammar, line, column, words):
    with pytest.raises(gx.InvalidConstraintError, match=words) as caught:
        gx.Gbnf(grammar)
    assert (caught.value.line, caught.value.column) == (line, column)


@pytest.mark.parametrize("rule", ['root ::= "a"{99999999999}', 'root[lazy] ::= "(" root? ")"'])
def test_what_cannot_be_enforced_is_refused(rule):
    with pytest.raises(gx.UnsupportedError) as caught:
        gx.Gbnf(rule)
    assert caught.value.feature
    assert caught.value.line == 1


@pytest.mark.parametrize("grammar", ['root ::= "a" root', 'root ::= "(" root ")"', "root ::= root"])
def test_a_rule_that_never_ends_is_empty(grammar):
    with pytest.raises(gx.EmptyLanguageError):
        gx.compile(gx.Gbnf(grammar), BYTES)


def test_it_is_a_value(tmp_path):
    path = tmp_path / "g.gbnf"
    path.write_text('root ::= a a\na ::= "a"')
    grammar = gx.Gbnf(path)
    assert {grammar, gx.Gbnf(path.read_text()), pickle.loads(pickle.dumps(grammar))} == {grammar}
    assert gx.Gbnf(path, start="a") != grammar
    assert gx.Gbnf(path, start="a").matches("a")


def test_a_grammar_without_nesting_may_meet_another():
    nested = gx.Gbnf('root ::= ("(" root ")")*')
    both = nested & gx.Gbnf('root ::= "((" rest\nrest ::= ([()] rest)?')
    assert both.matches("(())()")
    assert not both.matches("()()")
    with pytest.raises(gx.UnsupportedError):
        nested & nested


@pytest.mark.parametrize("item", ['"x"', '"x" | "(" item ")"'])
def test_counts_are_not_unrolled(item):
    grammar = gx.Gbnf(f"root ::= item{{3000,1000000000}}\nitem ::= {item}")
    assert grammar.matches("x" * 3000)
    assert not grammar.matches("x" * 2999)


def test_long_and_doubling_chains_of_rules():
    chain = "".join(f'r{i} ::= "a" r{i + 1}?\n' for i in range(3000))
    assert gx.Gbnf(f'root ::= r0\n{chain}r3000 ::= "b"').matches("a" * 3000 + "b")
    doubling = "".join(f'r{i} ::= r{i + 1} r{i + 1} | "b"\n' for i in range(40))
    assert gx.Gbnf(f'root ::= r0\n{doubling}r40 ::= "a"').matches("bbb")


def test_limits():
    deep = gx.Gbnf("root ::= " + '("a" ' * 5000 + ")?" * 5000)
    with pytest.raises(gx.LimitError, match="max_depth"):
        gx.compile(deep, BYTES)
    assert passes(gx.compile(deep, BYTES, limits=gx.Limits(max_depth=5000)), b"aaa")
    with pytest.raises(gx.LimitError, match="max_source_bytes"):
        gx.compile(gx.Gbnf('root ::= "a"'), BYTES, limits=gx.Limits(max_source_bytes=5))


def random_body(rng, depth):
    """The same expression in GBNF and in Lark's syntax."""
    kind = rng.choice(["leaf", "sequence", "options", "repeat"]) if depth else "leaf"
    if kind == "leaf":
        leaf = rng.choice(['"a"', '"b"', '"ab"', "[ab]", "root", "x", "y"])
        return leaf, "/[ab]/" if leaf == "[ab]" else leaf
    if kind == "repeat":
        ours, theirs = random_body(rng, depth - 1)
        counts = [("*", "*"), ("+", "+"), ("?", "?"), ("{2}", "~2"), ("{0,2}", "~0..2")]
        count, lark_count = rng.choice(counts)
        return f"({ours}){count}", f"({theirs}){lark_count}"
    parts = zip(random_body(rng, depth - 1), random_body(rng, depth - 1), strict=True)
    return tuple(f"({(' ' if kind == 'sequence' else ' | ').join(part)})" for part in parts)


@pytest.mark.parametrize("seed", range(60))
def test_random_grammars_agree_with_lark(seed):
    rng = random.Random(seed)
    bodies = {name: random_body(rng, rng.randint(1, 3)) for name in ("root", "x", "y")}
    grammar = gx.Gbnf("\n".join(f"{name} ::= {ours}" for name, (ours, _) in bodies.items()))
    lark_text = "\n".join(f"{name}: {theirs}" for name, (_, theirs) in bodies.items())
    parser = lark.Lark(lark_text, start="root", ambiguity="forest")

    def parses(text):
        try:
            parser.parse(text)
        except lark.UnexpectedInput:
            return False
        return True

    texts = ["".join(each) for size in range(5) for each in itertools.product("ab", repeat=size)]
    accepted = list(filter(parses, texts))
    assert list(filter(grammar.matches, texts)) == accepted
    if accepted:
        automaton = gx.compile(grammar, vocabulary_of("a", "b", "ab", "ba", "aab"))
        assert parses(random_walk(automaton, rng, max_tokens=6, check_masks=True))

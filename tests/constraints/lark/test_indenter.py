"""Lark's Indenter: blocks, brackets, and Lark's own Python grammar."""

import pickle
import random
from functools import cache
from pathlib import Path

import lark
import pytest
from helpers.lark_oracle import MODES, Blocks, Judge
from lark.indenter import PythonIndenter
from oracle import BYTES, passes, random_walk, vocabulary_of

import grammarx as gx

PYTHON = Path(lark.__file__).parent / "grammars" / "python.lark"
TERMINALS = '\n_NL: /(\\n[\\t ]*)+/\n%declare _INDENT _DEDENT\n%ignore " "'
TREE = 'start: node+\nnode: item _NL [_INDENT node+ _DEDENT]\nitem: "a" | "(" item* ")"' + TERMINALS
PIECES = vocabulary_of(*"a()\n\t ", "  ", "\n  ", " a", "a\n", "\na\n ", "  a\n  a")
every_mode = pytest.mark.parametrize(("parser", "lexer"), MODES[2:])


@cache
def python():
    options = {"parser": "lalr", "start": "file_input", "postlex": PythonIndenter()}
    return gx.compile(gx.Lark(PYTHON, **options), BYTES), Judge(PYTHON, **options)


@every_mode
def test_random_outlines(parser, lexer):
    options = {"parser": parser, "lexer": lexer, "postlex": Blocks()}
    judge, constraint = Judge(TREE, **options), gx.Lark(TREE, **options)
    automaton, rng, verdicts = gx.compile(constraint, BYTES), random.Random(0), []
    for _ in range(300):
        indents = rng.choices(["", " ", "  ", "\t", " \t", "    "], k=rng.randint(1, 5))
        items = rng.choices(["a", "", "(a", ")", "((a)\n a)"], [12, 1, 1, 1, 2], k=len(indents))
        text = "a" + "".join(map("\n{}{}".format, indents, items)) + rng.choice(["\n", "\n ", ""])
        verdicts.append(judge(text))
        assert constraint.matches(text) == passes(automaton, text.encode()) == verdicts[-1], text
    assert 30 < sum(verdicts) < 270


@every_mode
@pytest.mark.parametrize(
    "rules",
    [
        'start: "a" _NL _INDENT "a" _NL "a" _NL "a" _NL _DEDENT "a"',
        'start: "a" _NL _INDENT x x _DEDENT\nx: "a" _NL _INDENT y y _DEDENT\ny: "a" _NL',
        'start: "a" begin start* end | "a" _NL\nbegin: _NL _INDENT\nend: _DEDENT',
        'start: (open start* close | "a") _NL?\nopen: "("\nclose: ")"',
        'start: "(" "(" "a" ")" "a" ")" "a" _NL "a"',
    ],
)
def test_walks_end_within_the_budget(rules, parser, lexer):
    options = {"parser": parser, "lexer": lexer, "postlex": Blocks()}
    judge, rng = Judge(rules + TERMINALS, **options), random.Random(0)
    automaton = gx.compile(gx.Lark(rules + TERMINALS, **options), PIECES)
    for walk in range(30):
        text = random_walk(automaton, rng, max_tokens=10 + walk)
        assert judge(text), text
    assert judge(random_walk(automaton, rng, max_tokens=20, check_masks=True))


def test_any_width_and_depth():
    constraint = gx.Lark(TREE, parser="lalr", postlex=Blocks())
    wide = " " * 300
    assert constraint.matches(f"a\n{wide}a\n{wide}a\n")
    assert not constraint.matches(f"a\n{wide} a\n{wide}a\n")
    assert constraint.matches("".join(" " * depth + "a\n" for depth in range(100)))
    assert constraint.matches("(\n" * 100 + "\n)" * 100 + "\n")


@pytest.mark.parametrize(
    "text",
    [
        "def f(a,\n  b):\n    if a:\n\treturn [1,\n2]\n    # note\n\n    return b\n",
        "match x:\n  case 1:\n     pass\n  case _: pass\n",
        "class A:\n    x = 1\n  y = 2\n",
        "if x:\npass\n",
        "x = 1\n  y = 2\n",
        "if x:\n    pass\n    ",
        "x = 1 # no newline",
        "x = 1 + \\\n      2\n",
    ],
)
def test_python_texts(text):
    automaton, judge = python()
    assert passes(automaton, text.encode()) == judge(text)


def test_python_walks_inside_blocks():
    automaton, judge = python()
    rng = random.Random(0)
    for prefix in ["", "def f():\n", "try:\n    if x:\n       ", "match x:\n   ", "if (a,\n"] * 2:
        matcher = automaton.matcher()
        assert all(map(matcher.accept, prefix.encode()))
        assert judge(prefix + matcher._completion().decode())
        text = random_walk(automaton, rng, max_tokens=30)
        assert judge(text), text


def test_settings_are_part_of_the_value():
    constraint = gx.Lark(TREE, postlex=Blocks())
    assert constraint.lexer == "basic"
    assert pickle.loads(pickle.dumps(constraint)) == constraint == gx.Lark(TREE, postlex=Blocks())
    assert constraint != gx.Lark(TREE, postlex=type("Wide", (Blocks,), {"tab_len": 8})())


def test_max_ignored_counts_newlines_in_brackets():
    constraint = gx.Lark(TREE, parser="lalr", postlex=Blocks(), max_ignored=2)
    assert constraint.matches("(\n a)\n      a\n")
    assert not constraint.matches("(\n  a)\n")


def test_refusals():
    with pytest.raises(gx.UnsupportedError, match="handle_NL"):
        gx.Lark(TREE, postlex=type("Own", (Blocks,), {"handle_NL": lambda self, token: ()})())
    with pytest.raises(gx.InvalidConstraintError, match="instance"):
        gx.Lark(TREE, postlex=Blocks)
    with pytest.raises(gx.InvalidConstraintError, match="with an Indenter"):
        gx.Lark(TREE, postlex=Blocks(), lexer="dynamic")
    with pytest.raises(gx.UnsupportedError, match=r"start .*brackets") as caught:
        gx.Lark('start: "("* "a"' + TERMINALS, postlex=Blocks())
    assert caught.value.line == 1

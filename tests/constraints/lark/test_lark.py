"""`gx.Lark`: its options, imports and errors, and the corners of Lark's lexers."""

import json
import pickle
import random
from pathlib import Path

import lark
import pytest
from helpers.lark_oracle import MODES, Judge
from helpers.random_patterns import texts_up_to
from oracle import BYTES, random_walk

import grammarx as gx

every_mode = pytest.mark.parametrize(("parser", "lexer"), MODES)
WORDS = 'start: WORD+\nWORD: /[a-z]+/\n%ignore " "\n%ignore /#[^\\n]*\\n/'
HEREDOC = r"""
start: (HEREDOC | "<" | WORD | ";")+
HEREDOC: /<<(?P<mark>[a-z]);.*?;(?P=mark)/
WORD: /[a-z]+/
"""


def accepted(constraint, *texts):
    return [text for text in texts if constraint.matches(text)]


@every_mode
@pytest.mark.parametrize(
    ("grammar", "alphabet"),
    [
        ("start: /a|ab/", "ab"),
        ("start: INT INT\n%import common.INT", "1 "),
        ('start: "if" NAME | NAME "!"\nNAME: /[a-z]+/\n%ignore " "', "if !"),
        ('start: "i"i NAME | NAME\nNAME: /[a-z]+/\n%ignore " "', "iIx "),
        ('start: "a" | NL "b"\nNL: /[a\\n]+/', "ab\n"),
        ('start: "a" "\\n" | NL "b"\nNL: /\\n+/', "ab\n"),
        ('start: "a" " " "b" | "b"+\n%ignore " "', "ab "),
        ('start: "a" "#" | "a"\n%ignore /#+/', "a#"),
        ('start: WORD\nWORD: /[ab]+/\n%ignore "b"', "ab"),
        ('start: ESCAPED_STRING "a"?\n%import common.ESCAPED_STRING', '"\\a'),
        ('start: "i" start | "i" start "e" start | "x"', "iex"),
        ('start: x "a" | "a" "a" "b"\nx: "a"', "ab"),
        ('start: x "a" | y "a" "b"\nx.2: "c"\ny: "c"', "abc"),
        ('start: x\nx: "a"\n%extend x: "b" "b"\nT: "c"\n%override T: "a"', "abc"),
        ('start: "a"~2..3 ("b" | "é")~2', "abé"),
    ],
)
def test_corners_agree_with_lark(grammar, alphabet, parser, lexer):
    texts = texts_up_to(5, alphabet)
    judge = Judge(grammar, parser=parser, lexer=lexer)
    constraint = gx.Lark(grammar, parser=parser, lexer=lexer)
    assert accepted(constraint, *texts) == [text for text in texts if judge(text)]


@pytest.mark.parametrize("parser", ["earley", "lalr"])
def test_a_grammar_sees_only_its_own_text(parser):
    inner = gx.Lark(r"start: /\ba+/ /(?<=a)b$/?", parser=parser)
    assert accepted("x" + inner + "a", "xaa", "xaba", "xa", "xba") == ["xaa", "xaba"]


@every_mode
def test_a_declared_terminal_never_occurs(parser, lexer):
    constraint = gx.Lark('start: "a" | GHOST "b"\n%declare GHOST', parser=parser, lexer=lexer)
    assert accepted(constraint, "a", "b", "") == ["a"]


@pytest.mark.parametrize("parser", ["earley", "lalr"])
def test_any_start_rule(parser):
    constraint = gx.Lark('start: "(" item ")"\nitem: "a"', start="item", parser=parser)
    assert accepted(constraint, "a", "(a)") == ["a"]


@every_mode
def test_a_terminal_may_match_nothing(parser, lexer):
    patch = gx.Lark('start: ("+" /(.*)/ "\\n")+', parser=parser, lexer=lexer)
    assert accepted(patch, "", "+", "a\n") == []
    if lexer != "basic":  # which would read "+a" as one token
        assert accepted(patch, "+\n", "+a+\n+\n") == ["+\n", "+a+\n+\n"]
    stars = gx.Lark('start: "<" A A* ">"\nA: /a*/\n%ignore " "', parser=parser, lexer=lexer)
    assert accepted(stars, "<>", "< aa a>", "<b>") == ["<>", "< aa a>"]


def test_a_lazy_terminal_that_may_match_nothing_matches_more():
    constraint = gx.Lark('start: "<" /.*?/ ">"')
    assert accepted(constraint, "<>", "<ab>", "<a") == ["<>", "<ab>"]


def test_a_bare_condition_is_refused():
    with pytest.raises(gx.UnsupportedError, match="EDGE"):
        gx.Lark('start: "a" EDGE\nEDGE: /\\b/')
    assert gx.Lark("start: /((?!ab).)*/").matches("")


@every_mode
def test_a_backreference_is_refused_until_excluded(parser, lexer):
    with pytest.raises(gx.UnsupportedError, match=r"HEREDOC.*exclude") as caught:
        gx.Lark(HEREDOC, parser=parser, lexer=lexer)
    assert (caught.value.feature, caught.value.line) == ("backreference", 3)
    constraint = gx.Lark(HEREDOC, parser=parser, lexer=lexer, exclude=["HEREDOC"])
    assert constraint.matches("<<a;b")


def test_an_excluded_terminal_still_wins_its_text():
    grammar = 'start: HEX "!" | WORD "?"\nHEX.2: /[a-f]+/\nWORD: /[a-z]+/'
    constraint = gx.Lark(grammar, parser="lalr", exclude=["HEX"])
    assert accepted(constraint, "ab!", "ab?", "xa?") == ["xa?"]
    heredoc = gx.Lark(HEREDOC, parser="lalr", exclude=["HEREDOC"])
    assert not heredoc.matches("<<a;b;a")


def test_excluding_a_pattern_keeps_its_keywords():
    constraint = gx.Lark('start: "if" | NAME\nNAME: /[a-z]+/', parser="lalr", exclude="NAME")
    assert accepted(constraint, "if", "i", "iff") == ["if"]


@every_mode
def test_max_ignored_bounds_each_run(parser, lexer):
    constraint = gx.Lark(WORDS, parser=parser, lexer=lexer, max_ignored=3)
    good = ["   a   b   ", "a #\nb", "a#é\n"]
    assert accepted(constraint, *good, "    a", "a    b", "a    ", "a #x\nb") == good
    tight = gx.Lark(WORDS, parser=parser, lexer=lexer, max_ignored=0)
    assert accepted(tight, "ab", "a b", " a") == ["ab"]


@every_mode
def test_a_comment_may_begin_with_spaces_that_are_also_ignored(parser, lexer):
    grammar = 'start: "a"+\n%ignore " "\n%ignore / *#[^\\n]*\\n/'
    options = {"parser": parser, "lexer": lexer}
    constraint, texts = gx.Lark(grammar, **options), texts_up_to(5, "a #\n")
    assert accepted(constraint, *texts) == list(filter(Judge(grammar, **options), texts))
    assert constraint.matches("a" + " " * 5000 + "a")
    random_walk(gx.compile(constraint, BYTES), random.Random(0), 12, check_masks=True)


def test_generation_bounds_ignored_text_by_default():
    exact, stalling = gx.Lark(WORDS), "a" + " " * 100
    assert not exact._for_generation().matches(stalling)
    assert exact.matches(stalling)
    assert gx.Lark(WORDS, max_ignored=100)._for_generation().matches(stalling)


@pytest.fixture
def project(tmp_path):
    files = {
        "main.lark": "start: list\n%import .parts.list (list)\n%import common.WS\n%ignore WS\n",
        "parts/list.lark": 'list: "[" item* "]"\n%import .item.item\n',
        "parts/item.lark": "item: NUMBER | FLAG\n%import common.NUMBER\n%import flags.FLAG\n",
        "library/flags.lark": 'FLAG: "on" | "off"\n',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


def load(project):
    return gx.Lark(project / "main.lark", parser="lalr", import_paths=[project / "library"])


def test_a_constraint_holds_its_imports(project):
    constraint = load(project)
    data, pickled = json.dumps(constraint._to_data()), pickle.dumps(constraint)
    assert str(project) not in data
    (project / "library/flags.lark").write_text('FLAG: "yes"\n')
    changed = load(project)
    assert changed != constraint
    assert accepted(changed, "[1 on]", "[1 yes]") == ["[1 yes]"]
    for copy in (gx.Lark._from_data(json.loads(data)), pickle.loads(pickled)):
        assert (copy, hash(copy)) == (constraint, hash(constraint))
        assert accepted(copy, "[1 on]", "[1 yes]") == ["[1 on]"]


def test_stored_data_never_reaches_the_disk(project, monkeypatch):
    monkeypatch.chdir(project)
    with pytest.raises(gx.InvalidConstraintError, match="cannot import"):
        gx.Lark._from_data(load(project)._to_data() | {"imports": {}})


@pytest.mark.parametrize("change", [{"text": 1}, {"imports": []}, {"indenter": {"x": 1}}])
def test_malformed_stored_data(change):
    with pytest.raises(gx.InvalidConstraintError):
        gx.Lark._from_data(gx.Lark(WORDS)._to_data() | change)


def test_files_as_windows_saves_them(project):
    clean = load(project)
    for path in project.rglob("*.lark"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load(project) == clean


def test_a_grammar_is_analysed_once(project):
    assert load(project)._analysis() is load(project)._for_generation()._analysis()


def test_a_package_loader_finds_imports():
    loader = lark.load_grammar.FromPackageLoader("lark", ["grammars"])
    assert gx.Lark("start: NAME\n%import python.NAME", import_paths=[loader]).matches("é1")


def test_faults_in_imports(project):
    with pytest.raises(gx.InvalidConstraintError, match=r"flags\.lark.*import_paths"):
        gx.Lark(project / "main.lark")
    (project / "parts/item.lark").write_text('item: "a"\nother: (\n')
    with pytest.raises(gx.InvalidConstraintError, match=r"line 2.* of the imported item\.lark"):
        load(project)
    (project / "parts/item.lark").write_text("item: list\n%import .list.list\n")
    with pytest.raises(gx.InvalidConstraintError, match="circle"):
        load(project)


@pytest.mark.parametrize(
    ("grammar", "says", "place"),
    [
        ('start: "a"\nx: (', "expecting a value", (2, 5)),
        ('start: "a" $', "unexpected", (1, 12)),
        ('// item\nstart: "item" item', "item.*not defined", (2, 15)),
        ("start: A\nA: /(/", "terminal A", (2, 1)),
        ('start: "x" /[b-a]/', "range", (1, 12)),
        ('start: A\nA: "a" A', "Recursion", (2, 1)),
        ('start: x | y\nx: "a"\ny: "a"', "Reduce/Reduce.*priority", None),
        ("start: A\n%import nowhere.A", "nowhere", (2, 9)),
        ('start: "a"\n%declare X\n%ignore X', "no pattern", (2, 10)),
        ('start: "ab".."c"', "cannot load", None),
        ('start: A\nA: /(/ | "a"', "", None),
        ('other: "a"', "no rule 'start'.*other", None),
        ("", "no rule 'start'", None),
        ("robot.lark", "Path", None),
        (b'start: "a"', "bytes", None),
        (Path("missing.lark"), "cannot read", None),
    ],
)
def test_malformed_grammars(grammar, says, place):
    with pytest.raises(gx.InvalidConstraintError, match=says or None) as caught:
        gx.Lark(grammar, parser="lalr")
    assert place in (None, (caught.value.line, caught.value.column))


@pytest.mark.parametrize(
    ("options", "error", "says"),
    [
        ({"parser": "LALR"}, gx.InvalidConstraintError, "'earley' or 'lalr'"),
        ({"lexer": "contextual"}, gx.InvalidConstraintError, "takes the lexer"),
        ({"exclude": ["WORDS"]}, gx.InvalidConstraintError, "WORDS"),
        ({"max_ignored": -1}, gx.InvalidConstraintError, "max_ignored"),
        ({"import_paths": [3]}, gx.InvalidConstraintError, "import_paths"),
        ({"strat": "x"}, gx.InvalidConstraintError, "strat"),
        ({"parser": "cyk"}, gx.UnsupportedError, "cyk"),
        ({"lexer": lark.lexer.BasicLexer}, gx.UnsupportedError, "BasicLexer"),
        ({"postlex": object()}, gx.UnsupportedError, "postlex=object"),
        ({"lexer_callbacks": {"WORD": print}}, gx.UnsupportedError, "lexer_callbacks"),
        ({"priority": None}, gx.UnsupportedError, "priority"),
    ],
)
def test_bad_options(options, error, says):
    with pytest.raises(error, match=says):
        gx.Lark(WORDS, **options)


def test_options_that_only_shape_the_tree_are_accepted():
    assert gx.Lark(WORDS, propagate_positions=True, regex=False) == gx.Lark(WORDS)


@pytest.mark.parametrize(
    ("grammar", "limit"),
    [
        ("start: " + " ".join(f'"{n}"?' for n in range(40)), "max_grammar_symbols"),
        ('start: ("a" | "b")~40', "max_grammar_symbols"),
        ('start: t{"a"}\nt{x}: x | t{t{x}}', "max_grammar_symbols"),
        (
            'start: T0\nT40: "a"\n' + "".join(f"T{n}: T{n + 1} T{n + 1}\n" for n in range(40)),
            "max_grammar_symbols",
        ),
        ("start: " + "(" * 2000 + '"a"' + ")" * 2000, "max_depth"),
    ],
    ids=["optionals", "repeats", "templates", "terminals", "nesting"],
)
def test_grammars_that_lark_would_never_finish(grammar, limit):
    with pytest.raises(gx.LimitError) as caught:
        gx.compile(gx.Lark(grammar), BYTES)
    assert caught.value.limit == limit


@pytest.mark.parametrize("parser", ["earley", "lalr"])
def test_deeply_nested_text(parser):
    constraint = gx.Lark('start: "(" start ")" | "x" | "-" start', parser=parser)
    assert constraint.matches("(-" * 20_000 + "x" + ")" * 20_000)


def test_a_grammar_with_no_text():
    with pytest.raises(gx.EmptyLanguageError):
        gx.compile(gx.Lark('start: x "a"\nx: "a" | "a" x', parser="lalr"), BYTES)


@pytest.mark.parametrize("parser", ["earley", "lalr"])
def test_a_grammar_meets_a_phrase(parser):
    automaton = gx.compile(gx.Lark(WORDS, parser=parser) & gx.Phrase("needle"), BYTES)
    judge, rng = Judge(WORDS, parser=parser), random.Random(0)
    for _ in range(10):
        text = random_walk(automaton, rng, max_tokens=20)
        assert judge(text)
        assert "needle" in text

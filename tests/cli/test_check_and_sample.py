"""`grammarx check` and `grammarx sample`."""

import io
import json
import re
from pathlib import Path

import jsonschema
import lark
import pytest
from helpers.commands import run_command
from helpers.data import ROBOT

PERSON = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "age": {"type": "integer", "minimum": 0}},
    "required": ["name", "age"],
    "additionalProperties": False,
}


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command beside these files, for its status, standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, files=None):
        for name, text in (files or {}).items():
            Path(name).write_text(text, encoding="utf-8")
        return run_command(capsys, *arguments)

    return run


def pointed_at(output):
    """The rest of the line from the first caret on."""
    line, indent = re.search(r"(.*)\n( *)\^\n", output).groups()
    return line[len(indent) :]


@pytest.mark.parametrize(
    ("name", "text", "words", "rest"),
    [
        ("g.lark", 'start: a\na: "x" )\n', "line 2, column 8", ")"),
        ("g.lark", 'start:\t"x" missing\n', "'missing' used but not defined", "missing"),
        ("g.lark", "start: A\nA: /(a)\\1/\n", "backreference", "A: /(a)\\1/"),
        ("g.gbnf", 'root ::= a\na ::= "x" [y\n', "line 2, column 11", "[y"),
        ("g.gbnf", 'root ::= "x" missing\n', "'missing' is not defined", "missing"),
        ("g.json", '{\n  "type" "string"\n}', "line 2, column 10", '"string"'),
        ("g.regex", "\nab)c\n", "column 3", ")c"),
    ],
)
def test_a_fault_gets_a_caret(run, name, text, words, rest):
    for command in ("check", "sample"):
        status, out, err = run(command, name, files={name: text})
        assert (status, out) == (2, "")
        assert name in err
        assert words in err
        assert pointed_at(err) == rest


@pytest.mark.parametrize(
    ("name", "text", "words", "rest"),
    [
        ("g.lark", 'start: "x"\na: "y" b\nb: a | "z"', "rule 'a' is unused", 'a: "y" b'),
        ("g.lark", 'start: A\nA: B+\nB: "b"\nC: "c"', "terminal 'C' is unused", 'C: "c"'),
        ("g.lark", 'start: "x" | a\na: "y" a', "rule 'a' is unproductive", 'a: "y" a'),
        ("g.lark", "start: A | B\nA: /[a-c]x/\nB: /[c-e]x+/", "both match 'cx'", "B: /[c-e]x+/"),
        ("g.lark", "start: A | B\nA: /\\w\\b/\nB: /[é-]/", "both match 'é'", "B: /[é-]/"),
        ("g.lark", 'start: "if" | A\nA: /[a-z]+/', 'A overlaps "if"', "A: /[a-z]+/"),
        ("g.gbnf", 'root ::= "x"\na ::= "y"', "rule 'a' is unused", 'a ::= "y"'),
        ("g.gbnf", 'root ::= "x" a?\na ::= "y" a+', "rule 'a' is unproductive", 'a ::= "y" a+'),
        ("g.gbnf", 'root ::= "x"\nroot ::= "y"', "defined again", 'root ::= "x"'),
    ],
)
def test_a_suspect_part_gets_a_warning(run, name, text, words, rest):
    status, out, _ = run("check", name, files={name: text})
    assert status == 0
    assert words in out
    assert pointed_at(out) == rest


def test_lalr_conflicts(run):
    dangling = {"g.lark": 'start: s\ns: "i" s | "i" s "e" s | "x"'}
    status, out, _ = run("check", "g.lark", "--parser", "lalr", files=dangling)
    assert status == 0
    assert 'shift/reduce conflict before "e"' in out
    assert '`s: "i" s`' in out
    assert "conflict" not in run("check", "g.lark")[1]
    twins = {"g.lark": 'start: a | b\na: "x"\nb: "x"'}
    status, _, err = run("check", "g.lark", "--parser", "lalr", files=twins)
    assert status == 2
    assert "reduce/reduce" in err.lower()


def test_terminals_that_never_compete_are_not_reported(run):
    files = {"g.lark": 'start: KEY "=" VALUE\nKEY: /[a-z]+/\nVALUE: /[a-z0-9]+/'}
    assert "overlap" not in run("check", "g.lark", "--parser", "lalr", files=files)[1]
    assert "overlap" in run("check", "g.lark", "--parser", "lalr", "--lexer", "basic")[1]


def test_a_clean_grammar_shows_its_shortest_text(run):
    text = 'start: list{N}\nlist{x}: "[" x+ "]"\nN: "7" INT?\n%import common.INT\n%ignore " "'
    files = {"g.lark": text}
    assert run("check", "g.lark", files=files) == (
        0,
        "shortest valid text: '[7]'\ng.lark: ok\n",
        "",
    )


def test_a_grammar_with_no_text_is_bad_input(run):
    status, out, err = run("check", "g.lark", files={"g.lark": 'start: "x" start'})
    assert status == 2
    assert "'start' is unproductive" in out
    assert "no text is valid" in err


@pytest.mark.parametrize(
    ("arguments", "place", "rest", "expected"),
    [
        ([ROBOT, "--text", "turn up"], "1, column 6", "up", "'left, ' or 'right, '"),
        ([ROBOT, "--text", "move back 1"], "1, column 12", "", "', ', '0, '"),
        (["json", "--text", '{\n"é": tru}'], "2, column 9", "}", "'e'"),
        (["--regex", "é(à|è)?", "--text", "éé"], "1, column 2", "é", "'à', 'è' or the end"),
        (
            ["--regex", "[a-z]+", "--text", "a\x1b[2J"],
            "1, column 2",
            "\\x1b[2J",
            "[a-z] or the end",
        ),
    ],
)
def test_a_mismatch_says_where_and_what_could_have_come(run, arguments, place, rest, expected):
    status, out, _ = run("check", *arguments)
    assert status == 1
    assert f"line {place}:" in out
    assert pointed_at(out) == rest
    assert f"expected {expected}" in out


def test_a_mismatch_names_the_keywords_that_could_have_come(run):
    assert "such as select, values, with\n" in run("check", "sql", "--text", "DROP")[1]


def test_texts_that_match(run):
    assert run("check", ROBOT, "--start", "command", "--text", "turn left")[0] == 0
    assert run("check", "--regex", "a*", "--text", "")[0] == 0
    assert run("check", ROBOT, "--input", "t", files={"t": "\ufeffturn left, stop\r\n"})[0] == 0
    assert run("check", ROBOT, "--input", "t", files={"t": "stop\n"})[0] == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ["check"],
        ["check", "json", "--regex", "a"],
        ["check", "json", "--text", "1", "--input", "t"],
        ["check", "json", "--input", "absent.txt"],
        ["check", "json", "--start", "absent"],
        ["check", "json", "--parser", "absent"],
        ["check", "--regex", "a", "--start", "b"],
        ["sample", "absent.lark"],
        ["sample", "--regex", "a(?<!a)"],
    ],
)
def test_bad_input(run, arguments):
    status, out, err = run(*arguments)
    assert (status, out) == (2, "")
    assert err.startswith("error: ")


def test_samples_are_valid_varied_and_repeatable(run):
    status, out, _ = run("sample", ROBOT, "-n", 20, "--seed", 1)
    assert status == 0
    assert len(set(out.splitlines())) == 20
    parser = lark.Lark(ROBOT.read_text())
    for line in out.splitlines():
        parser.parse(line)
    assert all(word in out for word in ("forward", "back", "left", "right", "pick", "put"))
    assert run("sample", ROBOT, "-n", 20, "--seed", 1)[1] == out


def test_samples_of_a_structural_tag_hold_calls(run):
    call = {"begin": "<f=add>", "content": {"json_schema": PERSON}, "end": "</f>"}
    tag = json.dumps({"triggers": ["<f="], "tags": [call]})
    _, out, _ = run("sample", "t.json", "--seed", 0, "--json", files={"t.json": tag})
    calls = re.findall("<f=add>(.*?)</f>", "".join(map(json.loads, out.splitlines())), re.DOTALL)
    assert calls
    for arguments in calls:
        jsonschema.validate(json.loads(arguments), PERSON)


def test_samples_of_a_schema_are_readable(run):
    _, out, _ = run("sample", "p.json", "--seed", 0, files={"p.json": json.dumps(PERSON)})
    people = [json.loads(line) for line in out.splitlines()]
    assert len(people) == 5
    for person in people:
        jsonschema.validate(person, PERSON)
        assert person["name"].isprintable()
    assert any(re.search("[a-z]{4}", person["name"]) for person in people)


@pytest.mark.parametrize("pattern", [r"\d{4}-\d\d", "[ぁ-ゟ]{2,5}", r"(?s).{200}", r"(\w+\n)+", ""])
def test_samples_of_a_pattern(run, pattern):
    _, out, _ = run("sample", "--regex", pattern, "--json", "--seed", 0)
    texts = [json.loads(line) for line in out.splitlines()]
    assert len(texts) == 5
    assert all(re.fullmatch(pattern, text) for text in texts)
    assert len(set(texts)) == (5 if pattern else 1)


def test_a_pipe_gets_utf_8_whatever_the_locale(capsys, monkeypatch):
    pipe = io.BytesIO()
    with monkeypatch.context() as patch:
        patch.setattr("sys.stdout", io.TextIOWrapper(pipe, encoding="ascii", newline="\n"))
        assert run_command(capsys, "sample", "--regex", "é猫", "-n", 1)[0] == 0
        assert pipe.getvalue() == "é猫\n".encode()


def test_another_dialect(run):
    files = {"g.lark": 'start: ("ab" | loop){2,3}\nloop: "c" loop\nSPARE: "d"'}
    status, _, error = run("check", "g.lark", files=files)
    assert status == 2
    assert "--dialect llguidance" in error
    status, output, _ = run("check", "g.lark", "--dialect", "llguidance")
    assert status == 0
    assert "line 2, column 1: rule 'loop' is unproductive" in output
    assert "line 3, column 1: terminal 'SPARE' is unused" in output
    _, output, _ = run("sample", "g.lark", "--dialect", "llguidance", "-n", 2, "--seed", 0)
    assert re.fullmatch("((ab){2,3}\n){2}", output)
    assert run("check", "--regex", "[[:alpha:]]", "--dialect", "rust", "--text", "b")[0] == 0


@pytest.mark.parametrize("command", ["check", "sample"])
def test_a_shortest_text_too_long_to_write_is_refused(run, command):
    status, _, error = run(command, "--regex", "a{2000000000}")
    assert status == 2
    assert "at most 1,000,000" in error

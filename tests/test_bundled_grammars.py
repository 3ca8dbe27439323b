"""Each bundled grammar against the program that reads its language, in both directions."""

import ast
import csv
import io
import json
import random
import runpy
import sqlite3
import sysconfig
from contextlib import closing
from itertools import islice
from pathlib import Path

import pytest
import yaml
from helpers.data import ROOT
from oracle import BYTES, random_walk, vocabulary_of

import grammarx as gx
from grammarx.authoring.diagnostics import diagnose
from grammarx.authoring.sampling import samples

EXAMPLE = runpy.run_path(str(ROOT / "examples" / "database_sql.py"))
QUERIES = (ROOT / "tests" / "data" / "queries.sql").read_text().split("\n\n")


def parse_sql(text):
    """An authorizer that refuses everything stops SQLite before it looks up names."""
    with closing(sqlite3.connect(":memory:")) as database:
        database.set_authorizer(lambda *_: sqlite3.SQLITE_DENY)
        try:
            database.execute(text)
        except sqlite3.DatabaseError as error:
            if not str(error).startswith(("not authorized", "duplicate WITH", "no such window")):
                raise


CONSUMERS = {
    "arithmetic": lambda text: ast.parse(text, mode="eval"),
    "csv": lambda text: list(csv.reader(io.StringIO(text, newline=""), strict=True)),
    "json": json.loads,
    "python": ast.parse,
    "sql": parse_sql,
    "yaml": yaml.safe_load,
}

VALID = {
    "arithmetic": ["1", "-(2.5+.5)*3", "2 ** -1 // 4 % 3e-2", "( 1 )"],
    "csv": ["a", 'a,"b ""c"",\n",\r\n,,\n\n é ,""\n'],
    "json": ["-0.5E+3", ' {"a": [true, null, {}],\n"\\u00e9\\n\\/é": []}\n'],
    "sql": QUERIES,
    "yaml": [
        "a: 1",
        "# jobs\n---\nname: CI # short\non:\n  push:\n    branches: [main, 'v*']\n\njobs:\n"
        "    test:\n        steps:\n          - uses: a/b@v4\n            with: {depth: 0}\n"
        '          - run: |\n              make\n\n                test\n"a b": "\\t"\n',
        "- - 1\n  - -2.5\n- url: http://a.example/#top\n  when: 2024-02-29 10:00:00\n  no:\n-\n",
    ],
    "python": [
        "",
        "def f(a, /, b: int = 1, *c, d, **e) -> None:\n    return lambda *, k=1: (yield)",
        "a, (b, *c), d.e[1:, ::2] = x = *y, z\ndel (a, b[0])\nn: int = 0_1.e-3j\nif n: n @= 2",
        "async def f():\n  async with (a as b, c):\n    await g(x async for x in y if (z := x))\n",
        "try:\n    pass\nexcept* E as e:\n    raise F from e\nfinally:\n    x = \\\n  1  # done",
        "match p:\n    case [1, *r] | {'k': _, **r} if r:\n        match = case = 1\n"
        "    case P(0, y=a.b) as q: pass\n",
        "f\"{a!r:>{w}} {{}} {', '.join(str(x) for x in b[1:])} {'s' if n != 1 else ''}\" 'z'\n",
        "x = [\n    rb'\\d',  # bytes\n\n    '''a''b\n''',\n]\n",
    ],
}

INVALID = {
    "arithmetic": ["", " 1", "01", "1 2", "2 * * 3", "(1"],
    "csv": ['"a', '"a"b', 'a\rb,""x'],
    "json": ["", "01", "[1,]", "{a: 1}", '"\n"', '"\\x"'],
    "sql": [
        *("SELECTa", "SELECT from", "SELECT 1a", "SELECT 1--1)\n+", "ſelect 1", "SELECT a LIKE"),
        *("SELECT 1 FROM a ON 1", "SELECT 1 ORDER BY 1 UNION SELECT 2", "SELECT 1 table"),
    ],
    "yaml": ["a: b: c", "a: 1\n b: 2", "a: 1\n- b", "a: 2023-02-29", "a: =", "a: 0x_", "a: [b"],
    "python": [
        *(" x", "f() = 1", "a + 1 += 2", "f(a=1, b)", "def f(a=1, b): pass", "if = 1", "01"),
        *("b'é'", "'a' b'b'", "'\\xg'", "f'{a b}'", "(f'{a\n}')", "(*a)", "del *a", "1.real"),
        *("if a: b else: c", "if a:\n  b\n c", "try: a", "(a).b: int", '""""a"', "x\\\n"),
    ],
}


@pytest.mark.parametrize("name", CONSUMERS)
def test_verdicts_on_chosen_texts_are_the_consumers(name):
    grammar = gx.load(name)
    for text in VALID[name]:
        CONSUMERS[name](text)
        assert grammar.matches(text), text
    for text in INVALID[name]:
        with pytest.raises((SyntaxError, ValueError, csv.Error, sqlite3.Error, yaml.YAMLError)):
            CONSUMERS[name](text)
        assert not grammar.matches(text), text


@pytest.mark.parametrize("name", CONSUMERS)
def test_the_consumer_accepts_random_walks(name):
    """The tokens are scraps of the chosen texts, so walks reach deep rules and near misses."""
    rng = random.Random(0)
    corpus = " ".join(VALID[name] + INVALID[name])
    starts = [rng.randrange(len(corpus)) for _ in range(600)]
    scraps = {corpus[start : start + rng.randint(2, 8)] for start in starts}
    pieces = [*sorted({*scraps, *corpus.split(), "\x85", "\u2028"}), *BYTES._texts[:256]]
    automaton = gx.compile(gx.load(name), vocabulary_of(*pieces))
    for _ in range(50):
        CONSUMERS[name](random_walk(automaton, rng, max_tokens=30))


@pytest.mark.parametrize("name", CONSUMERS)
def test_the_consumer_accepts_samples(name):
    grammar = gx.load(name)
    texts = list(islice(samples(grammar, gx.compile(grammar, BYTES), random.Random(0), 60), 6))
    assert len(set(texts)) == len(texts)
    for text in texts:
        CONSUMERS[name](text)


@pytest.mark.parametrize("name", CONSUMERS)
def test_no_rule_is_unused_or_in_conflict(name):
    findings = [finding.message for finding in diagnose(gx.load(name))]
    assert [message for message in findings if "overlap" not in message] == []


def test_the_query_corpus_runs():
    with closing(EXAMPLE["open_database"]()) as database:
        assert sum(bool(database.execute(query).fetchall()) for query in QUERIES) > 5


@pytest.mark.parametrize("module", ["bisect", "contextlib", "json/decoder", "asyncio/locks"])
def test_python_accepts_the_standard_library(module):
    source = Path(sysconfig.get_path("stdlib"), f"{module}.py").read_text(encoding="utf-8")
    assert gx.load("python").matches(source)


def random_data(rng, depth):
    scalars = [None, True, -3, 2.5e-9, "", "two words", "é: #", "it's", '"a",b', "12", "- x"]
    if not depth or rng.random() < 0.3:
        return rng.choice(scalars)
    values = [random_data(rng, depth - 1) for _ in range(rng.randrange(4))]
    keys = ["name", "x-y", "on", "a b"]
    return values if rng.random() < 0.5 else dict(zip(keys, values, strict=False))


def test_what_the_libraries_write_is_accepted():
    rng = random.Random(0)
    for _ in range(40):
        data = [random_data(rng, 4), random_data(rng, 4)]
        assert gx.load("json").matches(json.dumps(data, indent=rng.choice([None, 2])))
        assert gx.load("yaml").matches(yaml.safe_dump(data, allow_unicode=rng.random() < 0.5))
        table = io.StringIO()
        csv.writer(table).writerows([data, [random_data(rng, 0), "line\nbreak"]])
        assert gx.load("csv").matches(table.getvalue())


def test_every_query_of_the_database_example_runs():
    with closing(EXAMPLE["open_database"]()) as database:
        database.execute('CREATE TABLE "group" ("a ""b""" REFERENCES orders (id), "from", é)')
        grammar = EXAMPLE["queries_of"](database)
        automaton, rng = gx.compile(grammar, BYTES), random.Random(0)
        for _ in range(100):
            database.execute(random_walk(automaton, rng, max_tokens=250)).fetchall()
    assert grammar.matches('SELECT "from" FROM "group";')
    assert not grammar.matches("SELECT total FROM customers;")


def chat(example_request, example_reply, request):
    turns = zip(
        ["user", "assistant", "user"], [example_request, example_reply, request], strict=True
    )
    return [{"role": role, "content": content} for role, content in turns]


def test_a_model_writes_sql_that_runs(smollm2):
    prompt = chat(
        "SQL for the name of all customers", "SELECT name FROM customers;", "Now their city"
    )
    with closing(EXAMPLE["open_database"]()) as database:
        free = smollm2.generate(prompt, gx.load("sql"), max_new_tokens=24).text
        assert database.execute(free).description
        assert "customers" in free
        restricted = EXAMPLE["write_query"](smollm2, database, "How many customers are there?")
        assert database.execute(restricted).fetchall()


def test_a_model_writes_python_that_parses(smollm2):
    prompt = chat(
        "Write a function that doubles a number.",
        "def double(x):\n    return x * 2",
        "Write a function that adds two numbers.",
    )
    code = smollm2.generate(prompt, gx.load("python"), max_new_tokens=32).text
    assert any(isinstance(node, ast.FunctionDef) for node in ast.parse(code).body), code

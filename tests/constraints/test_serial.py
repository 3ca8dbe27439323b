import builtins
import io
import json
import random
import re
from decimal import Decimal
from pathlib import Path

import pytest
from helpers import tools as defined
from lark.indenter import PythonIndenter

import grammarx as gx

GOLDEN = Path(__file__).parent.parent / "golden" / "format-1"
BLOCKS = r"""
start: "if" NAME ":" _NEWLINE _INDENT NAME _NEWLINE _DEDENT
NAME: /[a-z]+/
_NEWLINE: /\n */
%declare _INDENT _DEDENT
%ignore " "
"""
EXACT = {
    "type": "object",
    "properties": {"z": {"const": Decimal("0.1000000000000000000001")}, "a": {}},
}


def imported(_, name):
    return name, "pair: WORD WORD\nWORD: /[ab]/"


# name: (constraint, a text that it accepts, one that it rejects)
EXAMPLES = {
    "regex": (gx.Regex("é+\n", re.I), "Éé\n", "e\n"),
    "choice": (gx.Choice(["yes", ""]), "", "no"),
    "lark-import": (
        gx.Lark('top: pair "!"\n%import words.pair', start="top", import_paths=[imported]),
        "ab!",
        "a!",
    ),
    "lark-indenter": (
        gx.Lark(BLOCKS, parser="lalr", postlex=PythonIndenter(), max_ignored=2),
        "if x:\n  y\n",
        "if x:\ny\n",
    ),
    "gbnf": (gx.Gbnf('list ::= "[" list* "]"', start="list"), "[[][]]", "[[]"),
    "json-schema": (
        gx.JsonSchema(EXACT, whitespace="compact", extra_keys=False),
        '{"z":0.1000000000000000000001,"a":1}',
        '{"z":0.1}',
    ),
    "phrase": (gx.Phrase("ran", "fled", whole_word=False, ignore_case=True), "BRAND", "run"),
    "avoid": (gx.Avoid("cure", ignore_case=False), "Cure secure", "a cure"),
    "ordered": (gx.Ordered("one", gx.Phrase("two", "2")), "one 2", "two one"),
    "template": (
        gx.Template(["the", range(0, 2), "of", ""]),
        "the end of it",
        "the very end of it",
    ),
    "operators": (
        (gx.Until("</think>", max_tokens=9) + gx.Token("<|x|>") + "!" | "none") & gx.Avoid("bad"),
        "hm</think><|x|>!",
        "bad</think><|x|>!",
    ),
    "tools": (
        gx.Tools([defined.MCP, defined.GRAMMAR], "mistral", "required", parallel=True),
        '[TOOL_CALLS][{"name": "add", "arguments": 1+2}, {"name": "add", "arguments": 3}]',
        "No call.",
    ),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_golden_files_open_for_ever(name):
    constraint, valid, invalid = EXAMPLES[name]
    stored = (GOLDEN / f"{name}.json").read_text(encoding="utf-8")
    loaded = gx.from_json(stored)
    assert loaded == constraint
    assert hash(loaded) == hash(constraint)
    assert loaded.matches(valid)
    assert not loaded.matches(invalid)
    assert json.loads(constraint.to_json()) == json.loads(stored)


@pytest.mark.parametrize("name", ["json", "sql", "python", "arithmetic", "csv", "yaml"])
def test_bundled_grammars_round_trip(name):
    assert gx.from_json(gx.load(name).to_json()) == gx.load(name)


def test_types_and_functions_travel_as_their_schemas():
    text = '{"day": "2024-02-29", "room": "red", "seats": 2}'
    for typed in (gx.JsonSchema(defined.Meeting), gx.Tools(defined.ALL, "json")):
        assert gx.from_json(typed.to_json()) == typed
    assert gx.from_json(gx.JsonSchema(defined.Meeting).to_json())._value(text) == json.loads(text)
    tools = gx.from_json(gx.Tools(defined.ALL, "json").to_json())
    assert tools.parse(f'{{"name": "Meeting", "arguments": {text}}}')[0].arguments == json.loads(
        text
    )


def stored(node, version=1):
    return json.dumps({"grammarx": version, "constraint": node})


def edited(name, **fields):
    return stored(json.loads(EXAMPLES[name][0].to_json())["constraint"] | fields)


def test_loading_reads_no_file(tmp_path, monkeypatch):
    (tmp_path / "words.lark").write_text('pair: "secret"')
    (tmp_path / "s.json").write_text('{"const": "secret"}')
    (tmp_path / "g.gbnf").write_text('list ::= "secret"')
    monkeypatch.chdir(tmp_path)
    opened, real_open = [], io.open

    def recording_open(path, *arguments, **options):
        opened.append(Path(path).name)
        return real_open(path, *arguments, **options)

    monkeypatch.setattr(builtins, "open", recording_open)
    monkeypatch.setattr(io, "open", recording_open)
    references = ["s.json", str(tmp_path / "s.json"), (tmp_path / "s.json").as_uri()]
    for source in [
        edited("lark-import", imports={}),
        edited("lark-import", text="top: pair\n%import .words.pair", imports={}),
        edited("lark-import", text="words.lark"),
        edited("gbnf", text="g.gbnf"),
        edited("json-schema", schema="s.json"),
        *(edited("json-schema", schema=json.dumps({"$ref": target})) for target in references),
    ]:
        with pytest.raises(gx.GrammarxError):
            gx.from_json(source).matches("")
    assert not {"words.lark", "s.json", "g.gbnf"} & set(opened)


@pytest.mark.parametrize(
    ("source", "pointer", "message"),
    [
        ("{", None, "line 1, column 2"),
        ('{"type": "object"}', "", "version"),
        (stored({"type": "python"}), "/constraint/type", "not one of"),
        (edited("regex", flags=True), "/constraint/flags", "expected int, not true"),
        (edited("regex", extra=1), "/constraint", "'extra' does not belong"),
        (stored({"type": "token"}), "/constraint", "'name' is missing"),
        (edited("choice", options=["a", 1]), "/constraint/options/1", "expected str"),
        (edited("regex", pattern="("), None, "stored constraint at /constraint: "),
    ],
)
def test_malformed_data_says_where(source, pointer, message):
    with pytest.raises(gx.InvalidConstraintError, match=message) as caught:
        gx.from_json(source)
    assert caught.value.pointer == pointer


def test_a_later_version_is_refused_by_name():
    with pytest.raises(gx.UnsupportedError, match="format 3"):
        gx.from_json(stored({}, version=3))


def test_nesting_works_up_to_the_limit_and_is_an_error_past_it():
    constraint = gx.Regex("a")
    for level in range(gx.Limits().max_depth):
        constraint = constraint + "b" if level % 2 else constraint | "c"
    assert gx.from_json(constraint.to_json()).to_json() == constraint.to_json()
    for depth in (300, 100_000):
        node = '{"type":"any","parts":[' * depth + "]}" * depth
        with pytest.raises(gx.LimitError, match="max_depth"):
            gx.from_json(f'{{"grammarx":1,"constraint":{node}}}')
    with pytest.raises(gx.LimitError, match="max_source_bytes"):
        gx.from_json(gx.Choice(["a" * 1000]).to_json(), gx.Limits(max_source_bytes=100))


ODD_VALUES = [
    None,
    True,
    -1,
    2**70,
    1.5,
    "",
    "$id",
    "\ud800",
    "a b",
    [],
    [[]],
    [""],
    [0, 0],
    {},
    {"": 1},
]


def damaged(data, rng):
    """The same data with one value replaced, or one key or item left out."""
    if not isinstance(data, dict | list) or not data or rng.random() < 0.1:
        return rng.choice(ODD_VALUES)
    copy = data.copy()
    key = rng.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    if rng.random() < 0.1:
        del copy[key]
    else:
        copy[key] = damaged(copy[key], rng)
    return copy


@pytest.mark.parametrize("name", EXAMPLES)
def test_damaged_data_is_refused_or_still_round_trips(name):
    rng = random.Random(name)
    node = json.loads(EXAMPLES[name][0].to_json())["constraint"]
    for _ in range(150):
        try:
            constraint = gx.from_json(stored(damaged(node, rng)))
            constraint.matches("a")
        except gx.GrammarxError:
            continue
        assert gx.from_json(constraint.to_json()) == constraint

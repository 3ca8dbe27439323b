"""XGrammar's structural tags and EBNF, beside that engine where it is installed."""

import json
import pickle
import random

import pytest
from dialect_examples import EBNF, TAGS, schema, tag, text
from helpers.random_tags import TEXTS, accepted_by_xgrammar, random_format
from oracle import BYTES, passes, random_walk
from pydantic import BaseModel

import grammarx as gx
from grammarx.constraints.queries import for_generation

EXAMPLES = {
    **{f"tag: {name}": (gx.StructuralTag, *example) for name, example in TAGS.items()},
    **{
        f"ebnf: {name}": (lambda text: gx.Gbnf(text, dialect="xgrammar"), *example)
        for name, example in EBNF.items()
    },
}
examples = pytest.mark.parametrize(
    ("make", "source", "accepted", "refused"), EXAMPLES.values(), ids=EXAMPLES
)


@examples
def test_examples(make, source, accepted, refused):
    constraint = make(source)
    automaton = gx.compile(constraint, BYTES)
    for each in accepted + refused:
        assert constraint.matches(each) == (each in accepted), each
        assert passes(automaton, each.encode()) == (each in accepted), each
    assert constraint.matches(random_walk(automaton, random.Random(0), max_tokens=12))
    assert all(map(for_generation(constraint).matches, accepted))
    assert gx.from_json(constraint.to_json()) == constraint
    assert pickle.loads(pickle.dumps(constraint)) == constraint


@examples
def test_xgrammar_agrees_on_the_examples(make, source, accepted, refused):
    peer = pytest.importorskip("xgrammar")
    if isinstance(source, str):
        grammar = peer.Grammar.from_ebnf(source)
    else:
        grammar = peer.Grammar.from_structural_tag({"type": "structural_tag", "format": source})
    compiled = peer.GrammarCompiler(peer.TokenizerInfo([]), max_threads=1).compile_grammar(grammar)
    for each in accepted + refused:
        matcher = peer.GrammarMatcher(compiled, terminate_without_stop_token=True)
        assert (matcher.accept_string(each) and matcher.is_terminated()) == (each in accepted), each
    printed = str(grammar)
    if "minimax[>[<" not in printed and "body_rule_id" not in printed:
        assert all(map(gx.Gbnf(printed, dialect="xgrammar").matches, accepted)), printed


def test_random_tags_beside_xgrammar():
    pytest.importorskip("xgrammar")
    equal = 0
    for seed in range(60):
        data = random_format(random.Random(seed))
        ours, theirs = (
            set(filter(gx.StructuralTag(data).matches, TEXTS)),
            accepted_by_xgrammar(data),
        )
        assert ours >= theirs, data
        equal += ours == theirs
    assert equal >= 59  # XGrammar overlooks a trigger that lies inside another.


class City(BaseModel):
    name: str


@pytest.mark.parametrize("given", [City, City.model_json_schema(), '{"type": "object"}'])
def test_the_legacy_form(given):
    structures = [{"begin": "<f=go>", "schema": given, "end": "</f>"}]
    legacy = gx.StructuralTag(
        {"type": "structural_tag", "structures": structures, "triggers": ["<f="]}
    )
    assert legacy.matches('Off we go. <f=go>{"name": "Oslo"}</f>')
    assert not legacy.matches("<f=go>Oslo</f>")


def test_it_takes_text_a_file_and_xgrammars_object(tmp_path):
    data = {"type": "structural_tag", "format": tag("(", text("é"), ")")}
    path = tmp_path / "tag.json"
    path.write_text(json.dumps(data, indent=1), encoding="utf-8-sig", newline="\r\n")
    assert gx.StructuralTag(path) == gx.StructuralTag(json.dumps(data)) == gx.StructuralTag(data)
    assert gx.load(path) == gx.StructuralTag(data)
    peer = pytest.importorskip("xgrammar")
    assert gx.StructuralTag(peer.StructuralTag.from_json(data)).matches("(é)")


@pytest.mark.parametrize(
    "data",
    [
        {"structures": [{"begin": "<f>", "schema": {}, "end": "</f>"}], "triggers": ["<f"]},
        {"format": text("a")},
        {"begin": "(", "content": text("a"), "end": ")"},
        text("a"),
    ],
)
def test_a_file_with_a_tag_is_not_taken_for_a_schema(data, tmp_path):
    path = tmp_path / "tag.json"
    path.write_text(json.dumps(data))
    assert gx.load(path) == gx.StructuralTag(data)


def test_a_schema_holds_in_any_order():
    loose = gx.StructuralTag(schema(any_order=True))
    assert loose.matches('{"days": 1, "city": ""}')
    assert not loose.matches('{"days": 1}')
    assert not loose.matches('{"city": "", "city": ""}')


def test_whitespace_is_bounded_for_generation():
    spacious = "<parameter=city>a</parameter>" + " " * 100
    constraint = gx.StructuralTag(schema("qwen_xml"))
    assert constraint.matches(spacious)
    assert not gx.from_json(for_generation(constraint).to_json()).matches(spacious)


def test_it_combines():
    call = gx.StructuralTag(tag("<f>", schema(), "</f>"))
    assert (gx.Until("!") + (call | "no")).matches('Go!<f>{"city": ""}</f>')
    assert not (call & gx.Avoid("Rome")).matches('<f>{"city": "Rome"}</f>')
    assert (call & gx.Avoid("Rome")).matches('<f>{"city": "Oslo"}</f>')


@pytest.mark.parametrize(
    ("data", "pointer", "words"),
    [
        ({"type": "poem"}, "/format", "not one of"),
        ({"type": "or", "elements": []}, "/format/elements", "empty"),
        ({"type": "or", "elements": [text(1)]}, "/format/elements/0/value", "a string"),
        ({"type": "tag", "begin": "a", "end": "b"}, "/format", "'content' is missing"),
        ({**text("a"), "colour": "red"}, "/format", "'colour' is not known"),
        ({"type": "repeat", "min": 3, "max": 2, "content": text("a")}, "/format", "less than"),
        ({"type": "regex", "pattern": "("}, "/format/pattern", "never closed"),
        ({"type": "grammar", "grammar": "root ::= a"}, "/format/grammar", "not defined"),
        ({"type": "token", "token": -1}, "/format/token", "negative"),
        (schema("yaml"), "/format/style", "not one of"),
        ({"json_schema": {"minimum": "a"}}, "/format/json_schema/minimum", "minimum"),
        ({"triggers": ["x"], "tags": [tag("a", text(""), "")]}, "/format/tags/0", "one trigger"),
    ],
)
def test_faults_are_placed(data, pointer, words):
    with pytest.raises(gx.InvalidConstraintError, match=words) as caught:
        gx.compile(gx.StructuralTag({"type": "structural_tag", "format": data}), BYTES)
    assert caught.value.pointer == pointer


def test_limits():
    deep = text("a")
    for _ in range(20):
        deep = {"type": "optional", "content": deep}
    with pytest.raises(gx.LimitError, match="max_depth"):
        gx.compile(gx.StructuralTag(deep), BYTES, gx.Limits(max_depth=10))
    with pytest.raises(gx.LimitError, match="max_source_bytes"):
        gx.compile(gx.StructuralTag(deep), BYTES, gx.Limits(max_source_bytes=10))
    with pytest.raises(gx.LimitError, match="max_depth"):
        gx.StructuralTag('{"content":' * 100_000)

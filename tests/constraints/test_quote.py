"""`Quote`, against a search of every piece of the source."""

import pickle
import random
import re
from pathlib import Path

import pytest
from oracle import BYTES, passes, random_walk

import grammarx as gx
from grammarx.constraints.quote import Quote, source_span, with_prompt

GOLDEN = Path(__file__).parent.parent / "golden" / "format-2"


def places(source, piece, whole_word):
    def splits_a_word(position):
        return position > 0 and re.fullmatch(r"\w\w", source[position - 1 : position + 1])

    starts = [start for start in range(len(source)) if source.startswith(piece, start)]
    return [
        start
        for start in starts
        if not (whole_word and (splits_a_word(start) or splits_a_word(start + len(piece))))
    ]


@pytest.mark.parametrize("whole_word", [False, True])
@pytest.mark.parametrize("unique", [False, True])
def test_every_piece_of_random_sources(whole_word, unique):
    rng = random.Random(0)
    for _ in range(25):
        # The dash and the script letter share their first byte, and only one is part of a word.
        source = "".join(rng.choices("aab  é—ℓ🐈", k=rng.randint(1, 14)))
        quote = Quote(source, whole_word, unique, rng.choice([None, 3, 14]))
        pieces = {source[i:j] for j in range(len(source) + 1) for i in range(j)}
        valid = {
            piece
            for piece in pieces
            if places(source, piece, whole_word)
            and (not unique or len(places(source, piece, False)) == 1)
            and len(piece) <= (quote.max_length or 14)
        }
        for text in {"", *pieces, *(piece + "a" for piece in pieces)}:
            assert quote.matches(text) == (text in valid), (source, text)
        if valid:
            automaton = gx.compile(quote, BYTES)
            assert random_walk(automaton, rng, 8, check_masks=True) in valid
            for piece in valid:
                assert passes(automaton, piece.encode())
                start = places(source, piece, whole_word)[0]
                assert quote.locate(piece) == (start, start + len(piece))


def test_words_without_spaces_and_words_with_vowel_signs():
    assert Quote("東京は大きい").matches("京は")
    assert Quote("यह किताब है").matches("किताब")
    assert not Quote("यह किताब है").matches("ताब")


def test_the_value_has_its_offsets():
    value = ("Says: " + Quote("concat the cat"))._value("Says: cat")
    for each in (value, pickle.loads(pickle.dumps(value))):
        assert (each, each.start, each.end) == ("cat", 11, 14)
    with pytest.raises(gx.InvalidInputError, match="not a quote"):
        Quote("concat").locate("cat")


def test_a_field_has_its_offsets():
    schema = {"properties": {"a": {"type": "array"}, "b": {"type": "string"}}}
    constraint = gx.JsonSchema(schema, fields={"/a/*": Quote("one two") & gx.Avoid("one")})
    assert source_span(constraint, "/a/3", "two") == (4, 7)
    assert source_span(constraint, "/b", "two") is None


def test_the_source_can_come_from_the_prompt():
    chat = [{"role": "user", "content": "one two"}, {"role": "assistant", "content": "three"}]
    listed = gx.JsonSchema(list[str], fields={"/*": Quote()})
    assert with_prompt(listed, chat).matches('["two"]')
    assert not with_prompt(listed, chat).matches('["three"]')
    assert with_prompt(Quote(unique=True) | "none", "a b") == Quote("a b", unique=True) | "none"
    assert with_prompt(Quote("own"), "a b") == Quote("own")
    with pytest.raises(gx.InvalidConstraintError, match="no source"):
        listed.matches("[]")


@pytest.mark.parametrize(
    "arguments",
    [("",), (b"a",), ("a\ud800",), ("a", 1), ("a", True, None), ("a", True, False, 0)],
)
def test_bad_arguments(arguments):
    with pytest.raises(gx.InvalidConstraintError):
        Quote(*arguments)


def test_a_source_past_the_limit_is_refused():
    with pytest.raises(gx.LimitError, match="max_source_bytes"):
        gx.compile(Quote("a" * 101), BYTES, gx.Limits(max_source_bytes=100))


def test_the_stored_form_opens():
    loaded = gx.from_json((GOLDEN / "quote.json").read_text(encoding="utf-8"))
    assert loaded == Quote("to be or not to be", unique=True, max_length=9)
    assert gx.from_json(loaded.to_json()) == loaded
    assert loaded.matches("or not")
    assert not loaded.matches("to be")

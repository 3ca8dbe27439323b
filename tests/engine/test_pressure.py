"""A sequence that has started finishes, whatever the constraint. Costs are counted as work."""

import functools
import json
import operator
import random
import re

import pytest
from helpers.counters import counting
from helpers.schema_oracle import is_valid
from helpers.walks import BANNED, feed, smallest_budget, walk
from mixed_constraints import CONSTRAINTS, awkward_vocabulary
from oracle import BYTES, allowed, random_walk, reference_allowed, vocabulary_of
from tokenizers_for_tests import llama3

import grammarx as gx

STRING = {"type": "string"}
UNIQUE = {"type": "array", "items": STRING, "uniqueItems": True}
PIECES = vocabulary_of(
    *(bytes([byte]) for byte in range(32, 127)), '","', '":"', '"}', "aaaa", '"]'
)


def words(count):
    """Distinct, of four to seven letters."""
    rng, found = random.Random(0), {}
    while len(found) < count:
        found["".join(rng.choices("bcdefghijklmnopqrstuvwxyz", k=rng.randint(4, 7)))] = None
    return list(found)


def any_order(keys):
    schema = {"type": "object", "properties": dict.fromkeys(keys, STRING), "required": keys}
    return gx.JsonSchema(schema, any_order=True)


def all_of(subject, phrases):
    return functools.reduce(operator.and_, map(gx.Phrase, phrases), subject)


def work_to_feed(constraint, value, spare=5):
    vocabulary = vocabulary_of(*PIECES._texts[:-1])  # with no tables yet
    tokens = vocabulary.split(json.dumps(value, separators=(",", ":")).encode())
    with counting() as done:
        feed(gx.compile(constraint, vocabulary).matcher(len(tokens) + spare), tokens)
    return done["work"]


GROWING = {
    "keys": lambda n: (
        gx.JsonSchema({"type": "object", "additionalProperties": {"type": "integer"}}),
        dict.fromkeys(words(n), 1),
    ),
    "unique items": lambda n: (gx.JsonSchema(UNIQUE | {"minItems": n}), words(n)),
    "minLength": lambda n: (gx.JsonSchema(STRING | {"minLength": 5 * n}), "word " * n),
    "any order": lambda n: (any_order(words(n)), dict.fromkeys(words(n)[::-1], "ab")),
}


@pytest.mark.parametrize("name", GROWING)
@pytest.mark.usefixtures("usual_caches")
def test_work_near_the_end_of_a_budget_grows_linearly(name):
    small, large = (work_to_feed(*GROWING[name](size)) for size in (30, 300))
    assert large < 15 * small


def test_unique_strings_need_no_more_than_real_words_do():
    vocabulary, encode = llama3()
    automaton = gx.compile(gx.JsonSchema(UNIQUE | {"minItems": 100}), vocabulary)
    needed = smallest_budget(automaton)
    assert needed < 301
    assert len(set(json.loads(walk(automaton, needed, random.Random(0)).text))) == 100
    tokens = encode(json.dumps([f"item {number}" for number in range(100)]))
    feed(automaton.matcher(len(tokens) + 2), tokens)


@pytest.mark.parametrize("side", [None, gx.Avoid("a", "b", "ab"), gx.Phrase("bc")], ids=repr)
@pytest.mark.parametrize(
    "schema",
    [
        UNIQUE | {"minItems": 12},
        {"type": "array", "items": {"type": ["integer", "string"]}, "uniqueItems": True}
        | {"minItems": 11, "maxItems": 13},
        {"type": "object", "properties": dict.fromkeys(words(11), STRING), "required": words(10)},
        {"type": "object", "properties": {"c": STRING}, "required": ["c"], "minProperties": 11},
    ],
    ids=["strings", "scalars", "members", "keys"],
)
def test_masks_equal_the_reference_while_many_entries_are_missing(schema, side):
    constraint, rng = gx.JsonSchema(schema, any_order=True), random.Random(0)
    automaton = gx.compile(constraint & side if side else constraint, PIECES)
    for spare in (0, 6):
        text = random_walk(automaton, rng, smallest_budget(automaton) + spare, check_masks=True)
        assert is_valid(schema, text), text


def test_a_token_that_ends_a_key_is_judged_with_that_key_taken():
    # The ban rules out the usual spare key, and the next one is the key that the token writes.
    schema = {"minProperties": 3, "propertyNames": {"pattern": "^[ab]{1,3}$"}, "type": "object"}
    vocabulary = vocabulary_of(*'{}":,ab0', "ab", '":0', 'a":0,"')
    automaton = gx.compile(gx.JsonSchema(schema) & gx.Avoid("b"), vocabulary)
    tokens = vocabulary.split(b'{"ba":0,"a":0,"a')
    for spare in range(4, 9):
        matcher = automaton.matcher(len(tokens) + spare).after(tokens)
        assert allowed(matcher) == reference_allowed(matcher)


def most_work_in_a_step(matcher, tokens):
    most = 0
    for token in tokens:
        with counting() as done:
            assert token in allowed(matcher)
            assert matcher.accept(token)
        most = max(most, done["work"])
    return most


@pytest.mark.parametrize("required", [0, 60], ids=["optional", "required"])
@pytest.mark.parametrize("extra_keys", [False, True])
def test_masks_equal_the_reference_among_many_keys_in_any_order(required, extra_keys):
    rng = random.Random(required)
    keys = list({"".join(rng.choices("abc", k=rng.randint(1, 5))): None for _ in range(200)})
    values = [STRING, {"const": "a" * 30}, {"type": "integer"}, False]
    properties = {key: rng.choice(values[: 3 + (i >= required)]) for i, key in enumerate(keys)}
    schema = {"type": "object", "properties": properties, "required": keys[:required]}
    schema["maxProperties"] = required + 10
    constraint = gx.JsonSchema(schema, any_order=True, extra_keys=extra_keys, whitespace="compact")
    vocabulary = vocabulary_of(*'abc{}":,01', *keys[::2], 'a":', 'bc"', ',"', '","', ',"a')
    automaton = gx.compile(constraint, vocabulary)
    for spare in (0, 60):
        text = random_walk(automaton, rng, smallest_budget(automaton) + spare, check_masks=True)
        assert is_valid(schema, text), text


def test_making_up_a_key_is_cheap_where_few_short_texts_are_keys():
    schema = {"type": "object", "patternProperties": {"^.*$": {"minItems": 1}}}
    automaton = gx.compile(gx.JsonSchema(schema), BYTES)
    assert most_work_in_a_step(automaton.matcher(8), b'{"a":1}') < 50_000


def test_a_recursive_object_beside_a_shorter_one_has_a_plan():
    leaf = {"type": "object", "properties": {"a": {"const": 1}}, "required": ["a"]}
    branch = {"type": "object", "additionalProperties": {"$ref": "#"}, "minProperties": 1}
    schema = {"anyOf": [leaf, branch]}
    automaton = gx.compile(gx.JsonSchema(schema), PIECES)
    for seed in range(5):
        text = random_walk(automaton, random.Random(seed), smallest_budget(automaton) + 4 * seed)
        assert is_valid(schema, text), text


ADD = "def add(a, b):\n    total = a + b\n    return total\n"


@pytest.mark.parametrize("side", [None, gx.Avoid(BANNED)], ids=["alone", "bans"])
@pytest.mark.parametrize(
    ("name", "text"), [("python", ADD), ("python", "if a:\n b\n"), ("sql", "SELECT a FROM t")]
)
@pytest.mark.usefixtures("usual_caches")
def test_no_step_of_a_large_grammar_takes_much_work_in_a_small_budget(name, text, side):
    vocabulary, encode = llama3()
    automaton = gx.compile(gx.load(name) & side if side else gx.load(name), vocabulary)
    tokens = encode(text)
    assert most_work_in_a_step(automaton.matcher(len(tokens) + 1), tokens) < 500_000


@pytest.mark.usefixtures("usual_caches")
def test_a_grammar_under_a_ban_makes_its_first_mask_as_it_compiles():
    matcher = gx.compile(gx.load("sql") & gx.Avoid(BANNED), llama3()[0]).matcher()
    with counting() as done:
        assert allowed(matcher)
    assert (done["known_masks"], done["masks"]) == (1, 0)


@pytest.mark.usefixtures("usual_caches")
def test_a_comment_that_may_end_the_text_is_cheap_under_a_ban():
    vocabulary, encode = llama3()
    grammar = gx.Lark('start: "x"\n%ignore /#[^\\n]*/\n%ignore "\\n"', parser="lalr")
    automaton = gx.compile(grammar & gx.Avoid(BANNED), vocabulary)
    matcher = automaton.matcher().after(encode("x# a"))
    with counting() as done:
        allowed(matcher)
    assert done["cut_nodes"] < 10_000


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "array", "items": STRING},
        {"type": "array", "items": STRING | {"maxLength": 20}},
        {"type": "object", "properties": {"n": {"type": "integer"}, "text": STRING}},
    ],
)
def test_twenty_phrases_fit_inside_a_schema(schema):
    automaton = gx.compile(all_of(gx.JsonSchema(schema), words(20)), PIECES)
    for spare in (0, 20):
        text = random_walk(automaton, random.Random(spare), smallest_budget(automaton) + spare)
        assert is_valid(schema, text), text
        assert set(words(20)) <= set(re.findall(r"\w+", re.sub(r"\\.", " ", text))), text


def test_twenty_phrases_may_come_in_any_order_and_any_string():
    automaton = gx.compile(all_of(gx.JsonSchema(list[str]), words(20)), PIECES)
    shuffled = random.Random(1).sample(words(20), 20)
    text = json.dumps([" and ".join(shuffled[:7]), "so", *shuffled[7:]])
    feed(automaton.matcher(len(text) + 5), PIECES.split(text.encode()))


DIGITS = {"type": "array", "items": {"type": "integer", "minimum": 1, "maximum": 5}}
TWO_LETTERS = {"type": "array", "items": STRING | {"pattern": "^[ab]{2}$"}}


@pytest.mark.parametrize(
    ("schema", "side", "available"),
    [
        (DIGITS, gx.Avoid("1", "2"), 3),
        (TWO_LETTERS, gx.Avoid("aa"), 3),
        ({"type": "array", "items": STRING}, gx.Regex(r'\[("(foo|bar|x)",?)*\]'), 3),
        (DIGITS, gx.Regex(r"\[[1-3],1\]"), 2),
    ],
)
def test_a_side_that_leaves_few_distinct_items_is_no_dead_end(schema, side, available):
    def unique(least):
        full = schema | {"uniqueItems": True, "minItems": least}
        return full, gx.JsonSchema(full, whitespace="compact") & side

    with pytest.raises(gx.EmptyLanguageError):
        gx.compile(unique(available + 1)[1], PIECES)
    full, constraint = unique(available)
    automaton, rng = gx.compile(constraint, PIECES), random.Random(0)
    for budget in (1, 30, 1000) * 4:
        text = random_walk(automaton, rng, budget, check_masks=budget == 30)
        assert is_valid(full, text), text
        assert constraint.matches(text)


@pytest.mark.parametrize(
    "constraint",
    [
        *(CONSTRAINTS[name] for name in ("nested", "unique strings", "keywords")),
        CONSTRAINTS["nested"] & gx.Avoid("a", "bc"),
    ],
    ids=["nested", "unique strings", "keywords", "bans"],
)
def test_a_step_that_passes_the_work_limit_falls_back_on_the_plan(constraint):
    overruns = 0
    # With many tokens, a mask takes more work than compiling does.
    few = awkward_vocabulary(constraint, 0)._texts[:-1]
    pieces = sorted({*few, *(first + second for first in few for second in few)})
    for max_work in (int(300 * 1.8**step) for step in range(10)):
        try:
            automaton = gx.compile(constraint, vocabulary_of(*pieces), gx.Limits(max_work=max_work))
            automaton.matcher(30)
        except gx.LimitError:
            continue
        done = walk(automaton, 30, random.Random(max_work))
        assert done.text is not None
        assert constraint.matches(done.text)
        overruns += done.overruns
    assert overruns > 0


def test_a_terminal_too_large_to_explore_is_avoided_under_a_budget():
    grammar = gx.Lark('start: "c" ("c" | "d" X "c")\nX: /(a|b)*a(a|b){30}/')
    automaton = gx.compile(grammar, vocabulary_of(*"abcd"), gx.Limits(max_work=100_000))
    free, budgeted = automaton.matcher(), automaton.matcher(50)
    assert free.accept(2)
    with pytest.raises(gx.LimitError):
        allowed(free)
    assert budgeted.accept(2)
    assert allowed(budgeted) == reference_allowed(budgeted) == [2]
    assert budgeted.overruns > 0
    assert budgeted.completion() == b"c"
    assert budgeted.accept(2)
    assert budgeted.accept(4)


def four_substrings(rng):
    texts = ("".join(rng.choices("abc", k=rng.randint(2, 4))) for _ in range(4))
    return functools.reduce(operator.and_, (gx.Regex(f"[abc ]*{text}[abc ]*") for text in texts))


@pytest.mark.parametrize("name", [*CONSTRAINTS, *range(20)])
def test_a_budgeted_mask_does_not_depend_on_what_is_cached(name):
    rng = random.Random(name)
    constraint = CONSTRAINTS.get(name) or four_substrings(rng)
    pieces = awkward_vocabulary(constraint, 0)._texts[:-1]
    cold, warm = (gx.compile(constraint, vocabulary_of(*pieces)) for _ in range(2))
    budget = smallest_budget(cold) + rng.randint(0, 3)
    for _ in range(6):
        random_walk(warm, rng, budget + rng.randint(0, 20))
    assert smallest_budget(warm) == smallest_budget(cold)
    first, second = cold.matcher(budget), warm.matcher(budget)
    while not first.is_finished:
        assert allowed(first) == allowed(second)
        token = rng.choice(allowed(first))
        assert first.accept(token) == second.accept(token)


ORDER = {
    "type": "object",
    "properties": {
        "id": STRING | {"format": "uuid"},
        "note": STRING | {"maxLength": 40},
        "tags": UNIQUE | {"minItems": 2},
        "login": {"type": "object", "required": ["password"]},
    },
    "required": ["id", "tags"],
}


@pytest.mark.parametrize("banning", [False, True])
@pytest.mark.parametrize(
    "make",
    [
        lambda: gx.JsonSchema(ORDER),
        lambda: gx.JsonSchema(ORDER, any_order=True),
        lambda: gx.Tools([{"name": "order", "parameters": ORDER}], "hermes", "required"),
        lambda: gx.load("arithmetic"),
        lambda: gx.load("csv"),
    ],
    ids=["schema", "any order", "tools", "arithmetic", "csv"],
)
def test_a_slice_of_the_soak(make, banning):
    vocabulary, encode = llama3()
    constraint = make() & gx.Avoid(BANNED) if banning else make()
    automaton, rng = gx.compile(constraint, vocabulary), random.Random(0)
    for spare in (0, 8, 24):
        done = walk(automaton, smallest_budget(automaton) + spare, rng, encode(" ".join(BANNED)))
        assert done.text is not None
        assert constraint.matches(done.text), done.text
        assert not done.overruns


def overlapping_keys(letters):
    """Each subset of the letters makes a class of keys, with its own values."""
    patterns = {letter: {"not": {"const": place}} for place, letter in enumerate(letters)}
    schema = {"type": "object", "patternProperties": patterns, "required": [letters]}
    return gx.JsonSchema(schema | {"additionalProperties": {"type": "null"}})


@pytest.mark.parametrize("spare", [None, 0, 4, 9])
@pytest.mark.parametrize("banning", [False, True])
def test_key_classes_that_share_a_walk_give_exact_masks(banning, spare):
    rng = random.Random(spare or 0)
    pieces = {"".join(rng.choices('abcx":,0}', k=rng.randint(2, 5))) for _ in range(300)}
    vocabulary = vocabulary_of(*PIECES._texts[:-1], *sorted(pieces), '{"')
    constraint = overlapping_keys("abc")
    automaton = gx.compile(constraint & gx.Avoid("ab") if banning else constraint, vocabulary)
    budget = None if spare is None else smallest_budget(automaton) + spare
    with counting() as done:
        for _ in range(5):
            matcher = automaton.matcher(budget)
            assert matcher.accept(vocabulary.size - 2)
            for _ in range(12):
                tokens = allowed(matcher)
                assert tokens == reference_allowed(matcher)
                assert matcher.accept(rng.choice(tokens))
                if matcher.is_finished:
                    break
    assert done["joint_walks"] > 0


def test_32_key_classes_walk_a_real_vocabulary_once():
    vocabulary, encode = llama3()
    matcher = gx.compile(overlapping_keys("nopqr"), vocabulary).matcher(12)
    assert all(map(matcher.accept, encode('{"')))
    with counting() as done:
        allowed(matcher)
    assert done["joint_walks"] == 1
    assert done["work"] < 500_000  # a walk for each class takes 1,500,000


def test_a_space_before_a_unique_item_does_not_have_every_word_tried():
    vocabulary, encode = llama3()
    matcher = gx.compile(
        gx.JsonSchema({"type": "array", "uniqueItems": True}), vocabulary
    ).matcher()
    assert all(map(matcher.accept, encode('["a",')))
    with counting() as done:
        allowed(matcher)
    assert done["single_tokens"] < 1000  # over 4,000 start with " t", " f" or " n"

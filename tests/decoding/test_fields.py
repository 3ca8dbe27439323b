"""What a result says about itself: its fields, its warning, and each token's probability."""

import json
import math
import pickle
import random
import warnings

import pytest
from helpers.scripted_model import logprob_of, random_model, speller
from pydantic import BaseModel

import grammarx as gx
from grammarx.decoding.values import json_values


class Receipt(BaseModel):
    shop: str
    total: float


RECEIPT = gx.JsonSchema(Receipt, whitespace="spaced")
TEXT = '{"shop": "Café", "total": 15.25}'
SEARCHES = [{}, {"num_beams": 2}, {"check": lambda *_: True}, {"temperature": 1, "particles": 4}]


def flagged(result, flag):
    return [pointer for pointer, field in result.fields.items() if getattr(field, flag)]


def random_json(rng, depth=0):
    texts = ["", "a/b", "~", 'q"[', "é\\", "{"]
    kind = rng.randrange(5 if depth < 3 else 3)
    if kind == 3:
        return [random_json(rng, depth + 1) for _ in range(rng.randrange(3))]
    if kind == 4:
        return {key: random_json(rng, depth + 1) for key in rng.sample(texts, rng.randrange(4))}
    return rng.choice([texts, [0, -1.5e30, 7], [True, None]][kind])


def pointed(value, pointer=""):
    yield pointer, value
    items = value.items() if isinstance(value, dict) else ()
    for key, item in enumerate(value) if isinstance(value, list) else items:
        yield from pointed(item, f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}")


def test_every_value_is_found_at_its_pointer():
    rng = random.Random(0)
    for _ in range(300):
        value = random_json(rng)
        text = json.dumps(value, indent=rng.choice([None, 1]), ensure_ascii=False).encode()
        found = {p: json.loads(text[s.start : s.end]) for p, s in json_values(text, 0).items()}
        assert list(found.items()) == list(pointed(value))


@pytest.mark.parametrize("options", SEARCHES)
def test_a_field_has_its_span_and_its_own_probability(options):
    llm = speller({TEXT: 0.75, TEXT.replace("15", "16"): 0.25})
    result = llm.generate("The", RECEIPT, seed=0, **options)
    shop, total = result.fields["/shop"], result.fields["/total"]
    assert result.text[slice(*shop.span)] == '"Café"'
    assert shop.logprob == pytest.approx(0, abs=1e-3)
    chance = {"15.25": 0.75, "16.25": 0.25}[result.text[slice(*total.span)]]
    assert total.logprob == pytest.approx(math.log(chance), abs=1e-3)
    assert result.fields[""].logprob == pytest.approx(result.logprob)
    assert not flagged(result, "overruled") + flagged(result, "budget_shaped")
    with warnings.catch_warnings(action="error"):
        assert result.value.shop == "Café"
    assert pickle.loads(pickle.dumps(result)).fields == result.fields


@pytest.mark.parametrize("options", SEARCHES[:3])
def test_the_warning_names_the_number_that_the_budget_cut(options):
    result = speller({TEXT: 1}).generate("The", RECEIPT, len(TEXT.encode()) - 3, **options)
    with pytest.warns(gx.BudgetWarning, match="'/total'") as caught:
        assert result.value == Receipt(shop="Café", total=1)
    assert caught[0].message.fields == ("/total",)
    assert caught[0].filename == __file__
    assert not flagged(result, "overruled")


def test_a_list_that_the_budget_cut_is_named_and_its_items_are_not():
    llm = speller({'{"a": [1, 2, 3]}': 1})
    result = llm.generate("The", gx.JsonSchema(dict[str, list[int]], whitespace="spaced"), 14)
    assert result.text == '{"a": [1, 2]}'
    assert flagged(result, "budget_shaped") == ["", "/a"]


@pytest.mark.parametrize(
    ("wanted", "overruled"),
    [
        ('{"n": 15.5}', ["", "/n"]),
        ('{"n": "15"}', ["", "/n"]),
        ('{"n": 15\n}', []),
        ('{"n": 15} That is all.', []),
    ],
)
def test_layout_and_talk_overrule_no_value(wanted, overruled):
    llm = speller({wanted: 0.9, '{"n": 15}': 0.1})
    schema = {"properties": {"n": {"type": "integer"}}, "required": ["n"], "type": "object"}
    result = llm.generate("The", gx.JsonSchema(schema, whitespace="spaced", extra_keys=False))
    assert result.text == '{"n": 15}'
    assert flagged(result, "overruled") == overruled


@pytest.mark.parametrize(("wanted", "overruled"), [("57 + 3 = 60", [""]), ("57.", [])])
def test_the_first_number_of_a_sum_is_not_taken_for_the_models_answer(wanted, overruled):
    result = speller({wanted: 0.9, "57": 0.1}, words=["+"]).generate("The", int)
    assert (result.text, flagged(result, "overruled")) == ("57", overruled)


def test_fields_follow_the_value_through_operators_and_tools():
    def weather(city: str):
        """The weather."""

    tools = gx.Tools([weather], format="hermes", choice="required", parallel=False)
    call = '<tool_call>\n{"name": "weather", "arguments": {"city": "Oslo"}}\n</tool_call>'
    for constraint, text, pointer, value in [
        (gx.Until("!") + RECEIPT, 'é {"shop": 1}!' + TEXT, "/total", "15.25"),
        (RECEIPT + ";" + gx.JsonSchema(int), TEXT + ";7", "/1", "7"),
        ("none" | (RECEIPT & gx.Avoid("pub")), TEXT, "/shop", '"Café"'),
        (tools, call, "/0/arguments/city", '"Oslo"'),
    ]:
        result = speller({text: 1}).generate("The", constraint)
        assert result.text[slice(*result.fields[pointer].span)] == value


def test_plain_text_is_one_field():
    llm = speller({"1234": 0.9, "12": 0.1})
    assert flagged(llm.generate("The", gx.Regex("[0-9]{2}")), "overruled") == [""]
    assert flagged(llm.generate("The", gx.Regex("[0-9]+")), "overruled") == []
    assert flagged(llm.generate("The", None, 2), "budget_shaped") == [""]


@pytest.mark.parametrize("options", SEARCHES)
def test_each_token_has_its_probability_and_its_likeliest_rivals(options):
    llm = random_model(["a", "b", "c"])
    result = llm.generate("The", gx.Regex(" [ab] c c [abc]"), logprobs=2, **options)
    assert b"".join(token.data for token in result.logprobs).decode() == result.text
    for at, token in enumerate(result.logprobs):
        before = result.tokens[:at]
        so_far = logprob_of(llm, "The", before) if before else 0
        chances = [logprob_of(llm, "The", [*before, other]) - so_far for other in range(5)]
        assert token.logprob == pytest.approx(chances[token.token_id], abs=1e-3)
        assert [rival.logprob for rival in token.top] == pytest.approx(
            sorted(chances)[:-3:-1], abs=1e-3
        )


def test_a_quote_says_where_it_lies_in_its_source():
    quote = gx.Quote("At the Café today")
    fields = (
        speller({TEXT: 1}).generate("The", gx.JsonSchema(Receipt, fields={"/shop": quote})).fields
    )
    assert [field.source_span for field in fields.values()] == [None, (7, 11), None]
    assert speller({"the Café": 1}).generate("The", quote).fields[""].source_span == (3, 11)

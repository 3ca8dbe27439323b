"""`explain`: its figures against the model itself, its wording, and its page in a browser."""

import math
import shutil

import numpy as np
import pytest
import torch
from oracle import BYTES, vocabulary_of
from playwright.sync_api import sync_playwright
from rich.console import Console

import grammarx as gx
from grammarx.cli import main, options
from grammarx.explanation.expectation import expected, why_refused
from grammarx.explanation.replay import Replay
from grammarx.explanation.steps import Beam

DATE = gx.Regex(r"Date: [0-9]{4}-[0-9]{2}-[0-9]{2}")
MARKUP = '"><img src=x><script>document.title=1</script> [red]{{ 7*7 }} &amp; \x1b[2J\u202e'
MARKUP_SHOWN = MARKUP.replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")


@pytest.fixture(scope="module")
def markup(smollm2):
    """Markup as the prompt, and as the output that the model is made to write."""
    return gx.explain(smollm2, MARKUP, gx.Choice([MARKUP]), num_beams=2)


@pytest.fixture(scope="module")
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_page(offline=True)


def replay(constraint, vocab, max_tokens=None):
    automaton = gx.compile(constraint, vocab)
    return Replay(automaton.matcher(max_tokens), automaton)


@pytest.mark.parametrize(
    ("pattern", "before", "words"),
    [
        ("abc[0-9]", b"a", "'bc'"),
        ("[0-9a-cx-]", b"", r"[\-0-9abcx]"),
        ("a+", b"a", "'a' or the end"),
        ("a", b"a", "the end"),
        ("(?s).", b"", "any character"),
        (r'[^"\n]', b"", r'any character but [\n"]'),
        ("[aé]", b"", "'a' or certain non-ASCII characters"),
        ("é", b"\xc3", "the rest of a character"),
        ("x{100}", b"", repr("x" * 40) + "…"),
    ],
)
def test_what_is_expected(pattern, before, words):
    matcher = gx.compile(gx.Regex(pattern), BYTES).matcher()
    assert all(map(matcher.accept, before))
    assert expected(matcher) == words


def test_why_a_token_is_refused():
    vocab = gx.Vocabulary([b"a", b"1", b"ab", b"b", None, None, b"2"], eos_ids=[5])
    matcher = gx.compile(gx.Regex("a[0-9]"), vocab).matcher()
    assert [why_refused(matcher, token) for token in (2, 3, 4, 5)] == [
        "after 'a', expected [12]",
        "expected 'a'",
        "it is not text",
        "the output is not complete",
    ]


def test_a_step_that_the_budget_decides():
    steps = replay(gx.Regex("a+b"), vocabulary_of("a", "b", "c"), max_tokens=3)
    probabilities = np.array([0.5, 0.25, 0.125, 0.125], np.float32)
    first, second, last = (steps.step(token, probabilities) for token in (0, 1, 3))
    assert (first.allowed, first.removed, first.forced) == (1, 0.5, True)
    assert (second.allowed, second.removed, second.forced) == (1, 0.75, False)
    assert [step.budget_intervened for step in (first, second, last)] == [False, True, False]
    assert second.rejected[0].token == "a"
    assert "too few tokens" in second.rejected[0].reason
    assert last.forced


def test_beam_search_pushes_by_passing_tokens_over():
    probabilities = np.array([0.5, 0.25, 0.125, 0.125], np.float32)
    constraint, vocab = gx.Regex("[ab]"), vocabulary_of("a", "b", "c")
    sampled = replay(constraint, vocab).step(1, probabilities)
    searched = replay(constraint, vocab).step(1, probabilities, (Beam("b", -1.0, 0),))
    assert (sampled.removed, sampled.push) == (0.25, 0.25)
    assert (searched.removed, searched.push) == (0.25, 0.75)
    assert searched.rejected[0].reason == "allowed, but passed over"


def test_special_tokens_and_split_characters():
    vocab = gx.Vocabulary([b"\xc3", b"\xa9", None, None], [3], special={"<go>": 2})
    steps = replay(gx.Token("<go>") + "é", vocab)
    taken = [steps.step(token, np.full(4, 0.25, np.float32)) for token in (2, 0, 1)]
    assert [(s.token, s.text) for s in taken] == [("<go>", "<go>"), ("<0xC3>", ""), ("<0xA9>", "é")]
    assert taken[0].expected == "a special token"
    assert all(step.forced for step in taken)


def test_figures_are_the_models_own(gpt2):
    prompt = "Is the sky blue? Answer"
    [step, *_] = gx.explain(gpt2, prompt, gx.Choice(["0", "1"]), token_healing=False).steps
    with torch.no_grad():
        logits = gpt2.model(**gpt2.tokenizer(prompt, return_tensors="pt")).logits
    chances = logits[0, -1].softmax(dim=-1)
    digits = chances[gpt2.tokenizer.convert_tokens_to_ids(["0", "1"])]
    assert step.allowed == 2
    assert step.probability == pytest.approx(float(digits.max()), rel=1e-3)
    assert step.removed == pytest.approx(1 - float(digits.sum()), abs=1e-4)
    assert [other.token_id for other in step.rejected] == chances.topk(3).indices.tolist()


@pytest.mark.parametrize(
    "settings",
    [{}, {"temperature": 1.0, "seed": 3}, {"check": lambda text, done: "9" not in text}],
    ids=["greedy", "sampling", "check"],
)
def test_it_explains_what_generate_gives(smollm2, settings):
    prompt = "When did Apollo 11 land?"
    explanation = gx.explain(smollm2, prompt, DATE, **settings)
    steps = explanation.steps
    assert explanation.result.tokens == smollm2.generate(prompt, DATE, **settings).tokens
    assert "".join(step.text for step in steps) == explanation.result.text
    logprob = sum(math.log(step.probability) for step in steps)
    assert logprob == pytest.approx(explanation.result.logprob, abs=0.01)
    assert {step.forced for step in steps if step.text == "-"} == {True}
    assert {step.forced for step in steps if step.text.isdigit()} == {False}


def test_an_encoder_decoder_that_drops_a_space(t5):
    explanation = gx.explain(t5, "translate English to German: Thank you.", gx.Regex(r"\w+ \w+\."))
    assert "".join(step.text for step in explanation.steps) == explanation.result.text


def test_healed_text_comes_before_the_steps(gpt2):
    explanation = gx.explain(gpt2, "The link is http:", gx.Regex(r"//[a-z]{3}\.com"))
    assert explanation.lead == "//"
    assert "//" + "".join(step.text for step in explanation.steps) == explanation.result.text


def test_banks_at_each_step(gpt2):
    constraint = gx.Phrase("river") & gx.Phrase("piano")
    explanation = gx.explain(gpt2, "Yesterday she", constraint, 10, num_beams=4)
    text = explanation.lead
    for step in explanation.steps:
        text += step.text
        assert text in [beam.text for beam in step.beams]
    assert max(len(step.banks) for step in explanation.steps) > 1
    assert "bank 0: " in str(explanation)


def test_bad_requests(gpt2):
    for arguments in [("gpt2", "a", DATE), (gpt2, ["a", "b"], DATE), (gpt2, "a", None)]:
        with pytest.raises(gx.InvalidInputError, match="explain"):
            gx.explain(*arguments)


def test_text_stays_text_in_a_terminal(markup):
    console = Console(force_terminal=True, color_system=None, width=200)
    with console.capture() as capture:
        console.print(markup)
    assert capture.get().splitlines()[0] == MARKUP_SHOWN
    assert not {"\x1b", "\u202e"} & set(capture.get())


def test_text_stays_text_in_the_page(markup, page):
    page.set_content(markup.to_html())
    assert page.text_content("#prompt") == page.text_content("#output") == MARKUP_SHOWN
    assert page.locator("img, script, link, [src]").count() == 0
    assert page.title() == "grammarx explain"
    assert page.locator("#step-1 .banks li").count() == len(markup.steps[0].beams) > 0


def test_the_command_writes_a_page_coloured_by_push(smollm2, page, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(options, "load_model", lambda name: smollm2)
    out = tmp_path / "steps.html"
    with pytest.raises(SystemExit, match="0"):
        main(["explain", "When did Apollo 11 land?", "--regex", r"\d{4}", "--html", str(out)])
    printed = capsys.readouterr().out
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(out.as_uri())
    assert requests == [out.as_uri()]
    assert page.text_content("#output") == printed.splitlines()[0]
    colours = page.eval_on_selector_all(
        "#output a", "all => all.map(a => getComputedStyle(a).backgroundColor.match(/\\d+/g))"
    )
    blue = [int(colour[2]) for colour in colours]
    assert blue[0] < 100  # the model wanted to start with a word
    assert blue[1] > 200  # and then wanted the digit that it got
    page.locator("#output a").nth(2).click()
    assert page.get_attribute("tr:target", "id") == "step-3"


def test_the_command_needs_a_constraint(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["explain", "Hello"])
    assert "no constraint to explain" in capsys.readouterr().err

import json
import re
import subprocess
import sys
from functools import partial

import lark
import pytest
from helpers.commands import run_command
from helpers.data import ROBOT

from grammarx.cli import options
from grammarx.cli.output import write

DATE = "[0-9]{4}-[0-9]{2}-[0-9]{2}"


@pytest.fixture
def run(capsys):
    return partial(run_command, capsys, "generate")


@pytest.fixture
def ask(run, gpt2, monkeypatch):
    monkeypatch.setattr(options, "load_model", lambda name: gpt2)
    return lambda *arguments: run("It happened on", *arguments)


@pytest.mark.model
def test_a_new_process_prints_only_the_result():
    command = [sys.executable, "-m", "grammarx", "generate", "When did Apollo 11 land?"]
    command += ["--regex", DATE, "--model", "HuggingFaceTB/SmolLM2-135M-Instruct"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert re.fullmatch(DATE + "\n", done.stdout)


def test_grammar_with_a_budget_that_shapes_the_ending(ask):
    status, out, err = ask("--grammar", ROBOT, "--max-new-tokens", 6)
    assert status == 0
    lark.Lark(ROBOT.read_text()).parse(out.removesuffix("\n"))
    assert "shaped the ending" in err


def test_schema(ask, tmp_path):
    path = tmp_path / "flag.json"
    path.write_text('{"type": "array", "items": {"type": "boolean"}, "minItems": 1}')
    status, out, _ = ask("--schema", path, "--max-new-tokens", 6)
    assert status == 0
    assert {type(item) for item in json.loads(out)} == {bool}


def test_choice_with_words_to_use_and_avoid(ask, tmp_path):
    path = tmp_path / "banned.txt"
    path.write_bytes(b"\xef\xbb\xbfred\r\n\r\ngreen")
    choices = [
        f"--choice={text}" for text in ("red fox", "blue fox", "green fox", "hen", "tan fox")
    ]
    words = ["--phrase", "fox", "--avoid", "tan", "--avoid-file", path]
    assert ask(*choices, *words)[:2] == (0, "blue fox\n")


def test_beams_with_a_phrase_alone(ask):
    status, out, _ = ask("--phrase", "Tuesday", "--beams", 2, "--max-new-tokens", 5)
    assert status == 0
    assert "Tuesday" in out


def test_too_small_a_budget_names_one_that_works(ask):
    status, out, err = ask("--regex", DATE, "--max-new-tokens", 2)
    assert (status, out) == (1, "")
    needed = re.search(r"--max-new-tokens (\d+)", err)[1]
    assert ask("--regex", DATE, "--max-new-tokens", needed)[0] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--regex", "a("], "error: "),
        (["--regex", r"(a)\1"], "ackreference"),
        (["--regex", "a", "--choice", "b"], "--regex and --choice"),
        (["--choice", "a", "--avoid", "a"], "no text satisfies"),
        (["--grammar", "missing.lark"], "missing.lark"),
        (["--schema", "missing.json"], "missing.json"),
        (["--beams", "0"], "--beams"),
    ],
)
def test_bad_input_is_reported_before_a_model_loads(run, arguments, message):
    status, out, err = run("x", *arguments)
    assert (status, out) == (2, "")
    assert message in err
    assert "Loading" not in err


def test_a_folder_that_holds_no_model(run, tmp_path):
    status, _, err = run("x", "--model", tmp_path)
    assert status == 2
    assert "cannot load" in err


@pytest.mark.parametrize(
    ("terminal", "shown"), [(True, "a\\x1b[2J\tb\n"), (False, "a\x1b[2J\tb\n")]
)
def test_a_terminal_is_shown_control_characters(capsys, monkeypatch, terminal, shown):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    write("a\x1b[2J\tb")
    assert capsys.readouterr().out == shown

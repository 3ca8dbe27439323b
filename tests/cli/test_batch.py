import json
import re
import subprocess
import sys
import time

import pytest
from helpers.tools import OPENAI

import grammarx as gx
from grammarx.cli import main, options


@pytest.fixture
def run(tmp_path, monkeypatch, smollm2):
    """Runs the command on these lines, and gives its exit status and records."""
    monkeypatch.setattr(options, "load_model", lambda _: smollm2)
    source, output = tmp_path / "in.jsonl", tmp_path / "out.jsonl"

    def run(lines, *arguments, ending="\n", start=""):
        texts = [line if isinstance(line, str) else json.dumps(line) for line in lines]
        source.write_bytes((start + ending.join(texts)).encode())
        with pytest.raises(SystemExit) as stopped:
            main(["batch", str(source), "-o", str(output), "--max-new-tokens", "6", *arguments])
        return stopped.value.code, output.read_text()

    run.output = output
    return run


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def test_rows_bring_their_own_constraints_and_bad_rows_do_not_stop_the_rest(run, capsys):
    tools = json.loads(gx.Tools([OPENAI], "json", "required").to_json())
    status, text = run(
        [
            {"id": "default", "prompt": "Is ice cold?"},
            "{oops",
            {"messages": [{"role": "user", "content": "A year?"}], "regex": r"\d{4}", "tag": 1},
            {"prompt": "Hi", "regex": "("},
            {"prompt": "A number?", "schema": {"type": "integer", "minimum": 1, "maximum": 9}},
            {"prompt": "Hi", "choice": ["far too many words for this small budget to hold"]},
            {"prompt": "Is ice cold?", "avoid": ["yes"]},
            {"prompt": "Find cats.", "constraint": tools, "max_new_tokens": 24},
            {"id": "silent"},
        ],
        *("--choice", "yes", "--choice", "no", "--batch-size", "4"),
    )
    found = records(text)
    assert status == 1
    assert [record["row"] for record in found] == list(range(1, 10))
    assert [record["row"] for record in found if "error" in record] == [2, 4, 6, 9]
    assert found[0]["id"] == "default"
    assert found[0]["text"] in ("yes", "no")
    assert re.fullmatch(r"\d{4}", found[2]["text"])
    assert found[2]["tag"] == 1
    assert found[4]["value"] in range(1, 10)
    assert found[5]["error"].startswith("BudgetError")
    assert found[6]["text"] == "no"
    assert found[7]["value"][0]["name"] == "search"
    assert found[8]["id"] == "silent"
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "line 4: InvalidConstraintError" in printed.err
    assert "'tag' is not a setting" in printed.err


ROWS = [{"id": i, "prompt": f"Say {i}."} for i in range(3)]
DIGIT = ("--regex", "[0-9]")


def test_a_torn_record_is_redone_however_the_input_was_saved(run):
    status, whole = run(ROWS, *DIGIT)
    assert status == 0
    for size in (3, len(whole) - 20, len(whole) - 1, len(whole)):
        run.output.write_text(whole[:size])
        assert run(ROWS, *DIGIT, ending="\r\n\r\n", start="\ufeff") == (0, whole)


def test_another_jobs_output_is_left_alone(run, capsys):
    _, whole = run(ROWS, *DIGIT)
    assert run(ROWS[::-1], *DIGIT) == (2, whole)
    assert run(ROWS, "--regex", "[a-z]") == (2, whole)
    run.output.write_text("my notes")
    assert run(ROWS, *DIGIT) == (2, "my notes")
    assert "choose another output file" in capsys.readouterr().err


def test_two_runs_cannot_share_an_output(run):
    fcntl = pytest.importorskip("fcntl")
    with run.output.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert run(ROWS, *DIGIT) == (2, "")


def test_a_killed_run_resumes_with_each_row_exactly_once(run, tmp_path):
    rows = [{"id": i, "prompt": f"Say {i}."} for i in range(24)]
    arguments = [*DIGIT, "--model", "HuggingFaceTB/SmolLM2-135M-Instruct"]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, rows)))
    command = [sys.executable, "-m", "grammarx", "batch", tmp_path / "in.jsonl", "-o", run.output]
    with subprocess.Popen([*command, *arguments, "--batch-size", "1"]) as process:
        while process.poll() is None and not (run.output.exists() and run.output.stat().st_size):
            time.sleep(0.01)
        process.kill()
    before = run.output.read_text()
    assert 0 < before.count("\n") < len(rows)
    status, after = run(rows, *arguments)
    assert status == 0
    assert after.startswith(before)
    assert [record["id"] for record in records(after)] == list(range(len(rows)))

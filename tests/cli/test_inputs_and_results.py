"""Where the commands take a prompt and a schema from, and what they say about a result."""

import io
import json
import shutil
import sys
from functools import partial

import pytest
from helpers.architectures import tiny_model
from helpers.commands import run_command
from helpers.data import ROOT

from grammarx.cli import options

CHAT = "{% for m in messages %}{{ m.role }}: {{ m.content }}<|end|>{% endfor %}assistant: "
AGE = {"type": "object", "properties": {"age": {"const": 7}}, "required": ["age"]}
MODULE = """
from pydantic import BaseModel, field_validator
from datetime import date

class Visit(BaseModel):
    day: date

class Never(Visit):
    @field_validator("day")
    @classmethod
    def refuse(cls, day):
        raise ValueError("we are closed")
"""


@pytest.fixture
def prompts():
    """The text of the first row of each pass."""
    return []


@pytest.fixture
def run(capsys, monkeypatch, tmp_path, prompts):
    llm = tiny_model("llama", CHAT, prefix_cache_bytes=0)
    llm.model.register_forward_pre_hook(
        lambda _, __, inputs: prompts.append(llm.tokenizer.decode(inputs["input_ids"][0])),
        with_kwargs=True,
    )
    monkeypatch.setattr(options, "load_model", lambda name: llm)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "visits.py").write_text(MODULE)
    yield partial(run_command, capsys)
    sys.modules.pop("visits", None)


@pytest.mark.parametrize("command", ["generate", "explain", "rank"])
@pytest.mark.parametrize("source", [["-"], ["--prompt-file", "prompt.txt"]])
def test_a_prompt_comes_from_standard_input_or_a_file(
    run, prompts, monkeypatch, tmp_path, command, source
):
    saved = "\ufeffcafé\r\nopen?\r\n".encode()
    (tmp_path / "prompt.txt").write_bytes(saved)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(saved), encoding="ascii"))
    status, _, _ = run(command, *source, "--system", "Be brief.", "--choice=y", "--choice=n")
    assert status == 0
    assert prompts[0].startswith("system: Be brief.")
    assert "<|end|>user: café\nopen?<|end|>" in prompts[0]


def test_a_schema_may_be_inline_and_takes_its_options(run):
    ask = partial(run, "generate", "Hi", "--schema", json.dumps(AGE))
    assert ask("--whitespace", "compact")[:2] == (0, '{"age":7}\n')
    assert ask("--whitespace", "1")[:2] == (0, '{\n "age": 7\n}\n')


def test_a_schema_may_be_a_class_whose_validators_run(run):
    status, out, _ = run("generate", "Hi", "--schema", "visits:Visit", "--json", "--think", "2")
    record = json.loads(out)
    assert status == 0
    assert record["value"] == json.loads(record["text"])
    assert record["decided_by"] == {"/day": "mask"}
    assert "thinking" in record
    assert record["fields"][""]["logprob"] < record["fields"]["/day"]["logprob"] < 0
    status, _, err = run("generate", "Hi", "--schema", "visits:Never")
    assert status == 1
    assert "The mask overruled the model in /day" in err
    assert "we are closed" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give a PROMPT"),
        (["x", "--prompt-file", "visits.py"], "cannot be combined"),
        (["--prompt-file", "missing.txt"], "missing.txt"),
        (["x", "--image", "missing.png"], "missing.png"),
        (["x", "--schema", "visits:Missing"], "cannot import visits:Missing"),
        (["x", "--schema", '{"type": '], "error: "),
        (["x", "--whitespace", "compact"], "needs a --schema"),
        (["x", "--image", "visits.py"], "processor"),
    ],
)
def test_bad_input(run, arguments, message):
    status, out, err = run("generate", *arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_rank_prints_what_the_library_gives(run):
    expected = options.load_model("").rank("Hi", ["a", "b", "c"], baseline="H")
    asked = ("rank", "Hi", "--choice=a", "--choice=b", "--choice=c", "--baseline", "H")
    assert json.loads(run(*asked, "--json")[1]) == pytest.approx(expected, abs=1e-4)
    assert [line.split("\t")[1] for line in run(*asked)[1].splitlines()] == list(expected)


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_batch_can_record_how_likely_each_value_was(run, tmp_path):
    (tmp_path / "in.jsonl").write_text('"Hi"')
    assert run("batch", "in.jsonl", "-o", "out.jsonl", "--schema=visits:Visit", "--fields")[0] == 0
    [record] = records(tmp_path / "out.jsonl")
    expected = options.load_model("").generate("Hi", sys.modules["visits"].Visit).fields["/day"]
    assert record["fields"]["/day"]["span"] == list(expected.span)
    assert record["fields"]["/day"]["logprob"] == pytest.approx(expected.logprob, abs=1e-3)


def test_batch_keeps_input_fields_that_have_a_results_name(run, tmp_path):
    row = {"prompt": "Hi", "text": "mine", "input_text": "too", "error": "none", "row": "A"}
    (tmp_path / "in.jsonl").write_text(json.dumps(row))
    for _ in range(2):
        assert run("batch", "in.jsonl", "-o", "out.jsonl", "--choice", "y")[0] == 0
    [record] = records(tmp_path / "out.jsonl")
    kept = {"input_input_text": "mine", "input_text": "too", "input_error": "none"}
    assert record.items() >= {"row": 1, "text": "y", "input_row": "A", **kept}.items()


@pytest.mark.parametrize(
    ("job", "arguments"),
    {
        "schema": ["--schema", "age.json"],
        "grammar": ["--grammar", "age.lark"],
        "regex": ["--regex", "[0-9]+"],
        "words": ["--choice=is old", "--choice=is young", "--phrase=is", "--avoid=new"],
    }.items(),
)
def test_a_result_file_of_the_first_release_resumes(run, tmp_path, job, arguments):
    shutil.copytree(ROOT / "tests/golden/batch", tmp_path, dirs_exist_ok=True)
    output = tmp_path / f"{job}.out.jsonl"
    before = output.read_text()
    command = ["batch", "rows.jsonl", "-o", output, *arguments, "--max-new-tokens", "20"]
    command += ["--model", "HuggingFaceTB/SmolLM2-135M-Instruct"]
    assert "choose another output file" in run(*command, "--system", "Another job.")[2]
    status, _, err = run(*command)
    assert (status, "2 rows done, 1 failed" in err) == (1, True)
    assert output.read_text().startswith(before)
    assert [record["id"] for record in records(output)] == [1, 2, 3]


def test_a_full_disk_has_a_status_of_its_own_and_the_job_resumes(run, tmp_path):
    resource = pytest.importorskip("resource")
    (tmp_path / "in.jsonl").write_text('"a"\n"b"\n"c"\n')
    command = ("batch", "in.jsonl", "-o", "out.jsonl", "--choice", "y", "--batch-size", "1")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (150, limits[1]))
    try:
        status, _, err = run(*command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert status == 3
    assert "1 rows are saved" in err
    assert run(*command)[0] == 0
    assert [record["prompt"] for record in records(tmp_path / "out.jsonl")] == ["a", "b", "c"]

import json
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import openai
import pytest
from integrations.live.cases import BUDGET, CASES, PROMPT

import grammarx as gx


@pytest.fixture(scope="module")
def client():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("vllm"), "serve", os.environ["GRAMMARX_MODEL"]]
    command += f"--served-model-name smol --host 127.0.0.1 --port {port} --dtype float32".split()
    command += ["--enforce-eager", "--max-model-len", "256"]
    command += ["--logits-processors", "grammarx.integrations.vllm:LogitsProcessor"]
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=0)
    with subprocess.Popen(command, start_new_session=True) as server:
        try:
            wait_until_ready(client, server)
            yield client
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def wait_until_ready(client, server):
    for _ in range(900):
        assert server.poll() is None, "vllm serve stopped"
        with suppress(openai.APIConnectionError):
            return client.models.list()
        time.sleep(1)
    raise TimeoutError("vllm serve did not start")


def ask(client, source, max_tokens=BUDGET, **options):
    return client.chat.completions.create(
        model="smol",
        messages=[{"role": "user", "content": PROMPT}],
        max_tokens=max_tokens,
        extra_body={"vllm_xargs": {"grammarx": source}},
        **options,
    )


def test_concurrent_requests_differ_and_a_bad_one_fails_alone(client):
    sources = {name: constraint.to_json() for name, (constraint, _) in CASES.items()}
    with ThreadPoolExecutor(len(CASES) + 2) as pool:
        good = {name: pool.submit(ask, client, source) for name, source in sources.items()}
        malformed = pool.submit(ask, client, gx.Regex("<a>").to_json().replace("<a>", "(a"))
        too_short = pool.submit(ask, client, sources["schema"], max_tokens=3)
    with pytest.raises(openai.BadRequestError, match="InvalidConstraintError"):
        malformed.result()
    with pytest.raises(openai.BadRequestError, match="BudgetError"):
        too_short.result()
    for name, (_, judge) in CASES.items():
        (choice,) = good[name].result().choices
        assert choice.finish_reason == "stop", name
        assert judge(choice.message.content), name


def test_streaming(client):
    constraint, judge = CASES["schema"]
    chunks = ask(client, constraint.to_json(), stream=True)
    assert judge("".join(chunk.choices[0].delta.content or "" for chunk in chunks))


def test_a_request_cannot_make_the_server_read_a_file(client, tmp_path):
    schema = tmp_path / "private.json"
    schema.write_text('{"const": "private"}')
    stored = json.loads(gx.JsonSchema({}).to_json())
    stored["constraint"]["schema"] = json.dumps({"$ref": schema.as_uri()})
    with pytest.raises(openai.BadRequestError, match=r"\$ref"):
        ask(client, json.dumps(stored))

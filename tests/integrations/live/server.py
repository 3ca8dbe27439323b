"""Running `vllm serve` on a free port of this machine."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import openai


@contextmanager
def vllm_serve(model, *flags, **environment):
    """Gives a client. The model is called "smol"."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("vllm"), "serve", model, *flags]
    command += f"--served-model-name smol --host 127.0.0.1 --port {port} --dtype float32".split()
    command += ["--enforce-eager"]
    client = openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", max_retries=0)
    # vLLM runs `python -m`, which would import the clone's sources, and those have no kernel.
    environment = os.environ | {"PYTHONSAFEPATH": "1"} | environment
    with subprocess.Popen(command, start_new_session=True, env=environment) as server:
        try:
            wait_until_ready(client, server)
            yield client
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def wait_until_ready(client, server):
    for _ in range(1800):
        assert server.poll() is None, "vllm serve stopped"
        with suppress(openai.APIConnectionError):
            return client.models.list()
        time.sleep(1)
    raise TimeoutError("vllm serve did not start")

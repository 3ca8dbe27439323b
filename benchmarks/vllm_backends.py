"""Real schemas through vLLM at max_tokens=64, under one structured-output backend after another.

    .venv-vllm/bin/python benchmarks/vllm_backends.py [--data DIR] [--limit 100]

`make test-engines` sets that environment up. Each backend gets an engine of its own, and all the
schemas in one batch. The time includes compiling them. `jsonschema` judges the replies.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import jsonschema
from helpers.data import read_cases

BACKENDS = {"grammarx": "auto", "XGrammar": "xgrammar", "llguidance": "guidance"}
COLUMNS = ("refused", "valid", "invalid", "tokens")
CHAT = [{"role": "user", "content": "Write an example record as JSON."}]


def is_valid(text, schema):
    try:
        value = json.loads(text)
    except ValueError:
        return False
    return jsonschema.validators.validator_for(schema)(schema).is_valid(value)


def measure(name, model, schemas):
    from vllm import LLM, SamplingParams
    from vllm.exceptions import VLLMValidationError
    from vllm.sampling_params import StructuredOutputsParams

    llm = LLM(
        model,
        dtype="float32",
        enforce_eager=True,
        max_model_len=128,
        structured_outputs_config={"backend": BACKENDS[name]},
    )
    text = llm.get_tokenizer().apply_chat_template(CHAT, tokenize=False, add_generation_prompt=True)
    engine, counts = llm.llm_engine, Counter()

    def run(batch):
        for index, schema in enumerate(batch):
            shape = StructuredOutputsParams(json=schema)
            params = SamplingParams(max_tokens=64, temperature=0, structured_outputs=shape)
            try:
                engine.add_request(str(index), text, params)
            except (VLLMValidationError, ValueError):
                counts["refused"] += 1
        while engine.has_unfinished_requests():
            for done in filter(lambda output: output.finished, engine.step()):
                yield done.outputs[0], batch[int(done.request_id)]

    list(run([{"type": "boolean"}]))  # Each backend reads the vocabulary on first use.
    start = time.perf_counter()
    replies = list(run(schemas))
    seconds = time.perf_counter() - start
    for reply, schema in replies:
        counts["valid" if is_valid(reply.text, schema) else "invalid"] += 1
        counts["tokens"] += len(reply.token_ids)
    cells = [*(f"{counts[column]:,}" for column in COLUMNS), f"{counts['tokens'] / seconds:.0f}"]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
    engine.engine_core.shutdown()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, default=os.environ.get("GRAMMARX_DATA"))
    parser.add_argument("--limit", type=int, default=100)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--only", choices=BACKENDS, help="run one backend, in this process")
    options = parser.parse_args()
    if options.data is None:
        parser.error("give --data, or set GRAMMARX_DATA")
    if options.only:
        os.environ["GRAMMARX_VLLM"] = str(int(options.only == "grammarx"))
        cases = read_cases(options.data / "maskbench.jsonl.xz", options.limit)
        sources = (case["source"] for case in cases)
        schemas = [json.loads(s) if isinstance(s, str) else s for s in sources]
        return measure(options.only, options.model, schemas)
    print(f"| backend | {' | '.join(COLUMNS)} | tokens a second |\n|---|--:|--:|--:|--:|--:|")
    for name in BACKENDS:
        command = [sys.executable, *sys.argv, "--only", name]
        lines = subprocess.check_output(command, text=True).splitlines()
        print(*(line for line in lines if line.startswith(f"| {name}")), flush=True)
    return None


if __name__ == "__main__":
    main()

"""Mixed good, bad and abandoned requests against our server, on this machine's loopback.

    python benchmarks/serving.py [--requests 200] [--clients 16] [--rounds 3]

The model has random weights, so only the constraints keep replies valid. The exit status is 1 if a
reply was invalid, a bad request was served, or a place stayed taken.
"""

import argparse
import gc
import json
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

import openai
import psutil
from helpers import standard_requests as standard
from helpers.random_model import random_model
from helpers.serving import open_request, serving

import grammarx as gx

ENDLESS = {"messages": standard.ASK, "max_tokens": 1 << 30, "logit_bias": {"2": -100}}


def ask(client, fields, **options):
    body = {"max_tokens": 40} | fields
    return client.chat.completions.create(
        model="smol", messages=standard.ASK, extra_body=body, **options
    )


def one_request(client, seed):
    rng = random.Random(seed)
    kind = rng.choice(["whole", "streamed", "bad", "abandoned"])
    fields, judge = rng.choice(list(standard.SHAPES.values()))
    if kind == "abandoned":
        with open_request(client, json.dumps(ENDLESS | {"stream": rng.random() < 0.5})):
            time.sleep(rng.random() / 2)
        return kind
    if kind == "bad":
        try:
            ask(client, rng.choice(list(standard.BAD.values())))
        except openai.BadRequestError:
            return "refused"
        return "FAULT: a bad request was served"
    if kind == "whole":
        text = ask(client, fields).choices[0].message.content
    else:
        chunks = ask(client, fields, stream=True)
        text = "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    return "valid" if judge(text) else "FAULT: invalid"


def is_idle(llm, client, places):
    """The model makes no more passes, and every place can be taken at once."""
    time.sleep(2)
    passes = []
    with llm.model.register_forward_hook(lambda *_: passes.append(1)):
        time.sleep(2)
    with ExitStack() as held:
        for _ in range(places - 1):
            held.enter_context(open_request(client, "", length=1))
        return not passes and bool(ask(client, {"max_tokens": 1}).choices)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--requests", type=int, default=200, help="in each round")
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    llm, places, is_sound = gx.Model(*random_model()), 4 * options.clients, True
    with serving(llm, max_requests=places) as client, ThreadPoolExecutor(options.clients) as pool:
        for number in range(options.rounds):
            seeds = range(number * options.requests, (number + 1) * options.requests)
            outcomes = Counter(pool.map(one_request, [client] * len(seeds), seeds))
            outcomes["idle afterwards" if is_idle(llm, client, places) else "FAULT: stuck"] += 1
            gc.collect()
            print(dict(outcomes), f"{psutil.Process().memory_info().rss >> 20} MB", flush=True)
            is_sound &= not any(outcome.startswith("FAULT") for outcome in outcomes)
    return not is_sound


if __name__ == "__main__":
    sys.exit(main())

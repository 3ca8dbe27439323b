"""The whole logits processor's time per step, beside XGrammar's and llguidance's.

    python benchmarks/processor.py [--batches 1 32 256] [--prompt-lengths 32 4096]

Each row writes the same JSON, in Llama 3's tokens, over float32 logits on the CPU. A step is
one call: read the last tokens, advance, fill the masks and apply them. XGrammar's processor is its
own. llguidance ships none, so it gets the least code that does the job with its torch helpers. Both
mask in place. grammarx is timed that way and with its default copy, and also checks the ids for a
new prompt or reordered rows. The ratio is of grammarx in place to the faster peer.
Each run makes a new processor. The time is CPU time, so threads gain nothing.
"""

import argparse
import json
import sys
import time
from pathlib import Path

import llguidance
import llguidance.tiktoken
import llguidance.torch
import torch
import xgrammar
import xgrammar.contrib.hf
from llama_models.llama3.tokenizer import Tokenizer

import grammarx as gx

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from tokenizers_for_tests import llama3

PROPERTIES = {
    "name": {"type": "string"},
    "age": {"type": "integer"},
    "role": {"enum": ["admin", "author", "reader"]},
    "summary": {"type": "string"},
}
SCHEMA = {
    "type": "object",
    "properties": PROPERTIES,
    "required": list(PROPERTIES),
    "additionalProperties": False,
}
SUMMARY = "She wrote the first published program for a general machine."
TEXT = json.dumps({"name": "Ada Lovelace", "age": 36, "role": "author", "summary": SUMMARY})


def grammarx_processors(vocabulary, in_place):
    constraint = gx.JsonSchema(SCHEMA)
    return lambda rows: gx.LogitsProcessor(constraint, vocabulary, 256, in_place=in_place)


def xgrammar_processors(vocabulary):
    texts = [text or b"" for text in vocabulary.token_bytes]
    info = xgrammar.TokenizerInfo(texts, stop_token_ids=list(vocabulary.eos_ids))
    grammar = xgrammar.GrammarCompiler(info, max_threads=1).compile_json_schema(json.dumps(SCHEMA))
    return lambda rows: xgrammar.contrib.hf.LogitsProcessor(grammar)


def llguidance_processors(vocabulary):
    tokenizer = llguidance.tiktoken.lltokenizer_from_encoding(
        Tokenizer.get_instance().model, eos_token=vocabulary.eos_ids[0]
    )
    start = llguidance.LLMatcher(tokenizer, llguidance.LLMatcher.grammar_from_json_schema(SCHEMA))

    def make(rows):
        matchers = []
        bitmask = llguidance.torch.allocate_token_bitmask(rows, vocabulary.size)

        def process(input_ids, scores):
            if matchers:
                for matcher, token in zip(matchers, input_ids[:, -1].tolist(), strict=True):
                    matcher.consume_token(token)
            else:
                matchers.extend(start.deep_copy() for _ in range(rows))
            for row, matcher in enumerate(matchers):
                llguidance.torch.fill_next_token_bitmask(matcher, bitmask, row)
            llguidance.torch.apply_token_bitmask_inplace(scores, bitmask)
            return scores

        return process

    return make


def step_microseconds(processor, rows, prompt_length, tokens, size):
    ids = torch.ones((rows, prompt_length), dtype=torch.long)
    logits = torch.empty((rows, size))
    total = 0.0
    for token in tokens:
        logits.fill_(1.0)
        started = time.process_time()
        scores = processor(ids, logits)  # As in generate, the last step's scores are still held.
        total += time.process_time() - started
        if scores[-1, token] != 1 or scores[-1].isfinite().all():
            sys.exit(f"{processor} gave a wrong mask")
        ids = torch.cat([ids, torch.full((rows, 1), token)], dim=1)
    return 1e6 * total / len(tokens)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 32, 256])
    parser.add_argument("--prompt-lengths", type=int, nargs="+", default=[32, 4096])
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    vocabulary, encode = llama3()
    tokens = encode(TEXT)
    engines = {
        "grammarx": grammarx_processors(vocabulary, in_place=True),
        "copying": grammarx_processors(vocabulary, in_place=False),
        "XGrammar": xgrammar_processors(vocabulary),
        "llguidance": llguidance_processors(vocabulary),
    }
    for make in engines.values():  # llguidance compiles a torch kernel for one row, and for many.
        for rows in (1, 2):
            step_microseconds(make(rows), rows, 1, tokens, vocabulary.size)
    print(f"mean CPU time of {len(tokens)} steps, in µs; the best of 2 runs, or of 9 for one row")
    print(f"{'batch':>6}{'prompt':>8}" + "".join(f"{name:>12}" for name in engines) + "   ratio")
    for rows in arguments.batches:
        for prompt_length in arguments.prompt_lengths:
            ours, copying, *peers = [
                min(
                    step_microseconds(make(rows), rows, prompt_length, tokens, vocabulary.size)
                    for _ in range(9 if rows == 1 else 2)
                )
                for make in engines.values()
            ]
            figures = "".join(f"{figure:12,.0f}" for figure in (ours, copying, *peers))
            print(f"{rows:6}{prompt_length:8}{figures}{ours / min(peers):8.2f}", flush=True)


if __name__ == "__main__":
    main()

"""Large inputs at a tenth and at full size, and hostile ones, each in a process of its own.

    python benchmarks/stress.py [--spare TOKENS] [NAME ...]

Times are CPU seconds for compiling and for every mask, on Llama 3's vocabulary. Memory is how far
the process's peak grew. A size fails unless its bound holds exactly. With `--spare`, each
valid text has a budget of its own tokens and that many more.
"""

import argparse
import ctypes
import functools
import json
import multiprocessing
import operator
import random
import resource
import sys
import time
from pathlib import Path

import numpy as np

import grammarx as gx

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from helpers.walks import feed
from oracle import passes
from tokenizers_for_tests import llama3

VOCABULARY, encode = llama3()
INTEGER = {"type": "integer"}
STRING = {"type": "string"}
WORDS = [
    text.decode()[1:]
    for text in VOCABULARY.token_bytes[:60_000]
    if text and text[:1] == b" " and text[1:].isalpha()
]
spare = None


def budget_for(tokens):
    return None if spare is None else len(tokens) + spare


def names(count):
    rng = random.Random(0)
    return [f"{word} {rng.choice(WORDS)}" for word in rng.sample(WORDS, count)]


def judge(constraint, valid, invalid):
    automaton = gx.compile(constraint, VOCABULARY)
    tokens = encode(valid)
    feed(automaton.matcher(budget_for(tokens)), tokens)
    assert not passes(automaton, encode(invalid))


def judge_json(schema, valid, invalid, **options):
    judge(gx.JsonSchema(schema, **options), json.dumps(valid), json.dumps(invalid))


def closed(properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


def source_bytes(size):
    fields = {f"field{i}": {"type": "string", "maxLength": i + 1} for i in range(100)}
    groups = size // len(json.dumps(closed(fields)))
    text = json.dumps(closed({f"g{i}": closed(fields) for i in range(groups)}))
    judge_json(text, {"g3": {"field2": "abc"}}, {"g3": {"field2": "abcd"}})


def enum_values(size):
    judge_json({"enum": [f"item {i}" for i in range(size)]}, f"item {size - 1}", f"item {size}")


def max_length(size):
    judge_json(
        {"type": "string", "maxLength": size}, "word " * (size // 5), "word " * (size // 5) + "s"
    )


def min_length(size):
    judge_json(STRING | {"minLength": size}, "word " * (size // 5), "word")


def unique_items(size):
    schema = {"type": "array", "items": STRING, "uniqueItems": True, "minItems": size}
    judge_json(schema, names(size), ["a", "a"])


def other_keys(size):
    schema = {"type": "object", "additionalProperties": INTEGER}
    judge_json(schema, dict.fromkeys(names(size), 1), {"a": "b"})


def required_keys(size):
    keys = names(size)
    schema = closed(dict.fromkeys(keys, STRING)) | {"required": keys}
    judge_json(schema, dict.fromkeys(keys[::-1], "ab"), {}, any_order=True)


def phrases_in_json(size):
    words = WORDS[3000 : 3000 + size]
    constraint = functools.reduce(operator.and_, map(gx.Phrase, words), gx.JsonSchema(list[str]))
    judge(constraint, json.dumps([" ".join(words)]), "[]")


def max_items(size):
    judge_json({"type": "array", "items": INTEGER, "maxItems": size}, [7] * size, [7] * (size + 1))


def nested_maxima(size):
    schema = {"type": "string", "maxLength": size}
    for _ in range(3):
        schema = {"type": "array", "items": schema, "maxItems": size}
    judge_json(schema, [[["a", "b"]], []], [[[1]]])


def optional_properties(size, **options):
    every = {f"name{i}": i for i in range(size)}
    judge_json(closed(dict.fromkeys(every, INTEGER)), every, {f"name{size}": 1}, **options)


def tools(size):
    definitions = [
        {"name": f"tool{i}", "inputSchema": closed({f"x{i}": INTEGER})} for i in range(size)
    ]
    calls = [{"name": f"tool{i}", "arguments": {f"x{i}": 1}} for i in (size - 1, size)]
    texts = [f"<tool_call>\n{json.dumps(call)}\n</tool_call>" for call in calls]
    judge(gx.Tools(definitions, choice="required"), *texts)


def schema_depth(size):
    schema, valid = INTEGER, 1
    for _ in range(size):
        schema, valid = closed({"a": schema}), {"a": valid}
    judge_json(schema, valid, {"a": valid})


def output_depth(size):
    judge(gx.JsonSchema({}), "[" * size + "]" * size, "[" * size + "]" * (size + 1))


def output_tokens(constraint, opening, piece, closing, size):
    repeated = encode(piece)
    tokens = encode(opening) + repeated * (size // len(repeated)) + encode(closing)
    feed(gx.compile(constraint, VOCABULARY).matcher(budget_for(tokens)), tokens)


def live_matchers(size):
    automaton = gx.compile(gx.JsonSchema({"type": "object"}), VOCABULARY)
    texts = [encode(json.dumps({f"key {i}": ["value"] * 8})) for i in range(size)]
    matchers = [automaton.matcher(budget_for(tokens)) for tokens in texts]
    masks = np.empty((size, -(-VOCABULARY.size // 32)), np.int32)
    for step in range(max(map(len, texts))):
        gx.fill_bitmasks(matchers, masks)
        for matcher, tokens in zip(matchers, texts, strict=True):
            assert step >= len(tokens) or matcher.accept(tokens[step])
    assert all(matcher.is_complete for matcher in matchers)


def exponential_regex(size):
    text = "".join(random.Random(0).choices("ab", k=2000))
    judge(gx.Regex(f"(a|b)*a(a|b){{{size}}}"), f"{text}a{text[:size]}", f"{text}b{text[:size]}")


def distinct_schemas(size):
    for i in range(size):
        schema = closed({f"name {i}": {"enum": [f"value {i}", i]}})
        automaton = gx.compile(gx.JsonSchema(schema), VOCABULARY)
        tokens = encode(f'{{"name {i}": "value {i}"}}')
        feed(automaton.matcher(budget_for(tokens)), tokens)


RIGHT_RECURSION = gx.Lark('start: WORD | WORD "," start\nWORD: /[a-z]+/\n%ignore " "')
SIZES = {
    "source bytes": (source_bytes, 8 << 20),
    "enum values": (enum_values, 50_000),
    "maxLength, filled": (max_length, 100_000),
    "minLength": (min_length, 10_000),
    "unique items, all required": (unique_items, 2_000),
    "undeclared keys": (other_keys, 5_000),
    "maxItems, filled": (max_items, 50_000),
    "nested maxima": (nested_maxima, 10**12),
    "optional properties, all written": (optional_properties, 2_000),
    "the same, any order": (functools.partial(optional_properties, any_order=True), 2_000),
    "required keys, any order": (required_keys, 400),
    "required phrases in JSON": (phrases_in_json, 20),
    "tools": (tools, 5_000),
    "schema depth": (schema_depth, 128),
    "output depth": (output_depth, 1_000),
    "output tokens, JSON": (
        functools.partial(output_tokens, gx.JsonSchema({}), "[", '{"a": "b c"}, ', "1]"),
        131_072,
    ),
    "output tokens, right recursion": (
        functools.partial(output_tokens, RIGHT_RECURSION, "go", ", on", ""),
        131_072,
    ),
    "live matchers": (live_matchers, 2_048),
    "(a or b)*a(a or b){n}": (exponential_regex, 30),
    "distinct schemas": (distinct_schemas, 100_000),
}

HOSTILE = {
    "exponential terminal": lambda: gx.Lark('start: X "c"\nX: /(a|b)*a(a|b){30}/'),
    "empty only after 2^30 states": lambda: gx.Regex("(?=[ab]*a[ab]{30}$)[ab]*b[ab]{30}"),
    "2^40 schema cases": lambda: gx.JsonSchema(
        {
            "allOf": [
                {"anyOf": [{"required": [f"a{i}"]}, {"required": [f"b{i}"]}]} for i in range(40)
            ]
        }
    ),
    "2^40 optional parts": lambda: gx.Lark("start: " + " ".join(f'"a{i}"?' for i in range(40))),
    "100,000 open groups": lambda: gx.Regex("(" * 100_000 + ")" * 100_000),
}


def refusal(make):
    try:
        gx.compile(make(), VOCABULARY)
    except gx.LimitError as error:
        return error.limit
    return "compiled"


def measure(job, argument):
    """Runs in a forked child, whose peak starts at what the parent holds now."""
    ours, theirs = multiprocessing.Pipe()

    def child():
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        result = job(argument)
        grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
        theirs.send(
            (result, time.process_time(), grown >> (20 if sys.platform == "darwin" else 10))
        )

    multiprocessing.get_context("fork").Process(target=child).start()
    theirs.close()
    try:
        result, seconds, megabytes = ours.recv()
    except EOFError:
        return None, "failed | failed"
    return result, f"{seconds:.3g} | {megabytes}"


def main(chosen):
    # A small job would fit in memory that the vocabulary's set-up has freed, and seem to take none.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    lines = ["| size | full | a tenth, s | MB | full, s | MB |", "|---|--:|--:|--:|--:|--:|"]
    print(*lines, sep="\n")
    for name, (job, size) in SIZES.items():
        if not chosen or name in chosen:
            cells = [measure(job, n)[1] for n in (size // 10, size)]
            lines.append(f"| {name} | {size:,} | {' | '.join(cells)} |")
            print(lines[-1], flush=True)
    print("\n| hostile input | limit named | s | MB |\n|---|---|--:|--:|")
    for name, make in HOSTILE.items():
        if not chosen or name in chosen:
            lines.append("| {} | {} | {} |".format(name, *measure(refusal, make)))
            print(lines[-1], flush=True)
    return any("failed" in line for line in lines)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these rows")
    parser.add_argument("--spare", type=int, metavar="TOKENS", help="EOS takes one of them")
    arguments = parser.parse_args()
    spare = arguments.spare
    sys.exit(main(arguments.names))

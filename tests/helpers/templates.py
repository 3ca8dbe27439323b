"""Judging a learned format by its template's own rendering. It uses nothing of the learner's."""

import copy
import json
import re
from functools import cache
from itertools import product

import jsonschema
from oracle import BYTES, passes, random_walk
from tokenizers_for_tests import hub_tokenizer, package_file

import grammarx as gx

STRINGS = ["Oslo", "12", "true", "", "a b", 'say "hi"', "it's", "back\\slash", "two\nlines"]
STRINGS += [" padded ", "<b>x</b> & y", '{"k": [1]}', "é 猫 🙂", "f(x), y=2", "tab\t", "end\n"]
PLACE = {
    "type": "object",
    "properties": {"name": {"type": "string"}, "open": {"type": "boolean"}},
    "required": ["name"],
}
SCHEMAS = {
    "book": {
        "text": {"type": "string"},
        "seats": {"type": "integer", "minimum": 1, "maximum": 9},
        "code": {"type": "string", "pattern": "^[A-Z]{2}[0-9]$"},
        "mode": {"type": "string", "enum": ["fast", "slow"]},
        "price": {"type": "number"},
        "paid": {"type": "boolean"},
    },
    "book_all": {
        "tags": {"type": "array", "items": {"type": "string"}, "maxItems": 3},
        "place": PLACE,
        "stops": {"type": "array", "items": PLACE},
    },
    "now": {},
}
REQUIRED = {"book": ["text", "seats"], "book_all": ["tags"], "now": []}
INVALID = [
    ("cancel", {"text": "a", "seats": 1}),
    ("book", {"text": "a"}),
    ("book", {"text": "a", "seats": 10}),
    ("book", {"text": "a", "seats": "many"}),
    ("book", {"text": "a", "seats": 1, "code": "A1"}),
    ("book", {"text": "a", "seats": 1, "mode": "medium"}),
    ("book", {"text": "a", "seats": 1, "other": 1}),
    ("book_all", {"tags": ["a", "b", "c", "d"]}),
    ("book_all", {"tags": [], "place": {"open": True}}),
]
QUESTION = {"role": "user", "content": "Please book it."}


def schema(name):
    properties = {key: {**each, "description": key} for key, each in SCHEMAS[name].items()}
    return {"type": "object", "properties": properties, "required": REQUIRED[name]}


DEFINITIONS = [
    {"type": "function", "function": {"name": n, "description": n, "parameters": schema(n)}}
    for n in SCHEMAS
]


def trl_templates():
    """Those named for training differ only in where they mark the assistant's text."""
    paths = sorted(package_file("trl", "chat_templates").glob("*.jinja"))
    return {path.stem: path for path in paths if not path.stem.endswith("_training")}


@cache
def _plain_tokenizer():
    tokenizer = copy.copy(hub_tokenizer("openai-community/gpt2"))
    tokenizer.bos_token, tokenizer.eos_token = "<s>", "</s>"
    return tokenizer


def with_template(source, tokenizer=None):
    tokenizer = copy.copy(tokenizer or _plain_tokenizer())
    tokenizer.chat_template = source
    return tokenizer


def trl_tokenizer(name):
    return with_template(trl_templates()[name].read_text(encoding="utf-8"))


def random_value(rule, rng):
    if "enum" in rule or "pattern" in rule:
        return rng.choice(rule.get("enum", ["AB1", "ZZ0"]))
    if rule["type"] == "array":
        return [random_value(rule["items"], rng) for _ in range(rng.randint(0, 3))]
    if rule["type"] == "object":
        keys = [key for key in rule["properties"] if key in rule["required"] or rng.random() < 0.6]
        return {key: random_value(rule["properties"][key], rng) for key in keys}
    values = {"string": STRINGS, "integer": [1, 7, 9], "number": [-2.5, 0, 1e-07, 30]}
    return rng.choice(values.get(rule["type"], [True, False]))


def random_calls(rng, count):
    names = rng.choices(list(SCHEMAS), [3, 3, 1], k=count)
    return [(name, random_value(schema(name), rng)) for name in names]


def _reading_no_content(source):
    """Transformers drops a content that is None, so a test for one is made to see that."""
    return re.sub(r"(\['content'\] is (not )?)none", r"\1undefined", source)


def rendered(tokenizer, calls):
    """The end of a chat whose last reply has these calls. None if the template leaves them out."""
    found = []
    replies = ({"content": ""}, {}, {"content": "", "reasoning_content": ""})
    for tools, by_name, dump, reply in product((DEFINITIONS, []), (0, 1), (0, 1), replies):
        written = [
            {
                "type": "function",
                "id": f"functions.{name}:{index}" if by_name else f"call0000{index}",
                "function": {
                    "name": name,
                    "arguments": json.dumps(values, ensure_ascii=False) if dump else values,
                },
            }
            for index, (name, values) in enumerate(calls)
        ]
        chat = [QUESTION, {"role": "assistant", **reply, "tool_calls": written}]
        source = tokenizer.chat_template if reply else _reading_no_content(tokenizer.chat_template)
        try:
            text = tokenizer.apply_chat_template(chat, tools, chat_template=source, tokenize=False)
        except Exception:
            continue
        text = text.rpartition(QUESTION["content"])[2]
        if all(name in text for name, _ in calls):
            found.append(text)
            # A template that expects JSON text would print a dict in Python's way.
            if not any(values and str(values) in text for _, values in calls):
                break
    return found[-1] if found else None


def own_part(tools, text):
    """The longest piece of the text that is allowed, cut at tags and line ends."""
    cuts = [0, *(found.end() for found in re.finditer(r"[>\]\n:]|assistant|(?=[<\[ ])", text))]
    starts = [
        cut for cut in cuts if cut <= min(text.find(n) % len(text) for n in [*SCHEMAS, "cancel"])
    ]
    last = max(text.rfind(name) for name in SCHEMAS)
    ends = [len(text), *(cut for cut in reversed(cuts) if cut > last)]
    pieces = (text[start:end] for start in starts for end in ends)
    return next(filter(tools.matches, pieces), None)


def faults(tokenizer, format, rng, cases=6, walks=6):
    """Each way in which the format fails its template."""
    parallel = format.separator is not None
    tools = gx.Tools(DEFINITIONS, format, "required", parallel)
    automaton = gx.compile(tools, BYTES)
    if not parallel and rendered(tokenizer, [("book_all", {"tags": []}), ("now", {})]):
        yield "it has no parallel calls, but the template has"
    for case in range(cases):
        calls = random_calls(rng, 1 + case % 3 if parallel else 1)
        text = rendered(tokenizer, calls)
        reply = text and own_part(tools, text)
        if not reply or not passes(automaton, reply.encode()):
            yield f"refused {text!r}"
        elif (found := [(call.name, call.arguments) for call in tools.parse(reply)]) != calls:
            yield f"read {calls} as {found}"
    for call in INVALID:
        if (text := rendered(tokenizer, [call])) and own_part(tools, text):
            yield f"allowed {text!r}"
    for _ in range(walks):
        text = random_walk(automaton, rng, max_tokens=rng.randint(1, 250))
        try:
            for call in tools.parse(text):
                jsonschema.validate(call.arguments, schema(call.name))
        except (gx.InvalidInputError, jsonschema.ValidationError) as error:
            yield f"wrote {text!r}: {error}"

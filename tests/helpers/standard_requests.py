"""Requests in the standard API's own fields, each with a judge that is not grammarx."""

import json
import re

import jsonschema

import grammarx as gx

# XGrammar and llguidance each drop or refuse one of these keywords.
ORDER = {
    "type": "object",
    "properties": {
        "note": {"type": "string"},
        "sizes": {
            "type": "array",
            "items": {"enum": ["S", "M"]},
            "uniqueItems": True,
            "minItems": 2,
        },
        "count": {"type": "integer", "multipleOf": 7, "not": {"const": 0}},
    },
    "required": ["note", "sizes", "count"],
}
FORECAST = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "days": {"type": "integer", "minimum": 2, "maximum": 5},
    },
    "required": ["city", "days"],
    "additionalProperties": False,
}
TOOLS = [
    {"type": "function", "function": {"name": "forecast", "parameters": FORECAST}},
    {"type": "function", "function": {"name": "order", "parameters": ORDER}},
]
NAMED = {"type": "function", "function": {"name": "forecast"}}
ASK = [{"role": "user", "content": "Tell me a long story about Ada Lovelace."}]
TAG = {
    "type": "structural_tag",
    "format": {
        "type": "tag",
        "begin": "<order>",
        "content": {"type": "json_schema", "json_schema": ORDER},
        "end": "</order>",
    },
}


def is_order(text):
    return jsonschema.Draft202012Validator(ORDER).is_valid(json.loads(text))


def is_valid_call(call):
    schema = {"forecast": FORECAST, "order": ORDER}[call.function.name]
    return jsonschema.Draft202012Validator(schema).is_valid(json.loads(call.function.arguments))


def structured(**fields):
    return {"structured_outputs": fields}


AS_ORDER = {
    "response_format": {"type": "json_schema", "json_schema": {"name": "o", "schema": ORDER}}
}
SHAPES = {
    "json_schema": (AS_ORDER, is_order),
    "json_object": (
        {"response_format": {"type": "json_object"}},
        lambda text: isinstance(json.loads(text), dict),
    ),
    "json": (structured(json=ORDER), is_order),
    "regex": (structured(regex=r"[a-z ]+\.[0-9]{2}"), re.compile(r"[a-z ]+\.[0-9]{2}").fullmatch),
    "choice": (structured(choice=["yes", "naïve 😀"]), ["yes", "naïve 😀"].__contains__),
    "gbnf": (structured(grammar='root ::= "(" [a-z]+ ")"'), re.compile(r"\([a-z]+\)").fullmatch),
    "lark": (structured(grammar='start: ("x" | "y"){2,4}'), re.compile("[xy]{2,4}").fullmatch),
    "structural_tag": (
        {"response_format": TAG},
        lambda text: text[:7] + text[-8:] == "<order></order>" and is_order(text[7:-8]),
    ),
    "stored": (
        {"vllm_xargs": {"grammarx": gx.Phrase("banana").to_json()}},
        re.compile(r"\bbanana\b").search,
    ),
}
BAD = {
    "malformed": structured(regex="(a"),
    "empty": structured(json={"type": "integer", "minimum": 2, "maximum": 1}),
    "remote": structured(json={"$ref": "order.json"}),
    "too short": AS_ORDER | {"max_tokens": 3},
    "ignore_eos": AS_ORDER | {"ignore_eos": True},
    "beams": AS_ORDER | {"use_beam_search": True},
    "repetition": AS_ORDER | {"repetition_detection": {"max_pattern_size": 2, "min_count": 2}},
}

"""Trying a learned format on calls that it was not learned from."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from grammarx.constraints.json_schema.constraint import JsonSchema
from grammarx.constraints.tools.learning.probes import NAMES, Call
from grammarx.constraints.tools.lowering import ReplyRules
from grammarx.constraints.tools.parsing import ReplyReader
from grammarx.constraints.tools.syntax import CallSyntax
from grammarx.constraints.tools.tool import Tool
from grammarx.engine import ir
from grammarx.engine.compiler import matches
from grammarx.errors import InvalidInputError

_TEXT = {"type": "string"}
_PROPERTIES = {
    "word": _TEXT,
    "count": {"type": "integer"},
    "ratio": {"type": "number"},
    "flag": {"type": "boolean"},
    "list": {"type": "array", "items": _TEXT},
    "inner": {"type": "object", "properties": {"on": {"type": "boolean"}, "word": _TEXT}},
}

PLAIN_CALLS: list[Call] = [
    (NAMES[0], {"word": "Two words", "count": -12, "ratio": 2.5, "flag": False}),
    (NAMES[1], {"word": "12", "list": ["a", "b c"], "inner": {"on": True, "word": "x"}}),
    (NAMES[2], {}),
]
AWKWARD_CALLS: list[Call] = [
    (NAMES[0], {"word": ' "It\'s" a \\ <b> & {é}\nline '}),
    (NAMES[1], {"word": "", "list": ['"', "\\n\n", "true"]}),
]


@cache
def _tools() -> list[Tool]:
    schema = JsonSchema({"type": "object", "properties": _PROPERTIES}, extra_keys=False)
    return [Tool(name, schema) for name in NAMES]


@dataclass(frozen=True)
class _Reply:
    format: CallSyntax
    parallel: bool

    def _lower(self, target: ir.Target) -> int:
        return ReplyRules(self.format, self.parallel, target).reply(_tools(), may_be_text=False)


def misreading(
    format: CallSyntax, write: Callable[[Sequence[Call]], str], calls: Sequence[Call]
) -> str | None:
    """What goes wrong when the template's own writing of these calls is read, if anything does."""
    for group in [*([call] for call in calls), *([calls] if format.separator is not None else [])]:
        text, parallel = write(group), len(group) > 1
        try:
            found = ReplyReader(format, _tools(), parallel).read(text).calls
        except InvalidInputError:
            found = []
        read = [(call.arguments.tool.name, json.loads(call.input)) for call in found]
        if read != list(group) or not matches(_Reply(format, parallel), text):
            return f"its call {text!r:.200} cannot be read back"
    return None

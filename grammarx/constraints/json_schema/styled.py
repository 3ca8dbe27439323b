"""A `JsonSchema` in an argument style: its rules, and its values as text."""

from __future__ import annotations

import json
from collections.abc import Hashable, Mapping
from typing import Any

from grammarx.constraints.base import Constraint
from grammarx.constraints.json_schema.constraint import JsonSchema
from grammarx.constraints.json_schema.lowering import lower
from grammarx.constraints.json_schema.style import KINDS, ArgumentStyle
from grammarx.engine import ir
from grammarx.engine.limits import depth_as_limit


class Styled(Constraint):
    """A schema's values, written in a style."""

    _is_json = True

    def __init__(self, schema: JsonSchema, style: ArgumentStyle) -> None:
        self._schema = schema
        self._style = style
        self._has_prose = not style.is_json

    def _key(self) -> Hashable:
        return self._schema, self._style

    def _lower(self, target: ir.Target) -> int:
        return lower_styled(self._schema, self._style, target)


def lower_styled(schema: JsonSchema, style: ArgumentStyle, target: ir.Target) -> int:
    target.limits._check("max_source_bytes", len(schema._text), "the schema's size")
    target.limits._check("max_depth", schema._document.depth, "the schema's nesting")
    with depth_as_limit("the schema"):
        return lower(schema._document, schema._options, target, style)


def write_styled(value: Any, style: ArgumentStyle) -> str:
    """The usual spelling of plain JSON data."""
    return _entries(value, style) if style.entry else _nested(value, style)


def _entries(value: Any, style: ArgumentStyle) -> str:
    if isinstance(value, Mapping):
        pairs = [(style.entry.replace("$key", key), each) for key, each in value.items()]
    else:
        pairs = [(style.item, each) for each in value]
    return style.separator.replace("$space", "").join(_framed(*pair, style) for pair in pairs)


def _framed(template: str, value: Any, style: ArgumentStyle) -> str:
    kinds = (str, int, float, bool, type(None), list, dict)
    kind = kinds.index(type(value))
    if KINDS[kind] == "string":
        text = _string(value, style, framed=True)
    elif style.item and KINDS[kind] in ("array", "object"):
        text = _entries(value, style)
    else:
        text = _nested(value, style)
    label = style.types[kind] if style.types else ""
    return template.replace("$type", label).replace("$space", "").replace("$value", text)


def _nested(value: Any, style: ArgumentStyle) -> str:
    comma, colon = (",", ":") if style.whitespace == "compact" else (", ", ": ")
    if isinstance(value, str):
        return _string(value, style, framed=False)
    if isinstance(value, list):
        return f"[{comma.join(_nested(each, style) for each in value)}]"
    if isinstance(value, Mapping):
        keys = style.key_quotings[0].spelling
        entries = (
            (keys.opener + keys.body(key) + keys.closer).decode() + colon + _nested(each, style)
            for key, each in value.items()
        )
        return f"{{{comma.join(entries)}}}"
    return json.dumps(value)


def _string(value: str, style: ArgumentStyle, framed: bool) -> str:
    ways = style.quotings(framed)
    fitting = (way for way in ways if not any(end in value for end in way.spelling.ends))
    before, spelling, after = next(fitting, ways[0])
    body = (spelling.opener + spelling.body(value) + spelling.closer).decode(errors="replace")
    return before.replace("$space", "") + body + after.replace("$space", "")

"""The wrappers in which APIs send a schema. Read as a schema, a wrapper would allow anything."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from grammarx.constraints.json_schema import source

_OPENAI = {"schema", "json_schema", "response_format", "format", "function", "parameters"}
_BEDROCK = {"json", "jsonSchema", "structure", "textFormat", "toolSpec"}
_CONTENTS = _OPENAI | _BEDROCK | {"input_schema", "inputSchema"}
"""The keys that hold a schema, or the next wrapper."""
_HOLD_TEXT = ("schema", "json")
_MCP_LABELS = ("annotations", "outputSchema", "icons", "execution", "_meta")
_LABELS = {"name", "title", "description", "strict", "type", "cache_control", *_MCP_LABELS}
_TYPES = (None, "json_schema", "json_object", "function")


def unwrapped(data: Any) -> Any:
    """The schema inside any wrappers. A wrapper has one key of contents, and otherwise labels."""
    while isinstance(data, (dict, Mapping)) and "properties" not in data:
        if data == {"type": "json_object"}:
            return {"type": "object"}
        keys = data.keys() - _LABELS
        if len(keys) != 1 or not keys <= _CONTENTS or data.get("type") not in _TYPES:
            break
        contents = data[key := keys.pop()]
        if key in _HOLD_TEXT and isinstance(contents, str):
            contents = source.parse(contents)
        if not isinstance(contents, Mapping | bool):
            break
        data = contents
    return data

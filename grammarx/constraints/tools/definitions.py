"""Reading a list of tools: functions, pydantic models, and OpenAI or MCP definitions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from grammarx.constraints.base import Constraint
from grammarx.constraints.custom_grammars import custom_grammar
from grammarx.constraints.regex import Regex
from grammarx.constraints.tools.frameworks import framework_tool
from grammarx.constraints.tools.tool import Tool
from grammarx.engine.brief import brief
from grammarx.errors import (
    InvalidConstraintError,
    UnsupportedError,
)

_SCHEMA_KEYS = ("parameters", "inputSchema", "input_schema")


def read_tools(given: Any) -> tuple[Tool, ...]:
    if isinstance(given, Mapping) and not isinstance(given.get("type", given.get("name")), str):
        tools = [Tool(name, input) for name, input in given.items()]
    elif isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping):
        tools = [_read_tool(tool, index) for index, tool in enumerate(given)]
    else:
        raise InvalidConstraintError(
            f"Tools takes a list of tools, not {brief(given)}; put it in []"
        )
    seen = set()
    for tool in tools:
        if tool.name in seen:
            raise InvalidConstraintError(f"two tools are named {tool.name}; rename one")
        seen.add(tool.name)
    return tuple(tools)


def _read_tool(given: Any, index: int) -> Tool:
    if isinstance(given, Tool):
        return given
    if tool := framework_tool(given):
        return tool
    if callable(given) and hasattr(given, "__name__"):
        return Tool(given.__name__, given)
    if hasattr(given, "model_dump"):  # The objects of the MCP and OpenAI libraries.
        fields = given.model_dump(by_alias=True, exclude_none=True)
        # Any other object would pass for a tool with no parameters.
        if not fields.keys().isdisjoint(("type", *_SCHEMA_KEYS)):
            given = fields
    if not isinstance(given, Mapping):
        raise InvalidConstraintError(
            f"tool {index} must be a function, a pydantic model, an OpenAI or MCP definition, a "
            f"LangChain, PydanticAI or smolagents tool, or Tool(name, input), not {brief(given)}"
        )
    kind = given.get("type", "function")
    if kind not in ("function", "custom"):
        raise UnsupportedError(
            f"tool {index} has the type {brief(kind)}; define it as a function or a custom tool",
            feature="built-in tool",
        )
    fields = _unwrapped(_unwrapped(given, kind), "toolSpec")
    if "name" not in fields:
        raise InvalidConstraintError(f'tool {index} has no "name"; give it one')
    schema = next((fields[key] for key in _SCHEMA_KEYS if fields.get(key) is not None), None)
    if schema is None:
        schema = _custom_input(fields, index) if kind == "custom" else {}
    return Tool(fields["name"], schema, fields.get("description"))


def _unwrapped(fields: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    """OpenAI's chat API and Bedrock nest what other APIs keep flat."""
    inner = fields.get(key)
    return inner if isinstance(inner, Mapping) else fields


def _custom_input(fields: Mapping[str, Any], index: int) -> Constraint:
    format = fields.get("format") or {"type": "text"}
    if isinstance(format, Mapping):
        if format.get("type") == "text":
            return Regex(".*", re.DOTALL)
        grammar = _unwrapped(format, "grammar")
        syntax, definition = grammar.get("syntax"), grammar.get("definition")
        if syntax in ("regex", "lark") and isinstance(definition, str):
            return custom_grammar(syntax, definition)
    raise InvalidConstraintError(
        f'the format of tool {index} must be {{"type": "text"}}, or a grammar with a "syntax" '
        '("regex" or "lark") and a "definition"'
    )

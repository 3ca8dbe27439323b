"""The tools of agent frameworks, known by their attributes so that none has to be installed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from grammarx.constraints.json_schema.constraint import JsonSchema
from grammarx.constraints.tools.functions import arguments_type, call_with
from grammarx.constraints.tools.tool import Tool
from grammarx.errors import InvalidConstraintError


def framework_tool(given: Any) -> Tool | None:
    if isinstance(given, type):
        return None
    if hasattr(given, "tool_call_schema"):
        return _langchain(given)
    if hasattr(given, "function_schema"):
        return _pydantic_ai(given)
    if hasattr(given, "parameters_json_schema"):  # PydanticAI's definition, with no function
        return Tool(given.name, given.parameters_json_schema, given.description)
    if hasattr(given, "forward") and isinstance(getattr(given, "inputs", None), Mapping):
        return _smolagents(given)
    if hasattr(given, "fn") and isinstance(getattr(given, "parameters", None), Mapping):
        # An MCP server's own tool. One that takes a context runs only inside a request.
        needs_request = getattr(given, "context_kwarg", None)
        return Tool(given.name, given.parameters if needs_request else given.fn, given.description)
    return None


def _langchain(tool: Any) -> Tool:
    from langchain_core.utils.function_calling import convert_to_openai_tool

    is_only_async = getattr(tool, "coroutine", None) and not getattr(tool, "func", None)

    def run(**arguments: Any) -> Any:
        return (tool.ainvoke if is_only_async else tool.invoke)(arguments)

    schema = convert_to_openai_tool(tool)["function"].get("parameters", {})
    if hasattr(tool.tool_call_schema, "__pydantic_core_schema__"):
        schema = _as_enforced(schema, lambda: tool.tool_call_schema)
    return Tool(tool.name, schema, tool.description, run)


def _pydantic_ai(tool: Any) -> Tool:
    schema = tool.function_schema

    def run(**arguments: Any) -> Any:
        return call_with(tool.function, schema.validator.validate_python(arguments))

    # Only an agent's run can give it a context, or have it approved.
    needs_agent = tool.takes_ctx or getattr(tool, "requires_approval", False)
    parameters = _as_enforced(schema.json_schema, lambda: arguments_type(tool.name, tool.function))
    return Tool(tool.name, parameters, tool.description or "", None if needs_agent else run)


def _as_enforced(published: Any, annotation: Callable[[], Any]) -> Any:
    """A framework publishes pydantic's JSON Schema, which drops rules that the type has.

    Its own schema stays if it has other parameters, as where it hides or unpacks one.
    """
    try:
        own = JsonSchema(annotation()).schema
    except InvalidConstraintError:
        return published
    own.pop("description", None)
    is_same = own.get("properties", {}).keys() == published.get("properties", {}).keys()
    return own if is_same else published


def _smolagents(tool: Any) -> Tool:
    from smolagents.models import get_tool_json_schema  # type: ignore[import-untyped]

    def run(**arguments: Any) -> Any:
        return tool(**arguments)

    schema = get_tool_json_schema(tool)["function"]["parameters"]
    return Tool(tool.name, schema, tool.description, run)

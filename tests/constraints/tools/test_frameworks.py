"""The tools of agent frameworks keep their parameters, and can be run."""

import asyncio
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

import grammarx as gx


def add(a: int, b: int = 1) -> int:
    """Add two numbers.

    Args:
        a: The first.
        b: The second.
    """
    return a + b


async def add_later(a: int, b: int = 1) -> int:
    """Add two numbers."""
    await asyncio.sleep(0)
    return a + b


def call_to(tool):
    tools = gx.Tools([tool], "json")
    (definition,) = (each["function"] for each in tools.definitions)
    assert list(definition["parameters"]["properties"]) == ["a", "b"]
    assert definition["description"].startswith("Add two numbers.")
    text = f'{{"name": "{definition["name"]}", "arguments": {{"a": 2}}}}'
    assert not tools.matches(text.replace("2", '"two"'))
    assert not tools.matches(text.replace('"a": 2', ""))
    return tools.parse(text)[0]


@pytest.mark.parametrize("function", [add, add_later])
@pytest.mark.parametrize(
    ("module", "wrapper"),
    [("builtins", None), ("langchain_core.tools", "tool"), ("pydantic_ai.tools", "Tool")],
)
def test_plain_and_async_tools_are_run(module, wrapper, function):
    found = pytest.importorskip(module)
    call = call_to(getattr(found, wrapper)(function) if wrapper else function)
    assert call.run() == asyncio.run(call.arun()) == 3


@pytest.mark.parametrize(
    ("module", "wrapper"), [("langchain_core.tools", "tool"), ("pydantic_ai.tools", "Tool")]
)
def test_a_rule_that_the_frameworks_schema_drops_is_kept(module, wrapper):
    def rate(score: Annotated[int | float, Field(ge=0, le=10)]):
        """Rate it."""

    tools = gx.Tools([getattr(pytest.importorskip(module), wrapper)(rate)], "json")
    text = '{"name": "rate", "arguments": {"score": 7}}'
    assert tools.matches(text)
    assert not tools.matches(text.replace("7", "72"))


def test_a_bedrock_definition():
    schema = gx.Tools([add]).definitions[0]["function"]["parameters"]
    spec = {"name": "add", "description": "Add two numbers.", "inputSchema": {"json": schema}}
    assert call_to({"toolSpec": spec}).arguments == {"a": 2}


def test_inside_an_event_loop_an_async_tool_is_awaited():
    async def main():
        return await call_to(add_later).run()

    assert asyncio.run(main()) == 3


def test_smolagents():
    assert call_to(pytest.importorskip("smolagents").tool(add)).run() == 3


def test_a_tool_of_an_mcp_server():
    mcp = pytest.importorskip("mcp")
    server = pytest.importorskip("mcp.server.mcpserver").MCPServer("sums")
    server.tool()(add)

    async def main():
        async with mcp.Client(server) as client:
            (listed,) = (await client.list_tools()).tools
            return await call_to(gx.Tool.from_mcp(listed, client)).arun()

    assert asyncio.run(main()) == "3"
    assert call_to(mcp.server.mcpserver.tools.Tool.from_function(add)).run() == 3


def test_an_unknown_object_does_not_pass_for_a_tool_with_no_parameters():
    class Foreign(BaseModel):
        name: str = "add"
        takes: dict = {"a": "int"}

    with pytest.raises(gx.InvalidConstraintError, match="tool 0 must be"):
        gx.Tools([Foreign()])

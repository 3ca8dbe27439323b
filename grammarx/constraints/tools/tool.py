"""A tool, whatever it was defined as, and a call to one."""

from __future__ import annotations

import inspect
import json
import re
from collections.abc import Awaitable, Callable, Hashable, Mapping
from dataclasses import dataclass, field
from typing import Any, get_origin
from zlib import crc32

from grammarx.constraints.base import Constraint, Intersection
from grammarx.constraints.error_context import errors_within
from grammarx.constraints.json_schema.constraint import JsonSchema
from grammarx.constraints.pickling import is_picklable
from grammarx.constraints.spelling import checked_text
from grammarx.constraints.stored import CONSTRAINT, StoredForm
from grammarx.constraints.tools import functions
from grammarx.constraints.tools.shown import shown_fields, shown_parameters
from grammarx.constraints.tools.syntax import RAW_KEY
from grammarx.engine.brief import brief
from grammarx.errors import (
    InvalidConstraintError,
    InvalidInputError,
    NoValidOutputError,
)

RAW_SCHEMA = {"type": "object", "properties": {RAW_KEY: {"type": "string"}}, "required": [RAW_KEY]}
"""A grammar tool's arguments, in styles other than JSON."""

_NAME = re.compile(r"[^\s<>](?:[^<>]*[^\s<>])?")
_NO_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": False}


class Tool:
    """A named tool. `input` is a function, a type, a schema's dict, or any constraint.

    The model writes JSON for all but the last. For a constraint such as a `Regex` or a `Lark`
    grammar, it writes the text itself. `function` is what `ToolCall.run` calls.
    """

    _stored = StoredForm(None, {"name": str, "description": str, "input": CONSTRAINT})

    def __init__(
        self,
        name: str,
        input: Any,
        description: str | None = None,
        function: Callable[..., Any] | None = None,
    ) -> None:
        self._name = checked_text(name, "a tool's name")
        if not (_NAME.fullmatch(self._name) and self._name.isprintable()):
            raise InvalidConstraintError(
                f"the tool's name {brief(name)} must be printable, with no < or > and no space at "
                "either end; rename it, as in Tool(name, ...)"
            )
        self._by_signature = _is_function(input)
        self._function = function or (input if self._by_signature else None)
        with errors_within(f"the tool {self._name}"):
            self._input = _constraint(self._name, input)
        subject = self._input._subject() if isinstance(self._input, Intersection) else self._input
        self._schema = subject if isinstance(subject, JsonSchema) else None
        if description is None:
            description = self._own_description()
        self._description = checked_text(description, f"the description of {name}", empty=True)

    @classmethod
    def from_mcp(cls, definition: Any, client: Any) -> Tool:
        """A tool that an MCP server lists. Running it calls the server, and gives the text."""
        fields = definition.model_dump(by_alias=True)

        async def call(**arguments: Any) -> str:
            result = await client.call_tool(fields["name"], arguments)
            texts = (
                getattr(part, "text", None) or part.model_dump_json() for part in result.content
            )
            return "\n".join(texts)

        return cls(fields["name"], fields["inputSchema"], fields.get("description") or "", call)

    def _own_description(self) -> str:
        if self._function is not None:
            return functions.summary(self._function)
        schema = self._schema and self._schema.schema
        return str(schema.get("description", "")) if isinstance(schema, dict) else ""

    @property
    def name(self) -> str:
        return self._name

    @property
    def input(self) -> Constraint:
        return self._input

    @property
    def description(self) -> str:
        return self._description

    @property
    def function(self) -> Callable[..., Any] | None:
        return self._function

    @property
    def _is_raw(self) -> bool:
        return self._schema is None

    def _with_input(self, input: Constraint) -> Tool:
        if input is self._input:
            return self
        return Tool(self._name, input, self._description, self._function)

    def _definition(self, as_object: bool) -> dict[str, Any]:
        """A grammar tool's syntax is in its description, which every template shows."""
        description = self._description
        if self._schema is not None:
            parameters = shown_parameters(self._schema)
            description = "\n".join(filter(None, [description, *shown_fields(self._schema)]))
        else:
            syntax = getattr(self._input, "pattern", None) or getattr(self._input, "text", None)
            how = "" if as_object else "Write the input as it is, with no quotes. "
            shown = f"{how}The input's syntax: {syntax or self._input}"
            description = f"{description}\n{shown}".lstrip()
            parameters = (
                json.loads(json.dumps(RAW_SCHEMA))
                if as_object
                else {"type": "string", "properties": {}}
            )
        function = {"name": self._name, "description": description, "parameters": parameters}
        return {"type": "function", "function": function}

    def _call(self, text: str, call_id: str | None) -> ToolCall:
        try:
            arguments = self._input._value(text)
        except (ValueError, RecursionError) as cause:
            raise NoValidOutputError(
                f"Python cannot hold the arguments of {self._name} ({cause}); bound them", text=text
            ) from cause
        return ToolCall(self._name, arguments, call_id, text, self)

    def _key(self) -> Hashable:
        return self._name, self._description, self._input

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Tool) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __reduce__(self) -> tuple[Any, ...]:
        """A function that pickle cannot name, such as a closure, stays behind."""
        if not is_picklable(self._function):
            return Tool, (self._name, self._input, self._description)
        input = self._function if self._by_signature else self._input
        return Tool, (self._name, input, self._description, self._function)

    def __repr__(self) -> str:
        return f"Tool({self._name!r}, {self._input!r})"


@dataclass(frozen=True)
class ToolCall:
    """One call that a model made."""

    name: str
    arguments: Any
    """A function's arguments by name, each of its declared type; an instance of a tool that is a
    type; plain JSON for a schema; or the text, for a regex or a grammar."""

    id: str | None = None
    """The id that the model wrote, in formats that have one."""

    text: str = field(default="", repr=False, compare=False)
    """The arguments as JSON, or the input of a regex or grammar tool."""

    tool: Tool | None = field(default=None, repr=False, compare=False)

    def run(self) -> Any:
        """Call the tool's Python function.

        An async one is run to its end. Inside an event loop that cannot be, so await the result.
        """
        result = self._start()
        if not inspect.isawaitable(result):
            return result
        import asyncio  # It is slow to load, and few tools need it.

        try:
            asyncio.get_running_loop()
        except RuntimeError:
            return asyncio.run(_awaited(result))
        return result

    async def arun(self) -> Any:
        """Call the tool's Python function. A plain one runs in a thread, so the loop goes on."""
        import asyncio

        result = await asyncio.to_thread(self._start)
        return await result if inspect.isawaitable(result) else result

    def _start(self) -> Any:
        if self.tool is None or self.tool.function is None:
            raise InvalidInputError(
                f"the tool {self.name} has no Python function; act on its arguments yourself"
            )
        if isinstance(self.arguments, dict):
            return functions.call_with(self.tool.function, self.arguments)
        return self.tool.function(self.arguments)


async def _awaited(result: Awaitable[Any]) -> Any:
    return await result


def made_up_id(*facts: object) -> str:
    """Nine characters, on which some templates insist."""
    return f"c{crc32(ascii(facts).encode()):08x}"


def _is_function(value: Any) -> bool:
    return callable(value) and not isinstance(value, type) and get_origin(value) is None


def _constraint(name: str, input: Any) -> Constraint:
    if isinstance(input, Constraint):
        return input
    if _is_function(input):
        return JsonSchema(functions.arguments_type(name, input))
    if isinstance(input, Mapping):
        return JsonSchema._for_tool(input or _NO_ARGUMENTS)
    return JsonSchema(input)

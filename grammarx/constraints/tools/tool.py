"""A tool, whatever it was defined as, and a call to one."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_origin
from zlib import crc32

from grammarx.constraints.base import Constraint, Intersection
from grammarx.constraints.error_context import errors_within
from grammarx.constraints.json_schema.constraint import JsonSchema
from grammarx.constraints.pickling import is_picklable
from grammarx.constraints.spelling import checked_text
from grammarx.constraints.tools import functions
from grammarx.engine import ir
from grammarx.errors import (
    InvalidConstraintError,
    InvalidInputError,
    NoValidOutputError,
)

NAME_PATTERN = r"[\w.:/-]+"

_NAME = re.compile(NAME_PATTERN)
_NO_ARGUMENTS = {"type": "object", "properties": {}, "additionalProperties": False}


class Tool:
    """A named tool. `input` is a function, a type, a schema's dict, or any constraint.

    The model writes JSON for all but the last. For a constraint such as a `Regex` or a `Lark`
    grammar, it writes the text itself. `function` is what `ToolCall.run` calls.
    """

    def __init__(
        self,
        name: str,
        input: Any,
        description: str | None = None,
        function: Callable[..., Any] | None = None,
    ) -> None:
        self._name = checked_text(name, "a tool's name")
        if not _NAME.fullmatch(self._name):
            raise InvalidConstraintError(
                f"the tool's name {name!r:.60} may hold only letters, digits and _ . : / -; "
                "rename it, as in Tool(name, ...)"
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

    def _lower(self, target: ir.Target) -> ir.Symbol:
        with errors_within(f"the tool {self._name}"):
            return self._input._lower(target)

    def _for_generation(self) -> Tool:
        input = self._input._for_generation()
        if input is self._input:
            return self
        return Tool(self._name, input, self._description, self._function)

    def _definition(self) -> dict[str, Any]:
        if self._schema is not None:
            parameters = _for_prompt(json.loads(self._schema._text))
        else:
            syntax = getattr(self._input, "pattern", None) or getattr(self._input, "text", None)
            shown = f"Write the input as it is, with no quotes. Its syntax: {syntax or self._input}"
            parameters = {"type": "string", "description": shown}
        function = {"name": self._name, "description": self._description, "parameters": parameters}
        return {"type": "function", "function": function}

    @cached_property
    def _lenient_input(self) -> Constraint:
        """For reading: text from elsewhere need not keep the order and spacing that we generate."""
        if not isinstance(self._input, JsonSchema):
            return self._input
        return JsonSchema(self._input._text, any_order=True, extra_keys=self._input.extra_keys)

    def _accepts_json(self, text: str) -> bool:
        return self._input.matches(text) or self._lenient_input.matches(text)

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
    """The arguments as they were written."""

    tool: Tool | None = field(default=None, repr=False, compare=False)

    def run(self) -> Any:
        """Call the tool's Python function."""
        if self.tool is None or self.tool.function is None:
            raise InvalidInputError(
                f"the tool {self.name} has no Python function; act on its arguments yourself"
            )
        if isinstance(self.arguments, dict):
            return functions.call_with(self.tool.function, self.arguments)
        return self.tool.function(self.arguments)

    def _for_chat(self, index: int) -> dict[str, Any]:
        raw = self.tool is not None and self.tool._is_raw
        function = {"name": self.name, "arguments": self.text if raw else json.loads(self.text)}
        # Mistral's templates insist on an id of nine characters.
        made_up = f"c{crc32(ascii((index, function)).encode()):08x}"
        return {"type": "function", "id": self.id or made_up, "function": function}


def _is_function(value: Any) -> bool:
    return callable(value) and not isinstance(value, type) and get_origin(value) is None


def _constraint(name: str, input: Any) -> Constraint:
    if isinstance(input, Constraint):
        return input
    if _is_function(input):
        return JsonSchema(functions.arguments_type(name, input))
    if isinstance(input, Mapping):
        # Arguments are an object, and one that a schema does not declare is a model's mistake.
        return JsonSchema({"type": "object", **input} if input else _NO_ARGUMENTS, extra_keys=False)
    return JsonSchema(input)


def _for_prompt(schema: Any) -> Any:
    """Without the titles that pydantic makes from names, which only cost tokens."""
    if isinstance(schema, dict):
        for part in (schema, *schema.get("properties", {}).values()):
            if isinstance(part, dict):
                part.pop("title", None)
    return schema

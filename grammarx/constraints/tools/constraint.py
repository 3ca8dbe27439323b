"""`Tools`: an assistant's reply that may, or must, call tools."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from grammarx.constraints.base import Constraint
from grammarx.constraints.tools.definitions import read_tools
from grammarx.constraints.tools.formats import FORMATS, ToolFormat, resolve_format
from grammarx.constraints.tools.lowering import ReplyRules
from grammarx.constraints.tools.parsing import ReplyReader
from grammarx.constraints.tools.tool import Tool, ToolCall
from grammarx.engine import ir
from grammarx.engine.limits import DEFAULT_LIMITS
from grammarx.errors import InvalidConstraintError, UnsupportedError

_CHOICES = ("auto", "required", "none")


class Tools(Constraint):
    """Tool calls as a model family writes them. `Result.value` is the list of calls.

    A tool is a function, a pydantic model, an OpenAI or MCP definition, or a `Tool`. `choice` is
    "auto" (free text, constrained once a call opens), "required", "none" or a tool's name.
    """

    _is_typed = True
    _is_json = True

    def __init__(
        self,
        tools: Iterable[Any] | Mapping[str, Any],
        format: str | ToolFormat = "hermes",
        choice: str = "auto",
        parallel: bool = False,
    ) -> None:
        self._tools = read_tools(tools)
        self._format = resolve_format(format)
        self._choice = self._checked_choice(choice)
        if not isinstance(parallel, bool):
            raise InvalidConstraintError(f"parallel must be True or False, not {parallel!r:.60}")
        if parallel and self._format.separator is None:
            raise UnsupportedError(
                "this format has one call per reply; leave out parallel=True",
                feature="parallel tool calls",
            )
        self._parallel = parallel
        self._depth = 1 + max((tool.input._depth for tool in self._tools), default=0)
        DEFAULT_LIMITS._check("max_depth", self._depth, "the nesting of constraints in Tools")

    def _checked_choice(self, choice: object) -> str:
        names = [tool.name for tool in self._tools]
        if choice == "required" and not names:
            raise InvalidConstraintError('choice="required" needs at least one tool')
        if isinstance(choice, str) and choice in (*_CHOICES, *names):
            return choice
        similar = get_close_matches(str(choice), [*_CHOICES, *names], 1)
        raise InvalidConstraintError(
            f'choice must be "auto", "required", "none" or the name of a tool, not {choice!r:.60}'
            + (f"; did you mean {similar[0]!r}?" if similar else "")
        )

    @property
    def tools(self) -> tuple[Tool, ...]:
        return self._tools

    @property
    def format(self) -> ToolFormat:
        return self._format

    @property
    def choice(self) -> str:
        return self._choice

    @property
    def parallel(self) -> bool:
        return self._parallel

    @property
    def definitions(self) -> list[dict[str, Any]]:
        """The tools in OpenAI's form, as chat templates and servers take them."""
        return [tool._definition() for tool in self._tools]

    def parse(self, text: str) -> list[ToolCall]:
        """The calls in a reply, with typed arguments. A malformed call raises an error."""
        return self._reader.read(text).calls

    def message(self, text: str) -> dict[str, Any]:
        """A reply as the assistant's message, to add to the chat."""
        reply = self._reader.read(text)
        message: dict[str, Any] = {"role": "assistant", "content": reply.text.strip()}
        if reply.calls:
            message["tool_calls"] = [call._for_chat(i) for i, call in enumerate(reply.calls)]
        return message

    @cached_property
    def _reader(self) -> ReplyReader:
        return ReplyReader(self._format, self._tools)

    def _key(self) -> Hashable:
        return self._tools, self._format, self._choice, self._parallel

    def _lower(self, target: ir.Target) -> ir.Symbol:
        offered = self._tools
        if self._choice not in ("auto", "required"):
            offered = tuple(tool for tool in offered if tool.name == self._choice != "none")
        rules = ReplyRules(self._format, self._parallel, target)
        return rules.reply(offered, may_be_text=self._choice in ("auto", "none"))

    def _value(self, text: str) -> list[ToolCall]:
        return self.parse(text)

    def _for_generation(self) -> Constraint:
        tools = tuple(tool._for_generation() for tool in self._tools)
        if tools == self._tools:
            return self
        return Tools(tools, self._format, self._choice, self._parallel)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tools, self._key()

    def __repr__(self) -> str:
        names = [tool.name for tool in self._tools]
        format = next((name for name, known in FORMATS.items() if known == self._format), None)
        options = f"format={format or self._format!r}, choice={self._choice!r}"
        return f"Tools({names}, {options}{', parallel=True' if self._parallel else ''})"

"""`Tools`: an assistant's reply that may, or must, call tools."""

from __future__ import annotations

import json
from collections.abc import Callable, Hashable, Iterable, Mapping
from difflib import get_close_matches
from typing import Any

from grammarx.constraints.base import Constraint
from grammarx.constraints.stored import StoredForm
from grammarx.constraints.tools.definitions import read_tools
from grammarx.constraints.tools.formats import FORMATS, ToolFormat, resolve_format
from grammarx.constraints.tools.lowering import ReplyRules
from grammarx.constraints.tools.parsing import Reply, ReplyReader
from grammarx.constraints.tools.streaming import ReplyStream
from grammarx.constraints.tools.syntax import RAW_KEY
from grammarx.constraints.tools.tool import Tool, ToolCall, made_up_id
from grammarx.engine import ir
from grammarx.engine.brief import brief
from grammarx.engine.limits import DEFAULT_LIMITS
from grammarx.errors import InvalidConstraintError, InvalidInputError, UnsupportedError

_CHOICES = ("auto", "required", "none")
_MAX_FORMATS = 8


class Tools(Constraint):
    """Tool calls as a model family writes them. `Result.value` is the list of calls.

    A tool is a function, a pydantic model, an OpenAI or MCP definition, or a `Tool`. `choice` is
    "auto" (free text, constrained once a call opens), "required", "none" or a tool's name. With no
    `format`, it follows the chat template under `Model`, and is "hermes" by itself.
    """

    _is_typed = True
    _is_json = True
    _stored = StoredForm(
        "tools",
        {
            "tools": [Tool._stored],
            "format": ToolFormat._stored,
            "choice": str,
            "parallel": bool,
            "follows_template": bool,
        },
        lambda cls, format, follows_template, **fields: cls(
            format=None if follows_template else format, **fields
        ),
        added={"follows_template": False},
    )

    def __init__(
        self,
        tools: Iterable[Any] | Mapping[str, Any],
        format: str | ToolFormat | None = None,
        choice: str | Mapping[str, Any] = "auto",
        parallel: bool = False,
    ) -> None:
        self._tools = read_tools(tools)
        self._format = resolve_format("hermes" if format is None else format)
        self._follows_template = format is None
        self._id_seed = ""
        self._reader = ReplyReader(self._format, self._tools, parallel)
        self._used_with: list[ReplyReader] = []
        """For each format that a model wrote under it, the latest first. Copies share the list."""
        for tool in self._tools:
            self._format.check_name(tool.name)
        self._choice = self._checked_choice(choice)
        if not isinstance(parallel, bool):
            raise InvalidConstraintError(f"parallel must be True or False, not {brief(parallel)}")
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
        if isinstance(choice, Mapping):  # OpenAI's `tool_choice`
            named = choice.get(str(choice.get("type")), choice)
            choice = named.get("name", choice) if isinstance(named, Mapping) else choice
        if choice == "required" and not names:
            raise InvalidConstraintError('choice="required" needs at least one tool')
        if isinstance(choice, str) and choice in (*_CHOICES, *names):
            return choice
        similar = get_close_matches(str(choice), [*_CHOICES, *names], 1)
        raise InvalidConstraintError(
            f'choice must be "auto", "required", "none" or the name of a tool, not {brief(choice)}'
            + (f"; did you mean {similar[0]!r}?" if similar else "")
        )

    @property
    def tools(self) -> tuple[Tool, ...]:
        return self._tools

    @property
    def format(self) -> ToolFormat:
        return self._format

    @property
    def follows_template(self) -> bool:
        return self._follows_template

    @property
    def choice(self) -> str:
        return self._choice

    @property
    def parallel(self) -> bool:
        return self._parallel

    @property
    def definitions(self) -> list[dict[str, Any]]:
        """The tools in OpenAI's form, as chat templates and servers take them."""
        return [tool._definition(not self._format.style.is_json) for tool in self._tools]

    def parse(self, text: str) -> list[ToolCall]:
        """The calls in a reply, with typed arguments. A malformed call raises an error."""
        return _calls(self._read(text))

    def message(self, text: str, openai: bool = False) -> dict[str, Any]:
        """A reply as the assistant's message, to add to the chat.

        Chat templates take arguments as a dict. With `openai`, they are a string, as its API wants.
        """
        reply = self._read(text)
        message: dict[str, Any] = {"role": "assistant", "content": reply.text.strip()}
        if reply.thinking.strip() and not openai:
            message["reasoning_content"] = reply.thinking.strip()
        if calls := _calls(reply):
            message["tool_calls"] = [self._for_chat(*each, openai) for each in enumerate(calls)]
            message["content"] = message["content"] or (None if openai else "")
        return message

    def _for_chat(self, index: int, call: ToolCall, openai: bool) -> dict[str, Any]:
        is_raw = call.tool is not None and call.tool._is_raw
        # A stream gives a call its id before the arguments are known.
        call_id = call.id or made_up_id(self._id_seed or call.text, index, call.name)
        if openai and is_raw:
            return {
                "type": "custom",
                "id": call_id,
                "custom": {"name": call.name, "input": call.text},
            }
        arguments: Any = call.text if is_raw else call.text.strip()
        if not openai and not is_raw:
            arguments = json.loads(arguments)
        elif not openai and not self._latest_reader.format.style.is_json:
            arguments = {RAW_KEY: arguments}
        function = {"name": call.name, "arguments": arguments}
        return {"type": "function", "id": call_id, "function": function}

    def stream(self) -> ReplyStream:
        """A reader for one reply as it grows: `feed(piece)` and `close()` give lists of events."""
        return ReplyStream(self._latest_reader, self._id_seed)

    @property
    def _latest_reader(self) -> ReplyReader:
        return (self._used_with or [self._reader])[0]

    def _read(self, text: str) -> Reply:
        """The latest format decides, unless only an earlier one finds calls."""
        outcomes: list[Reply | InvalidInputError] = []
        for reader in [*self._used_with, self._reader]:
            try:
                reply = reader.read(text)
            except InvalidInputError as error:
                outcomes.append(error)
            else:
                if reply.calls:
                    return reply
                outcomes.append(reply)
        if isinstance(outcomes[0], InvalidInputError):
            raise outcomes[0]
        return outcomes[0]

    def _for_prompt(self, template_format: ToolFormat, prompt: str) -> Tools:
        """These tools for one prompt.

        The caller still holds this object and will read the reply with it, so it keeps the format.
        """
        format = template_format if self._follows_template else self._format
        bound = Tools(
            self._tools, format, self._choice, self._parallel and format.separator is not None
        )
        bound._id_seed = made_up_id(prompt)
        others = [reader for reader in self._used_with if reader.format != format]
        self._used_with[:] = [bound._reader, *others[:_MAX_FORMATS]]
        return bound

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
        return self._with_inputs(lambda input: input._for_generation())

    def _with_source(self, source: str) -> Constraint:
        return self._with_inputs(lambda input: input._with_source(source))

    def _with_inputs(self, change: Callable[[Constraint], Constraint]) -> Tools:
        tools = tuple(tool._with_input(change(tool.input)) for tool in self._tools)
        if all(new is old for new, old in zip(tools, self._tools, strict=True)):
            return self
        changed = Tools(tools, self._format, self._choice, self._parallel)
        changed._follows_template, changed._used_with = self._follows_template, self._used_with
        changed._id_seed = self._id_seed
        return changed

    def __reduce__(self) -> tuple[Any, ...]:
        format = None if self._follows_template else self._format
        return Tools, (self._tools, format, self._choice, self._parallel)

    def __repr__(self) -> str:
        names = [tool.name for tool in self._tools]
        format = next((name for name, known in FORMATS.items() if known == self._format), None)
        options = "" if self._follows_template else f"format={format or self._format!r}, "
        options += f"choice={self._choice!r}"
        return f"Tools({names}, {options}{', parallel=True' if self._parallel else ''})"


def _calls(reply: Reply) -> list[ToolCall]:
    return [call.arguments.tool._call(call.input, call.id) for call in reply.calls]

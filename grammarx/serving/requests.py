"""The bodies of requests, and what each asks of `Model`. An unknown field is refused."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from grammarx.constraints.base import Constraint
from grammarx.constraints.serial import from_json
from grammarx.constraints.stops import without_stops
from grammarx.constraints.tools.constraint import Tools
from grammarx.errors import InvalidInputError
from grammarx.integrations import wire

_DEFAULT_MAX_TOKENS = 1024
_MAX_CHOICES = 16
_MAX_TOP_LOGPROBS = 20
# The share of `max_tokens` that the thinking may take.
_EFFORTS = {"none": 0.0, "minimal": 0.1, "low": 0.25, "medium": 0.5, "high": 0.75, "xhigh": 0.75}

_Count = Annotated[int, Field(ge=1, lt=1 << 31)]
_TopLogprobs = Annotated[int, Field(ge=0, le=_MAX_TOP_LOGPROBS)]
_Zero = Annotated[float, Field(ge=0, le=0)]


@dataclass(frozen=True)
class Job:
    """The calls of `Model.astream` that answer one request, one for each choice."""

    prompts: list[Any]
    constraint: Constraint | None
    options: list[dict[str, Any]]
    is_free_text: bool
    """Whether a reply that the budget ended is cut off, and not a whole answer."""
    text_stops: Sequence[str] = ()
    """Where to end the text around tool calls. The search cannot, since it might cut a call."""
    custom_tools: Sequence[str] = ()


class _Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        """Clients send null for what they leave out."""
        is_object = isinstance(given, Mapping)
        return {k: v for k, v in given.items() if v is not None} if is_object else given


class _StreamOptions(_Fields):
    include_usage: bool = False
    include_obfuscation: Literal[False] = False


class _Part(BaseModel, extra="allow"):
    type: Literal["text", "image_url", "input_audio", "refusal"]


class _Message(BaseModel, extra="allow", strict=True):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[_Part] | None = None
    tool_calls: list[dict[str, Any]] | None = None


class _Request(_Fields):
    """What both routes take."""

    model: str | None = None
    max_tokens: _Count = _DEFAULT_MAX_TOKENS
    temperature: Annotated[float, Field(ge=0)] = 1.0
    top_p: Annotated[float, Field(gt=0, le=1)] = 1.0
    top_k: Annotated[int, Field(ge=-1, lt=1 << 31)] = 0
    min_p: Annotated[float, Field(ge=0, le=1)] = 0.0
    repetition_penalty: Annotated[float, Field(gt=0)] = 1.0
    frequency_penalty: _Zero = 0
    presence_penalty: _Zero = 0
    logit_bias: dict[
        Annotated[str, Field(pattern="^[0-9]{1,8}$")], Annotated[float, Field(ge=-100, le=100)]
    ] = {}
    n: Annotated[int, Field(ge=1, le=_MAX_CHOICES)] = 1
    seed: int | None = None
    stop: str | list[str] = []
    stream: bool = False
    stream_options: _StreamOptions = _StreamOptions()
    response_format: dict[str, Any] = {"type": "text"}
    structured_outputs: dict[str, Any] | None = None
    constraint: str | None = None
    """What `to_json` gave."""
    vllm_xargs: dict[Literal["grammarx"], str] = {}
    describe: bool = True
    repair: bool = True
    user: str | None = None

    def _shape(self) -> Constraint | None:
        """What the reply's text must satisfy."""
        stored = (self.constraint, self.vllm_xargs.get("grammarx"))
        shapes = [from_json(text) for text in stored if text is not None]
        if self.structured_outputs is not None:
            shapes.append(wire.from_structured_outputs(self.structured_outputs))
        if shape := wire.from_response_format(self.response_format):
            shapes.append(shape)
        if len(shapes) > 1:
            raise InvalidInputError(
                "send only one of response_format, structured_outputs and constraint"
            )
        return without_stops(shapes[0], wire.stop_strings(self.stop)) if shapes else None

    def _options(self, count: int, vocabulary_size: int, **more: Any) -> list[dict[str, Any]]:
        if any(int(token) >= vocabulary_size for token in self.logit_bias):
            raise InvalidInputError(f"logit_bias takes token ids below {vocabulary_size:,}")
        samples = self.temperature > 0
        options = {
            "max_new_tokens": self.max_tokens,
            "temperature": self.temperature,
            "top_p": self.top_p,
            "top_k": self.top_k if samples and self.top_k > 0 else None,
            "min_p": self.min_p if samples and self.min_p else None,
            "repetition_penalty": None if self.repetition_penalty == 1 else self.repetition_penalty,
            "sequence_bias": {(int(t),): bias for t, bias in self.logit_bias.items()} or None,
            "describe": self.describe,
            "repair": self.repair,
            **more,
        }
        seeds = (None if self.seed is None else (self.seed + i) % (1 << 63) for i in range(count))
        return [options | {"seed": seed} for seed in seeds]


class CompletionRequest(_Request):
    prompt: str | Annotated[list[str], Field(min_length=1)]
    logprobs: _TopLogprobs | None = None
    echo: Literal[False] = False
    best_of: Literal[1] = 1

    def job(self, vocabulary_size: int) -> Job:
        given = [self.prompt] if isinstance(self.prompt, str) else self.prompt
        if len(given) * self.n > _MAX_CHOICES:
            raise InvalidInputError(f"prompts times n may be at most {_MAX_CHOICES}")
        prompts = [prompt for prompt in given for _ in range(self.n)]
        shape = self._shape()
        stops = wire.stop_strings(self.stop) if shape is None else []
        options = self._options(
            len(prompts), vocabulary_size, chat=False, logprobs=self.logprobs, stop=stops
        )
        return Job(prompts, shape, options, is_free_text=shape is None)


class ChatRequest(_Request):
    messages: Annotated[list[_Message], Field(min_length=1)]
    max_completion_tokens: _Count | None = None
    logprobs: bool = False
    top_logprobs: _TopLogprobs | None = None
    tools: list[dict[str, Any]] = []
    tool_choice: Literal["auto", "required", "none"] | dict[str, Any] = "auto"
    parallel_tool_calls: bool = True
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh"] | None = None
    chat_template_kwargs: dict[str, str | bool | int | float] = {}
    modalities: list[Literal["text"]] = []
    store: Literal[False] = False
    service_tier: Literal["auto", "default"] = "auto"
    # These label a request, and ask nothing of the reply.
    metadata: dict[str, str] = {}
    prompt_cache_key: str | None = None
    safety_identifier: str | None = None

    def job(self, vocabulary_size: int) -> Job:
        if self.top_logprobs is not None and not self.logprobs:
            raise InvalidInputError("top_logprobs needs logprobs to be true")
        shape, stops = self._shape(), wire.stop_strings(self.stop)
        constraint = self._with_tools(shape)
        budget = self.max_completion_tokens or self.max_tokens
        think = int(budget * _EFFORTS[self._effort()])
        template_options = dict(self.chat_template_kwargs)
        if think and self.reasoning_effort:
            template_options.setdefault("reasoning_effort", self.reasoning_effort)
        options = self._options(
            self.n,
            vocabulary_size,
            max_new_tokens=budget - think,
            think=think,
            chat_template_kwargs=template_options or None,
            logprobs=(self.top_logprobs or 0) if self.logprobs else None,
            stop=stops if constraint is None else [],
        )
        messages = [message.model_dump(exclude_unset=True) for message in self.messages]
        text_stops = stops if shape is None and constraint is not None else []
        custom = [_name_of(tool) for tool in self.tools if tool.get("type") == "custom"]
        return Job([messages] * self.n, constraint, options, shape is None, text_stops, custom)

    def _effort(self) -> str:
        is_switched_on = self.chat_template_kwargs.get("enable_thinking") is True
        return self.reasoning_effort or ("medium" if is_switched_on else "none")

    def _with_tools(self, shape: Constraint | None) -> Constraint | None:
        if not self.tools and self.tool_choice in ("auto", "none"):
            return shape
        if shape is not None and self.tool_choice == "none":
            return shape
        tools, choice = self._allowed_tools()
        # A named tool is called once.
        parallel = self.parallel_tool_calls and isinstance(choice, str)
        if shape is not None and choice == "auto":
            return Tools(tools, choice="required", parallel=parallel) | shape
        return Tools(tools, choice=choice, parallel=parallel)

    def _allowed_tools(self) -> tuple[list[dict[str, Any]], Any]:
        match self.tool_choice:
            case {"allowed_tools": {"mode": "auto" | "required" as mode, "tools": list(allowed)}}:
                names = list(map(_name_of, allowed))
                if unknown := [name for name in names if name not in map(_name_of, self.tools)]:
                    raise InvalidInputError(f"allowed_tools names no tool: {unknown[0]!r:.60}")
                return [tool for tool in self.tools if _name_of(tool) in names], mode
        return self.tools, self.tool_choice


def _name_of(tool: Any) -> Any:
    match tool:
        case {"function": {"name": name}} | {"custom": {"name": name}}:
            return name
    return None

"""`ToolFormat`, and the formats that have names."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

from grammarx.constraints.json_schema.style import ArgumentStyle
from grammarx.constraints.stored import NULL, StoredForm
from grammarx.constraints.tools.learning import Prober, learn_format
from grammarx.constraints.tools.syntax import FLAGS, TEMPLATE_LISTS, TEXTS, CallSyntax
from grammarx.engine.brief import brief
from grammarx.errors import InvalidConstraintError

_SINCE_FORMAT_2 = ("empty_call", "style", "id", "answer_end", "thinking", "padding")


@dataclass(frozen=True, kw_only=True, repr=False)
class ToolFormat(CallSyntax):
    """A way to write tool calls, as plain data. The manual's page on agents lists the fields."""

    _stored = StoredForm(
        None,
        {
            **{name: [str] for name in TEMPLATE_LISTS},
            **dict.fromkeys(TEXTS, str),
            **dict.fromkeys(FLAGS, bool),
            "separator": (str, NULL),
            "padding": int,
            "style": ArgumentStyle._stored,
        },
        added={
            each.name: each.default for each in fields(CallSyntax) if each.name in _SINCE_FORMAT_2
        },
    )

    @classmethod
    def from_tokenizer(cls, tokenizer: Any, **chat_template_kwargs: Any) -> ToolFormat:
        """The format that a tokenizer's or processor's chat template writes.

        It raises `UnsupportedError` if the template writes no calls, or none that can be read back.
        """
        prober = Prober(tokenizer, chat_template_kwargs)
        return with_room_after_thinking(learn_format(prober, cls, FORMATS.values()))


def with_room_after_thinking(format: ToolFormat) -> ToolFormat:
    """An empty line may follow thinking, unless each message has a header of its own."""
    return format if format.answer.strip() else replace(format, padding=max(format.padding, 2))


_JSON_CALL = '{"name": "$name", "arguments": $arguments}'

FORMATS = {
    "hermes": ToolFormat(
        call=(f"<tool_call>\n{_JSON_CALL}\n</tool_call>",),
        separator="\n",
        markers=("<tool_call>",),
        text_after=True,
        spaces_optional=True,
    ),
    "llama3": ToolFormat(
        call=(
            '{"name": "$name", "parameters": $arguments}',
            '{"type": "function", "name": "$name", "parameters": $arguments}',
        ),
        group=("$calls", "<|python_tag|>$calls"),
        separator="; ",
        markers=("<|python_tag|>",),
        starts=("{",),
        spaces_optional=True,
    ),
    "mistral": ToolFormat(
        call=(_JSON_CALL, '{"name": "$name", "arguments": $arguments, "id": "$id"}'),
        group=("[TOOL_CALLS] [$calls]",),
        separator=", ",
        markers=("[TOOL_CALLS]",),
        spaces_optional=True,
    ),
    "mistral-v11": ToolFormat(
        call=("[TOOL_CALLS]$name[ARGS]$arguments", "[TOOL_CALLS]$name[CALL_ID]$id[ARGS]$arguments"),
        separator="",
        markers=("[TOOL_CALLS]",),
    ),
    "harmony": ToolFormat(
        call=(
            "<|channel|>commentary to=functions.$name <|constrain|>json<|message|>$arguments",
            "<|channel|>commentary to=functions.$name<|constrain|>json<|message|>$arguments",
            "<|channel|>commentary to=functions.$name json<|message|>$arguments",
            " to=functions.$name<|channel|>commentary <|constrain|>json<|message|>$arguments",
            " to=functions.$name<|channel|>commentary json<|message|>$arguments",
        ),
        raw_call=(
            "<|channel|>commentary to=functions.$name<|message|>$arguments",
            " to=functions.$name<|channel|>commentary<|message|>$arguments",
        ),
        markers=("<|channel|>", "<|start|>", "<|end|>"),
        notes=(
            "<|channel|>analysis<|message|>$text<|end|><|start|>assistant",
            "<|channel|>commentary<|message|>$text<|end|><|start|>assistant",
        ),
        answer="<|channel|>final<|message|>",
        end="<|call|>",
    ),
    "json": ToolFormat(
        call=(_JSON_CALL,),
        group=("$call", "[$calls]"),
        separator=", ",
        starts=("{", "[{"),
        spaces_optional=True,
    ),
}

_ALIASES = {"qwen": "hermes", "llama": "llama3", "gpt-oss": "harmony"}


def resolve_format(format: object) -> ToolFormat:
    if isinstance(format, ToolFormat):
        return format
    name = format.lower() if isinstance(format, str) else ""
    if _ALIASES.get(name, name) not in FORMATS:
        raise InvalidConstraintError(
            f"unknown tool format {brief(format)}; use {', '.join(FORMATS)}, or a ToolFormat"
        )
    return FORMATS[_ALIASES.get(name, name)]

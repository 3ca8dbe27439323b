"""How each model family writes tool calls. The grammar and the parser both work from this data."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import permutations, product
from string import ascii_letters, digits

from grammarx.constraints.spelling import checked_text
from grammarx.errors import InvalidConstraintError

ID_CHARACTERS = ascii_letters + digits
ID_LENGTH = 9

_SLOT = re.compile(r"(\$(?:name|arguments|id|calls|call|text))")
_MAX_TEMPLATES = 16
_MAX_TEMPLATE_CHARS = 500


def around(template: str) -> tuple[str, str, str]:
    """What a call has before its name, between that and its arguments, and after them."""
    before, _, rest = template.partition("$name")
    between, _, after = rest.partition("$arguments")
    return before, between, after


def pieces(template: str) -> list[str]:
    """Literal text at even places, and the slots between it at odd ones."""
    return _SLOT.split(template)


@dataclass(frozen=True, kw_only=True)
class ToolFormat:
    """A way to write tool calls. Where a field lists templates, the usual one comes first."""

    call: tuple[str, ...]
    """One call: `$name`, later `$arguments`, and perhaps `$id` (nine letters or digits)."""

    raw_call: tuple[str, ...] = ()
    """One call to a tool whose input is not JSON, if that is written otherwise."""

    group: tuple[str, ...] = ("$calls",)
    """What surrounds the calls of one reply. `$call` stands for exactly one."""

    separator: str | None = None
    """What comes between parallel calls. None if the format has no parallel calls."""

    markers: tuple[str, ...] = ()
    """Strings that free text never holds. A group that starts with one may follow free text."""

    starts: tuple[str, ...] = ()
    """A reply that starts with one of these is a group of calls, never free text."""

    text_after: bool = False
    """Whether free text may also come between and after calls."""

    notes: tuple[str, ...] = ()
    """Messages around a `$text` that may precede the reply, such as reasoning."""

    answer: str = ""
    """What introduces a reply that is free text."""

    end: str = ""
    """A token that may follow the calls. Where it is the model's EOS, it is not in the text."""

    spaces_optional: bool = False
    """Whether each space and newline in `call`, `group` and `separator` may be left out."""

    def __post_init__(self) -> None:
        for name in ("call", "raw_call", "group", "markers", "starts", "notes"):
            value = getattr(self, name)
            texts = (value,) if isinstance(value, str) else value
            if not isinstance(texts, tuple | list) or len(texts) > _MAX_TEMPLATES:
                raise _invalid(name, f"must be a str, or a list of up to {_MAX_TEMPLATES}")
            object.__setattr__(self, name, tuple(_text(name, text, False) for text in texts))
        for name in ("answer", "end", *(() if self.separator is None else ("separator",))):
            _text(name, getattr(self, name), True)
        for name in ("text_after", "spaces_optional"):
            if not isinstance(getattr(self, name), bool):
                raise _invalid(name, "must be True or False")
        self._check_slots()
        self._check_openings()

    def _check_slots(self) -> None:
        if not self.call or not self.group:
            raise _invalid("call", "and group each need a template")
        for template in (*self.call, *self.raw_call):
            slots = pieces(template)[1::2]
            if [slot for slot in slots if slot != "$id"] != ["$name", "$arguments"] or slots[3:]:
                raise _invalid(
                    "call", f"{template!r} needs $name, then $arguments, at most one $id"
                )
            if not self._solid(pieces(around(template)[1])[0]):
                raise _invalid("call", f"{template!r} needs some text that ends the $name")
        for template in self.group:
            if pieces(template)[1::2] not in (["$call"], ["$calls"]):
                raise _invalid("group", f"{template!r} needs one $calls or one $call")
        if _SLOT.search(self.separator or ""):
            raise _invalid("separator", "must be plain text, with no slot")
        for template in self.notes:
            parts = pieces(template)
            if parts[1::2] != ["$text"] or not parts[0] or not parts[2].startswith(self.markers):
                raise _invalid("notes", f"{template!r} needs an opening, $text, and then a marker")

    def _check_openings(self) -> None:
        """Free text must never be able to pass for a call."""
        if self.end and self.text_after:
            raise _invalid("end", "closes the reply, so it cannot go with text_after")
        openings = [self._opening(*pair) for pair in product(self.group, self.call + self.raw_call)]
        notes = [pieces(note)[0] for note in self.notes]
        for opening in (*openings, *notes):
            if not self.answer and not opening.startswith((*self.markers, *self.starts)):
                raise _invalid(
                    "markers",
                    f"or starts must hold the beginning of {opening!r}, "
                    "so that it can be told from free text",
                )
        kinds = [openings, notes, [self.answer] if self.answer else []]
        for ones, others in permutations(kinds, 2):
            for one, other in product(ones, others):
                if self._solid(one).startswith(self._solid(other)):
                    raise _invalid(
                        "call",
                        f"and notes and answer must start apart: {one!r} and {other!r} do not",
                    )

    def _solid(self, text: str) -> str:
        """The part of a literal that is always written."""
        return re.sub("[ \n]", "", text) if self.spaces_optional else text

    def _opening(self, group: str, call: str) -> str:
        return self._solid(pieces(group)[0] + pieces(call)[0])

    def _follows_text(self, group: str) -> bool:
        calls = (*self.call, *self.raw_call)
        marked = all(self._opening(group, call).startswith(self.markers) for call in calls)
        return marked and not self.answer

    def _templates(self, raw: bool) -> tuple[str, ...]:
        return (raw and self.raw_call) or self.call

    def _write(self, calls: list[tuple[str, str]]) -> str:
        """The usual spelling of these (name, arguments)."""
        texts = []
        for name, arguments in calls:
            slots = {"$name": name, "$arguments": arguments, "$id": "0" * ID_LENGTH}
            texts.append("".join(slots.get(piece, piece) for piece in pieces(self.call[0])))
        fitting = (group for group in self.group if len(calls) == 1 or "$calls" in group)
        opening, _, closing = pieces(next(fitting, self.group[0]))
        return opening + (self.separator or "").join(texts) + closing


def _invalid(field: str, problem: str) -> InvalidConstraintError:
    return InvalidConstraintError(f"ToolFormat.{field} {problem}")


def _text(field: str, value: object, empty: bool) -> str:
    text = checked_text(value, f"ToolFormat.{field}", empty=empty)
    if len(text) > _MAX_TEMPLATE_CHARS:
        raise _invalid(field, f"is longer than {_MAX_TEMPLATE_CHARS} characters")
    return text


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
            f"unknown tool format {format!r:.60}; use {', '.join(FORMATS)}, or a ToolFormat"
        )
    return FORMATS[_ALIASES.get(name, name)]

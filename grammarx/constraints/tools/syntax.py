"""The data that says how calls are written. The grammar and the parser both work from it."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from grammarx.constraints.json_schema.style import JSON_STYLE, ArgumentStyle, repr_without_defaults
from grammarx.constraints.json_schema.styled import write_styled
from grammarx.constraints.spelling import checked_text
from grammarx.engine.brief import brief
from grammarx.errors import InvalidConstraintError

PATTERNS = {"$code": "[A-Za-z0-9]{9}", "$word": "[A-Za-z0-9_-]{1,64}", "$index": "[0-9]{1,4}"}
"""The slots that the model fills as it likes."""

ID_WITH_NAME = "functions.$name:$index"
"""The usual id where nothing else in a call names its tool."""

PLAIN_NAME = r"[\w.:/-]+"
"""The names that every format can spell."""

RAW_KEY = "input"
"""The argument that holds a grammar tool's text, in styles other than JSON."""

TEMPLATE_LISTS = ("call", "raw_call", "empty_call", "group", "markers", "starts", "notes")
TEXTS = ("answer", "answer_end", "end", "id", "thinking")
FLAGS = ("text_after", "spaces_optional")

_SLOT = re.compile(r"(\$(?:name|arguments|id|index|calls|call|text))")
_FREE_ID = re.compile(r"\$code|\$word")
_MAX_TEMPLATES = 16
_MAX_TEMPLATE_CHARS = 500


def pieces(template: str) -> list[str]:
    """Literal text at even places, and the slots between it at odd ones."""
    return _SLOT.split(template)


def endings(end: str) -> list[str]:
    """An ending, and its parts up to each `>`, after any of which the model's EOS may come."""
    cuts = [*(tag.end() for tag in re.finditer(">", end)), len(end)]
    return [end[:cut] for cut in sorted(set(cuts), reverse=True) if cut]


@dataclass(frozen=True, kw_only=True, repr=False)
class CallSyntax:
    """The fields of a `ToolFormat`. Where one lists templates, the usual one comes first."""

    call: tuple[str, ...]
    """One call: `$arguments`, `$name` once or more, and perhaps `$id` and a counter, `$index`."""

    raw_call: tuple[str, ...] = ()
    """One call to a tool whose input is not JSON, if that is written otherwise."""

    empty_call: tuple[str, ...] = ()
    """One call with no arguments, if that is written otherwise."""

    style: ArgumentStyle = JSON_STYLE
    """How `$arguments` are written."""

    id: str = "$code"
    """What `$id` is: `$code` (nine letters or digits), `$word` (up to 64 of those, `_` and `-`),
    or text around `$name` and `$index`."""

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

    answer_end: str = ""
    """What may follow such a reply."""

    end: str = ""
    """What may follow the calls. From the model's EOS on, it is not in the text."""

    thinking: str = "<think>$text</think>"
    """What surrounds the model's thinking. `parse` returns no call from inside it."""

    spaces_optional: bool = False
    """Whether each space and newline in `call`, `group` and `separator` may be left out."""

    padding: int = 0
    """How many blanks may come before the calls, as some do after thinking."""

    def __post_init__(self) -> None:
        for name in TEMPLATE_LISTS:
            value = getattr(self, name)
            texts = (value,) if isinstance(value, str) else value
            if not isinstance(texts, tuple | list) or len(texts) > _MAX_TEMPLATES:
                raise _invalid(name, f"must be a str, or a list of up to {_MAX_TEMPLATES}")
            object.__setattr__(self, name, tuple(_text(name, text, False) for text in texts))
        for name in (*TEXTS, *(() if self.separator is None else ("separator",))):
            _text(name, getattr(self, name), True)
        for name in FLAGS:
            if not isinstance(getattr(self, name), bool):
                raise _invalid(name, "must be True or False")
        if type(self.padding) is not int or not 0 <= self.padding <= _MAX_TEMPLATE_CHARS:
            raise _invalid("padding", f"must be a whole number from 0 to {_MAX_TEMPLATE_CHARS}")
        if not isinstance(self.style, ArgumentStyle):
            raise _invalid("style", "must be an ArgumentStyle")
        self._check_calls()
        self._check_surroundings()
        self._check_openings()

    def _check_calls(self) -> None:
        if not self.call or not self.group:
            raise _invalid("call", "and group each need a template")
        if not self.id or not {"$name", "$index"}.issuperset(pieces(self.id)[1::2]):
            raise _invalid("id", "must be $code, $word, or text around $name and $index")
        for template in self.templates:
            parts = pieces(self.with_id(template))
            slots = [slot for slot in parts[1::2] if slot not in ("$name", "$index")]
            wanted = [] if template in self.empty_call else ["$arguments"]
            if slots != wanted or "$name" not in parts or template.count("$id") > 1:
                raise _invalid(
                    "call",
                    f"{template!r} needs $name, one $arguments (none in an empty_call), "
                    "and at most one $id",
                )
            # An entry opens with a tag of its own.
            is_opened = bool(self.style.entry.partition("$key")[0])
            after_name = parts[parts.index("$name") + 1]
            if wanted and not is_opened and not self._solid(after_name):
                raise _invalid("call", f"{template!r} needs some text that ends the $name")

    def _check_surroundings(self) -> None:
        for template in self.group:
            if pieces(template)[1::2] not in (["$call"], ["$calls"]):
                raise _invalid("group", f"{template!r} needs one $calls or one $call")
        if _SLOT.search(self.separator or ""):
            raise _invalid("separator", "must be plain text, with no slot")
        for template in self.notes:
            parts = pieces(template)
            is_closed = not parts[-1] or parts[-1].startswith(self.markers)
            if parts[1::2] != ["$text"] or not parts[0] or not is_closed:
                raise _invalid("notes", f"{template!r} needs an opening, $text, and then a marker")
        parts = pieces(self.thinking)
        if self.thinking and (parts[1::2] != ["$text"] or not all(map(str.strip, parts))):
            raise _invalid("thinking", "needs an opening, $text and a closing, or must be empty")

    def _check_openings(self) -> None:
        """Free text must never be able to pass for a call."""
        calls = [self.opening(*pair) for pair in product(self.group, self.templates)]
        notes = [pieces(note)[0] for note in self.notes]
        for opening in (*calls, *notes):
            if not self.answer and not opening.startswith((*self.markers, *self.starts)):
                raise _invalid(
                    "markers",
                    f"or starts must hold the beginning of {opening!r}, "
                    "so that it can be told from free text",
                )
        for call, other in product(calls, filter(None, (*notes, self.answer))):
            if call.startswith(self._solid(other)):
                raise _invalid(
                    "call", f"and notes and answer must start apart: {call!r} and {other!r} do not"
                )

    def check_name(self, name: str) -> None:
        """Refuse a tool's name that would be read as something else."""
        for template in self.call:
            before, _, after = self.with_id(template).partition("$name")
            end = (self._solid(pieces(after)[0]) or self.style.entry)[:1]
            breaks = end in name or (end == '"' and "\\" in name)
            breaks = breaks or any(marker in name for marker in self.markers)
            others = (self.answer, *(pieces(note)[0] for note in self.notes))
            head = before + name + pieces(after)[0]
            if (breaks and not re.fullmatch(PLAIN_NAME, name)) or (
                head.startswith(tuple(filter(None, others)))
            ):
                raise InvalidConstraintError(
                    f"the tool's name {brief(name)} cannot be written in {brief(template)}; "
                    "rename it, as in Tool(name, ...)"
                )

    def _solid(self, text: str) -> str:
        """The part of a literal that is always written."""
        return re.sub("[ \n]", "", text) if self.spaces_optional else text

    @property
    def templates(self) -> tuple[str, ...]:
        """Those of calls of every kind."""
        return (*self.call, *self.raw_call, *self.empty_call)

    def templates_for(self, raw: bool) -> tuple[str, ...]:
        return (raw and self.raw_call) or self.call

    def with_id(self, template: str) -> str:
        return template.replace("$id", self.id)

    def opening(self, group: str, call: str) -> str:
        """The fixed text that a group starts with."""
        before_slots = pieces(self.with_id(call))[0]
        return self._solid(pieces(group)[0] + _FREE_ID.split(before_slots)[0])

    def follows_text(self, group: str) -> bool:
        marked = all(self.opening(group, call).startswith(self.markers) for call in self.templates)
        return marked and not self.answer

    def write(self, calls: Sequence[tuple[str, str]]) -> str:
        """The usual spelling of these (name, arguments), each given as JSON or as raw input."""
        texts = []
        for index, (name, arguments) in enumerate(calls):
            slots = {"$name": name, "$arguments": self._styled(arguments), "$index": str(index)}
            template = _FREE_ID.sub(f"{index:09}", self.with_id(self.call[0]))
            texts.append("".join(slots.get(piece, piece) for piece in pieces(template)))
        fitting = (group for group in self.group if len(calls) == 1 or "$calls" in group)
        opening, _, closing = pieces(next(fitting, self.group[0]))
        return opening + (self.separator or "").join(texts) + closing

    def _styled(self, arguments: str) -> str:
        return arguments if self.style.is_json else write_styled(as_object(arguments), self.style)

    def __repr__(self) -> str:
        return repr_without_defaults(self)


def named_id(name: str, index: int, template: str = ID_WITH_NAME) -> str:
    return template.replace("$index", str(index)).replace("$name", name)


def as_object(arguments: str) -> dict[str, object]:
    """The JSON object in this text. Any other text is a grammar tool's input."""
    try:
        value = json.loads(arguments)
    except ValueError:
        value = None
    return value if isinstance(value, dict) else {RAW_KEY: arguments}


def _invalid(field: str, problem: str) -> InvalidConstraintError:
    return InvalidConstraintError(f"ToolFormat.{field} {problem}")


def _text(field: str, value: object, empty: bool) -> str:
    text = checked_text(value, f"ToolFormat.{field}", empty=empty)
    if len(text) > _MAX_TEMPLATE_CHARS:
        raise _invalid(field, f"is longer than {_MAX_TEMPLATE_CHARS} characters")
    return text

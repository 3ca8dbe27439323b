"""`%json`: a schema inside a grammar, with llguidance's options under "x-guidance"."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from grammarx.constraints.error_context import errors_within
from grammarx.constraints.json_schema import JsonSchema
from grammarx.constraints.json_schema.style import ArgumentStyle
from grammarx.constraints.json_schema.styled import lower_styled
from grammarx.constraints.places import line_and_column
from grammarx.constraints.regex.reading import translate_whole
from grammarx.constraints.rules.lexemes import BLANKS_IN_GENERATION
from grammarx.engine import ir
from grammarx.engine.limits import DEFAULT_LIMITS
from grammarx.errors import InvalidConstraintError, UnsupportedError

_ANY_SPACING = ArgumentStyle(padding=None, whitespace="padding")
# The options may ask for a space where "flexible" whitespace has none, as before a comma.
_BOUNDED_SPACING = ArgumentStyle(padding=BLANKS_IN_GENERATION, whitespace="padding")
_BLANKS = r"[ \t\r\n]"
_SPELLING_OPTIONS = {
    "item_separator": ",",
    "key_separator": ":",
    "whitespace_flexible": True,
    "whitespace_pattern": f"{_BLANKS}+",
    "json_allowed_escapes": 'bfnrtu"\\/',
}
# These let llguidance go on where it cannot enforce a schema exactly, which we do.
_MOOT_OPTIONS = ("lenient", "coerce_one_of", "json_allow_general_unicode_escapes")


@contextmanager
def _errors_at(text: str, offset: int) -> Iterator[None]:
    try:
        yield
    except (InvalidConstraintError, UnsupportedError) as error:
        error.line, error.column = line_and_column(text, offset)
        with errors_within(f"line {error.line}, column {error.column}"):
            raise


@dataclass(frozen=True)
class InlineSchema:
    schema: JsonSchema
    spelling: str | None
    """A pattern for the JSON text, if the options limit its whitespace or its escapes."""

    text: str = field(compare=False, repr=False)
    offset: int = field(compare=False)
    bounds_whitespace: bool = False

    @classmethod
    def read(cls, data: Any, text: str, offset: int) -> InlineSchema:
        with _errors_at(text, offset):
            if not isinstance(data, dict | bool):
                raise InvalidConstraintError("%json takes a schema: an object, true or false")
            options = data.get("x-guidance") if isinstance(data, dict) else None
            return cls(JsonSchema(data), _spelling(options) if options else None, text, offset)

    def _lower(self, target: ir.Target) -> int:
        with _errors_at(self.text, self.offset):
            if self.bounds_whitespace and self.spelling is None:
                return self.schema._lower(target)
            style = _BOUNDED_SPACING if self.bounds_whitespace else _ANY_SPACING
            value = lower_styled(self.schema, style, target)
            if self.spelling is None:
                return value
            side = translate_whole(self.spelling, "rust", 0, target.limits)
        level = target.watch_level + 1
        return target.rule([ir.watch(level, side), value, ir.release(level)])


def _spelling(given: Any) -> str:
    if not isinstance(given, dict):
        raise InvalidConstraintError("x-guidance must be an object")
    options: dict[str, Any] = dict(_SPELLING_OPTIONS)
    for name, value in given.items():
        if name in options and type(value) is type(options[name]):
            options[name] = value
        elif name not in _MOOT_OPTIONS and value is not None:
            raise InvalidConstraintError(
                f"x-guidance has no option {name!r:.40} that takes {value!r:.40}; "
                f"its options are {', '.join([*_SPELLING_OPTIONS, *_MOOT_OPTIONS])}"
            )
    _check_is_json(options, "item_separator", f"{_BLANKS}*,{_BLANKS}*")
    _check_is_json(options, "key_separator", f"{_BLANKS}*:{_BLANKS}*")
    _check_is_json(options, "whitespace_pattern", f"{_BLANKS}*")
    has_gaps = options["whitespace_flexible"] or given.get("whitespace_pattern") is not None
    gap = options["whitespace_pattern"] if has_gaps else ""
    escapes = "|".join(map(re.escape, options["json_allowed_escapes"])) or r"[^\s\S]"
    marks = rf"[\[\]{{}}]|(?:{options['item_separator']})|(?:{options['key_separator']})"
    return rf'(?:(?:"(?:[^"\\]|\\(?:{escapes}))*"|[-+.0-9a-zE]|{marks})(?:{gap})?)*'


def _check_is_json(options: dict[str, Any], name: str, in_json: str) -> None:
    if options[name] == _SPELLING_OPTIONS[name]:
        return
    with errors_within(f"{name} of x-guidance"):
        sides = [
            translate_whole(pattern, "rust", 0, DEFAULT_LIMITS)
            for pattern in (options[name], in_json)
        ]
        if ir.example(ir.both(sides), DEFAULT_LIMITS.max_work) is None:
            raise UnsupportedError(
                "the text would not be JSON; leave the option out, or write the format as rules",
                feature=name,
            )

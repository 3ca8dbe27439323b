"""The `Quote` constraint: a verbatim piece of a source."""

from __future__ import annotations

import unicodedata
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

from grammarx.constraints.base import Concatenation, Constraint, Intersection, Union
from grammarx.constraints.json_schema import JsonSchema
from grammarx.constraints.spelling import check_size, checked_text
from grammarx.constraints.stored import NULL, StoredForm
from grammarx.constraints.words.alphabet import edge
from grammarx.engine import charset, ir
from grammarx.engine.brief import brief
from grammarx.errors import InvalidConstraintError, InvalidInputError


class Quotation(str):
    """A piece of a source, which is `source[start:end]`."""

    start: int
    end: int

    def __new__(cls, text: str, start: int = 0) -> Self:
        quotation = super().__new__(cls, text)
        quotation.start, quotation.end = start, start + len(text)
        return quotation


class Quote(Constraint):
    """A piece of `source` that is not empty. `Result.value` is a `Quotation`, with its offsets.

    Args:
        source: the text to quote from. If it is None, `Model` takes the prompt.
        whole_word: the piece neither starts nor ends inside a word.
        unique: the piece occurs in the source only once.
        max_length: the most characters in the piece.
    """

    _is_regular = _is_typed = True
    _stored = StoredForm(
        "quote",
        {"source": (str, NULL), "whole_word": bool, "unique": bool, "max_length": (int, NULL)},
        since=2,
    )

    def __init__(
        self,
        source: str | None = None,
        whole_word: bool = True,
        unique: bool = False,
        max_length: int | None = None,
    ) -> None:
        if type(whole_word) is not bool or type(unique) is not bool:
            raise InvalidConstraintError("whole_word and unique of Quote must be True or False")
        if max_length is not None and not (type(max_length) is int and 0 < max_length < 2**31):
            raise InvalidConstraintError(
                f"max_length of Quote must be None or a whole number from 1 to {2**31 - 1:,}, "
                f"not {brief(max_length)}"
            )
        self._source = None if source is None else _checked_source(source)
        self._whole_word, self._unique, self._max_length = whole_word, unique, max_length

    @property
    def source(self) -> str | None:
        return self._source

    @property
    def whole_word(self) -> bool:
        return self._whole_word

    @property
    def unique(self) -> bool:
        return self._unique

    @property
    def max_length(self) -> int | None:
        return self._max_length

    def locate(self, text: str) -> tuple[int, int]:
        """The start and end of a quote in the source, in characters. Of several, the first."""
        if span := self._find(text):
            return span
        raise InvalidInputError(f"{brief(text)} is not a quote from this source")

    def _find(self, text: Any) -> tuple[int, int] | None:
        source = self._given_source()
        start = source.find(text) if isinstance(text, str) and text else -1
        while start >= 0 and (self._is_in_word(start) or self._is_in_word(start + len(text))):
            start = source.find(text, start + 1)
        return None if start < 0 else (start, start + len(text))

    def _given_source(self) -> str:
        if self._source is None:
            raise InvalidConstraintError(
                "Quote() has no source, and only Model takes one from the prompt; "
                "give it here, as in Quote(document)"
            )
        return self._source

    @cached_property
    def _word_characters(self) -> set[str]:
        """Those of the source. Vowel signs and accents belong to their word."""
        return {
            character
            for character in (set(self._given_source()) if self._whole_word else ())
            if edge(character, True).joins or unicodedata.category(character).startswith("M")
        }

    def _is_in_word(self, position: int) -> bool:
        around = self._given_source()[max(position - 1, 0) : position + 1]
        return len(around) == 2 and self._word_characters.issuperset(around)

    def _key(self) -> Hashable:
        return self._source, self._whole_word, self._unique, self._max_length

    def _lower(self, target: ir.Target) -> ir.Expr:
        source = self._given_source()
        check_size([source], target.limits)
        joining = charset.from_text("".join(self._word_characters))
        parts = [ir.substrings(source, joining, self._unique)]
        if joining and self._unique:
            # A second occurrence counts even if it starts inside a word.
            parts.append(ir.substrings(source, (), True))
        if self._max_length is not None:
            parts.append(ir.repeat(charset.ANY_CHAR, 0, self._max_length))
        return ir.both(parts)

    def _value(self, text: str) -> Quotation:
        return Quotation(text, self.locate(text)[0])

    def _with_source(self, source: str) -> Quote:
        if self._source is not None:
            return self
        return Quote(source, self._whole_word, self._unique, self._max_length)

    def __repr__(self) -> str:
        source = self._source
        shown = source if source is None or len(source) <= 60 else source[:57] + "..."
        return (
            f"Quote({shown!r}, whole_word={self._whole_word}, unique={self._unique}, "
            f"max_length={self._max_length})"
        )


def _checked_source(source: object) -> str:
    text = checked_text(source, "the source of a Quote")
    try:
        text.encode()
    except UnicodeEncodeError as cause:
        raise InvalidConstraintError(
            f"the source of a Quote has a lone surrogate at character {cause.start}; remove it"
        ) from None
    return text


def with_prompt(constraint: Constraint, prompt: str | Sequence[Mapping[str, Any]]) -> Constraint:
    """The constraint, with the prompt as the source of each `Quote` that has none.

    Of a chat, the source is what the model did not write itself, with a blank line after a message.
    """
    if not isinstance(prompt, str):
        contents = [each.get("content") or "" for each in prompt if each.get("role") != "assistant"]
        prompt = "\n\n".join(map(_text_of, contents))
    return constraint._with_source(prompt)


def _text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(str(part.get("text", "")) for part in content if isinstance(part, Mapping))
    return str(content)


def source_span(constraint: Constraint, pointer: str, value: Any) -> tuple[int, int] | None:
    """The offsets of an output's value at a JSON pointer ("" for all), if it is a quote."""
    if isinstance(constraint, Quote):
        return None if pointer else constraint._find(value)
    if isinstance(constraint, JsonSchema):
        spans = (source_span(each, "", value) for each in constraint._constraints_at(pointer))
    elif isinstance(constraint, Concatenation | Intersection | Union):
        spans = (source_span(part, pointer, value) for part in constraint.parts)
    else:
        return None
    return next(filter(None, spans), None)

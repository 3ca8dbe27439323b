"""The `Tools` inside a larger constraint, such as `Tools(...) | JsonSchema(...)`."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, Protocol

from grammarx.constraints.base import Concatenation, Constraint, Intersection, Union
from grammarx.constraints.markers import Until, marker
from grammarx.constraints.splitting import split_text
from grammarx.constraints.tools.constraint import Tools
from grammarx.constraints.tools.formats import ToolFormat
from grammarx.constraints.tools.streaming import Event
from grammarx.engine import ir


class _AnswerMark(Constraint):
    """What a template writes before an answer, special tokens included."""

    _is_regular = True

    def __init__(self, text: str) -> None:
        self.text = text

    def _key(self) -> Hashable:
        return self.text

    def _lower(self, target: ir.Target) -> ir.Expr:
        return marker(self.text, target)


def _leaves(constraint: Constraint | None) -> list[Constraint | None]:
    if isinstance(constraint, Concatenation | Union | Intersection):
        return [leaf for part in constraint.parts for leaf in _leaves(part)]
    return [constraint]


def tools_in(constraint: Constraint | None) -> list[Tools]:
    return [leaf for leaf in _leaves(constraint) if isinstance(leaf, Tools)]


def has_until(constraint: Constraint | None) -> bool:
    return any(isinstance(leaf, Until) for leaf in _leaves(constraint))


def for_prompt(constraint: Constraint, format: ToolFormat, prompt: str) -> Constraint:
    """The constraint in which each `Tools` that follows the template has its `format`."""
    if isinstance(constraint, Tools):
        return constraint._for_prompt(format, prompt)
    if not isinstance(constraint, Concatenation | Union | Intersection) or not tools_in(constraint):
        return constraint
    parts = [for_prompt(part, format, prompt) for part in constraint.parts]
    answer = next(tools for part in parts for tools in tools_in(part)).format.answer
    if isinstance(constraint, Union) and answer:
        parts = [part if tools_in(part) else _AnswerMark(answer) + part for part in parts]
    return type(constraint)(*parts)


def _reply(constraint: Constraint | None, text: str) -> tuple[Tools | None, str]:
    """The tools that a valid text was written under, if any, and their part of it."""
    if isinstance(constraint, Tools):
        return constraint, text
    if isinstance(constraint, Intersection):
        return _reply(constraint._subject(), text)
    if isinstance(constraint, Union) and tools_in(constraint):
        matching = (part for part in constraint.parts[:-1] if part.matches(text))
        return _reply(next(matching, constraint.parts[-1]), text)
    if isinstance(constraint, Concatenation):
        parts = constraint.parts
        if isinstance(parts[0], _AnswerMark):
            return None, text.removeprefix(parts[0].text)
        if offers := [index for index, part in enumerate(parts) if tools_in(part)]:
            pieces = split_text(text, parts, [part._is_typed for part in parts])
            return _reply(parts[offers[0]], pieces[offers[0]])
    return None, text


def assistant_message(
    constraint: Constraint | None, text: str, thinking: str | None = None, openai: bool = False
) -> dict[str, Any]:
    """The chat message for a text that satisfies the constraint."""
    tools, text = _reply(constraint, text)
    message = tools.message(text, openai) if tools else {"role": "assistant", "content": text}
    if thinking and not openai:
        message["reasoning_content"] = thinking
    return message


class EventReader(Protocol):
    def feed(self, piece: str) -> list[Event]: ...
    def close(self) -> list[Event]: ...


class _TextReader:
    def feed(self, piece: str) -> list[Event]:
        return [Event("text", piece)] if piece else []

    def close(self) -> list[Event]:
        return []


class _WholeReader:
    """Only the whole text shows which part of a constraint it was written under."""

    def __init__(self, constraint: Constraint | None) -> None:
        self._constraint = constraint
        self._pieces: list[str] = []

    def feed(self, piece: str) -> list[Event]:
        self._pieces.append(piece)
        return []

    def close(self) -> list[Event]:
        tools, text = _reply(self._constraint, "".join(self._pieces))
        reader = reply_reader(tools)
        return [*reader.feed(text), *reader.close()]


def reply_reader(constraint: Constraint | None) -> EventReader:
    """What turns the pieces of a text into events, under any constraint."""
    subject = constraint._subject() if isinstance(constraint, Intersection) else constraint
    if isinstance(subject, Tools):
        return subject.stream()
    return _WholeReader(subject) if tools_in(subject) else _TextReader()

"""Reading the calls out of a reply.

A grammar tool's input may hold the text that closes a call, so the reader is a search: it takes the
shortest input that lets the rest of the reply be read.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import NamedTuple

from grammarx.constraints.places import line_and_column
from grammarx.constraints.tools.arguments import Arguments
from grammarx.constraints.tools.styled_reader import skip_blanks
from grammarx.constraints.tools.syntax import PATTERNS, PLAIN_NAME, CallSyntax, endings, pieces
from grammarx.constraints.tools.tool import Tool
from grammarx.errors import InvalidInputError


class WrittenCall(NamedTuple):
    arguments: Arguments
    id: str | None
    start: int
    """Where its arguments start."""
    input: str = ""
    """Its arguments as JSON, or a grammar tool's text."""


@dataclass
class Reply:
    text: str = ""
    """The free text, without thinking, notes, markers and calls."""

    calls: list[WrittenCall] = field(default_factory=list)
    thinking: str = ""


class _Place(NamedTuple):
    position: int
    group: str | None
    """The template of the group whose next call starts here, or None in free text."""


class Step(NamedTuple):
    place: _Place | None
    """None at the end of the reply."""

    found: slice | WrittenCall
    """The free text that was passed, or a call."""


class ReplyReader:
    """A format's templates as patterns, for one set of tools."""

    def __init__(self, format: CallSyntax, tools: Sequence[Tool], parallel: bool) -> None:
        self.format = format
        self.parallel = parallel
        self.tools = {tool.name: Arguments(tool, format) for tool in tools}
        self.marker = re.compile(_any_of(format.markers))
        opening, _, closing = format.thinking.partition("$text")
        self.thinking_marks = opening.strip(), closing.strip()

    @cached_property
    def heads(self) -> dict[str, re.Pattern[str]]:
        """For each template of a call, the pattern of what comes before its arguments."""
        known = map(re.escape, sorted(self.tools, key=len, reverse=True))
        # The last branch matches an unknown name, so that the error can say so.
        name = f"(?P<name>{'|'.join([*known, PLAIN_NAME])})"
        heads = {}
        for template in self.format.templates:
            first, *later = self._source(template.partition("$arguments")[0]).split(r"\$name")
            heads[template] = re.compile(first + name * bool(later) + "(?P=name)".join(later))
        return heads

    def _source(self, template: str) -> str:
        source = re.escape(template).replace(r"\$id", f"(?P<id>{re.escape(self.format.id)})")
        for slot, pattern in PATTERNS.items():
            source = source.replace(re.escape(slot), pattern)
        return re.sub(r"\\([ \n])", r"\1?", source) if self.format.spaces_optional else source

    def pattern(self, template: str, name: str = "") -> re.Pattern[str]:
        return re.compile(self._source(template).replace(r"\$name", re.escape(name)))

    def read(self, text: str, after_thinking: bool = False) -> Reply:
        """Unless it comes `after_thinking`, a reply may start inside what the prompt opened."""
        if not isinstance(text, str):
            raise InvalidInputError(f"parse() takes a str, not {type(text).__name__}")
        closing = self.thinking_marks[1]
        reply, start = self.preamble(text)
        if start is None:
            return reply
        # What closes thinking that is a message of its own also closes other messages.
        is_distinct = closing and not self.format.notes and closing != self.format.separator
        may_close = is_distinct and not after_thinking and start == 0
        try:
            found = self._body(text, start)
            free = (part for part in found if isinstance(part, slice) and may_close)
            close = next((at for s in free if (at := text.find(closing, s.start, s.stop)) >= 0), -1)
        except InvalidInputError:
            if not may_close or (close := text.find(closing)) < 0:
                raise
        if close >= 0:
            reply.thinking = text[:close]
            reply.text, start = self._notes(text, skip_blanks(text, close + len(closing)))
            found = self._body(text, start)
        reply.text += "".join(text[part] for part in found if isinstance(part, slice))
        reply.calls = [part for part in found if isinstance(part, WrittenCall)]
        return reply

    def preamble(self, text: str) -> tuple[Reply, int | None]:
        """The thinking and notes, and where the rest starts. None if the thinking never ends."""
        opening, closing = self.thinking_marks
        reply, start = Reply(), 0
        if opening and text.startswith(opening, solid := skip_blanks(text, 0)):
            reply.thinking, closed, rest = text[solid + len(opening) :].partition(closing)
            if not closed:
                return reply, None
            start = len(text) - len(rest)
        reply.text, start = self._notes(text, start)
        return reply, start

    def _notes(self, text: str, position: int) -> tuple[str, int]:
        """What the notes here say to the user, and where they end."""
        said = ""
        while True:
            for opening, _, closing in map(pieces, self.format.notes):
                end = re.escape(closing) or f"(?={self.marker.pattern})"
                pattern = re.compile(f"{re.escape(opening)}(.*?){end}", re.DOTALL)
                note = pattern.match(text, position)
                is_answer = opening == self.format.answer
                if note and not (is_answer and self.is_ending(text[note.end(1) :])):
                    said, position = said + note[1] * is_answer, note.end()
                    break
            else:
                return said, position

    def is_ending(self, text: str) -> bool:
        return text.strip() in map(str.strip, endings(self.format.answer_end))

    def _body(self, text: str, start: int) -> list[slice | WrittenCall]:
        search = Search(self, text, start, self.parallel)
        path = search.run()
        if path is None and not self.parallel:  # Text from elsewhere may hold several calls.
            search = Search(self, text, start, parallel=True)
            path = search.run()
        if path is None:
            position, problem = search.problem
            line, column = line_and_column(text, position)
            raise InvalidInputError(
                f"line {line}, column {column}: {problem}; generate with these Tools "
                "as the constraint, and decode with the special tokens kept"
            )
        return [step.found for step in path]


class Search:
    """A depth-first search for a way through a reply."""

    def __init__(self, reader: ReplyReader, text: str, start: int, parallel: bool) -> None:
        self._reader = reader
        self._format = reader.format
        self._text = text
        self._start = start
        self._parallel = parallel
        self.problem = (-1, "")
        """The furthest place where it failed, and why."""
        self.furthest: list[Step] = []
        """The longest path that it found."""
        self.opened: WrittenCall | None = None
        """The last call whose tool it knew."""

    def run(self) -> list[Step] | None:
        path: list[Step] = []
        choices = [self._from_text(self._start)]
        seen: set[_Place | None] = set()
        while choices:
            step = next((step for step in choices[-1] if step.place not in seen), None)
            if step is None:
                if _reach(path) > _reach(self.furthest):
                    self.furthest = list(path)
                del choices[-1], path[-1:]
                continue
            path.append(step)
            if step.place is None:
                return path
            seen.add(step.place)
            position, group = step.place
            choices.append(self._from_call(position, group) if group else self._from_text(position))
        return None

    def _fail(self, position: int, problem: str) -> None:
        if position > self.problem[0]:
            self.problem = position, problem

    def _last_text(self, start: int, end: str) -> Step:
        ending = next((each for each in endings(end) if self._text.endswith(each, start)), "")
        return Step(None, slice(start, len(self._text) - len(ending)))

    def _from_text(self, position: int) -> Iterator[Step]:
        text, format = self._text, self._format
        solid = skip_blanks(text, position)
        is_first = position == self._start
        if is_first:
            for start in (position, solid) if format.answer else ():
                if text.startswith(format.answer, start):
                    yield self._last_text(start + len(format.answer), format.answer_end)
            for start in dict.fromkeys((position, solid, max(position, solid - 1))):
                yield from self._openings(position, start)
            if text.startswith(format.starts, solid) and not text.startswith(format.markers, solid):
                self._fail(solid, "this is not a well-formed tool call")
                return
        elif not format.text_after:
            if text[position:].strip() in ("", *map(str.strip, endings(format.end))):
                yield Step(None, slice(0))
            self._fail(position, "unexpected text after the tool calls")
            return
        last = self._last_text(position, format.answer_end if is_first else format.end)
        assert isinstance(last.found, slice)
        if marker := self._reader.marker.search(text, position, last.found.stop):
            # A marker that overlaps itself may seem to start early.
            for start in range(*marker.span()) if is_first or self._parallel else ():
                if text.startswith(format.markers, start):
                    yield from self._openings(position, start)
            self._fail(marker.start(), f"{marker[0]} is not followed by a well-formed tool call")
        else:
            yield last

    def _openings(self, text_start: int, position: int) -> Iterator[Step]:
        for group in self._format.group:
            if opened := self._reader.pattern(pieces(group)[0]).match(self._text, position):
                yield Step(_Place(opened.end(), group), slice(text_start, position))

    def _from_call(self, position: int, group: str) -> Iterator[Step]:
        reader, separator = self._reader, self._format.separator
        _, slot, closing = pieces(group)
        more = self._parallel and slot == "$calls" and separator is not None
        for call, end in self._calls(position):
            if more and (separated := reader.pattern(separator or "").match(self._text, end)):
                yield Step(_Place(separated.end(), group), call)
            if closed := reader.pattern(closing).match(self._text, end):
                yield Step(_Place(closed.end(), None), call)
            else:
                self._fail(end, f"expected {closing!r} after the tool calls")

    def _calls(self, position: int) -> Iterator[tuple[WrittenCall, int]]:
        reader = self._reader
        for template, pattern in reader.heads.items():
            if not (head := pattern.match(self._text, position)):
                continue
            name = head.groupdict().get("name")
            if name is not None and name not in reader.tools:
                similar = get_close_matches(name, reader.tools, 1)
                advice = f" (is it {similar[0]!r}?)" if similar else ""
                self._fail(head.start("name"), f"there is no tool {name!r}{advice}")
                continue
            # Where the name comes after the arguments, they may be any tool's.
            for arguments in reader.tools.values() if name is None else [reader.tools[name]]:
                call = WrittenCall(arguments, head.groupdict().get("id"), head.end())
                if template in self._format.empty_call:
                    if arguments.may_be_empty:
                        yield call._replace(input="{}"), head.end()
                elif template in self._format.templates_for(arguments.tool._is_raw):
                    self.opened = call if name else None
                    yield from self.finished(call, template.partition("$arguments")[2])

    def finished(self, call: WrittenCall, after: str) -> Iterator[tuple[WrittenCall, int]]:
        """The ways to read a call's arguments, and what comes after them."""
        name = call.arguments.tool.name
        closer = self._reader.pattern(after, name)
        for end, input in call.arguments.readings(self._text, call.start):
            if closed := closer.match(self._text, end):
                call_id = closed.groupdict().get("id", call.id)
                yield call._replace(id=call_id, input=input), closed.end()
            else:
                self._fail(end, f"expected {after!r} after the arguments of {name}")
        self._fail(call.start, f"the arguments of {name} are cut off, or do not fit its definition")


def _reach(path: list[Step]) -> tuple[int, int]:
    """A call is also tried before any free text, so paths of one length must be told apart."""
    return len(path), max((step.place.position for step in path[-1:] if step.place), default=0)


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, texts)) or "(?!)"

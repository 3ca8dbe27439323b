"""Reading the calls out of a reply.

JSON arguments end where their brackets close. Other input may hold the text that closes a call, so
the reader is a search: it takes the shortest input that lets the rest of the reply be read.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

from grammarx.constraints.places import line_and_column
from grammarx.constraints.splitting import match_ends
from grammarx.constraints.tools.formats import ID_CHARACTERS, ID_LENGTH, ToolFormat, around, pieces
from grammarx.constraints.tools.tool import NAME_PATTERN, Tool, ToolCall
from grammarx.errors import InvalidInputError

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"|[{}\[\]]', re.DOTALL)
_BLANKS = re.compile(r"[ \t\r\n]*")


@dataclass
class Reply:
    text: str
    """The free text, without notes, markers and calls."""

    calls: list[ToolCall]


class _Place(NamedTuple):
    position: int
    group: str | None
    """The template of the group whose next call starts here, or None in free text."""


class _Step(NamedTuple):
    place: _Place | None
    """None at the end of the reply."""

    found: str | tuple[Tool, str, str | None]
    """The free text that was passed, or a call's tool, input and id."""


class ReplyReader:
    """A format's templates as patterns, for one set of tools."""

    def __init__(self, format: ToolFormat, tools: Sequence[Tool]) -> None:
        self.format = format
        self.tools = {tool.name: tool for tool in tools}
        known = map(re.escape, sorted(self.tools, key=len, reverse=True))
        # The last branch matches an unknown name, so that the error can say so.
        name = f"(?P<name>{'|'.join([*known, NAME_PATTERN])})"
        self.heads = {
            template: re.compile(self._source(before) + name + self._source(between))
            for template in (*format.call, *format.raw_call)
            for before, between, _ in [around(template)]
        }
        self.marker = re.compile("|".join(map(re.escape, format.markers)) or "(?!)")
        notes = [f"{re.escape(a)}.*?{re.escape(b)}" for a, _, b in map(pieces, format.notes)]
        self.notes = re.compile(f"(?:{'|'.join(notes)})*+", re.DOTALL)

    def _source(self, template: str) -> str:
        source = re.escape(template).replace(r"\$id", f"(?P<id>[{ID_CHARACTERS}]{{{ID_LENGTH}}})")
        return re.sub(r"\\([ \n])", r"\1?", source) if self.format.spaces_optional else source

    def pattern(self, template: str) -> re.Pattern[str]:
        return re.compile(self._source(template))

    def read(self, text: str) -> Reply:
        if not isinstance(text, str):
            raise InvalidInputError(f"parse() takes a str, not {type(text).__name__}")
        start = _end_of(self.notes, text, 0)
        if self.format.answer and text.startswith(self.format.answer, start):
            return Reply(text[start + len(self.format.answer) :], [])
        found = _Search(self, text, start).run()
        calls = [item[0]._call(item[1], item[2]) for item in found if not isinstance(item, str)]
        return Reply("".join(item for item in found if isinstance(item, str)), calls)


class _Search:
    def __init__(self, reader: ReplyReader, text: str, start: int) -> None:
        self._reader = reader
        self._format = reader.format
        self._text = text
        self._start = start
        self._problem = (-1, "")

    def run(self) -> list[str | tuple[Tool, str, str | None]]:
        path: list[_Step] = []
        choices = [self._from_text(self._start)]
        seen: set[_Place | None] = set()
        while choices:
            step = next((step for step in choices[-1] if step.place not in seen), None)
            if step is None:
                del choices[-1], path[-1:]
                continue
            path.append(step)
            if step.place is None:
                return [step.found for step in path]
            seen.add(step.place)
            position, group = step.place
            choices.append(self._from_call(position, group) if group else self._from_text(position))
        position, problem = self._problem
        line, column = line_and_column(self._text, position)
        raise InvalidInputError(
            f"line {line}, column {column}: {problem}; generate with these Tools "
            "as the constraint, and decode with the special tokens kept"
        )

    def _fail(self, position: int, problem: str) -> None:
        if position > self._problem[0]:
            self._problem = position, problem

    def _from_text(self, position: int) -> Iterator[_Step]:
        text, format = self._text, self._format
        solid = _end_of(_BLANKS, text, position)
        if position == self._start:
            for start in dict.fromkeys((position, solid)):
                yield from self._openings(position, start)
            if text.startswith(format.starts, solid) and not text.startswith(format.markers, solid):
                self._fail(solid, "this is not a well-formed tool call")
                return
        elif not format.text_after:
            if text[position:].strip() in ("", format.end.strip()):
                yield _Step(None, "")
            self._fail(position, "unexpected text after the tool calls")
            return
        if marker := self._reader.marker.search(text, position):
            # A marker that overlaps itself may seem to start early.
            for start in range(*marker.span()):
                if text.startswith(format.markers, start):
                    yield from self._openings(position, start)
            self._fail(marker.start(), f"{marker[0]} is not followed by a well-formed tool call")
        else:
            yield _Step(None, text[position:])

    def _openings(self, text_start: int, position: int) -> Iterator[_Step]:
        for group in self._format.group:
            if opened := self._reader.pattern(pieces(group)[0]).match(self._text, position):
                yield _Step(_Place(opened.end(), group), self._text[text_start:position])

    def _from_call(self, position: int, group: str) -> Iterator[_Step]:
        reader, separator = self._reader, self._format.separator
        _, slot, closing = pieces(group)
        for call, end in self._calls(position):
            more = slot == "$calls" and separator is not None
            if more and (separated := reader.pattern(separator or "").match(self._text, end)):
                yield _Step(_Place(separated.end(), group), call)
            if closed := reader.pattern(closing).match(self._text, end):
                yield _Step(_Place(closed.end(), None), call)
            else:
                self._fail(end, f"expected {closing!r} after the tool calls")

    def _calls(self, position: int) -> Iterator[tuple[tuple[Tool, str, str | None], int]]:
        reader, text = self._reader, self._text
        for template, head in reader.heads.items():
            if not (named := head.match(text, position)):
                continue
            tool = reader.tools.get(named["name"])
            if tool is None:
                similar = get_close_matches(named["name"], reader.tools, 1)
                advice = f" (is it {similar[0]!r}?)" if similar else ""
                self._fail(named.start("name"), f"there is no tool {named['name']!r}{advice}")
            elif template in self._format._templates(tool._is_raw):
                for input, closed in self._inputs(tool, named.end(), around(template)[2]):
                    call_id = {**named.groupdict(), **closed.groupdict()}.get("id")
                    yield (tool, input, call_id), closed.end()

    def _inputs(self, tool: Tool, start: int, after: str) -> Iterator[tuple[str, re.Match[str]]]:
        text, closer = self._text, self._reader.pattern(after)
        for end in self._ends(tool, start):
            if closed := closer.match(text, end):
                yield text[start:end], closed
            else:
                self._fail(end, f"expected {after!r} after the arguments of {tool.name}")
        self._fail(start, f"the arguments of {tool.name} are cut off, or do not fit its definition")

    def _ends(self, tool: Tool, start: int) -> Iterator[int]:
        """Where valid input that starts here can end, nearest first."""
        text = self._text
        solid = _end_of(_BLANKS, text, start)
        if tool._is_raw or not text.startswith(("{", "["), solid):
            yield from match_ends(tool.input, text, start)
            return
        depth = 0
        for token in _STRING_OR_BRACKET.finditer(text, solid):
            depth += (token[0] in "{[") - (token[0] in "}]")
            if depth == 0:
                if tool._accepts_json(text[solid : token.end()]):
                    yield from range(token.end(), _end_of(_BLANKS, text, token.end()) + 1)
                return


def _end_of(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position

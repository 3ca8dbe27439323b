"""Reading a reply while it grows. What has been reported is never taken back."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from grammarx.constraints.tools.arguments import json_end
from grammarx.constraints.tools.parsing import Reply, ReplyReader, Search, WrittenCall
from grammarx.constraints.tools.styled_reader import skip_blanks
from grammarx.constraints.tools.syntax import pieces
from grammarx.constraints.tools.tool import made_up_id

_REREAD_GROWTH = 1 / 256
"""A reply is read again from its start, so only once it has grown by this share: linear in all."""


@dataclass(frozen=True)
class Event:
    """A piece of a reply. A "call" opens a tool call, and its "arguments" add up to its input."""

    kind: Literal["text", "thinking", "call", "arguments"]
    text: str = ""
    index: int | None = None
    """Which call of the reply it belongs to."""
    name: str | None = None
    id: str | None = None


class ReplyStream:
    """Turns a reply's pieces into events. The "text" events add up to its message's content."""

    def __init__(self, reader: ReplyReader, id_seed: str = "") -> None:
        format = reader.format
        self._reader = reader
        self._id_seed = id_seed
        self._pieces: list[str] = []
        self._length = self._length_read = 0
        self._sent: dict[tuple[str, int | None], int] = {}
        self._ids: list[str] = []
        self._openers = [format.answer, *format.starts, *(pieces(n)[0] for n in format.notes)]
        self._openers.append(reader.thinking_marks[0])
        self._marks = [*format.markers, format.end, format.answer_end, reader.thinking_marks[1]]
        self._marks += [pieces(note)[2] for note in format.notes]

    def feed(self, piece: str) -> list[Event]:
        """The events that this much more of the reply makes sure."""
        self._pieces.append(piece)
        self._length += len(piece)
        if self._length - self._length_read < int(self._length * _REREAD_GROWTH):
            return []
        self._length_read = self._length
        return list(self._news(self._so_far("".join(self._pieces))))

    def close(self) -> list[Event]:
        """The remaining events. A reply that is cut off or malformed raises an error."""
        return list(self._news(self._reader.read("".join(self._pieces), after_thinking=True)))

    def _news(self, reply: Reply) -> Iterator[Event]:
        if thinking := self._unsent("thinking", None, reply.thinking.strip()):
            yield Event("thinking", thinking)
        if text := self._unsent("text", None, reply.text.strip()):
            yield Event("text", text)
        for index, call in enumerate(reply.calls):
            tool = call.arguments.tool
            if index == len(self._ids):
                self._ids.append(call.id or made_up_id(self._id_seed, index, tool.name))
                yield Event("call", "", index, tool.name, self._ids[index])
            input = call.input if tool._is_raw else call.input.strip()
            if more := self._unsent("arguments", index, input):
                yield Event("arguments", more, index, tool.name, self._ids[index])

    def _unsent(self, kind: str, index: int | None, text: str) -> str:
        sent = self._sent.get((kind, index), 0)
        self._sent[kind, index] = max(sent, len(text))
        return text[sent:]

    def _so_far(self, text: str) -> Reply:
        """What no continuation of the text can change."""
        reader = self._reader
        held = (size for mark in self._marks for size in _overlaps(text, mark))
        text = text[: len(text) - max(held, default=0)]
        reply, start = reader.preamble(text)
        rest = text[start:].lstrip()
        if start is None or any(opener.lstrip().startswith(rest) for opener in self._openers):
            return reply
        # Where an answer is marked, other text is the start of a note or a call.
        is_text = rest.startswith(reader.format.answer.lstrip())
        search = Search(reader, text, start, reader.parallel)
        path = search.run()
        for step in search.furthest if path is None else path:
            if isinstance(step.found, slice):
                reply.text += text[step.found] if is_text else ""
            elif self._is_settled(step.found):
                reply.calls.append(step.found)
            else:
                return reply
        opened = search.opened
        is_new = opened and all(call.start < opened.start for call in reply.calls)
        if opened and is_new and path is None and self._is_known(opened, text):
            solid = skip_blanks(text, opened.start)
            is_streamed = opened.arguments.is_json and text.startswith("{", solid)
            input = text[solid : json_end(text, solid)] if is_streamed else ""
            reply.calls.append(opened._replace(input=input))
        return reply

    def _is_settled(self, call: WrittenCall) -> bool:
        """Input that only the rest of the reply can delimit waits for the end."""
        closer = self._reader.format.call[0].partition("$arguments")[2]
        return call.arguments.is_json or bool(closer.strip() and not call.arguments.is_verbatim)

    def _is_known(self, call: WrittenCall, text: str) -> bool:
        """Whether the name is whole, and no id is still to come."""
        closers = [each.partition("$arguments")[2] for each in self._reader.format.call]
        name, rest = call.arguments.tool.name, text[call.start :]
        may_grow = any(
            other.startswith(name + rest) for other in self._reader.tools if other != name
        )
        return not may_grow and "$id" not in "".join(closers)


def _overlaps(text: str, mark: str) -> Iterator[int]:
    """The sizes of the text's ends that start this mark."""
    return (size for size in range(1, len(mark)) if text.endswith(mark[:size]))

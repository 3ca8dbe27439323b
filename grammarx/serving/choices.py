"""One choice of a reply: a stream of `Model`, as the deltas of OpenAI's API."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from typing import TYPE_CHECKING, Any

from grammarx.serving.requests import Job

if TYPE_CHECKING:
    from grammarx.decoding.stream import AsyncStream
    from grammarx.decoding.task import Result

Json = dict[str, Any]


class Choice:
    """`deltas` must be read to its end before anything else is asked."""

    def __init__(self, stream: AsyncStream, job: Job) -> None:
        self._stream, self._job = stream, job
        self._stops = _Stops(job.text_stops)
        self._text: list[str] = []
        self._calls: list[tuple[Any, list[str]]] = []

    @property
    def result(self) -> Result:
        assert self._stream.result is not None
        return self._stream.result

    async def deltas(self) -> AsyncIterator[Json]:
        async for event in self._stream.events():
            if event.kind == "thinking":
                yield {"reasoning": event.text, "reasoning_content": event.text}
            elif event.kind == "text":
                if text := self._stops.feed(event.text):
                    yield self._content(text)
            elif not self._stops.is_reached:
                yield {"tool_calls": [self._call_delta(event)]}
        if text := self._stops.rest():
            yield self._content(text)

    def _content(self, text: str) -> Json:
        self._text.append(text)
        return {"content": text}

    def _call_delta(self, event: Any) -> Json:
        """A stream has only function calls, so a custom tool's input comes as its arguments."""
        if event.kind == "call":
            self._calls.append((event, []))
            function = {"name": event.name, "arguments": ""}
            return {"index": event.index, "id": event.id, "type": "function", "function": function}
        self._calls[event.index][1].append(event.text)
        return {"index": event.index, "function": {"arguments": event.text}}

    @property
    def text(self) -> str:
        return "".join(self._text)

    def message(self) -> Json:
        message: Json = {"role": "assistant", "content": self.text, "refusal": None}
        if self.result.thinking:
            message["reasoning"] = message["reasoning_content"] = self.result.thinking
        if self._calls:
            message["content"] = self.text or None
            message["tool_calls"] = [self._call(call, "".join(text)) for call, text in self._calls]
        return message

    def _call(self, call: Any, text: str) -> Json:
        kind, key = (
            ("custom", "input")
            if call.name in self._job.custom_tools
            else ("function", "arguments")
        )
        return {"id": call.id, "type": kind, kind: {"name": call.name, key: text}}

    def ending(self) -> Json:
        """A constrained reply is never cut off. It names the values that the budget decided."""
        result = self.result
        is_cut = self._job.is_free_text and result.budget_shaped and not self._stops.is_reached
        reason = "tool_calls" if self._calls else "length" if is_cut else "stop"
        fields = result.fields.items() if result.budget_shaped else ()
        shaped = [pointer for pointer, field in fields if field.budget_shaped]
        return {"finish_reason": reason, "budget_shaped": shaped}


class _Stops:
    """Text up to the first stop string. What might be the start of one is held back."""

    def __init__(self, stops: Sequence[str]) -> None:
        self._stops = stops
        self._held = ""
        self.is_reached = False

    def feed(self, piece: str) -> str:
        if self.is_reached:
            return ""
        text, self._held = self._held + piece, ""
        if found := [text.index(stop) for stop in self._stops if stop in text]:
            self.is_reached = True
            return text[: min(found)]
        sure = max(len(text) - max(map(len, self._stops), default=1) + 1, 0)
        self._held = text[sure:]
        return text[:sure]

    def rest(self) -> str:
        return self._held

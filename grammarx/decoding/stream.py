"""An output as it is generated: as text, as events, or as growing JSON. Nothing is taken back."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing
from typing import Any, Self, TypeVar

from grammarx.chat import reply_reader
from grammarx.constraints.tools.streaming import Event
from grammarx.decoding.completion import Completion
from grammarx.decoding.partial_json import GrowingValue, writes_json
from grammarx.decoding.reads import Settled
from grammarx.decoding.scheduler import Call, Scheduler
from grammarx.decoding.task import Result
from grammarx.decoding.waiting import follow, follow_async
from grammarx.errors import InvalidInputError

T = TypeVar("T")


class _Output:
    """What a call has settled so far. Each view gives what is new since it was last asked."""

    def __init__(self, completion: Completion) -> None:
        self.result: Result | None = None
        self._completion = completion
        self._constraint = completion.tasks[0].constraint
        self._settled = self._shown = Settled()
        self._reply = reply_reader(self._constraint)
        self._value = GrowingValue()

    def read(self, call: Call, view: Callable[[_Output], list[T]]) -> list[T]:
        if self.result is not None:
            return []  # Another thread ended the call just before the last reading.
        if call.is_done:
            [self.result] = self._completion.results(call.outcome())
            self._settled = Settled(self.result.text, self.result.thinking or "")
        elif not self._completion.may_retry:
            self._settled = call.settled
        return view(self)

    def pieces(self) -> list[str]:
        return [text] if (text := self._news().text) else []

    def events(self) -> list[Event]:
        text, thinking = self._news()
        events = [Event("thinking", thinking)] if thinking else []
        events += self._reply.feed(text) if text else []
        return events if self.result is None else events + self._reply.close()

    def values(self) -> list[Any]:
        if not writes_json(self._constraint):
            raise InvalidInputError(
                "values() needs a type or a schema as the constraint; for tools, use events()"
            )
        return self._value.read(self._settled.text, is_whole=self.result is not None)

    def _news(self) -> Settled:
        shown, self._shown = self._shown, self._settled
        return Settled(*(now[len(old) :] for old, now in zip(shown, self._settled, strict=True)))


class Stream(Iterator[str]):
    """Pieces of whole characters. Once they have all been read, `result` holds the `Result`."""

    def __init__(self, scheduler: Scheduler, completion: Completion) -> None:
        self._output = _Output(completion)
        self._changes = follow(scheduler, completion)

    @property
    def result(self) -> Result | None:
        return self._output.result

    def __next__(self) -> str:
        return next(self._read(_Output.pieces))

    def events(self) -> Iterator[Event]:
        """In place of pieces: thinking, text, and each tool call's name and arguments."""
        return self._read(_Output.events)

    def values(self) -> Iterator[Any]:
        """In place of pieces: the output's JSON value, each time that it has grown."""
        return self._read(_Output.values)

    def close(self) -> None:
        """Stop generating, and free the model's cache."""
        self._changes.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, view: Callable[[_Output], list[T]]) -> Iterator[T]:
        for call in self._changes:
            yield from self._output.read(call, view)


class AsyncStream(AsyncIterator[str]):
    """A `Stream` for asyncio. The model runs on ahead of the reader, in another thread."""

    def __init__(self, scheduler: Scheduler, prepare: Callable[[], Completion]) -> None:
        self._changes = follow_async(scheduler, prepare)
        self._output: _Output | None = None

    @property
    def result(self) -> Result | None:
        return None if self._output is None else self._output.result

    async def __anext__(self) -> str:
        async with aclosing(self._read(_Output.pieces)) as pieces:
            return await anext(pieces)

    def events(self) -> AsyncIterator[Event]:
        return self._read(_Output.events)

    def values(self) -> AsyncIterator[Any]:
        return self._read(_Output.values)

    async def aclose(self) -> None:
        await self._changes.aclose()

    async def __aenter__(self) -> Self:
        """Check the request and queue it, so that its errors come before anything is read."""
        await self._started()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _started(self) -> _Output | None:
        if self._output is None and (change := await anext(self._changes, None)):
            self._output = _Output(change[0])
        return self._output

    async def _read(self, view: Callable[[_Output], list[T]]) -> AsyncGenerator[T, None]:
        if (output := await self._started()) is None:
            return
        async for _, call in self._changes:
            for item in output.read(call, view):
                yield item

"""Text as it is generated."""

from __future__ import annotations

import codecs
from collections.abc import Generator, Iterator

from grammarx.decoding.task import Output, Result, Task, result_of


class Stream(Iterator[str]):
    """Pieces of whole characters. Once they have all been read, `result` holds the `Result`."""

    def __init__(self, task: Task, steps: Iterator[list[Output]]) -> None:
        self.result: Result | None = None
        self._pieces = self._read(task, steps)

    def __next__(self) -> str:
        return next(self._pieces)

    def close(self) -> None:
        """Stop generating, and free the model's cache."""
        self._pieces.close()

    def _read(self, task: Task, steps: Iterator[list[Output]]) -> Generator[str, None, None]:
        decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        output, sent = Output(), 0
        for (output,) in steps:
            if sent == 0:
                data = task.vocabulary._spell([*task.lead, *output.tokens])
            else:
                data = b"".join(map(task.vocabulary._piece, output.tokens[sent:]))
            sent = len(output.tokens)
            if piece := decoder.decode(data):
                yield piece
        self.result = result_of(task, [output])

"""The output file of `grammarx batch`, which is also its record of what is done.

Records are only appended, so a kill can at worst tear the last one, which the next run drops. Each
names its row and carries a digest of its input, so that no other job's file is ever continued.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from grammarx.errors import InvalidInputError, OutputError

_RECORD_START = b'{"row": '


class Journal:
    """`digests` has one entry for each row of the job. Rows count from 1."""

    def __init__(self, file: BinaryIO, digests: Sequence[str]) -> None:
        self._file = file
        self._digests = digests
        self.done: set[int] = set()
        self.failures = 0
        self._recover()

    def _recover(self) -> None:
        self._file.seek(0)
        size = 0
        for number, line in enumerate(self._file, 1):
            torn = not line.endswith(b"\n") and _RECORD_START.startswith(line[: len(_RECORD_START)])
            if torn:
                self._file.truncate(size)
            elif line.strip():
                self._note(self._checked(line, number))
            size += len(line)

    def _checked(self, line: bytes, number: int) -> dict[str, Any]:
        place = f"{self._file.name}, line {number}"
        try:
            record: dict[str, Any] = json.loads(line)
            row, digest = int(record["row"]), record["digest"]
        except (ValueError, TypeError, KeyError, RecursionError, OverflowError) as cause:
            raise InvalidInputError(
                f"{place} was not written by grammarx batch; choose another output file"
            ) from cause
        if not 1 <= row <= len(self._digests) or digest != self._digests[row - 1]:
            raise InvalidInputError(
                f"{place} is the result for another row {row}, constraint or model; "
                "delete that line to redo the row, or choose another output file"
            )
        return record

    def _note(self, record: Mapping[str, Any]) -> None:
        self.done.add(int(record["row"]))
        self.failures += "error" in record

    def append(self, results: Mapping[int, Mapping[str, Any]]) -> None:
        rows = sorted(results)
        records = [{"row": row, **results[row], "digest": self._digests[row - 1]} for row in rows]
        try:
            self._file.writelines(json.dumps(record).encode() + b"\n" for record in records)
            self._file.flush()
            os.fsync(self._file.fileno())
        except OSError as cause:
            with suppress(OSError):  # Closing tries once more to write what is left.
                self._file.close()
            raise OutputError(
                f"cannot write {self._file.name}: {cause.strerror}; {len(self.done):,} rows are "
                "saved, so make room and run the same command to resume"
            ) from cause
        for record in records:
            self._note(record)


@contextmanager
def open_journal(path: Path, digests: Sequence[str]) -> Iterator[Journal]:
    if path.exists() and not path.is_file():
        raise InvalidInputError(f"{path} is not a regular file; name a file for the results")
    with ExitStack() as stack:
        try:
            file = stack.enter_context(path.open("a+b"))
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as cause:
            raise InvalidInputError(f"another run is writing {path}; let it finish") from cause
        except OSError as cause:
            raise InvalidInputError(f"cannot write {path}: {cause.strerror}") from cause
        yield Journal(file, digests)

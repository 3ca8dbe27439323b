"""Writing text that came from a user or a model, so that a terminal shows it and never obeys it."""

from __future__ import annotations

import sys
from contextlib import suppress
from io import TextIOWrapper
from typing import TextIO

from grammarx.display import visible
from grammarx.errors import OutputError


def write(text: str, end: str = "\n") -> None:
    """A result. A pipe or file gets it exactly, as UTF-8 whatever the locale."""
    if sys.stdout.isatty():
        text = visible(text)
    elif isinstance(sys.stdout, TextIOWrapper) and sys.stdout.encoding.lower() != "utf-8":
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        _print(text, end, sys.stdout)
    except BrokenPipeError:
        raise  # The reader has seen enough, and typer exits quietly.
    except OSError as cause:
        with suppress(OSError):  # Left open, it would fail again as Python exits.
            sys.stdout.close()
        raise OutputError(f"cannot write the result: {cause.strerror}") from cause


def report(text: str) -> None:
    """Progress, a warning or an error."""
    _print(visible(text), "\n", sys.stderr)


def _print(text: str, end: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(
        text.encode(encoding, "backslashreplace").decode(encoding), end=end, file=stream, flush=True
    )

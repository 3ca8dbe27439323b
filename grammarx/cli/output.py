"""Writing text that came from a user or a model, so that a terminal shows it and never obeys it."""

from __future__ import annotations

import re
import sys
from io import TextIOWrapper
from typing import TextIO

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def visible(text: str) -> str:
    """`text` with control characters, other than tab and newline, as escapes."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def write(text: str, end: str = "\n") -> None:
    """A result. A pipe or file gets it exactly, as UTF-8 whatever the locale."""
    if sys.stdout.isatty():
        text = visible(text)
    elif isinstance(sys.stdout, TextIOWrapper) and sys.stdout.encoding.lower() != "utf-8":
        sys.stdout.reconfigure(encoding="utf-8")
    _print(text, end, sys.stdout)


def report(text: str) -> None:
    """Progress, a warning or an error."""
    _print(visible(text), "\n", sys.stderr)


def _print(text: str, end: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(
        text.encode(encoding, "backslashreplace").decode(encoding), end=end, file=stream, flush=True
    )

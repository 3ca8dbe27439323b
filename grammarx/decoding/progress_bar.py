"""A progress bar for a list of prompts."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress


@contextmanager
def progress_bar(total: int, wanted: bool | None) -> Iterator[Callable[[int], None]]:
    """Gives a function to tell how many are done. By default, only a terminal is shown the bar."""
    if wanted is None:
        wanted = total > 1 and sys.stderr is not None and sys.stderr.isatty()
    if not wanted:
        yield lambda done: None
        return
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # Left to itself, rich would send the program's own output to standard error meanwhile.
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        bar = progress.add_task("Generating", total=total)
        yield lambda done: progress.update(bar, completed=done)

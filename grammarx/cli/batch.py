"""`grammarx batch`."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from grammarx.cli import options
from grammarx.cli.journal import open_journal
from grammarx.cli.output import report
from grammarx.cli.results import error_fields, result_fields
from grammarx.cli.rows import KNOWN_FIELDS, Defaults, copied_fields, copy_name, read_row, request_of
from grammarx.constraints.base import Constraint
from grammarx.constraints.files import read_text
from grammarx.errors import GrammarxError, InvalidInputError

if TYPE_CHECKING:
    from grammarx.decoding.model import Model


@options.with_groups
def batch(
    rows: Annotated[
        Path,
        typer.Argument(
            metavar="IN.jsonl",
            help='One row a line: {"prompt": ...} or {"messages": ...}, and perhaps its own regex, '
            "grammar, schema, choice, constraint, phrase, avoid or max_new_tokens.",
        ),
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="OUT.jsonl", help="Where results are appended."),
    ],
    shared: options.Shared,
    batch_size: Annotated[
        int, typer.Option("--batch-size", min=1, metavar="N", help="Rows to generate together.")
    ] = 8,
    in_full: Annotated[
        bool, options.option("--fields", None, "Record each value's span and log-probability.")
    ] = False,
) -> None:
    """Generate for each row of a JSON Lines file. Run it again to resume."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    shape, words = options.checked(shared.shape()), options.checked(options.all_of(*shared.words()))
    defaults = Defaults(shape, words, shared.max_new_tokens, shared.schema_options())
    numbered = enumerate(read_text(rows, InvalidInputError).split("\n"), 1)
    lines = [(number, line.strip()) for number, line in numbered if line.strip()]
    digests = _digests([line for _, line in lines], shared, words)
    with open_journal(output, digests) as journal:
        pending = [row for row in range(1, len(lines) + 1) if row not in journal.done]
        if journal.done:
            report(f"Resuming: {len(journal.done):,} of {len(lines):,} rows are in {output}.")
        if pending:
            runner = _Runner(shared, defaults, in_full)
            columns = (*Progress.get_default_columns(), MofNCompleteColumn())
            with Progress(*columns, console=Console(stderr=True)) as progress:
                bar = progress.add_task("Rows", total=len(lines), completed=len(journal.done))
                for start in range(0, len(pending), batch_size):
                    chunk = pending[start : start + batch_size]
                    results = runner.run({row: lines[row - 1][1] for row in chunk})
                    journal.append(results)
                    for row in [row for row in chunk if "error" in results[row]]:
                        report(f"{rows}, line {lines[row - 1][0]}: {results[row]['error']}")
                    progress.advance(bar, len(chunk))
        report(f"{len(lines) - journal.failures:,} rows done, {journal.failures:,} failed.")
    if journal.failures:
        raise typer.Exit(1)


def _digests(lines: list[str], shared: options.Shared, words: Constraint | None) -> list[str]:
    """These must never change for a job that an earlier version could run, or it could not resume.

    So a schema's options are given the defaults of the first release, and newer options count only
    where they are used.
    """
    extra_keys = True if shared.extra_keys is None else shared.extra_keys
    first = replace(shared, whitespace=shared.whitespace or "flexible", extra_keys=extra_keys)
    constraints = [part and part.to_json() for part in (first.shape(), words)]
    parts = [shared.model, constraints] + ([] if shared.system is None else [shared.system])
    job = hashlib.sha256(ascii(parts).encode()).digest()
    return [hashlib.sha256(job + line.encode()).hexdigest()[:12] for line in lines]


class _Runner:
    """Turns rows into their results' fields. A row's error becomes one of its fields."""

    def __init__(self, shared: options.Shared, defaults: Defaults, in_full: bool) -> None:
        self._settings = shared.generation()
        self._llm: Model = options.load_model(shared.model)
        self._llm.generate([], **self._settings)  # A bad option is no fault of the rows.
        self._defaults = defaults
        self._in_full = in_full
        self._mentioned = set(KNOWN_FIELDS)

    def run(self, lines: dict[int, str]) -> dict[int, dict[str, Any]]:
        results: dict[int, dict[str, Any]] = {row: {} for row in lines}
        requests = {}
        for row, line in lines.items():
            try:
                fields = read_row(line)
                self._mention_unknown(fields)
                results[row] = copied_fields(fields)
                requests[row] = request_of(fields, self._defaults)
            except GrammarxError as error:
                results[row] |= error_fields(error)
        for row, fields in self._generate(requests).items():
            results[row] |= fields
        return results

    def _generate(self, requests: dict[int, Any]) -> dict[int, dict[str, Any]]:
        """If the rows fail together, each half is tried, until the bad ones are alone."""
        if not requests:
            return {}
        # Each batch gets a seed of its own, or equal prompts would get equal samples.
        seed = self._settings["seed"]
        settings = self._settings | {"seed": None if seed is None else seed + min(requests)}
        prompts, constraints, budgets = map(list, zip(*requests.values(), strict=True))
        try:
            results = self._llm.generate(prompts, constraints, budgets, progress=False, **settings)
        except GrammarxError as error:
            if len(requests) == 1:
                return dict.fromkeys(requests, error_fields(error))
            rows, middle = list(requests.items()), len(requests) // 2
            return self._generate(dict(rows[:middle])) | self._generate(dict(rows[middle:]))
        records = (result_fields(result, self._in_full) for result in results)
        return dict(zip(requests, records, strict=True))

    def _mention_unknown(self, fields: dict[str, Any]) -> None:
        """A misspelt constraint would otherwise be dropped in silence."""
        for name in sorted(fields.keys() - self._mentioned):
            self._mentioned.add(name)
            copy = copy_name(name, fields)
            note = "" if copy == name else f"; it is copied to the results as {copy!r}"
            report(f"warning: the field {name!r:.60} is not a setting, and has no effect{note}")

"""`grammarx batch`."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from grammarx.cli import options
from grammarx.cli.journal import open_journal
from grammarx.cli.output import report
from grammarx.cli.rows import (
    KNOWN_FIELDS,
    Defaults,
    copied_fields,
    read_row,
    request_of,
    result_fields,
)
from grammarx.constraints.files import read_text
from grammarx.defaults import DEFAULT_MAX_NEW_TOKENS, DEFAULT_MODEL
from grammarx.errors import GrammarxError, InvalidInputError

if TYPE_CHECKING:
    from grammarx.decoding.model import Model
    from grammarx.decoding.task import Task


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
    model: options.ModelName = DEFAULT_MODEL,
    regex: options.RegexOption = None,
    grammar: options.GrammarOption = None,
    schema: options.SchemaOption = None,
    choice: options.ChoiceOption = None,
    phrase: options.PhraseOption = None,
    avoid: options.AvoidOption = None,
    phrase_file: options.PhraseFileOption = None,
    avoid_file: options.AvoidFileOption = None,
    beams: options.BeamsOption = 1,
    max_new_tokens: options.MaxNewTokensOption = DEFAULT_MAX_NEW_TOKENS,
    temperature: options.TemperatureOption = 0.0,
    top_p: options.TopPOption = 1.0,
    seed: options.SeedOption = None,
    batch_size: Annotated[
        int, typer.Option("--batch-size", min=1, metavar="N", help="Rows to generate together.")
    ] = 8,
) -> None:
    """Generate for each row of a JSON Lines file. Run it again to resume."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    defaults = Defaults(
        options.build_constraint(regex, grammar, schema, choice),
        options.build_constraint(None, None, None, None, phrase, avoid, phrase_file, avoid_file),
        max_new_tokens,
    )
    numbered = enumerate(read_text(rows, InvalidInputError).split("\n"), 1)
    lines = [(number, line.strip()) for number, line in numbered if line.strip()]
    with open_journal(output, _digests([line for _, line in lines], defaults, model)) as journal:
        pending = [row for row in range(1, len(lines) + 1) if row not in journal.done]
        if journal.done:
            report(f"Resuming: {len(journal.done):,} of {len(lines):,} rows are in {output}.")
        if pending:
            settings = {"num_beams": beams, "temperature": temperature, "top_p": top_p}
            runner = _Runner(model, defaults, settings, seed)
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


def _digests(lines: list[str], defaults: Defaults, model: str) -> list[str]:
    constraints = [part and part.to_json() for part in (defaults.shape, defaults.words)]
    job = hashlib.sha256(ascii([model, constraints]).encode()).digest()
    return [hashlib.sha256(job + line.encode()).hexdigest()[:12] for line in lines]


class _Runner:
    """Turns rows into their results' fields. A row's error becomes one of its fields."""

    def __init__(
        self, model: str, defaults: Defaults, settings: dict[str, Any], seed: int | None
    ) -> None:
        from grammarx.decoding.options import Options

        Options.read(**settings, seed=seed)  # A bad option is the command's fault, not each row's.
        self._llm: Model = options.load_model(model)
        self._defaults = defaults
        self._settings = settings
        self._seed = seed
        self._mentioned = set(KNOWN_FIELDS)

    def run(self, lines: dict[int, str]) -> dict[int, dict[str, Any]]:
        results: dict[int, dict[str, Any]] = {row: {} for row in lines}
        tasks = {}
        for row, line in lines.items():
            try:
                fields = read_row(line)
                self._mention_unknown(fields)
                results[row] = copied_fields(fields)
                tasks[row] = self._llm._task(*request_of(fields, self._defaults))
            except GrammarxError as error:
                results[row] |= _error_fields(error)
        for row, fields in self._complete(tasks).items():
            results[row] |= fields
        return results

    def _complete(self, tasks: dict[int, Task]) -> dict[int, dict[str, Any]]:
        if not tasks:
            return {}
        # Each batch gets a seed of its own, or equal prompts would get equal samples.
        seed = None if self._seed is None else self._seed + min(tasks)
        try:
            results = self._llm._complete(list(tasks.values()), **self._settings, seed=seed)
        except GrammarxError as error:
            if len(tasks) == 1:
                return dict.fromkeys(tasks, _error_fields(error))
            return {row: self._complete({row: task})[row] for row, task in tasks.items()}
        return dict(zip(tasks, map(result_fields, results), strict=True))

    def _mention_unknown(self, fields: dict[str, Any]) -> None:
        """A misspelt constraint would otherwise be dropped in silence."""
        for name in sorted(fields.keys() - self._mentioned):
            self._mentioned.add(name)
            report(f"warning: the field {name!r:.60} is not a setting, and has no effect")


def _error_fields(error: GrammarxError) -> dict[str, Any]:
    return {"error": f"{type(error).__name__}: {error}"}

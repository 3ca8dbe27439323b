"""The commands, and how their errors become exit statuses."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.metadata import version
from typing import Annotated

import typer

from grammarx.cli.batch import batch
from grammarx.cli.check import check
from grammarx.cli.explain import explain
from grammarx.cli.generate import generate
from grammarx.cli.output import report, write
from grammarx.cli.prompt import prompt
from grammarx.cli.rank import rank
from grammarx.cli.sample import sample
from grammarx.cli.serve import serve
from grammarx.errors import BudgetError, GrammarxError, NoValidOutputError, OutputError

NO_VALID_TEXT = 1
BAD_INPUT = 2
CANNOT_WRITE = 3

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(generate)
app.command()(rank)
app.command()(check)
app.command()(sample)
app.command()(batch)
app.command()(prompt)
app.command()(explain)
app.command()(serve)


def _print_version(wanted: bool) -> None:
    if wanted:
        write(f"grammarx {version('grammarx')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Structured generation that is always valid and always finishes within its budget."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command, and exit."""
    try:
        app(args=arguments, prog_name="grammarx")
    except GrammarxError as error:
        report(f"error: {error}")
        if isinstance(error, BudgetError):
            report(f"Run it again with --max-new-tokens {error.needed} or more.")
        if isinstance(error, OutputError):
            raise SystemExit(CANNOT_WRITE) from None
        failed = isinstance(error, BudgetError | NoValidOutputError)
        raise SystemExit(NO_VALID_TEXT if failed else BAD_INPUT) from None

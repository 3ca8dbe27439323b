"""`grammarx explain`."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

import grammarx as gx
from grammarx.cli import options
from grammarx.cli.output import report, write
from grammarx.cli.prompt_input import PromptInput
from grammarx.errors import InvalidInputError

HtmlOption = Annotated[
    Path | None, typer.Option("--html", metavar="OUT", help="Also write one self-contained page.")
]


@options.with_groups
def explain(
    given: PromptInput,
    shared: options.Shared,
    html: HtmlOption = None,
) -> None:
    """Generate, and show what the constraint did to the model at each step."""
    constraint = shared.constraint()
    if constraint is None:
        raise InvalidInputError(
            "there is no constraint to explain; give --regex, --grammar, --schema, --choice, "
            "--phrase or --avoid"
        )
    prompt = given.read()
    llm = options.load_model(shared.model)
    explanation = gx.explain(llm, prompt, constraint, shared.max_new_tokens, **shared.generation())
    if sys.stdout.isatty():
        Console().print(explanation)
    else:
        write(str(explanation))
    if html is not None:
        try:
            html.write_text(explanation.to_html(), encoding="utf-8")
        except OSError as error:
            raise InvalidInputError(f"cannot write {html}: {error.strerror}") from error
        report(f"Wrote {html}")

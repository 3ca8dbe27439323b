"""`grammarx prompt`."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from grammarx.cli.output import report, write
from grammarx.errors import InvalidInputError
from grammarx.integrations.prompts import embed_prompt, embedded_prompt
from grammarx.integrations.tokenizer_files import load_tokenizer, save_tokenizer


def prompt(
    tokenizer: Annotated[
        str,
        typer.Argument(help="A tokenizer on the Hugging Face Hub, its folder or its JSON file."),
    ],
    text: Annotated[
        str | None, typer.Option("--set", metavar="TEXT", help="Put this before every input.")
    ] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take the prompt out.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Save here, and not in place."),
    ] = None,
) -> None:
    """Show, set or remove the prompt that is stored in a tokenizer."""
    if text is not None and remove:
        raise InvalidInputError("--set and --remove cannot be combined; give one of them")
    if text is None and not remove:
        if output is not None:
            raise InvalidInputError("there is nothing to save; add --set TEXT or --remove")
        stored = embedded_prompt(load_tokenizer(tokenizer))
        if stored is None:
            report(f"{tokenizer} has no prompt.")
        else:
            write(stored)
        return
    if output is None and not Path(tokenizer).exists():
        raise InvalidInputError(
            f"{tokenizer} is not on this disk; say where to save it with -o DIR"
        )
    loaded = load_tokenizer(tokenizer)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        changed = embed_prompt(loaded, text)
    for warning in caught:
        report(f"warning: {warning.message}")
    report(f"Saved {save_tokenizer(changed, Path(tokenizer), output)}")

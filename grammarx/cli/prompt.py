"""`grammarx prompt`."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer

from grammarx.cli.output import report, write
from grammarx.errors import InvalidInputError
from grammarx.integrations.prompts import embed_prompt, embedded_prompt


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
        stored = embedded_prompt(_load(tokenizer))
        if stored is None:
            report(f"{tokenizer} has no prompt.")
        else:
            write(stored)
        return
    if output is None and not Path(tokenizer).exists():
        raise InvalidInputError(
            f"{tokenizer} is not on this disk; say where to save it with -o DIR"
        )
    loaded = _load(tokenizer)
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
        changed = embed_prompt(loaded, text)
    for warning in caught:
        report(f"warning: {warning.message}")
    report(f"Saved {_save(changed, Path(tokenizer), output)}")


def _load(name: str) -> Any:
    try:
        if Path(name).is_file():
            from tokenizers import Tokenizer

            return Tokenizer.from_file(name)
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(name)
    except Exception as cause:  # tokenizers raises a bare Exception.
        reason = str(cause).partition("\n")[0]
        raise InvalidInputError(f"cannot load the tokenizer {name}: {reason}") from cause


def _save(tokenizer: Any, source: Path, folder: Path | None) -> Path:
    try:
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
        if not source.is_file():
            tokenizer.save_pretrained(folder or source)
            return folder or source
        path = folder / "tokenizer.json" if folder else source
        path.write_text(tokenizer.to_str(pretty=True), encoding="utf-8")
        return path
    except OSError as cause:
        raise InvalidInputError(f"cannot save to {folder or source}: {cause.strerror}") from cause

"""The prompt of a command: an argument, standard input or a file, with any images and sound."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from grammarx.cli.options import option
from grammarx.constraints.files import read_text
from grammarx.errors import InvalidInputError


@dataclass(frozen=True)
class PromptInput:
    prompt: Annotated[
        str | None,
        typer.Argument(metavar="PROMPT", help="What to ask the model, or - for standard input."),
    ] = None
    file: Annotated[Path | None, option("--prompt-file", "FILE", "Read the prompt here.")] = None
    images: Annotated[
        list[Path] | None, option("--image", "FILE", "Show this. May be repeated.", exists=True)
    ] = None
    sounds: Annotated[list[Path] | None, option("--audio", "FILE", "Play this.", exists=True)] = (
        None
    )

    def read(self) -> Any:
        """A string, or with images or sound, one chat message."""
        parts: list[dict[str, Any]] = [{"type": "image", "image": at} for at in self.images or ()]
        parts += [{"type": "audio", "audio": at} for at in self.sounds or ()]
        if self.prompt is None and self.file is None and not parts:
            raise InvalidInputError("give a PROMPT, - for standard input, or --prompt-file FILE")
        text = self._text()
        if text and parts:
            parts.append({"type": "text", "text": text})
        return [{"role": "user", "content": parts}] if parts else text

    def _text(self) -> str:
        if self.file is None and self.prompt != "-":
            return self.prompt or ""
        if self.file is not None and self.prompt is not None:
            raise InvalidInputError("PROMPT and --prompt-file cannot be combined; give one of them")
        whole = _standard_input() if self.file is None else read_text(self.file, InvalidInputError)
        # Editors and `echo` end a text with a newline that its author may not mean.
        if text := whole.rstrip("\n"):
            return text
        raise InvalidInputError(
            f"{self.file or 'standard input'} is empty; it should hold a prompt"
        )


def _standard_input() -> str:
    try:
        return typer.get_text_stream("stdin", encoding="utf-8-sig", errors="strict").read()
    except UnicodeDecodeError as cause:
        raise InvalidInputError("standard input is not UTF-8 text; send it as UTF-8") from cause

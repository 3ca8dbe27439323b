"""Loading a tokenizer from the hub, a folder or its JSON file, and saving it in the same form."""

from pathlib import Path
from typing import Any

from grammarx.errors import InvalidInputError


def load_tokenizer(name: str) -> Any:
    try:
        if Path(name).is_file():
            from tokenizers import Tokenizer

            return Tokenizer.from_file(name)
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(name)
    except Exception as cause:  # tokenizers raises a bare Exception.
        reason = str(cause).partition("\n")[0]
        raise InvalidInputError(f"cannot load the tokenizer {name}: {reason}") from cause


def save_tokenizer(tokenizer: Any, source: Path, folder: Path | None) -> Path:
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

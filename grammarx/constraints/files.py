"""The one place where users' files become text."""

from __future__ import annotations

from pathlib import Path

from grammarx.errors import GrammarxError, InvalidConstraintError


def read_text(path: Path, error: type[GrammarxError] = InvalidConstraintError) -> str:
    """The file's text, without a byte-order mark and with every line ending as `\\n`."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as cause:
        raise error(f"{path} is not UTF-8 text; save it as UTF-8") from cause
    except OSError as cause:
        raise error(f"cannot read {path}: {cause.strerror}") from cause

"""The one place where users' files become text."""

from __future__ import annotations

from pathlib import Path

from grammarx.engine.brief import brief
from grammarx.errors import GrammarxError, InvalidConstraintError


def read_text(path: Path, error: type[GrammarxError] = InvalidConstraintError) -> str:
    """The file's text, without a byte-order mark and with every line ending as `\\n`."""
    not_utf8 = f"{path} is not UTF-8 text; save it as UTF-8"
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as cause:
        raise error(not_utf8) from cause
    except ValueError as cause:  # A null byte in the name.
        raise error(f"cannot read {brief(str(path))}: {cause}") from cause
    except OSError as cause:
        raise error(f"cannot read {path}: {cause.strerror}") from cause
    # UTF-16 with no mark can decode, and a ban list read that way would ban nothing.
    if "\0" in text[:2]:
        raise error(not_utf8)
    return text


def bundled_grammar(name: str) -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parent.parent
    root = package if (package / "grammars").is_dir() else package.parent
    return root / "grammars" / f"{name}.lark"

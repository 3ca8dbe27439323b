"""`load`: a constraint from a file, by its extension, or a bundled grammar, by its name."""

from __future__ import annotations

import inspect
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from grammarx.constraints.base import Constraint
from grammarx.constraints.files import bundled_grammar, read_text
from grammarx.constraints.gbnf import Gbnf
from grammarx.constraints.json_schema import JsonSchema
from grammarx.constraints.lark import Lark
from grammarx.constraints.regex import Regex
from grammarx.constraints.structural_tag import StructuralTag
from grammarx.constraints.structural_tag.formats import is_tag
from grammarx.engine.forking import delays_fork
from grammarx.errors import InvalidConstraintError, InvalidInputError, UnsupportedError

_BUNDLED_PARSERS = {
    "arithmetic": "lalr",
    "csv": "lalr",
    "json": "lalr",
    "python": "lalr",
    "sql": "lalr",
    "yaml": "earley",
}


def read_pattern(path: Path) -> str:
    """The file less its outer blank lines. Spaces on the pattern's own lines are part of it."""
    lines = read_text(path).split("\n")
    filled = [number for number, line in enumerate(lines) if line.strip()]
    if not filled:
        raise InvalidConstraintError(f"{path} is blank; write a pattern in it")
    return "\n".join(lines[filled[0] : filled[-1] + 1])


def _regex_file(path: Path, flags: int = 0, dialect: str = "python") -> Regex:
    return Regex(read_pattern(path), flags, dialect=dialect)


_READERS: dict[str, Callable[..., Constraint]] = {
    ".lark": Lark,
    ".gbnf": Gbnf,
    ".json": JsonSchema,
    ".regex": _regex_file,
}


def _is_structural_tag(path: Path) -> bool:
    """Whatever cannot be read is left for `JsonSchema` to report."""
    text = read_text(path)
    try:
        return is_tag(json.loads(text))
    except (ValueError, RecursionError):
        return False


def python_indenter() -> Any:
    from lark.indenter import PythonIndenter

    return PythonIndenter()


def resolve(path_or_name: str | os.PathLike[str]) -> tuple[Path, dict[str, Any]]:
    """The file that is meant, and the options that it needs."""
    if not isinstance(path_or_name, str | os.PathLike):
        raise InvalidInputError(f"load() takes a path or a name, not {type(path_or_name).__name__}")
    written = os.fspath(path_or_name)
    if (name := written.lower()) in _BUNDLED_PARSERS:
        postlex = python_indenter() if name == "python" else None
        options = {"parser": _BUNDLED_PARSERS[name], "postlex": postlex}
        return bundled_grammar(name), options
    path = Path(os.path.expanduser(written))
    if path.suffix.lower() not in _READERS or "\0" in written:
        raise InvalidConstraintError(
            f"cannot load {written!r:.200}: give a file that ends in {', '.join(_READERS)}, "
            f"or one of the bundled grammars {', '.join(_BUNDLED_PARSERS)}"
        )
    return path, {}


@delays_fork()
def load(path_or_name: str | os.PathLike[str], **options: Any) -> Constraint:
    """A `.lark`, `.gbnf`, `.json` or `.regex` file, or a bundled grammar such as "sql".

    A `.json` file holds a schema or a structural tag. The options are those of the constraint.
    """
    path, needed = resolve(path_or_name)
    suffix = path.suffix.lower()
    reader = StructuralTag if suffix == ".json" and _is_structural_tag(path) else _READERS[suffix]
    try:
        inspect.signature(reader).bind(path, **options)
    except TypeError as cause:
        message = f"{path}: loading a {suffix} file {cause}; leave that option out"
        raise InvalidInputError(message) from None
    try:
        return reader(path, **needed | options)
    except (InvalidConstraintError, UnsupportedError) as error:
        if str(path) not in str(error):
            error.args = (f"{path}: {error}",)
        raise

"""The file or pattern that `check` and `sample` work on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument

from grammarx.cli.excerpt import excerpt
from grammarx.cli.options import option
from grammarx.constraints.base import Constraint
from grammarx.constraints.files import read_text
from grammarx.constraints.loading import load, python_indenter, read_pattern, resolve
from grammarx.constraints.regex import Regex
from grammarx.engine.compiler import byte_automaton
from grammarx.engine.matcher import Automaton
from grammarx.errors import (
    EmptyLanguageError,
    InvalidConstraintError,
    InvalidInputError,
    LimitError,
    UnsupportedError,
)

_MOST_BYTES = 1_000_000

FileArgument = Annotated[
    str | None,
    Argument(metavar="FILE", help="A .lark, .gbnf, .json or .regex file, or a bundled grammar."),
]


@dataclass(frozen=True)
class SourceOptions:
    """How to read FILE, or the pattern in its place."""

    regex: Annotated[
        str | None, option("--regex", "PATTERN", "A regular expression in place of FILE.")
    ] = None
    start: Annotated[str | None, option("--start", "RULE", "The start rule of a grammar.")] = None
    parser: Annotated[str | None, option("--parser", "NAME", "Lark's parser: earley or lalr.")] = (
        None
    )
    lexer: Annotated[str | None, option("--lexer", "NAME", "Lark's lexer, such as basic.")] = None
    indenter: Annotated[
        bool, option("--indenter", None, "Read indentation with Lark's PythonIndenter.")
    ] = False
    exclude: Annotated[
        list[str] | None,
        option("--exclude", "TERMINAL", "Leave this terminal out. May be repeated."),
    ] = None
    dialect: Annotated[
        str | None,
        option(
            "--dialect",
            "NAME",
            "llguidance for a Lark grammar, xgrammar for GBNF, rust or ecma for a pattern.",
        ),
    ] = None

    def for_load(self) -> dict[str, Any]:
        """Those of `load`'s options that were given."""
        names = ("start", "parser", "lexer", "exclude", "dialect")
        options = {name: getattr(self, name) for name in names}
        options["postlex"] = python_indenter() if self.indenter else None
        return {name: value for name, value in options.items() if value}


@contextmanager
def _pointing_into(text: str) -> Iterator[None]:
    try:
        yield
    except (InvalidConstraintError, UnsupportedError) as error:
        if error.line and error.column:
            error.args = (f"{error}\n{excerpt(text, (error.line, error.column))}",)
        raise


@dataclass(frozen=True)
class Source:
    name: str
    text: str
    constraint: Constraint

    def automaton(self) -> Automaton:
        """Over bytes, with at least one valid text."""
        with _pointing_into(self.text):
            automaton = byte_automaton(self.constraint)
        if automaton.is_empty:
            raise EmptyLanguageError(
                f"{self.name}: no text is valid; look for rules that never end, terminals that "
                "swallow what follows them, or parts that contradict each other"
            )
        return automaton


def check_length(automaton: Automaton) -> None:
    """Refuse a language whose shortest text is too long to write out."""
    if (shortest := automaton.matcher().distance) > _MOST_BYTES:
        raise LimitError(
            f"the shortest valid text has about {shortest:,} bytes, and this command writes at "
            f"most {_MOST_BYTES:,}; lower the least lengths and counts",
            limit="max_work",
        )


def open_source(file: str | None, options: SourceOptions) -> Source:
    regex, given = options.regex, options.for_load()
    if file is not None and regex is None:
        path, _ = resolve(file)
        text = read_pattern(path) if path.suffix.lower() == ".regex" else read_text(path)
        with _pointing_into(text):
            return Source(file, text, load(file, **given))
    if regex is None or file is not None:
        raise InvalidInputError("give either a FILE or --regex PATTERN")
    if given.keys() - {"dialect"}:
        raise InvalidInputError("--regex takes none of the options for grammars; leave them out")
    with _pointing_into(regex):
        return Source("--regex", regex, Regex(regex, **given))

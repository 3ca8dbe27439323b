"""The file or pattern that `check` and `sample` work on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from typer import Argument, Option

from grammarx.cli.excerpt import excerpt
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
PatternOption = Annotated[
    str | None, Option("--regex", metavar="PATTERN", help="A regular expression in place of FILE.")
]
StartOption = Annotated[
    str | None, Option("--start", metavar="RULE", help="The start rule of a grammar.")
]
ParserOption = Annotated[
    str | None, Option("--parser", metavar="NAME", help="Lark's parser: earley or lalr.")
]
LexerOption = Annotated[
    str | None, Option("--lexer", metavar="NAME", help="Lark's lexer, such as basic.")
]
IndenterOption = Annotated[
    bool, Option("--indenter", help="Read indentation with Lark's PythonIndenter.")
]
ExcludeOption = Annotated[
    list[str] | None,
    Option("--exclude", metavar="TERMINAL", help="Leave this terminal out. May be repeated."),
]
DialectOption = Annotated[
    str | None,
    Option(
        "--dialect",
        metavar="NAME",
        help="llguidance for a Lark grammar, xgrammar for GBNF, rust or ecma for a pattern.",
    ),
]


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


def open_source(file: str | None, regex: str | None, indenter: bool, **options: Any) -> Source:
    """`options` are those of `load`, and None where the user gave none."""
    options["postlex"] = python_indenter() if indenter else None
    given = {name: value for name, value in options.items() if value}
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

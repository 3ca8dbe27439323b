"""`grammarx check`."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from grammarx.authoring.mismatch import first_mismatch
from grammarx.cli.excerpt import excerpt
from grammarx.cli.options import with_groups
from grammarx.cli.output import write
from grammarx.cli.source import FileArgument, Source, SourceOptions, check_length, open_source
from grammarx.constraints.files import read_text
from grammarx.constraints.places import line_and_column
from grammarx.display import visible
from grammarx.errors import InvalidInputError

_LONGEST_QUOTE = 2000


@with_groups
def check(
    file: FileArgument = None,
    text: Annotated[
        str | None, Option("--text", metavar="TEXT", help="Check this text against FILE.")
    ] = None,
    input_file: Annotated[
        Path | None, Option("--input", metavar="FILE", help="Check the text in this file.")
    ] = None,
    *,
    reading: SourceOptions,
) -> None:
    """Find faults in a grammar, schema or pattern, or where a text breaks it."""
    if text is not None and input_file is not None:
        raise InvalidInputError("--text and --input cannot be combined; give one of them")
    source = open_source(file, reading)
    if input_file is not None:
        _check_file(source, input_file)
    elif text is not None:
        _check_text(source, "the text", text)
    else:
        _check_source(source)


def _quoted(text: str) -> str:
    more = f"... ({len(text):,} characters)" if len(text) > _LONGEST_QUOTE else ""
    return f"{text[:_LONGEST_QUOTE]!r}{more}"


def _check_source(source: Source) -> None:
    from grammarx.authoring.diagnostics import diagnose  # loads Lark and interegular

    findings = diagnose(source.constraint)
    for message, place, severity in findings:
        where = f" line {place[0]}, column {place[1]}:" if place else ""
        write(visible(f"{severity}: {source.name}:{where} {message}"))
        if place:
            write(excerpt(source.text, place))
    automaton = source.automaton()
    check_length(automaton)
    write(f"shortest valid text: {_quoted(automaton.matcher().completion().decode())}")
    if all(finding.severity == "note" for finding in findings):
        write(f"{source.name}: ok")


def _check_file(source: Source, path: Path) -> None:
    """Editors end a file with a newline that its author may not mean."""
    text = read_text(path, InvalidInputError)
    trimmed, matches = text.rstrip("\n"), source.constraint.matches
    if trimmed != text and not matches(text) and matches(trimmed):
        write(f"{path} matches, without its final newline")
    else:
        _check_text(source, str(path), text)


def _check_text(source: Source, name: str, text: str) -> None:
    mismatch = first_mismatch(source.constraint, source.automaton(), text)
    if mismatch is None:
        write(f"{name} matches")
        return
    place = line_and_column(text, mismatch.offset)
    found = repr(text[mismatch.offset]) if mismatch.offset < len(text) else "end of text"
    write(f"{name} does not match: line {place[0]}, column {place[1]}: unexpected {found}")
    write(excerpt(text, place))
    write(f"expected {mismatch.expected}")
    if mismatch.keywords:
        write(f"such as {textwrap.shorten(', '.join(mismatch.keywords), _LONGEST_QUOTE)}")
    if mismatch.ending:
        write(f"shortest valid ending from there: {_quoted(mismatch.ending)}")
    raise Exit(1)

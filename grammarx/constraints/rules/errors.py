"""Errors and a warning about a place in a grammar's text."""

from __future__ import annotations

from grammarx.constraints.places import line_and_column
from grammarx.errors import InvalidConstraintError, UnsupportedError


def invalid(text: str, offset: int, problem: str) -> InvalidConstraintError:
    line, column = line_and_column(text, offset)
    message = f"line {line}, column {column}: {problem}"
    return InvalidConstraintError(message, line=line, column=column)


def unsupported(text: str, offset: int, problem: str, feature: str) -> UnsupportedError:
    place = invalid(text, offset, problem)
    return UnsupportedError(str(place), feature=feature, line=place.line, column=place.column)


def temperature_warning(rule: str) -> str:
    return (
        f"the temperature of rule {rule!r} has no effect: a constraint does not steer sampling; "
        "set the temperature where you generate"
    )

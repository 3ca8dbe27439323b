"""Errors that point into a pattern."""

from __future__ import annotations

from grammarx.constraints.places import line_and_column
from grammarx.errors import InvalidConstraintError, UnsupportedError


def _point_at(pattern: str, position: int, problem: str) -> tuple[str, int, int]:
    line, column = line_and_column(pattern, position)
    near = f", at {pattern[position : position + 20]!r}" if position < len(pattern) else ""
    return f"line {line}, column {column} of the pattern{near}: {problem}", line, column


def malformed(pattern: str, position: int | None, problem: str) -> InvalidConstraintError:
    if position is None:
        return InvalidConstraintError(f"in the pattern {pattern[:40]!r}: {problem}")
    message, line, column = _point_at(pattern, position, problem)
    return InvalidConstraintError(message, line=line, column=column)


def unsupported(pattern: str, position: int, problem: str, feature: str) -> UnsupportedError:
    message, line, column = _point_at(pattern, position, problem)
    return UnsupportedError(message, feature=feature, line=line, column=column)


def uses_a_group(pattern: str, position: int, feature: str = "backreference") -> UnsupportedError:
    problem = (
        f"a {feature} depends on what a group captured, which cannot be enforced; "
        "write the possible cases out as alternatives"
    )
    return unsupported(pattern, position, problem, feature)

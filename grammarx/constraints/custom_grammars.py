"""The grammar of an OpenAI custom tool, which OpenAI runs with llguidance."""

from __future__ import annotations

import re
from contextlib import suppress
from string import ascii_letters, digits

from grammarx.constraints.base import Constraint
from grammarx.constraints.lark import Lark
from grammarx.constraints.regex import Regex
from grammarx.errors import InvalidConstraintError, UnsupportedError

_COMMON = {"INT": digits, "DIGIT": digits, "WORD": ascii_letters, "LETTER": ascii_letters}
"""Terminals that both dialects import alike, and their characters."""
_TERMINAL = re.compile(rf'"[^"\\\n]+"(?!i)|\b(?:{"|".join(_COMMON)})\b')
_PLAIN_GRAMMAR = re.compile(rf"(?:%import common\.|{_TERMINAL.pattern}|[a-z_:|()*+? \n])*+")


def custom_grammar(syntax: str, definition: str) -> Constraint:
    """`syntax` is "lark" or "regex". What only Lark itself or `re` can read is read their way."""
    if syntax == "lark" and _is_read_alike(definition):
        # As a plain `Lark` it is stored in format 1, which earlier releases open.
        with suppress(InvalidConstraintError, UnsupportedError):
            return Lark(definition)
    kind, dialect = (Regex, "rust") if syntax == "regex" else (Lark, "llguidance")
    try:
        return kind(definition, dialect=dialect)
    except (InvalidConstraintError, UnsupportedError) as error:
        try:
            return kind(definition)
        except InvalidConstraintError:
            raise error from None


def _is_read_alike(grammar: str) -> bool:
    """The dialects differ in regexes and lexers. Here the next character picks the terminal."""
    if not _PLAIN_GRAMMAR.fullmatch(grammar):
        return False
    starts = "".join(_COMMON.get(each, each[1]) for each in set(_TERMINAL.findall(grammar)))
    return len(starts) == len(set(starts))

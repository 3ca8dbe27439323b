"""The punctuation of arrays and objects, with the whitespace that each style allows around it."""

from __future__ import annotations

from typing import NamedTuple

from grammarx.engine import ir
from grammarx.engine.memo import memoize

Whitespace = str | int

STYLES = ("flexible", "compact", "spaced")

_BLANK = ir.byte_set(b" \t")
_INLINE = ir.repeat(_BLANK, 0, 4)
_LINE_BREAK = ir.either([ir.literal(text) for text in (b"\n", b"\r\n", b" \n")])
_FLEXIBLE = ir.either([_INLINE, ir.concat([_LINE_BREAK, ir.repeat(_BLANK, 0, 64)])])


class Brackets(NamedTuple):
    empty: ir.Expr
    opener: ir.Expr
    separator: ir.Expr
    closer: ir.Expr


class Layout(NamedTuple):
    array: Brackets
    object: Brackets
    """Its opener and separator end with the key's opening quote."""
    link: ir.Expr


@memoize
def layout(
    whitespace: Whitespace, level: int, key_quote: bytes = b'"', padding: int | None = 0
) -> Layout:
    """The punctuation of a container inside `level` others.

    The whitespace "padding" allows up to `padding` blanks in every gap.
    """
    none, space = ir.EMPTY, ir.literal(b" ")
    inside_empty = before_mark = after_opener = after_comma = after_colon = before_closer = none
    if whitespace == "flexible":
        inside_empty = after_opener = after_comma = after_colon = before_closer = _FLEXIBLE
        before_mark = _INLINE
    elif whitespace == "padding":
        inside_empty = after_opener = after_comma = after_colon = before_closer = blanks(padding)
        before_mark = blanks(padding)
    elif whitespace == "spaced":
        after_comma = after_colon = space
    elif isinstance(whitespace, int):
        after_colon = space
        after_opener = after_comma = _new_line(whitespace * (level + 1))
        before_closer = _new_line(whitespace * level)

    def brackets(first: bytes, last: bytes, entry_start: ir.Expr) -> Brackets:
        return Brackets(
            ir.concat([ir.literal(first), inside_empty, ir.literal(last)]),
            ir.concat([ir.literal(first), after_opener, entry_start]),
            ir.concat([before_mark, ir.literal(b","), after_comma, entry_start]),
            ir.concat([before_closer, ir.literal(last)]),
        )

    link = ir.concat([before_mark, ir.literal(b":"), after_colon])
    return Layout(brackets(b"[", b"]", none), brackets(b"{", b"}", ir.literal(key_quote)), link)


@memoize
def blanks(most: int | None) -> ir.Expr:
    return ir.repeat(ir.byte_set(b" \t\r\n"), 0, most)


def _new_line(indent: int) -> ir.Expr:
    return ir.concat([ir.literal(b"\n"), ir.repeat(ir.literal(b" "), indent, indent)])

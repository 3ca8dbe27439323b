r"""`^`, `$`, `\A`, `\Z`, `\b` and `\B` as conditions of the IR."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache

from grammarx.constraints.regex.unicode_sets import category
from grammarx.constraints.spelling import ANY_BYTE
from grammarx.engine import charset, ir

# Before Python 3.14, \B fails on the empty text.
_EMPTY_TEXT_HAS_NON_BOUNDARY = re.fullmatch(r"\B", "") is not None

_NOT_NEWLINE = ir.byte_set(bytes(byte for byte in range(256) if byte != ord("\n")))
_AFTER_ANYTHING = ir.behind(ANY_BYTE)
_INSIDE_LINE = ir.behind(_NOT_NEWLINE)


@dataclass(frozen=True)
class Anchor:
    condition: ir.Expr
    lookbehinds: tuple[ir.Expr, ...] = ()
    """The `behind`s in it. Each looks back one character."""


TEXT_START = Anchor(ir.negate(_AFTER_ANYTHING), (_AFTER_ANYTHING,))
LINE_START = Anchor(ir.negate(_INSIDE_LINE), (_INSIDE_LINE,))
TEXT_END = Anchor(ir.at_end())
LINE_END = Anchor(ir.negate(ir.ahead(_NOT_NEWLINE)))
LAST_LINE_END = Anchor(ir.ahead(ir.concat([ir.repeat(ir.literal(b"\n"), 0, 1), ir.at_end()])))


@cache
def word_boundary(wanted: bool, ascii_only: bool) -> Anchor:
    r"""`\b` if a boundary is `wanted`, or else `\B`."""
    word = charset.utf8(category("w", ascii_only))
    after_word, before_word = ir.behind(word), ir.ahead(word)
    boundary = ir.prefer(
        [
            ir.concat([after_word, ir.negate(before_word)]),
            ir.concat([ir.negate(after_word), before_word]),
        ]
    )
    if wanted:
        return Anchor(boundary, (after_word,))
    if _EMPTY_TEXT_HAS_NON_BOUNDARY:
        return Anchor(ir.negate(boundary), (after_word,))
    empty_text = ir.concat([TEXT_START.condition, TEXT_END.condition])
    condition = ir.concat([ir.negate(boundary), ir.negate(empty_text)])
    return Anchor(condition, (after_word, _AFTER_ANYTHING))

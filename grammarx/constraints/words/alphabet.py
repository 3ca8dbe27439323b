"""How word constraints see a text: which bytes spell a character, and what ends a word."""

from __future__ import annotations

from bisect import bisect_right
from functools import cache, cached_property
from typing import NamedTuple

from grammarx.constraints.json_schema.text import json_char
from grammarx.constraints.regex.unicode_sets import case_variants, category
from grammarx.constraints.spelling import ANY_BYTES, literal_text
from grammarx.engine import charset, ir
from grammarx.engine.charset import CharSet
from grammarx.engine.memo import memoize
from grammarx.engine.vocabulary import special_token_bytes

_BACKSLASH = charset.from_text("\\")
_ESCAPE = ir.concat([ir.literal(b"\\"), ANY_BYTES])

_UNSPACED_SCRIPTS = charset.from_ranges(
    [
        (0x0E00, 0x0FFF),  # Thai, Lao, Tibetan
        (0x1000, 0x109F),  # Myanmar
        (0x1780, 0x17FF),  # Khmer
        (0x1950, 0x19FF),  # Tai Le, New Tai Lue, Khmer symbols
        (0x1A20, 0x1AAF),  # Tai Tham
        (0x1B00, 0x1B7F),  # Balinese
        (0x2E80, 0x312F),  # radicals, ideographic marks, Hiragana, Katakana, Bopomofo
        (0x3190, 0x31FF),  # Kanbun, strokes, more Bopomofo and Katakana
        (0x3400, 0xA4CF),  # Han, Yi
        (0xA980, 0xA9FF),  # Javanese, more Myanmar
        (0xAA60, 0xAADF),  # more Myanmar, Tai Viet
        (0xF900, 0xFAFF),  # compatibility Han
        (0xFF66, 0xFF9F),  # half-width Katakana
        (0x1AFF0, 0x1B16F),  # historic and small Kana
        (0x20000, 0x3FFFF),  # rare Han
    ]
)

# Latin, Cyrillic, punctuation, Kana, Han and emoji.
_OFTEN_ESCAPED: CharSet = (
    (0, 0x24F),
    (0x400, 0x47F),
    (0x2000, 0x206F),
    (0x3000, 0x30FF),
    (0x4E00, 0x9FFF),
    (0x1F300, 0x1FAFF),
)


@cache
def _joining() -> CharSet:
    return charset.subtract(category("w"), _UNSPACED_SCRIPTS)


def _holds(chars: CharSet, character: str) -> bool:
    index = bisect_right(chars, (ord(character), charset.MAX_CODE_POINT))
    return index > 0 and ord(character) <= chars[index - 1][1]


class Edge(NamedTuple):
    """One end of a phrase."""

    joins: bool
    """Its character would continue a word beside it."""

    guarded: bool
    """No joining character may stand beside it."""


OPEN = Edge(joins=False, guarded=False)


@memoize
def edge(character: str, whole_word: bool) -> Edge:
    if _holds(_UNSPACED_SCRIPTS, character):
        return OPEN
    return Edge(_holds(_joining(), character), whole_word)


class Alphabet:
    """The units of a text: characters, perhaps as JSON escapes, and some special tokens.

    A text splits into units in only one way, so no phrase is ever found inside an escape.
    """

    def __init__(
        self, has_json: bool, has_prose: bool, special_ids: tuple[int, ...], banning: bool
    ) -> None:
        self._banning = banning
        self._decodes = has_json
        self._has_strays = has_json and has_prose
        self._specials = [ir.literal(special_token_bytes(token)) for token in special_ids]
        self.anything = ir.repeat(ir.either([self.char(charset.ALL), *self._specials]))

    def char(self, chars: CharSet, escaped: CharSet | None = None) -> ir.Expr:
        """One of `chars`. If `escaped` is given, it stands in for them in escapes."""
        if not self._decodes:
            return charset.utf8(chars)
        as_written = charset.utf8(charset.subtract(chars, _BACKSLASH))
        in_json = json_char(chars) if escaped is None else ir.both([json_char(escaped), _ESCAPE])
        options = [as_written, in_json]
        if self._has_strays and _holds(chars, "\\"):
            no_escape = ir.negate(ir.ahead(json_char(charset.ALL)))
            options.append(ir.concat([no_escape, ir.literal(b"\\")]))
        return ir.either(options)

    def char_of_class(self, chars: CharSet) -> ir.Expr:
        r"""For a class as ragged as `\w`. Amid prose, a rare escape counts against the text.

        Prose can end halfway through an escape, so each of the hundreds of states that sort
        escapes exactly would be a context of its own for all that follows.
        """
        if not self._has_strays:
            return self.char(chars)
        if self._banning:
            return self.char(chars, charset.from_ranges(chars + charset.invert(_OFTEN_ESCAPED)))
        return self.char(chars, charset.intersect(chars, _OFTEN_ESCAPED))

    @memoize
    def _letter(self, letter: str, ignore_case: bool) -> ir.Expr:
        return self.char(case_variants(letter) if ignore_case else charset.from_text(letter))

    def text(self, text: str, ignore_case: bool) -> ir.Expr:
        if not self._decodes and not ignore_case:
            return literal_text(text)
        return ir.concat([self._letter(letter, ignore_case) for letter in text])

    @cached_property
    def _boundary(self) -> ir.Expr:
        return ir.either([self.char_of_class(charset.invert(_joining())), *self._specials])

    def gap(self, left: Edge, right: Edge, last: bool) -> ir.Expr:
        """What may stand between these ends, in a text that is known to be made of units.

        Boundaries are consumed, not looked at, which keeps conditions out of the expression.
        """
        # UTF-8 shows where each character starts, but escapes must be read from the left.
        filler = self.anything if self._decodes and not last else ANY_BYTES
        if not left.guarded and not right.guarded:
            return filler
        before = [self._boundary] if left.guarded else []
        after = [self._boundary] if right.guarded else []
        options = [ir.concat([*before, filler, *after])]
        if before and after:
            options.append(self._boundary)
        if not (left.guarded and right.joins) and not (right.guarded and left.joins):
            options.append(ir.EMPTY)
        return ir.either(options)

    def whole(self, expr: ir.Expr) -> ir.Expr:
        """`expr`, built from this alphabet, with no condition left open."""
        return ir.closed(expr) if self._has_strays else expr


alphabet = memoize(Alphabet)
PLAIN = alphabet(False, True, (), False)

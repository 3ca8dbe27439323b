"""The pieces of a grammar's text, one at a time."""

from __future__ import annotations

import json
import re
from typing import Any

from grammarx.constraints.rules import errors
from grammarx.errors import InvalidConstraintError

# A line break before `|` continues the rule, so it belongs to that mark.
_PIECE = re.compile(
    r"""(?: [ \t]++ | (?:\#|//) [^\n]*+ )*+
    (?: (?P<rule> !?[_?]?[a-z] (?: \w | -(?!>) )*+ )
      | (?P<terminal> _?[A-Z] (?: \w | -(?!>) )*+ )
      | (?P<string> " (?: [^"\\\n] | \\. )*+ " i? )
      | (?P<regex> / (?: [^/\\] | \\[\s\S] )++ / [imslux]* )
      | (?P<number> 0[xX][0-9a-fA-F]+ | [+-]?\d+ (?: \.(?!\.)\d* )? (?: [eE][+-]?\d+ )? )
      | (?P<token> <[^<>\s]+> )
      | (?P<newline> (?: \s | (?:\#|//) [^\n]*+ )++ ) (?P<continued> \| )?
      | (?P<end> \Z )
      | (?P<mark> %[a-z_]+ | :: | -> | \.\. | . ) )""",
    re.VERBOSE | re.ASCII,
)
_HEX_ESCAPE = re.compile(r"\\x([0-9a-fA-F]{2})|\\.")
_BLANKS = re.compile(r"\s*")
_DESCRIPTIONS = {
    "rule": "a lower-case name",
    "terminal": "an upper-case name",
    "string": "a string",
    "number": "a number",
    "newline": "the end of the line",
    "end": "the end of the grammar",
}
_UNCLOSED = {'"': "this string is never closed", "/": "this regex is never closed"}


class Cursor:
    """`kind`, `written` and `offset` are those of the next piece. A mark is its own kind."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.kind = self.written = ""
        self.offset = self._end = 0
        self.advance()

    def advance(self) -> str:
        """Move on, and give the piece that was passed."""
        passed, piece = self.written, _PIECE.match(self.text, self._end)
        assert piece
        assert piece.lastgroup
        kind = piece.lastgroup
        self.written, (self.offset, self._end) = piece[kind], piece.span(kind)
        self.kind = self.written if kind in ("mark", "continued") else kind
        return passed

    def skip(self, kind: str) -> bool:
        found = self.kind == kind
        if found:
            self.advance()
        return found

    def expect(self, kind: str) -> str:
        if self.kind != kind:
            raise self.unexpected(_DESCRIPTIONS.get(kind, repr(kind)))
        return self.advance()

    def is_followed_by(self, pattern: re.Pattern[str]) -> bool:
        return pattern.match(self.text, self._end) is not None

    def invalid(self, offset: int, problem: str) -> InvalidConstraintError:
        return errors.invalid(self.text, offset, problem)

    def unexpected(self, wanted: str) -> InvalidConstraintError:
        if self.kind in _UNCLOSED:
            return self.invalid(self.offset, f"{_UNCLOSED[self.kind]}; add a {self.kind}")
        found = _DESCRIPTIONS[self.kind] if self.kind in ("newline", "end") else repr(self.written)
        return self.invalid(self.offset, f"expected {wanted}, not {found:.40}")

    def whole_number(self, most: int) -> int:
        offset, written = self.offset, self.expect("number").lower().removeprefix("+")
        if re.fullmatch(r"\d{1,20}|0x\w{1,20}", written):
            value = int(written, 16 if "x" in written else 10)
            if value <= most:
                return value
        raise self.invalid(offset, f"expected a whole number from 0 to {most:,}")

    def name(self) -> str:
        """That of a rule or of a terminal."""
        return self.expect("rule" if self.kind == "rule" else "terminal")

    def string(self) -> str:
        """A string is JSON's, with `\\xHH` too. Any flag after it is left out."""
        offset, written = self.offset, self.expect("string").removesuffix("i")
        if "\\" not in written:
            return written[1:-1]
        as_json = _HEX_ESCAPE.sub(lambda m: f"\\u00{m[1]}" if m[1] else m[0], written)
        try:
            return str(json.loads(as_json, strict=False))
        except ValueError:
            problem = r"this string has a bad escape; the escapes are JSON's, and \xHH"
            raise self.invalid(offset, problem) from None

    def json_after_directive(self) -> Any:
        blanks = _BLANKS.match(self.text, self._end)
        assert blanks
        try:
            value, self._end = json.JSONDecoder().raw_decode(self.text, blanks.end())
        except ValueError as cause:
            offset, reason = getattr(cause, "pos", self.offset), getattr(cause, "msg", cause)
            raise self.invalid(offset, f"{self.written} needs JSON after it ({reason})") from None
        self.advance()
        return value

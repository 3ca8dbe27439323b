"""The lexemes of a style: its scalars, keys and punctuation.

`Notation` writes a container between brackets, as JSON does. `EntryNotation` writes it as entries
or items, such as a tag for each. The rules for arrays and objects are the same under both.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from grammarx.constraints.json_schema import number_text, scalars, strings
from grammarx.constraints.json_schema.layout import Brackets, Layout, Whitespace, blanks, layout
from grammarx.constraints.json_schema.shapes import (
    ANY_STRING,
    Constant,
    Number,
    Shapes,
    String,
)
from grammarx.constraints.json_schema.style import KINDS, ArgumentStyle, Frame, Quoting
from grammarx.constraints.json_schema.text import JSON, Spelling, spell
from grammarx.constraints.markers import marker
from grammarx.constraints.spelling import ANY_BYTES, any_of, literal_text
from grammarx.engine import charset, ir
from grammarx.engine.brief import brief
from grammarx.engine.memo import memoize
from grammarx.errors import UnsupportedError

PYTHON_CONSTANTS = {Constant.TRUE: "True", Constant.FALSE: "False", Constant.NULL: "None"}

_WHOLE_NUMBER = ir.repeat(ir.byte_set(b"-0123456789"))
_ANY_KEY = strings.text(ANY_STRING, canonical=True, opened=True)
_JSON_QUOTINGS = (Quoting("", JSON, ""),)
_CONTROLS = "".join(map(chr, range(0x20)))


def not_in_keys(end: str, is_opened: bool) -> tuple[str, str]:
    """The characters that an unquoted key never starts or ends with, and those that it never holds.

    Where nothing opens a key, it must not be taken for the end of its object.
    """
    never = _CONTROLS + end + ("" if is_opened else ",(){}[]<")
    return never + " ", never


@memoize
def _bare_keys(end: str, is_opened: bool) -> ir.Expr:
    at_edges, inside = (
        charset.utf8(charset.invert(charset.from_text(banned)))
        for banned in not_in_keys(end, is_opened)
    )
    return ir.concat([at_edges, ir.repeat(ir.concat([ir.repeat(inside), at_edges]), 0, 1)])


class Notation:
    """Values inside brackets."""

    repeats_keys = False
    """Whether a key is written again after its value. Rules can do that only for named keys."""

    def __init__(self, style: ArgumentStyle, target: ir.Target, key_quoting: int = 0) -> None:
        self.style = style
        self.target = target
        self.blanks = blanks(style.padding)
        self._quotings = style.quotings(framed=False)
        self.is_json = self._quotings == _JSON_QUOTINGS
        self._key_spelling = style.key_quotings[key_quoting].spelling
        self._bare_keys: ir.Expr | None = None
        self._has_json_keys = self._key_spelling == JSON
        if self._key_spelling.kind == "raw":
            self._use_bare_keys(":", False)

    def _use_bare_keys(self, end: str, is_opened: bool) -> None:
        self._key_spelling = Spelling("raw", b"", b"", self.style.excludes)
        self._bare_keys, self._has_json_keys = _bare_keys(end, is_opened), False

    def fixed(self, template: str, canonical: bool = False) -> ir.Expr:
        """A style's own text, in which special tokens may stand for their names."""
        if not canonical:
            first, *later = (marker(text, self.target) for text in template.split("$space"))
            return ir.concat([first, *(part for text in later for part in (self.blanks, text))])
        text, vocabulary = template.replace("$space", ""), self.target.vocabulary
        # In the one spelling, a name is always its token.
        names = [
            name for name in (vocabulary.special if vocabulary else ()) if name and name in text
        ]
        return ir.minus(marker(text, self.target), ir.concat([ANY_BYTES, any_of(names), ANY_BYTES]))

    def layout(self, whitespace: Whitespace, level: int) -> Layout:
        return layout(whitespace, level, self._key_spelling.opener, self.style.padding)

    def key(self, name: str) -> bytes:
        """A named key, from after its opening quote."""
        if self._has_json_keys:
            return spell(name)[1:]
        spelling = self._key_spelling
        body = spelling.body(name)
        if self._bare_keys is not None and not ir.accepts(self._bare_keys, body):
            raise UnsupportedError(
                f"the key {brief(name)} cannot be written in this format, whose keys have no "
                "quotes; rename it",
                feature="key",
            )
        return body + spelling.closer

    def excluded_keys(self, names: Iterable[str]) -> list[str]:
        spelled = self._key_spelling.body
        return [
            key for text in self.style.excludes for key in names if text.encode() in spelled(key)
        ]

    def keys(self, shapes: Shapes) -> ir.Expr:
        """A class of keys, from after the opening quote."""
        if shapes[0] is ANY_STRING and self._has_json_keys:
            return _ANY_KEY
        texts = [
            strings.text(shape, canonical=True, opened=True, spelling=self._key_spelling)
            for shape in shapes
            if isinstance(shape, String)
        ]
        text = texts[0] if len(texts) == 1 else ir.either(texts)
        return text if self._bare_keys is None else ir.both([text, self._bare_keys])

    def scalars(self, shapes: Shapes, canonical: bool = False) -> list[Sequence[ir.Symbol]]:
        """The ways to write the shapes with no parts. If `canonical`, each value has only one."""
        ways: list[Sequence[ir.Symbol]] = []
        others = []
        for shape in shapes:
            if type(shape) is String and (
                not self.is_json or (shape.wanted and strings.grammar_of(shape))
            ):
                ways += self._strings(shape, Frame("", ""), canonical)
            else:
                others.append(shape)
        for lexeme in scalars.lexemes(others, canonical):
            ways.append([lexeme])
        if self.style.nested_python_constants and not canonical:
            constants = [shape for shape in shapes if isinstance(shape, Constant)]
            ways += ([literal_text(PYTHON_CONSTANTS[constant])] for constant in constants)
        return ways

    def _strings(
        self, shape: String, frame: Frame, canonical: bool
    ) -> Iterator[Sequence[ir.Symbol]]:
        for before, spelling, after in self._quotings[: 1 if canonical else None]:
            text = strings.symbol(shape, canonical, self.target, spelling)
            yield self._between(Frame(frame.head + before, after + frame.tail), text, canonical)

    def _between(self, frame: Frame, value: ir.Symbol, canonical: bool) -> list[ir.Symbol]:
        """One lexeme where it can be, so that a raw string ends only at its closing text."""
        head, tail = (self.fixed(text, canonical) for text in frame)
        return [head, value, tail] if isinstance(value, int) else [ir.concat([head, value, tail])]

    def lexemes(self, shapes: Shapes, canonical: bool = True) -> list[ir.Expr]:
        """`scalars`, for where only a lexeme will do."""
        return [cast(ir.Expr, lexeme) for (lexeme,) in self.scalars(shapes, canonical)]

    def listed_texts(self, shapes: Shapes) -> list[bytes] | None:
        """Each value's canonical text, if the shapes are all lists of values in JSON."""
        return scalars.listed_texts(shapes) if self.is_json else None


class EntryNotation(Notation):
    """Values inside entries and items. A key is followed by its value's whole frame."""

    def __init__(self, style: ArgumentStyle, target: ir.Target) -> None:
        super().__init__(style, target)
        self.repeats_keys = "$key" in style.frame(style.entry).tail
        self._quotings, self.is_json = style.quotings(framed=True), False
        self._opener = style.entry.partition("$key")[0]
        self._use_bare_keys(style.key_end, bool(self._opener))

    def entries(self) -> Layout:
        gap, opener = self.blanks, self.fixed(self._opener)
        between = gap
        if self.style.separator:
            between = ir.concat([gap, self.fixed(self.style.separator), gap])
        return Layout(
            Brackets(gap, gap, between, gap),
            Brackets(gap, ir.concat([gap, opener]), ir.concat([between, opener]), gap),
            ir.EMPTY,
        )

    def layout(self, whitespace: Whitespace, level: int) -> Layout:
        raise UnsupportedError(
            "uniqueItems on arrays or objects cannot be enforced where they are written as tags; "
            "remove the keyword and check the result",
            feature="uniqueItems",
        )

    def scalars(self, shapes: Shapes, canonical: bool = False) -> list[Sequence[ir.Symbol]]:
        """Whole items."""
        return list(self.framed(self.style.frame(self.style.item), shapes, canonical))

    def around(self, frame: Frame, kind: str) -> Frame:
        """The frame of a value of this kind."""
        label = self.style.types[KINDS.index(kind)] if self.style.types else ""
        is_padded = kind != "string" and not (self.style.item and kind in ("array", "object"))
        space = "$space" if is_padded and self.style.padding != 0 else ""
        return Frame(frame.head.replace("$type", label) + space, space + frame.tail)

    def framed(
        self, frame: Frame, shapes: Shapes, canonical: bool = False
    ) -> Iterator[Sequence[ir.Symbol]]:
        """The shapes that have no parts, each with its frame."""
        number, integer = self.around(frame, "number"), self.around(frame, "integer")
        for shape in shapes:
            if isinstance(shape, Constant):
                words = [shape.value.decode()]
                if self.style.python_constants and not canonical:
                    words.append(PYTHON_CONSTANTS[shape])
                kind = "null" if shape is Constant.NULL else "boolean"
                yield self._between(self.around(frame, kind), any_of(words), canonical)
            elif isinstance(shape, Number):
                text = number_text.text(shape, canonical)
                yield self._between(number, text, canonical)
                if integer != number and not canonical:
                    yield self._between(integer, ir.both([text, _WHOLE_NUMBER]), canonical)
            elif isinstance(shape, String):
                yield from self._strings(shape, self.around(frame, "string"), canonical)

"""The lexemes of the shapes that have no parts."""

from __future__ import annotations

from grammarx.constraints.json_schema import number_text, strings
from grammarx.constraints.json_schema.shapes import (
    ANY_INTEGER,
    ANY_NUMBER,
    ANY_STRING,
    Constant,
    Number,
    Shapes,
    String,
)
from grammarx.engine import ir

_CONSTANTS = {constant: ir.literal(constant.value) for constant in Constant}
_WHOLE_TYPES = {
    id(ANY_STRING): strings.text(ANY_STRING, canonical=False),
    id(ANY_NUMBER): number_text.text(ANY_NUMBER, canonical=False),
    id(ANY_INTEGER): number_text.text(ANY_INTEGER, canonical=False),
}
"""The commonest shapes by far, by identity."""


def lexemes(shapes: Shapes, canonical: bool = False) -> list[ir.Expr]:
    """Listed values share a lexeme. Others stay apart, to share token tables between schemas."""
    listed: list[ir.Expr] = []
    open_ended: list[ir.Expr] = []
    for shape in shapes:
        if id(shape) in _WHOLE_TYPES and not canonical:
            open_ended.append(_WHOLE_TYPES[id(shape)])
        elif isinstance(shape, Constant):
            listed.append(_CONSTANTS[shape])
        elif isinstance(shape, String):
            (open_ended if shape.values is None else listed).append(strings.text(shape, canonical))
        elif isinstance(shape, Number):
            expr = number_text.text(shape, canonical)
            (open_ended if shape.values is None else listed).append(expr)
    if len(listed) > 1:
        listed = [ir.either(listed)]
    return listed + open_ended


def listed_texts(shapes: Shapes) -> list[bytes] | None:
    """Each value's canonical text, if the shapes are all lists of values."""
    texts = []
    for shape in shapes:
        if isinstance(shape, Constant):
            texts.append(shape.value)
        elif isinstance(shape, String) and shape.values is not None:
            texts += strings.listed(shape)
        elif isinstance(shape, Number) and shape.values is not None:
            texts += number_text.listed(shape)
        else:
            return None
    return list(dict.fromkeys(texts))

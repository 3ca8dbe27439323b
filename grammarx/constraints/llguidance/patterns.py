"""What a terminal matches, and where a text is on the way to a match.

llguidance's lexer reads on while the next byte keeps any expected terminal on its way. So besides
its matches, a pattern gives its `unfinished` texts.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, reduce
from operator import or_

from grammarx.constraints.regex import rust_syntax, tree
from grammarx.constraints.regex.lowering import whole
from grammarx.constraints.regex.properties import fold_case
from grammarx.constraints.regex.reading import within_limits
from grammarx.constraints.spelling import ANY_BYTE, ANY_BYTES, any_of, literal_text
from grammarx.engine import charset, ir
from grammarx.engine.limits import Limits
from grammarx.engine.memo import memoize

Bytes = int
"""A set of bytes, with bit b for the byte b."""

ALL_BYTES = (1 << 256) - 1

_AT_START = ir.negate(ir.behind(ANY_BYTE))


class Pattern:
    """`first` holds the bytes that a match may start with. `text` is the one match of a literal."""

    def __init__(
        self,
        expr: ir.Expr,
        nullable: bool,
        first: Bytes,
        unfinished: Callable[[bool], ir.Expr] | None,
        text: str | None = None,
    ) -> None:
        self.expr, self.nullable, self.first, self.text = expr, nullable, first, text
        self.is_opaque = unfinished is None
        self._unfinished = unfinished and cache(unfinished)

    def unfinished(self, peeking: bool) -> ir.Expr:
        """The proper prefixes of matches; with `peeking`, only where the next byte goes on too.

        An opaque pattern, such as `A & ~B`, knows only the prefixes that lack one character.
        """
        if self._unfinished:
            return self._unfinished(peeking)
        if not peeking:
            return ir.NOTHING
        is_match = ir.behind(ir.concat([_AT_START, self.expr]))
        return ir.concat([ANY_BYTES, ir.ahead(ir.concat([charset.ANY_CHAR, is_match]))])


@memoize
def one_of(members: Bytes) -> ir.Expr:
    return ir.byte_set(bytes(byte for byte in range(256) if members >> byte & 1))


def first_bytes(ranges: Iterable[tuple[int, int]]) -> Bytes:
    members = 0
    for span in ranges:
        low, high = (chr(code).encode(errors="surrogatepass")[0] for code in span)
        members |= (2 << high) - (1 << low)
    return members


def _characters(chars: charset.CharSet) -> Pattern:
    first = first_bytes(chars)
    return Pattern(
        charset.utf8(chars),
        False,
        first,
        lambda peeking: ir.ahead(one_of(first)) if peeking else ir.EMPTY,
    )


@memoize
def literal(text: str, ignores_case: bool = False) -> Pattern:
    def by_character() -> Pattern:
        sets = map(charset.from_text, text)
        return sequence([_characters(fold_case(each) if ignores_case else each) for each in sets])

    if ignores_case or not text:
        return by_character()
    first = 1 << text.encode(errors="surrogatepass")[0]
    return Pattern(
        literal_text(text), False, first, lambda peeking: by_character().unfinished(peeking), text
    )


@memoize
def regex(source: str, flags: int, limits: Limits) -> Pattern:
    with within_limits(source, limits) as checked:
        root = checked(rust_syntax.parse(source, flags))
        expr, first = whole(root), first_bytes(tree.first_ranges(root))
        # A condition, such as \b, may rule the empty text out.
        nullable = not tree.width(root)[0] and ir.accepts(expr, b"")
    return Pattern(expr, nullable, first, lambda peeking: _of_tree(root).unfinished(peeking))


def _of_tree(node: tree.Tree) -> Pattern:
    if isinstance(node, tree.Chars):
        return _characters(node.members)
    if isinstance(node, tree.Text):
        return literal(node.text)
    if isinstance(node, tree.Repeat):
        return repeat(_of_tree(node.body), node.least, node.most)
    if isinstance(node, tree.Sequence | tree.Options):
        parts = list(map(_of_tree, node.parts))
        return sequence(parts) if isinstance(node, tree.Sequence) else options(parts)
    return sequence([]) if isinstance(node, tree.Anchor) else options([])


def sequence(parts: list[Pattern]) -> Pattern:
    if len(parts) == 1:
        return parts[0]

    def unfinished(peeking: bool) -> ir.Expr:
        if not parts:
            return ir.NOTHING
        # By halves, so that a long sequence is neither deep nor quadratic.
        left, right = sequence(parts[: len(parts) // 2]), sequence(parts[len(parts) // 2 :])
        return ir.either(
            [left.unfinished(peeking), ir.concat([left.expr, right.unfinished(peeking)])]
        )

    first, nullable = 0, True
    for part in parts:
        first, nullable = first | part.first * nullable, nullable and part.nullable
    expr = ir.concat([part.expr for part in parts])
    return Pattern(expr, nullable, first, None if _any_opaque(parts) else unfinished)


def options(parts: list[Pattern]) -> Pattern:
    if len(parts) == 1:
        return parts[0]

    def unfinished(peeking: bool) -> ir.Expr:
        return ir.either([part.unfinished(peeking) for part in parts])

    texts = [part.text for part in parts if part.text]
    exprs = [part.expr for part in parts if not part.text]
    return Pattern(
        ir.either([any_of(texts), *exprs] if texts else exprs),
        any(part.nullable for part in parts),
        reduce(or_, (part.first for part in parts), 0),
        None if _any_opaque(parts) else unfinished,
    )


def repeat(body: Pattern, least: int, most: int | None) -> Pattern:
    def unfinished(peeking: bool) -> ir.Expr:
        return ir.concat([ir.repeat(body.expr, 0, most and most - 1), body.unfinished(peeking)])

    if most == 0:
        return sequence([])
    expr, nullable = ir.repeat(body.expr, least, most), body.nullable or not least
    return Pattern(expr, nullable, body.first, None if body.is_opaque else unfinished)


def opaque(expr: ir.Expr) -> Pattern:
    return Pattern(expr, ir.accepts(expr, b""), ALL_BYTES, None)


def _any_opaque(parts: list[Pattern]) -> bool:
    return any(part.is_opaque for part in parts)

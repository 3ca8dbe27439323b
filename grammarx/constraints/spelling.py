"""Expressions for fixed strings, and for long lists of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import count, groupby

from grammarx.engine import ir
from grammarx.engine.limits import Limits
from grammarx.errors import InvalidConstraintError

ANY_BYTE = ir.byte_set(bytes(range(256)))
ANY_BYTES = ir.repeat(ANY_BYTE)
"""Cheaper than any *text*: the kernel knows that nothing after it can change a verdict."""

# Past this many forks the tails stand side by side, so no list can nest an expression deeply.
_MAX_FORKS = 16


def checked_text(value: object, role: str, empty: bool = False) -> str:
    """`value` as a plain string, if it is fit to be `role`."""
    if not isinstance(value, str):
        raise InvalidConstraintError(f"{role} must be a str, not {type(value).__name__}")
    if not value and not empty:
        raise InvalidConstraintError(f"{role} must not be empty")
    # `str()` would give the name of an enumeration's member, not its value.
    return str.__str__(value)


def check_size(texts: Iterable[str], limits: Limits) -> None:
    size = len("".join(texts).encode(errors="surrogatepass"))
    limits._check("max_source_bytes", size, "the size of the constraint's text")


def literal_text(text: str) -> ir.Expr:
    """Exactly this text. One with a lone surrogate has no spelling."""
    try:
        return ir.literal(text.encode())
    except UnicodeEncodeError:
        return ir.NOTHING


def any_of(texts: Iterable[str], spell: Callable[[str], ir.Expr] = literal_text) -> ir.Expr:
    """The union, factored by common prefix, so that a state holds one branch, not every text."""

    def tree(tails: list[str], forks: int) -> ir.Expr:
        if len(tails) == 1:
            return spell(tails[0])
        if forks == _MAX_FORKS:
            return ir.either([spell(tail) for tail in tails])
        first, last = tails[0], tails[-1]
        stem = first[: next(i for i in count() if first[i : i + 1] != last[i : i + 1])]
        groups = groupby((tail[len(stem) :] for tail in tails), lambda tail: tail[:1])
        branches = ir.either([tree(list(group), forks + 1) for _, group in groups])
        return ir.concat([spell(stem), branches])

    ordered = sorted(set(texts))
    return tree(ordered, 0) if ordered else ir.NOTHING

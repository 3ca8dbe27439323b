"""What word constraints share: finding phrases in a text, whichever alphabet spells it."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Sequence

from grammarx.constraints.base import Constraint
from grammarx.constraints.side_target import SideTarget
from grammarx.constraints.spelling import check_size
from grammarx.constraints.words.alphabet import OPEN, PLAIN, Alphabet, Edge, alphabet, edge
from grammarx.engine import ir

Piece = dict[tuple[Edge, Edge], ir.Expr]
"""Some phrases, grouped by what their two ends ask of the text beside them."""


def containing(pieces: Sequence[Piece], units: Alphabet) -> ir.Expr:
    """Of the texts made of `units`, those with a phrase of each piece, in order and apart."""
    # What may follow, from the start of the next phrase to the end of the text, by its first edge.
    rest: dict[Edge, ir.Expr] | None = None

    def after(left: Edge) -> ir.Expr:
        if rest is None:
            return units.gap(left, OPEN, last=True)
        gaps = {start: units.gap(left, start, last=False) for start in rest}
        return ir.either([ir.concat([gaps[start], rest[start]]) for start in rest])

    for piece in reversed(pieces):
        options: dict[Edge, list[ir.Expr]] = {}
        for (start, end), phrases in piece.items():
            options.setdefault(start, []).append(ir.concat([phrases, after(end)]))
        rest = {start: ir.either(exprs) for start, exprs in options.items()}
    return after(OPEN)


class WordConstraint(Constraint):
    """A constraint on the characters of a text, however the other side of an `&` spells them."""

    _is_regular = True
    _has_words = True
    _bans = False
    """Finding a phrase counts against the text."""

    @abstractmethod
    def _texts(self) -> Iterable[str]: ...

    @abstractmethod
    def _over(self, units: Alphabet) -> ir.Expr:
        """An expression that gives the right verdict on each text made of `units`."""

    def _admits(self, name: str) -> bool:
        """Whether a special token can count as a mere boundary, although it reads as `name`."""
        return not edge(name[0], True).joins and not edge(name[-1], True).joins

    def _units(self, target: ir.Target) -> Alphabet:
        check_size(self._texts(), target.limits)
        if not isinstance(target, SideTarget):
            return PLAIN
        special = {} if target.vocabulary is None else target.vocabulary.special
        ids = sorted(special[name] for name in target.special_tokens if self._admits(name))
        return alphabet(target.has_json, target.has_prose, tuple(ids), self._bans)

    def _lower(self, target: ir.Target) -> ir.Expr:
        units = self._units(target)
        return units.whole(ir.both([units.anything, self._over(units)]))

    def _lower_as_side(self, target: ir.Target) -> ir.Expr:
        # With no check of its own on the units, a phrase that was found leaves the state.
        units = self._units(target)
        return units.whole(self._over(units))

"""`Template`: fixed text with slots for words."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from grammarx.constraints.base import Requirements
from grammarx.constraints.regex.unicode_sets import category
from grammarx.constraints.spelling import checked_text
from grammarx.constraints.stored import StoredForm
from grammarx.constraints.words.alphabet import OPEN, Alphabet, Edge, edge
from grammarx.constraints.words.base import WordConstraint, containing
from grammarx.engine import charset, ir
from grammarx.engine.brief import brief
from grammarx.errors import InvalidConstraintError

_MAX_WORDS = 1_000_000
_INSIDE_WORDS = charset.from_text("'’-")


def _checked_part(part: object, index: int) -> str | range:
    if not isinstance(part, range):
        return checked_text(part, f"Template part {index}, if not a range,", empty=True)
    if part.step != 1 or not 0 <= part.start < part.stop <= _MAX_WORDS:
        raise InvalidConstraintError(
            f"Template part {index} is {part!r}; a range must count words in steps of one, "
            f"up to {_MAX_WORDS:,}: range(0, 3) is zero to two words"
        )
    return part


def _edge(character: str) -> Edge:
    """Only a word needs a boundary: a template's punctuation may touch anything."""
    return edge(character, True) if edge(character, True).joins else OPEN


class Template(WordConstraint):
    """Any text that contains the parts. `""` is one word, and `range(0, 3)` zero to two words."""

    _stored = StoredForm(
        "template",
        {"parts": [(str, list)], "ignore_case": bool},
        lambda cls, parts, ignore_case: cls(list(map(_stored_slot, parts)), ignore_case),
    )

    def __init__(self, parts: Iterable[str | range], ignore_case: bool = False) -> None:
        if isinstance(parts, str | bytes) or not isinstance(parts, Iterable):
            raise InvalidConstraintError(
                f"Template takes a list, such as ['the', '', 'School'], not {brief(parts)}"
            )
        self._parts = tuple(_checked_part(part, index) for index, part in enumerate(parts))
        self._ignore_case = bool(ignore_case)
        if not self._parts:
            raise InvalidConstraintError("Template needs at least one part")

    @property
    def parts(self) -> tuple[str | range, ...]:
        return self._parts

    @property
    def ignore_case(self) -> bool:
        return self._ignore_case

    def _key(self) -> Hashable:
        return self._parts, self._ignore_case

    def _texts(self) -> list[str]:
        return [part for part in self._parts if isinstance(part, str) and part]

    def _requirements(self) -> Requirements:
        return tuple((text,) for text in self._texts())

    def _slots(self) -> list[tuple[int, int]]:
        """The fewest and most words before each fixed text, and after the last."""
        slots = [(0, 0)]
        for part in self._parts:
            if isinstance(part, str) and part:
                slots.append((0, 0))
            else:
                counts = part if isinstance(part, range) else range(1, 2)
                slots[-1] = (slots[-1][0] + counts[0], slots[-1][1] + counts[-1])
        return slots

    def _over(self, units: Alphabet) -> ir.Expr:
        texts = self._texts()
        (before, _), *later = self._slots()
        if not texts:
            return containing([{(OPEN, OPEN): _words(before, before, units)}], units)
        starts = [_edge(text[0]) for text in texts]
        ends = [_edge(text[-1]) for text in texts]
        # Beyond the outer texts anything may stand, so only the fewest words count there.
        after = later.pop()[0]
        body = [_words(before, before, units), _space(starts[0].joins, units)] if before else []
        for index, text in enumerate(texts):
            if index:
                body.append(_between(ends[index - 1], later[index - 1], starts[index], units))
            body.append(units.text(text, self._ignore_case))
        if after:
            body += [_space(ends[-1].joins, units), _words(after, after, units)]
        outer = (OPEN if before else starts[0], OPEN if after else ends[-1])
        return containing([{outer: ir.concat(body)}], units)

    def __repr__(self) -> str:
        return f"Template({list(self._parts)!r}{', ignore_case=True' * self._ignore_case})"


def _space(needed: bool, units: Alphabet) -> ir.Expr:
    return ir.repeat(units.char(category("s")), int(needed))


def _words(least: int, most: int, units: Alphabet) -> ir.Expr:
    letters = ir.repeat(units.char_of_class(category("w")), 1)
    word = ir.concat([letters, ir.repeat(ir.concat([units.char(_INSIDE_WORDS), letters]))])
    if not most:
        return ir.EMPTY
    more = ir.repeat(ir.concat([_space(True, units), word]), max(least - 1, 0), most - 1)
    return ir.concat([word, more])


def _between(left: Edge, slot: tuple[int, int], right: Edge, units: Alphabet) -> ir.Expr:
    """What stands between two fixed texts. Space is needed only where words would run together."""
    least, most = slot
    options = [] if least else [_space(left.joins and right.joins, units)]
    if most:
        words = _words(least, most, units)
        options.append(ir.concat([_space(left.joins, units), words, _space(right.joins, units)]))
    return ir.either(options)


def _stored_slot(part: str | list[object]) -> str | range:
    match part:
        case str():
            return part
        case [int(start), int(stop)] if bool not in map(type, part):
            return range(start, stop)
    raise InvalidConstraintError("a range of words must be [start, stop]")

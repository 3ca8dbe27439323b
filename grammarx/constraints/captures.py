"""What the rules marked `[capture]` matched in a valid text."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from grammarx.constraints.base import Concatenation, Constraint, Intersection, Union
from grammarx.constraints.rules.captures import Found, find_captures
from grammarx.constraints.rules.rule_set import rules_of
from grammarx.constraints.splitting import split_text


class Captures(dict[str, str]):
    """The last text captured under each name."""

    def __init__(self, found: Iterable[Found] = ()) -> None:
        self._found = list(found)
        super().__init__(self._found)

    def all(self, name: str) -> list[str]:
        """Every text captured under this name, in order."""
        return [text for key, text in self._found if key == name]


def captures_of(constraint: Constraint, text: str) -> Captures:
    """The captures of a grammar in a text that satisfies it. Other constraints have none."""
    return Captures(_found(constraint, text))


def _can_capture(part: object) -> bool:
    if isinstance(part, Concatenation | Union | Intersection):
        return any(map(_can_capture, part.parts))
    if (rules := rules_of(part)) is None:
        return False
    return bool(rules.captures) or any(map(_can_capture, rules.symbols()))


def _found(part: object, text: str) -> Iterator[Found]:
    if not _can_capture(part):
        return
    if isinstance(part, Concatenation):
        greedy = [each._is_typed or _can_capture(each) for each in part.parts]
        for each, piece in zip(part.parts, split_text(text, part.parts, greedy), strict=True):
            yield from _found(each, piece)
    elif isinstance(part, Union):
        yield from _found(next((each for each in part.parts if each.matches(text)), None), text)
    elif isinstance(part, Intersection):
        yield from _found(part._subject(), text)
    elif rules := rules_of(part):
        yield from find_captures(rules, text, _found)

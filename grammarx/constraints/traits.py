"""What a search needs to know of a constraint's text."""

from __future__ import annotations

from grammarx.constraints.base import Constraint, Intersection, Union
from grammarx.constraints.words.base import WordConstraint


def holds_json(constraint: Constraint) -> bool:
    return constraint._is_json


def is_json(constraint: Constraint) -> bool:
    """Whether the whole text is JSON."""
    return constraint._is_json and not constraint._has_prose


def is_regular(constraint: Constraint) -> bool:
    return constraint._is_regular


def is_prose(constraint: Constraint) -> bool:
    """Whether it requires or bans words, and leaves the rest of the text free."""
    if isinstance(constraint, Intersection | Union):
        return all(map(is_prose, constraint.parts))
    return isinstance(constraint, WordConstraint)


def subject_of(intersection: Intersection) -> Constraint:
    """The part that sets what the text is made of."""
    return intersection._subject()

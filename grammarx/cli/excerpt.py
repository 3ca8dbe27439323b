"""Pointing at a place in a text, for a terminal."""

import unicodedata

from grammarx.constraints.places import Place
from grammarx.display import visible

_CONTEXT = 70
"""Characters of a long line to show on each side of a place."""


def excerpt(text: str, place: Place) -> str:
    """The line at a place, over a caret."""
    number, column = place
    line = "".join(text.split("\n")[number - 1 : number]).replace("\t", " ")
    before, after = line[: column - 1], line[column - 1 :]
    before = visible("..." * (len(before) > _CONTEXT) + before[-_CONTEXT:])
    after = visible(after[:_CONTEXT] + "..." * (len(after) > _CONTEXT))
    width = sum(
        0
        if unicodedata.combining(character)
        else 1 + (unicodedata.east_asian_width(character) in "WF")
        for character in before
    )
    return f"    {before}{after}\n    {' ' * width}^"

"""The value of JSON text that is still being written."""

from __future__ import annotations

import json
import re
from typing import Any

from pydantic_core import from_json

from grammarx.constraints.base import Constraint, Intersection, Union
from grammarx.constraints.json_schema import JsonSchema

_WHOLE_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')
_NUMBER_CHARACTERS = "0123456789+-.eE"


def writes_json(constraint: Constraint | None) -> bool:
    """Whether each valid text is one JSON value, with nothing around it."""
    if isinstance(constraint, Intersection):
        return any(map(writes_json, constraint.parts))
    if isinstance(constraint, Union):
        return all(map(writes_json, constraint.parts))
    return isinstance(constraint, JsonSchema)


class GrowingValue:
    """Each value that it gives holds all of the one before: nothing is changed or taken out."""

    def __init__(self) -> None:
        self._shown: str | None = None

    def read(self, text: str, is_whole: bool) -> list[Any]:
        """The value so far, or nothing if that is as it was."""
        if is_whole:
            value = json.loads(text)
        else:
            is_in_string = '"' in _WHOLE_STRING.sub("", text)
            # A number could still grow into another, as 3 does into 36.
            certain = text if is_in_string else text.rstrip(_NUMBER_CHARACTERS)
            try:
                value = from_json(certain, allow_partial="trailing-strings")
            except ValueError:
                return []  # No value has begun.
        # Compared as text, since the caller may change what it was given.
        shown, self._shown = self._shown, repr(value)
        return [] if shown == self._shown else [value]

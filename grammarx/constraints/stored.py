"""The stored form of a constraint: `{"grammarx": 1, "constraint": {"type": ..., fields}}`.

Each class declares its own, as `_stored = StoredForm(...)`. Stored data must open for ever, so a
field never changes meaning (tests/golden holds examples). A constraint is written in the oldest
format that can hold it, so that older releases read what they can enforce. `serial` reads it.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from grammarx.errors import UnsupportedError

CONSTRAINT = object()
"""The shape of a field that holds another constraint."""

NULL = type(None)

KINDS: dict[str, StoredForm] = {}


@dataclass
class StoredForm:
    """A JSON object with exactly these fields.

    A field's shape is `CONSTRAINT`, a form, a list of one shape, or the JSON types it may have.
    """

    kind: str | None
    """The object's "type". None for a part of a constraint, such as a tool."""
    fields: Mapping[str, Any]
    build: Callable[..., Any] = lambda cls, **fields: cls(**fields)
    """Takes the class, and the fields by name."""
    values: Callable[[Any], Mapping[str, Any]] = lambda _: {}
    """The fields that are not just the attribute of the same name."""
    since: int = 1
    """The format that introduced this kind."""
    needs_format_2: Callable[[Any], bool] = lambda _: False
    """Whether an older release would read this value's fields, but not enforce all they say."""
    added: Mapping[str, Any] = field(default_factory=dict)
    """The fields that format 2 added, each with the value that it has when it is left out."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.owner = owner
        if self.kind is not None:
            KINDS[self.kind] = self


def spread(name: str) -> Callable[..., Any]:
    """A `build` for a class that takes this field's items as its positional arguments."""
    return lambda cls, **fields: cls(*fields.pop(name), **fields)


def to_json(constraint: object) -> str:
    formats = {1}
    data = _write(constraint, CONSTRAINT, formats)
    return json.dumps({"grammarx": max(formats), "constraint": data}, separators=(",", ":"))


def _write(value: Any, shape: Any, formats: set[int]) -> Any:
    """It uses few frames for a level, so that `Limits.max_depth` fits on Python's stack."""
    data: dict[str, Any] = {}
    if shape is CONSTRAINT:
        shape = vars(type(value)).get("_stored")
        if shape is None:
            raise UnsupportedError(
                f"{type(value).__name__} has no stored form; build it from grammarx's own "
                "constraints",
                feature="to_json",
            )
        data["type"] = shape.kind
    if isinstance(shape, list):
        return [_write(item, shape[0], formats) for item in value]
    if not isinstance(shape, StoredForm):
        return [value.start, value.stop] if isinstance(value, range) else value
    formats.add(2 if shape.needs_format_2(value) else shape.since)
    special = shape.values(value)
    for name, inner in shape.fields.items():
        item = special[name] if name in special else getattr(value, name)
        if name in shape.added:
            if item == shape.added[name]:
                continue
            formats.add(2)
        data[name] = _write(item, inner, formats)
    return data

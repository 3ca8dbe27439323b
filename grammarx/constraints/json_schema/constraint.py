"""The `JsonSchema` constraint."""

from __future__ import annotations

import json
import os
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grammarx.constraints.base import Constraint
from grammarx.constraints.json_schema import source
from grammarx.constraints.json_schema.bundle import read_bundle
from grammarx.constraints.json_schema.containers import Options
from grammarx.constraints.json_schema.document import Document
from grammarx.constraints.json_schema.layout import STYLES
from grammarx.constraints.json_schema.lowering import lower
from grammarx.constraints.pickling import is_picklable
from grammarx.engine import ir
from grammarx.engine.limits import depth_as_limit
from grammarx.errors import InvalidConstraintError, NoValidOutputError

if TYPE_CHECKING:
    from grammarx.constraints.json_schema.python_types import PythonType

_MAX_INDENT = 1000


class JsonSchema(Constraint):
    """JSON that is valid under a schema.

    Args:
        schema_or_type: a dict or boolean, JSON text, the `Path` of a file, or a type that pydantic
            can describe. Only a file may refer to other files, and nothing is ever fetched.
        whitespace: "flexible", "compact", "spaced" (as `json.dumps`), or an indent.
        any_order: let declared keys come in any order.
        extra_keys: allow keys that the schema does not declare, where it does not forbid them.
            By default a schema does, and a type does not.
    """

    _is_typed = _is_json = True
    _has_prose = False

    def __init__(
        self,
        schema_or_type: Any,
        whitespace: str | int = "flexible",
        any_order: bool = False,
        extra_keys: bool | None = None,
    ) -> None:
        _check_options(whitespace, any_order, extra_keys)
        self._type: PythonType | None = None
        with depth_as_limit("the schema"):
            if isinstance(schema_or_type, dict | bool | Mapping):
                data = schema_or_type
            elif isinstance(schema_or_type, str):
                data = source.parse(schema_or_type.removeprefix("\ufeff"))
            elif isinstance(schema_or_type, os.PathLike):
                data = read_bundle(Path(schema_or_type))
            else:
                from grammarx.constraints.json_schema.python_types import PythonType

                self._type = PythonType(schema_or_type)
                data = self._type.schema
            self._text = source.write(data)
            self._document = Document(source.parse(self._text))
        self._options = Options(
            whitespace, any_order, self._type is None if extra_keys is None else extra_keys
        )

    @property
    def schema(self) -> Any:
        """A copy of the schema, holding any files that it refers to."""
        return source.parse(self._text)

    @property
    def whitespace(self) -> str | int:
        return self._options.whitespace

    @property
    def any_order(self) -> bool:
        return self._options.any_order

    @property
    def extra_keys(self) -> bool:
        return self._options.extra_keys

    def _key(self) -> Hashable:
        return self._text, self._options

    def _lower(self, target: ir.Target) -> int:
        target.limits._check("max_source_bytes", len(self._text), "the schema's size")
        target.limits._check("max_depth", self._document.depth, "the schema's nesting")
        with depth_as_limit("the schema"):
            return lower(self._document, self._options, target)

    def _value(self, text: str) -> Any:
        if self._type is not None:
            return self._type.instance(text)
        try:
            return json.loads(text)
        except (RecursionError, ValueError) as cause:
            raise NoValidOutputError(
                f"the output is valid, but Python cannot load it ({cause}); bound its depth and "
                "its numbers in the schema, or use this error's .text",
                text=text,
            ) from None

    def __reduce__(self) -> tuple[Any, ...]:
        """A type that pickle cannot name, such as a local class, travels as its schema."""
        if self._type is not None and is_picklable(self._type.annotation):
            return type(self), (self._type.annotation, *self._options)
        return type(self), (self._text, *self._options)

    def __repr__(self) -> str:
        shown = self._text if len(self._text) <= 200 else self._text[:197] + "..."
        options = ", ".join(f"{name}={value!r}" for name, value in self._options._asdict().items())
        return f"JsonSchema({shown if self._type is None else self._type.annotation!r}, {options})"


def _check_options(whitespace: object, any_order: object, extra_keys: object) -> None:
    if whitespace not in STYLES and not (
        type(whitespace) is int and 0 <= whitespace <= _MAX_INDENT
    ):
        raise InvalidConstraintError(
            f"whitespace must be one of {', '.join(map(repr, STYLES))}, or an indent from 0 to "
            f"{_MAX_INDENT}, not {whitespace!r}"
        )
    if type(any_order) is not bool:
        raise InvalidConstraintError(f"any_order must be True or False, not {any_order!r}")
    if extra_keys is not None and type(extra_keys) is not bool:
        raise InvalidConstraintError(f"extra_keys must be True, False or None, not {extra_keys!r}")

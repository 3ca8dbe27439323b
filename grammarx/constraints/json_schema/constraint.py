"""The `JsonSchema` constraint."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from grammarx.constraints.base import Constraint
from grammarx.constraints.json_schema import source
from grammarx.constraints.json_schema.bundle import read_bundle
from grammarx.constraints.json_schema.containers import Options
from grammarx.constraints.json_schema.document import Document
from grammarx.constraints.json_schema.fields import (
    add_fields,
    by_pointer,
    change_constraints,
    constraints_at,
)
from grammarx.constraints.json_schema.keywords import CONSTRAINT, FIELDS
from grammarx.constraints.json_schema.layout import STYLES
from grammarx.constraints.json_schema.logic import Logic
from grammarx.constraints.json_schema.lowering import lower
from grammarx.constraints.json_schema.open_objects import kept_open
from grammarx.constraints.json_schema.reader import Reader
from grammarx.constraints.json_schema.wrappers import unwrapped
from grammarx.constraints.pickling import is_picklable
from grammarx.constraints.stored import StoredForm
from grammarx.engine import ir
from grammarx.engine.limits import DEFAULT_LIMITS, depth_as_limit
from grammarx.errors import InvalidConstraintError, NoValidOutputError

if TYPE_CHECKING:
    from grammarx.constraints.json_schema.python_types import PythonType

_MAX_INDENT = 1000


class JsonSchema(Constraint):
    """JSON that is valid under a schema.

    Args:
        schema_or_type: a dict or boolean, JSON text, the `Path` of a file, or a type that pydantic
            can describe. Only a file may refer to other files, and nothing is ever fetched.
        whitespace: "flexible", "compact", "spaced" (as `json.dumps`), or an indent. By default
            it is flexible, but a model writes it spaced.
        any_order: let declared keys come in any order.
        extra_keys: allow keys that the schema does not declare, where it does not forbid them.
            By default a type does not. A schema does, but a model writes none.
        fields: a constraint for the string at each of these JSON pointers into the value. A step
            `*` is any item or key.
    """

    _is_typed = _is_json = True
    _has_prose = False
    _is_for_tool = False
    _stored = StoredForm(
        "json_schema",
        {
            "schema": str,
            "whitespace": (str, int),
            "any_order": bool,
            "extra_keys": bool,
            "left_out": [str],
            "plain_strings": bool,
        },
        lambda cls, schema, left_out, plain_strings, **options: cls(
            schema, **_without(left_out, options)
        )._with_plain_strings(plain_strings),
        # The schema is stored as text, so that no JSON library rounds a number or reorders keys.
        # Tools keep the form that format 1 gave them.
        lambda self: {
            "schema": self._text,
            "left_out": [] if self._is_for_tool else self._left_out,
            "plain_strings": self._options.plain_strings,
        },
        needs_format_2=lambda self: f'"{CONSTRAINT}' in self._text,
        added={"left_out": [], "plain_strings": False},
    )

    def __init__(
        self,
        schema_or_type: Any,
        whitespace: str | int | None = None,
        any_order: bool = False,
        extra_keys: bool | None = None,
        fields: Mapping[str, Constraint] | None = None,
    ) -> None:
        _check_options(whitespace, any_order, extra_keys)
        self._type: PythonType | None = None
        with depth_as_limit("the schema"):
            if isinstance(schema_or_type, (dict, bool, Mapping)):
                data = unwrapped(schema_or_type)
            elif isinstance(schema_or_type, str):
                data = unwrapped(source.parse(schema_or_type.removeprefix("\ufeff")))
            elif isinstance(schema_or_type, os.PathLike):
                data = unwrapped(read_bundle(Path(schema_or_type)))
            else:
                self._type = _python_type(schema_or_type)
                data, extra_keys = self._type.schema, bool(extra_keys)
            self._text = source.write(data if fields is None else add_fields(data, fields))
            self._document = Document(source.parse(self._text))
            if self._has_constraints:
                Reader(self._document, Logic(DEFAULT_LIMITS)).check_constraints()
        self._options = Options(
            "flexible" if whitespace is None else whitespace, any_order, extra_keys is not False
        )
        self._left_out = ["whitespace"] * (whitespace is None) + ["extra_keys"] * (
            extra_keys is None
        )

    @classmethod
    def _for_tool(cls, schema: Mapping[str, Any]) -> JsonSchema:
        """A tool's arguments are an object, and one that is not declared is a model's mistake."""
        with depth_as_limit("the schema"):
            root = Document(source.parse(source.write(unwrapped(schema)))).root.root
            text = source.write({"type": "object", **root} if isinstance(root, dict) else root)
            arguments = cls(kept_open(text, at_top=False), extra_keys=False)
        arguments._is_for_tool = True
        return arguments

    @property
    def schema(self) -> Any:
        """A copy of the schema, holding any files that it refers to, and any `fields`."""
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

    @property
    def fields(self) -> dict[str, Constraint]:
        return by_pointer(self._document)

    @property
    def _public_options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("whitespace", "any_order", "extra_keys")}

    @property
    def _has_constraints(self) -> bool:
        text = self._text
        return CONSTRAINT in text and (f'"{CONSTRAINT}"' in text or f'"{FIELDS}"' in text)

    def _constraints_at(self, pointer: str) -> list[Constraint]:
        if not self._has_constraints:
            return []
        logic = Logic(DEFAULT_LIMITS)
        return constraints_at(logic, Reader(self._document, logic).root(), pointer)

    def _key(self) -> Hashable:
        return self._text, self._options

    def _lower(self, target: ir.Target) -> int:
        target.limits._check("max_source_bytes", len(self._text), "the schema's size")
        target.limits._check("max_depth", self._document.depth, "the schema's nesting")
        with depth_as_limit("the schema"):
            return lower(self._document, self._options, target)

    def _for_generation(self) -> JsonSchema:
        text, options = self._text_with(lambda each: each._for_generation()), self._options
        if "whitespace" in self._left_out:
            options = options._replace(whitespace="spaced")
        # Version 0.1 had no constraints on fields, and its outputs are kept by giving a whitespace.
        if self._has_constraints or ("whitespace" in self._left_out and '"pattern"' in text):
            options = options._replace(plain_strings=True)
        if "extra_keys" in self._left_out:
            with depth_as_limit("the schema"):
                text, options = kept_open(text, at_top=True), options._replace(extra_keys=False)
        return self._changed(text, options)

    def _with_plain_strings(self, plain_strings: bool) -> JsonSchema:
        options = self._options._replace(plain_strings=plain_strings)
        return self._changed(self._text, options, self._left_out)

    def _with_source(self, source: str) -> JsonSchema:
        text = self._text_with(lambda each: each._with_source(source))
        return self if text == self._text else self._changed(text, self._options, self._left_out)

    def _text_with(self, change: Callable[[Constraint], Constraint]) -> str:
        if not self._has_constraints:
            return self._text
        with depth_as_limit("the schema"):
            document = Document(source.parse(self._text))
            change_constraints(document, change)
            return source.write(document.root.root)

    def _changed(self, text: str, options: Options, left_out: Sequence[str] = ()) -> JsonSchema:
        """A copy that keeps its Python type."""
        changed = object.__new__(JsonSchema)
        vars(changed).update(vars(self), _text=text, _options=options, _left_out=list(left_out))
        if text != self._text:
            changed._document = Document(source.parse(text))
        return changed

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
        if self._options.plain_strings:
            return JsonSchema._with_plain_strings, (self._with_plain_strings(False), True)
        arguments = self._text, *_without(self._left_out, self._public_options).values()
        if self._type is not None and is_picklable(self._type.annotation):
            return type(self), arguments, [self._type.annotation]
        return type(self), arguments

    def __setstate__(self, annotations: list[Any]) -> None:
        self._type = _python_type(*annotations)

    def __repr__(self) -> str:
        shown = self._text if len(self._text) <= 200 else self._text[:197] + "..."
        options = ", ".join(f"{name}={value!r}" for name, value in self._public_options.items())
        return f"JsonSchema({shown if self._type is None else self._type.annotation!r}, {options})"


def _python_type(annotation: Any) -> PythonType:
    from grammarx.constraints.json_schema.python_types import PythonType  # It loads pydantic.

    return PythonType(annotation)


def _without(left_out: list[str], options: dict[str, Any]) -> dict[str, Any]:
    if not {"whitespace", "extra_keys"}.issuperset(left_out):
        raise InvalidConstraintError("only whitespace and extra_keys can be left out")
    return options | dict.fromkeys(left_out)


def _check_options(whitespace: object, any_order: object, extra_keys: object) -> None:
    if whitespace not in (None, *STYLES) and not (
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
